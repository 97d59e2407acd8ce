"""An opened backend: its plugin and the observers, behind a plugin manager of their own."""

from __future__ import annotations

import contextlib
import enum
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pluggy
from numpy.typing import NDArray

from tack.ir import Target
from tack.plugin.current import current
from tack.plugin.device import Buffer, Device, DriverMissing
from tack.plugin.hooks import API_VERSION, Hooks

REQUIRED_HOOKS = ("tack_devices", "tack_target", "tack_cache_target", "tack_codegen", "tack_compile", "tack_launch")

#: Called when a backend has gained or lost an observer, by whoever holds launchers that must then be made anew.
observer_listeners: list[Callable[[], None]] = []


class Reason(enum.Enum):
    """Why a device cannot be used."""

    NOT_INSTALLED = "not installed"
    INCOMPATIBLE = "incompatible"
    NO_DRIVER = "no driver"
    NO_DEVICE = "no device"
    BROKEN = "broken"


class DeviceUnavailable(RuntimeError):
    """A device was asked for that cannot be used. `reason` tells the kinds apart, and `detail` says what to do."""

    __module__ = "tack"

    def __init__(self, device_type: str, reason: Reason, detail: str) -> None:
        super().__init__(device_type, reason, detail)
        self.device_type = device_type
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"'{self.device_type}' is unavailable ({self.reason.value}): {self.detail}"


def broken(name: str, error: BaseException) -> DeviceUnavailable:
    """Word an exception from a plugin's own code."""
    return DeviceUnavailable(name, Reason.BROKEN, f"its plugin raised {type(error).__name__}: {error}")


class Backend:
    """The hooks of one device type. Raises DeviceUnavailable if the plugin does not keep the contract."""

    def __init__(self, name: str, plugin: object) -> None:
        self.name = name
        self.plugin = plugin
        #: A token for each observer. Launchers were made for the present observers if these are what they were.
        self.observers: tuple[object, ...] = ()
        self._tokens: dict[str, object] = {}
        self._devices: list[tuple[dict[str, Any], Sequence[Device]]] = []
        _check_version(name, plugin, getattr(plugin, "TACK_API_VERSION", None))
        try:
            self._manager = _manager_with(plugin, f"backend {name}")
        except pluggy.PluginValidationError as error:
            raise DeviceUnavailable(name, Reason.BROKEN, str(error)) from None
        except Exception as error:
            raise broken(name, error) from error
        self.hook = self._manager.hook
        missing = [hook for hook in REQUIRED_HOOKS if not getattr(self.hook, hook).get_hookimpls()]
        if missing:
            raise DeviceUnavailable(self.name, Reason.BROKEN, f"its plugin does not implement {', '.join(missing)}")

    def observe(self, name: str, observer: object) -> None:
        """Add an observer's hooks, or raise and add none if it breaks the contract."""
        check_observer(name, observer)
        self._manager.register(observer, f"observer {name}")
        self._tokens[name] = object()
        self._announce_observers()

    def stop_observing(self, name: str) -> None:
        """Remove an observer's hooks."""
        self._manager.unregister(name=f"observer {name}")
        del self._tokens[name]
        self._announce_observers()

    def _announce_observers(self) -> None:
        self.observers = tuple(self._tokens.values())
        for listener in observer_listeners:
            listener()

    @contextlib.contextmanager
    def observing(self, name: str, observer: object) -> Iterator[None]:
        """Observe for the length of a block."""
        self.observe(name, observer)
        try:
            yield
        finally:
            self.stop_observing(name)

    def devices(self, options: Mapping[str, Any]) -> Sequence[Device]:
        """Return the devices present, which are the same objects each time for the same options."""
        known = self.known_devices(options)
        if known is not None:
            return known
        try:
            devices = tuple(self.hook.tack_devices(options=options) or ())
        except DriverMissing as error:
            raise DeviceUnavailable(self.name, Reason.NO_DRIVER, str(error)) from None
        except Exception as error:
            if options and isinstance(error, TypeError | ValueError):
                raise
            raise broken(self.name, error) from error
        if not all(isinstance(device, Device) and device.type == self.name for device in devices):
            raise DeviceUnavailable(self.name, Reason.BROKEN, f"tack_devices must give Devices of type '{self.name}'")
        for device in devices:
            device.options = dict(options)
        self._devices.append((dict(options), devices))
        return devices

    def known_devices(self, options: Mapping[str, Any]) -> Sequence[Device] | None:
        """Return what `devices` has given for these options, if it has been asked."""
        return next((devices for known, devices in self._devices if known == options), None)

    def opened_devices(self) -> list[Device]:
        """Return every device that has been handed out."""
        return [device for _, devices in self._devices for device in devices]

    def target(self, architecture: str | None, options: Mapping[str, Any]) -> Target:
        """Return the target for hardware that may be absent."""
        target: Target = self.require("tack_target", architecture=architecture, options=options)
        return target

    def require(self, hook: str, **arguments: Any) -> Any:
        """Call a hook that must give a result."""
        result = getattr(self.hook, hook)(**arguments)
        if result is None:
            raise DeviceUnavailable(self.name, Reason.BROKEN, f"its {hook} hook returned None")
        return result

    @property
    def allows_fast_calls(self) -> bool:
        """Whether no observer would miss launches that go through `tack_fast_call`."""
        plain, fast = (
            {implementation.plugin_name for implementation in hook.get_hookimpls()}
            for hook in (self.hook.tack_launch, self.hook.tack_fast_call)
        )
        return plain <= fast

    def upload(self, device: Device, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes to a device, and tell any observer."""
        self._copy(device.upload, "upload", device, buffer, offset, data)

    def download(self, device: Device, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy a device's bytes to the host, and tell any observer."""
        self._copy(device.download, "download", device, buffer, offset, data)

    def _copy(
        self,
        copy: Callable[..., None],
        direction: str,
        device: Device,
        buffer: Buffer,
        offset: int,
        data: NDArray[np.uint8],
    ) -> None:
        if not data.size:
            return
        start = time.perf_counter()
        copy(buffer, offset, data)
        self.report_copy(device, direction, data.size, start)

    def report_copy(self, device: Device, direction: str, size: int, start: float) -> None:
        """Tell any observer of a copy that began at a time of `time.perf_counter`, and has just ended."""
        if self.observers:
            seconds = time.perf_counter() - start
            self.hook.tack_copied(device=device, direction=direction, size=size, seconds=seconds, kernel=current.kernel)


def check_observer(name: str, observer: object) -> None:
    """Raise if an observer breaks the contract."""
    _check_version(name, observer, getattr(observer, "TACK_API_VERSION", API_VERSION))
    # pluggy cannot take back all of a failed registration, so try it on a manager that is thrown away.
    _manager_with(observer, name)


def _manager_with(plugin: object, name: str) -> pluggy.PluginManager:
    manager = pluggy.PluginManager("tack")
    manager.add_hookspecs(Hooks)
    manager.register(plugin, name)
    manager.check_pending()
    return manager


def _check_version(name: str, plugin: object, version: object) -> None:
    if version is None:
        shown = getattr(plugin, "__name__", type(plugin).__name__)
        raise DeviceUnavailable(name, Reason.INCOMPATIBLE, f"its plugin {shown} does not set TACK_API_VERSION")
    if version != API_VERSION:
        older = "the plugin" if isinstance(version, int) and version < API_VERSION else "tack-core"
        detail = f"its plugin is for API version {version}, and this tack-core has {API_VERSION}; upgrade {older}"
        raise DeviceUnavailable(name, Reason.INCOMPATIBLE, detail)
