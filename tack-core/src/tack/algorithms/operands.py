"""Bringing an algorithm's arguments to one device, and checking them."""

from __future__ import annotations

from typing import Any

from tack.ir import DType, i32, i64
from tack.plugin import Device
from tack.runtime.array import Array
from tack.runtime.constructors import asarray
from tack.runtime.devices import device_or_default
from tack.runtime.sources import source_of
from tack.runtime.view import View


def device_of(*arrays: Any) -> Device:
    """Return where a kernel on these arrays would run."""
    sources = (array if isinstance(array, Array) else source_of(array) for array in arrays)
    devices = {source.device for source in sources if isinstance(source, Array | View)}
    if len(devices) > 1:
        raise ValueError(f"the arrays are on different devices: {' and '.join(sorted(map(str, devices)))}")
    return devices.pop() if devices else device_or_default(None)


def together(*arrays: Any) -> list[Array]:
    """Return arrays on one device. Those that it cannot use where they are get copied."""
    device = device_of(*arrays)
    return [array if isinstance(array, Array) else asarray(array, device=device) for array in arrays]


def scalar_type(name: str, array: Array) -> DType:
    """Return the type of an array's elements, which must be numbers."""
    if not isinstance(array.dtype, DType):
        raise TypeError(f"'{name}' must hold numbers, not {array.dtype}")
    return array.dtype


def require_one_axis(name: str, array: Any) -> None:
    """Raise ValueError unless an array has one axis."""
    if len(array.shape) != 1:
        raise ValueError(f"'{name}' must have one axis, not the shape {tuple(array.shape)}")


def require_integers(name: str, array: Array) -> None:
    """Raise TypeError unless an array holds integers."""
    if not scalar_type(name, array).is_integer:
        raise TypeError(f"'{name}' must hold integers, not {array.dtype}")


def require_one_each(keys: Array, values: Array) -> None:
    """Raise ValueError unless there is a value for each key."""
    if values.shape[:1] != keys.shape:
        raise ValueError(f"there are {len(keys)} keys, but 'values' has the shape {values.shape}")


def index_type(length: int) -> DType:
    """Return the type of the indices and counts of an array."""
    return i32 if length <= i32.max else i64


def pieces(length: int, size: int) -> int:
    """Return how many pieces of a size cover a length."""
    return -(-length // size)
