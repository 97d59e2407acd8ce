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
from tack.runtime.array import Array, grouped, store
from tack.runtime.devices import DeviceLike, device_or_default, host_device
from tack.runtime.elements import as_element_type, element_type, is_tensor, outer_shape, parts_of
from tack.runtime.interop import adapter_of, share
from tack.runtime.layout import layout_of
from tack.runtime.reshaping import as_shape, broadcast
from tack.runtime.sources import dtype_of, element_shape_of, integer_type_for, shape_of, source_of
from tack.runtime.transfers import download
from tack.runtime.view import HostView, View, adopt, allocate, unknown_peer

_MOST_BYTES = 2**63 - 1


def empty(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array whose contents are undefined."""
    scalar, element_shape = _parts(dtype)
    layout = layout_of(scalar or f32, (*as_shape(shape), *element_shape))
    if layout.nbytes > _MOST_BYTES:
        raise MemoryError(f"an array of shape {layout.shape} would take {layout.nbytes} bytes")
    return Array(allocate(device_or_default(device), layout).grouped(element_shape))


def full(shape: Any, value: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return an array filled with a value. A Python float makes f32, an int i32 or wider, and a vector vectors."""
    source = source_of(value, _parts(dtype)[0])
    if dtype is None:
        dtype = element_type(dtype_of(source), value.shape if is_tensor(value) else element_shape_of(value))
    result = empty(shape, dtype, device=device)
    copyto(result, source)
    return result


def zeros(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array of zeros."""
    return full(shape, 0, f32 if dtype is None else dtype, device=device)


def ones(shape: Any, dtype: Any = f32, *, device: DeviceLike | None = None) -> Array:
    """Return an array of ones."""
    return full(shape, 1, f32 if dtype is None else dtype, device=device)


def empty_like(prototype: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Return an array with another's shape and type, whose contents are undefined."""
    source, element_shape = source_of(prototype), element_shape_of(prototype)
    dtype = element_type(dtype_of(source), element_shape) if dtype is None else dtype
    return empty(outer_shape(shape_of(source), element_shape), dtype, device=_destination(device, [source]))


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
    """Return a copy of an array, a number or nested sequences. Python floats make f32, and ints i32 or wider.

    A type of vectors or matrices takes the data's last axes for theirs. A scalar type takes such elements apart.
    """
    source, scalar, element_shape = _read(data, dtype)
    shape, dtype = outer_shape(shape_of(source), element_shape), element_type(scalar or dtype_of(source), element_shape)
    return full(shape, source, dtype, device=_destination(device, [source]))


def asarray(data: Any, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
    """Like `array`, but share the memory of an array that has the right type and that the device can use."""
    source, scalar, element_shape = _read(data, dtype)
    destination = _destination(device, [source])
    if (scalar is None or _has_type(source, scalar)) and (shape_of(source) or not element_shape):
        if isinstance(source, View) and source.device is destination:
            if isinstance(data, Array) and source.element_shape == element_shape:
                return data
            return grouped(source if isinstance(data, Array) else from_dlpack(data)._view, element_shape)
        if not isinstance(source, View) and destination.uses_host_memory and HostView(source).regular:
            return grouped(HostView(source.view()).on(destination), element_shape)
    return array(source, element_type(scalar or dtype_of(source), element_shape), device=destination)


def _read(data: Any, dtype: Any) -> tuple[View | NDArray[Any], DType | None, tuple[int, ...]]:
    """Return data's numbers, the type that they are to have if one is given, and the shape of the elements to make."""
    scalar, element_shape = _parts(dtype)
    if element_shape and isinstance(data, list | tuple) and not data:
        data = np.empty((0, *element_shape))
    return source_of(data, scalar), scalar, element_shape_of(data) if dtype is None else element_shape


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
    return array(values, natural if dtype is None else as_dtype(dtype), device=device)


def concat(arrays: Iterable[Any], axis: int = 0, *, device: DeviceLike | None = None) -> Array:
    """Join arrays along an axis that they have. Their types are promoted as NumPy promotes them."""
    kept = list(arrays)
    sources = [source_of(item) for item in kept]
    if not sources:
        raise ValueError("concat() needs at least one array")
    element_shape = max(map(element_shape_of, kept), key=len)
    shapes = [outer_shape(shape_of(source), element_shape) for source in sources]
    axis = np.lib.array_utils.normalize_axis_index(axis, len(shapes[0]))
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    if any((len(shape), shape[:axis], shape[axis + 1 :]) != (len(shapes[0]), before, after) for shape in shapes):
        raise ValueError(f"arrays of shapes {', '.join(map(str, shapes))} cannot be joined along axis {axis}")
    dtype = element_type(as_dtype(np.result_type(*(dtype_of(source).numpy_dtype for source in sources))), element_shape)
    length = sum(shape[axis] for shape in shapes)
    result = empty((*before, length, *after), dtype, device=_destination(device, sources))
    start = 0
    for source, shape in zip(sources, shapes, strict=True):
        result[(*[slice(None)] * axis, slice(start, start + shape[axis]))] = source
        start += shape[axis]
    return result


def copyto(dst: Any, src: Any) -> None:
    """Copy into any library's array from another, or from a scalar, broadcasting and converting as `astype` does.

    Vectors or matrices are read from the source's last axes, or written to the destination's.
    """
    adapter = adapter_of(dst)
    if adapter is None:
        raise TypeError(f"copyto() needs an array to copy into, not {type(dst).__name__!r}")
    target = adapter(dst)
    dtype = dtype_of(target)
    source = source_of(src, dtype)
    if isinstance(target, View):
        store(target, source)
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
        raise TypeError(f"from_dlpack() needs an object with __dlpack__, not {type(producer).__name__!r}")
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
    scalar, element_shape = parts_of(as_element_type(dtype))
    address, layout = operator.index(ptr), layout_of(scalar, (*as_shape(shape), *element_shape))
    if not 0 <= address <= 2**64 - 1 - layout.nbytes or (layout.size and not address):
        raise ValueError(f"{address:#x} is not an address")
    return Array(adopt(device_or_default(device), address, layout, None, writable, unknown_peer).grouped(element_shape))


def _parts(dtype: Any) -> tuple[DType | None, tuple[int, ...]]:
    return (None, ()) if dtype is None else parts_of(as_element_type(dtype))


def _destination(device: DeviceLike | None, sources: Iterable[View | NDArray[Any]]) -> Device:
    owners = [source.device for source in sources if isinstance(source, View)]
    return owners[0] if owners and device is None else device_or_default(device)
