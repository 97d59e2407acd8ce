"""Tack's `acme` device: the hooks, which `tack.plugin.hooks` documents."""

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Grid, Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.plugin.gpu import refuse_options
from tack_backend_acme import compiler
from tack_backend_acme.device import HostDevice
from tack_backend_acme.dialect import DIALECT

TACK_API_VERSION = 1

GRID = Grid(max_groups=(2**31 - 1, 65535, 65535), max_group_size=1024, shared_bytes=32768, resident_threads=1024)
#: What the device declares. The core expands the ops that are not `native`, and refuses types outside `dtypes`.
TARGET = Target("acme", "host", native=DIALECT.native, grid=GRID)


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the devices present, or raise DriverMissing."""
    refuse_options("acme", options)
    return [HostDevice(0, compiler.version().splitlines()[0], TARGET)]


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of a device that may be absent."""
    refuse_options("acme", options)
    if architecture not in (None, TARGET.architecture):
        raise ValueError(f"acme has no architecture {architecture!r}, only {TARGET.architecture!r}")
    return TARGET


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return all that changes a binary, other than the target and this package's source."""
    return {"compiler": compiler.version(), "options": compiler.options()}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return C++."""
    from tack.emit.c_family import emit_module  # A kernel from the disk cache need not load it.

    return emit_module(module, DIALECT)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return a shared library."""
    return compiler.build(source)


@hookimpl
def tack_launch(device: HostDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that runs an entry."""
    return device.load(binary, entry)
