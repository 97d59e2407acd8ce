"""Finds the installed backends, and imports each only when it is asked for."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tack.plugin.backend import Backend, DeviceUnavailable, Reason, broken, check_observer
from tack.plugin.device import Device, DriverMissing
from tack.plugin.entry_points import entry_points, load

BACKENDS, OBSERVERS = "tack.backends", "tack.observers"

#: Held while a backend opens or a variant is built. A fork waits for it, so no child inherits either half done.
setup_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=setup_lock.acquire, after_in_parent=setup_lock.release, after_in_child=setup_lock.release
    )

_registered: dict[str, object] = {}
_opened: dict[str, Backend] = {}
#: The observers of the `observing` blocks that are open.
_guests: dict[str, object] = {}


def register_backend(name: str, plugin: object) -> None:
    """Add a backend that has no entry point, as a test might. `plugin` is a module, or any object with its hooks."""
    with setup_lock:
        if name in _opened and _opened[name].plugin is not plugin:
            raise ValueError(f"another backend called '{name}' is already open")
        _registered[name] = plugin


@contextlib.contextmanager
def observing(observer: object) -> Iterator[None]:
    """Add an observer to every backend for the length of a block, in all threads. It sees warm kernels too."""
    name = f"{type(observer).__name__} {id(observer):#x}"
    check_observer(name, observer)
    with setup_lock:
        if name in _guests:
            raise ValueError(f"{observer!r} is already observing")
        _guests[name] = observer
        for backend in _opened.values():
            backend.observe(name, observer)
    try:
        yield
    finally:
        with setup_lock:
            del _guests[name]
            for backend in _opened.values():
                backend.stop_observing(name)


def backend_names() -> list[str]:
    """Return the device types that are installed, importing none of them."""
    return sorted({*entry_points(BACKENDS), *_registered})


def opened_backends() -> list[Backend]:
    """Return the backends that this process has opened."""
    return list(_opened.values())


def open_backend(name: str) -> Backend:
    """Return the backend of a device type, or raise DeviceUnavailable."""
    if name not in _opened:
        with setup_lock:
            if name not in _opened:
                backend = Backend(name, _registered[name] if name in _registered else _import_plugin(name))
                _add_observers(backend)
                _opened[name] = backend
    return _opened[name]


def open_devices(name: str, options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the devices of a type, or raise DeviceUnavailable if there are none."""
    backend = open_backend(name)
    present = backend.known_devices(options)
    if present is None:
        with setup_lock:
            present = backend.devices(options)
    if not present:
        raise DeviceUnavailable(name, Reason.NO_DEVICE, "its driver found no device")
    return present


def open_device(name: str, index: int, options: Mapping[str, Any]) -> Device:
    """Return one device of a type, or raise DeviceUnavailable."""
    present = open_devices(name, options)
    if index >= len(present):
        detail = f"there is no {name}:{index}; the devices are {', '.join(map(str, present))}"
        raise DeviceUnavailable(name, Reason.NO_DEVICE, detail)
    return present[index]


def _import_plugin(name: str) -> object:
    reference = entry_points(BACKENDS).get(name)
    if reference is None:
        advice = f"install the distribution that provides it, such as tack-backend-{name.replace('_', '')}"
        installed = ", ".join(backend_names()) or "none"
        raise DeviceUnavailable(name, Reason.NOT_INSTALLED, f"{advice} (installed device types: {installed})")
    try:
        return load(reference)
    except DriverMissing as error:
        raise DeviceUnavailable(name, Reason.NO_DRIVER, str(error)) from None
    except (Exception, SystemExit) as error:
        raise broken(name, error) from error


def _add_observers(backend: Backend) -> None:
    for name, reference in entry_points(OBSERVERS).items():
        try:
            backend.observe(name, load(reference))
        except Exception as error:
            why = error.detail if isinstance(error, DeviceUnavailable) else f"{type(error).__name__}: {error}"
            warnings.warn(f"Tack's observer '{name}' is disabled: {why}", RuntimeWarning, stacklevel=2)
    for name, observer in _guests.items():
        backend.observe(name, observer)
