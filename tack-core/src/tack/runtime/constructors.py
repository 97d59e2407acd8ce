"""The functions that make, wrap and copy arrays.

Without `device=`, a result goes where the device array that it is made from is, and otherwise on the default device.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, as_dtype, f32
from tack.plugin import Device
from tack.runtime import operations
from tack.runtime.array import Array
from tack.runtime.devices import DeviceLike, device_or_default, host_device
from tack.runtime.interop import adapter_of, share
from tack.runtime.layout import layout_of
from tack.runtime.reshaping import as_shape, broadcast
from tack.runtime.sources import dtype_of, integer_type_for, shape_of, source_of
from tack.runtime.transfers import download
from tack.runtime.view import HostView, View, adopt, allocate, unknown_peer

_MOST_BYTES = 2**63 - 1


def empty(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array whose contents are undefined."""
    layout = layout_of(_optional(dtype) or f32, as_shape(shape))
    if layout.nbytes > _MOST_BYTES:
        raise MemoryError(f"an array of shape {layout.shape} would take {layout.nbytes} bytes")
    return Array(allocate(device_or_default(device), layout))


def full(shape: Any, value: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return an array filled with a value. A Python float makes f32, and an int i32 or wider."""
    source = source_of(value, _optional(dtype))
    result = empty(shape, _optional(dtype) or dtype_of(source), device=device)
    copyto(result, source)
    return result


def zeros(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array of zeros."""
    return full(shape, 0, _optional(dtype) or f32, device=device)


def ones(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array of ones."""
    return full(shape, 1, _optional(dtype) or f32, device=device)


def empty_like(prototype: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return an array with another's shape and type, whose contents are undefined."""
    source = source_of(prototype)
    return empty(shape_of(source), _optional(dtype) or dtype_of(source), device=_destination(device, [source]))


def full_like(prototype: Any, value: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return an array with another's shape and type, filled with a value."""
    result = empty_like(prototype, dtype, device=device)
    copyto(result, value)
    return result


def zeros_like(prototype: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return zeros with another array's shape and type."""
    return full_like(prototype, 0, dtype, device=device)


def ones_like(prototype: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return ones with another array's shape and type."""
    return full_like(prototype, 1, dtype, device=device)


def array(data: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return a copy of an array, a number or nested sequences. Python floats make f32, and ints i32 or wider."""
    source = source_of(data, _optional(dtype))
    return full_like(source, source, dtype, device=device)


def asarray(data: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Like `array`, but share the memory of an array that has the right type and that the device can use."""
    source = source_of(data, _optional(dtype))
    destination = _destination(device, [source])
    if dtype is None or _has_type(source, as_dtype(dtype)):
        if isinstance(source, View) and source.device is destination:
            return data if isinstance(data, Array) else from_dlpack(data)
        if not isinstance(source, View) and destination.uses_host_memory and HostView(source).regular:
            return Array(HostView(source.view()).on(destination))
    return array(source, dtype, device=destination)


def _has_type(source: View | NDArray[Any], dtype: DType) -> bool:
    return source.layout.dtype is dtype if isinstance(source, View) else source.dtype == dtype.numpy_dtype


def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: DeviceLike | None = None
) -> Array:
    """Return evenly spaced values, as `np.arange` does. Python floats make f32, and ints i32 or wider."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if step == 0:
        raise ValueError("the step of arange() must not be zero")
    if all(isinstance(bound, int) for bound in bounds):
        whole = range(*bounds) or range(1)
        natural = integer_type_for(*sorted([whole[0], whole[-1]]))
        # Sums that wrap are exact modulo 2**64, and so in any type that holds the results.
        counts = np.arange(len(range(*bounds)), dtype=np.uint64)
        values = (counts * np.uint64(step % 2**64) + np.uint64(whole[0] % 2**64)).astype(natural.numpy_dtype)
    else:
        values = np.arange(*bounds)
        natural = as_dtype(np.result_type(*bounds)) if any(isinstance(bound, np.generic) for bound in bounds) else f32
    return array(values, _optional(dtype) or natural, device=device)


def concat(arrays: Iterable[Any], axis: int = 0, *, device: DeviceLike | None = None) -> Array:
    """Join arrays along an axis that they have. Their types are promoted as NumPy promotes them."""
    kept = list(arrays)
    sources = [source_of(item) for item in kept]
    if not sources:
        raise ValueError("concat() needs at least one array")
    shapes = [shape_of(source) for source in sources]
    axis = np.lib.array_utils.normalize_axis_index(axis, len(shapes[0]))
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    if any((len(shape), shape[:axis], shape[axis + 1 :]) != (len(shapes[0]), before, after) for shape in shapes):
        raise ValueError(f"arrays of shapes {', '.join(map(str, shapes))} cannot be joined along axis {axis}")
    dtype = np.result_type(*(dtype_of(source).numpy_dtype for source in sources))
    length = sum(shape[axis] for shape in shapes)
    result = empty((*before, length, *after), dtype, device=_destination(device, sources))
    start = 0
    for source, shape in zip(sources, shapes, strict=True):
        result[(*[slice(None)] * axis, slice(start, start + shape[axis]))] = source
        start += shape[axis]
    return result


def copyto(dst: Any, src: Any) -> None:
    """Copy into any library's array from another, or from a scalar, broadcasting and converting as `astype` does."""
    adapter = adapter_of(dst)
    if adapter is None:
        raise TypeError(f"copyto() needs an array to copy into, not a {type(dst).__name__}")
    target = adapter(dst)
    dtype = dtype_of(target)
    source = source_of(src, dtype)
    if isinstance(target, View):
        operations.assign(target, source)
        return
    if not target.flags.writeable:
        raise ValueError("the array is read-only")
    broadcast(layout_of(dtype, shape_of(source)), target.shape)
    if not isinstance(source, View):
        target[...] = operations.converted(source, dtype)
    elif source.layout.contiguous and (source.layout.dtype, source.layout.shape) == (dtype, target.shape):
        download(source, target)
    else:
        target[...] = operations.converted(operations.to_numpy(source), dtype)


def from_dlpack(producer: Any) -> Array:
    """Return an array that shares the memory of another library's, and keeps it alive."""
    if isinstance(producer, Array):
        return producer
    if adapter_of(producer) is None:
        raise TypeError(f"from_dlpack() needs an object with __dlpack__, not a {type(producer).__name__}")
    shared = source_of(producer) if isinstance(producer, np.ndarray) else share(producer)
    if isinstance(shared, View):
        return Array(shared)
    view = HostView(shared.view())
    if not view.regular:
        raise ValueError("an unaligned or byte-swapped array cannot be shared; copy it with tack.array()")
    return Array(view.on(host_device()))


def array_from_ptr(
    ptr: int, shape: Any, dtype: Any, *, device: DeviceLike | None = None, writable: bool = False
) -> Array:
    """Wrap contiguous memory at an address on a device. The caller keeps it alive for as long as the array is used.

    A launch that touches it has finished when its call returns.
    """
    address, layout = operator.index(ptr), layout_of(as_dtype(dtype), as_shape(shape))
    if not 0 <= address <= 2**64 - 1 - layout.nbytes or (layout.size and not address):
        raise ValueError(f"{address:#x} is not an address")
    return Array(adopt(device_or_default(device), address, layout, None, writable, unknown_peer))


def _optional(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)


def _destination(device: DeviceLike | None, sources: Iterable[View | NDArray[Any]]) -> Device:
    owners = [source.device for source in sources if isinstance(source, View)]
    return owners[0] if owners and device is None else device_or_default(device)
