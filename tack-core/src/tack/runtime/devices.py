"""Devices by name, and the default one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, TypeAlias

from tack.ir import Target
from tack.plugin import Device, DeviceUnavailable
from tack.plugin.current import Current, current
from tack.plugin.discovery import backend_names, open_backend, open_device, open_devices, opened_backends

DeviceLike: TypeAlias = Device | str

# The two device types that the rule for the default device speaks of.
PREFERRED, REFERENCE = "cpu", "interpreter"
#: The type of the device that stands for a choice at each call.
AUTOMATIC = "auto"


def device(name: DeviceLike, **options: Any) -> Device:
    """Return a device, such as "cpu", "cuda:1" or "auto", or raise RuntimeError saying why it is unavailable.

    The options are its backend's. In a `with` block, the device is this thread's default.
    """
    if isinstance(name, Device):
        return device(str(name), **options) if options else name
    if not isinstance(name, str):
        raise TypeError(f"a device is a tack.Device or a name such as 'cpu' or 'cuda:0', not {name!r}")
    if name == AUTOMATIC:
        return _automatic(options)
    if "/" in name:
        raise ValueError(f"{name!r} names a target, for tack.inspect; open the device {name.partition('/')[0]!r}")
    device_type, colon, index = name.partition(":")
    if not device_type or (colon and not index.isdecimal()):
        raise ValueError(f"a device's name is a type and perhaps an index, such as 'cpu' or 'cuda:0', not {name!r}")
    if device_type == AUTOMATIC:
        raise ValueError(f"the device '{AUTOMATIC}' takes no index; name its GPU with TACK_GPU_BACKEND")
    return open_device(device_type, int(index or 0), options)


def _automatic(options: dict[str, Any]) -> Device:
    if options:
        raise TypeError(f"the device '{AUTOMATIC}' takes no options, but got {', '.join(options)}")
    from tack.runtime.auto import automatic_device

    return automatic_device()


def device_count(device_type: str) -> int:
    """Return the number of usable devices of a type, which is 0 if its backend is missing or does not work."""
    try:
        return len(open_devices(device_type, {}))
    except DeviceUnavailable:
        return 0


def devices() -> list[Device]:
    """Return every usable device, in order of preference. This opens all the installed backends."""
    return list(usable_devices())


def usable_devices() -> Iterator[Device]:
    """Yield the usable devices in order of preference, opening backends only as far as needed."""
    for device_type in types_by_preference():
        with contextlib.suppress(DeviceUnavailable):
            yield from open_devices(device_type, {})


def types_by_preference() -> list[str]:
    """Return the installed device types: the CPU, then the others by name, then the interpreter."""
    return sorted(backend_names(), key=lambda name: (name != PREFERRED, name == REFERENCE))


def set_default_device(name: DeviceLike | None) -> None:
    """Choose where host arrays are computed and new arrays are made, for all threads. None undoes the choice.

    With "auto", each call on host arrays runs on the CPU or on a GPU, whichever should finish first.
    """
    Current.device = None if name is None else device(name)


def get_default_device() -> Device:
    """Return the device of this thread's innermost `with` block, or else the process's default.

    Unless one was set, that is `TACK_DEVICE`, else the CPU, else the first other device that opens.
    """
    chosen = current.device
    if chosen is None:
        asked = os.environ.get("TACK_DEVICE")
        chosen = Current.device = device(asked) if asked else first_device()
    return chosen


def first_device() -> Device:
    """Return the CPU, or else the first other device that opens."""
    complaints = []
    for device_type in types_by_preference():
        if device_type != REFERENCE:
            try:
                return open_devices(device_type, {})[0]
            except DeviceUnavailable as error:
                complaints.append(f"\n  {error}")
    advice = f"install tack-backend-{PREFERRED}, or set TACK_DEVICE={REFERENCE} to run kernels slowly"
    raise RuntimeError(f"Tack has no device to run on: {advice}{''.join(complaints)}")


def device_or_default(name: DeviceLike | None) -> Device:
    """Resolve a `device=` argument to a device that holds arrays. For "auto", that is the CPU."""
    chosen = get_default_device() if name is None else device(name)
    return device(PREFERRED) if chosen.type == AUTOMATIC else chosen


def host_device() -> Device:
    """Return a device that can use host memory where it lies."""
    default = device_or_default(None)
    return default if default.uses_host_memory else device(PREFERRED)


def sync() -> None:
    """Wait until every device has finished its queued work."""
    for backend in opened_backends():
        for opened in backend.opened_devices():
            opened.synchronize()


def target(name: Target | DeviceLike) -> Target:
    """Return the target that a name such as "cuda/sm_90" stands for, whether or not such a device is present."""
    if isinstance(name, Target):
        return name
    if isinstance(name, Device) or name == AUTOMATIC or ":" in name.partition("/")[0]:
        return device(name).target
    device_type, _, architecture = name.partition("/")
    return open_backend(device_type).target(architecture or None, {})
