"""What a backend or an observer is written against. `tack.plugin.hooks` documents the contract."""

from tack.plugin.backend import DeviceUnavailable, Reason
from tack.plugin.device import Buffer, Device, DriverMissing
from tack.plugin.discovery import observing, register_backend
from tack.plugin.fork import ForkGuard
from tack.plugin.hooks import API_VERSION, Entry, Launcher, Parameter, hookimpl
from tack.plugin.image import Image
from tack.plugin.packing import ArgumentLayout
from tack.plugin.pool import Pool

__all__ = [
    "API_VERSION",
    "ArgumentLayout",
    "Buffer",
    "Device",
    "DeviceUnavailable",
    "DriverMissing",
    "Entry",
    "ForkGuard",
    "Image",
    "Launcher",
    "Parameter",
    "Pool",
    "Reason",
    "hookimpl",
    "observing",
    "register_backend",
]
