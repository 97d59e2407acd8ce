"""Copying, converting and reducing whole views. The kernels that do it are imported when first needed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, f32, f64, i64, u64
from tack.runtime.layout import layout_of, overlaps_itself, share_elements
from tack.runtime.reshaping import broadcast, collapsed
from tack.runtime.transfers import download, upload
from tack.runtime.view import View, allocate


def converted(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Convert host elements as a kernel's store does: a float becomes an integer by saturating, and NaN gives 0."""
    if array.dtype == dtype.numpy_dtype:
        return array
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Tack cannot convert {array.dtype} to {dtype}")
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy_dtype)
        if array.dtype.kind == "f" and dtype.is_integer:
            wide = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
            result[wide >= dtype.max] = dtype.max
            result[wide <= dtype.min] = dtype.min
            result[np.isnan(wide)] = 0
    return result


def to_numpy(view: View) -> NDArray[Any]:
    """Return a copy of a view on the host."""
    result = np.empty(view.layout.shape, view.layout.dtype.numpy_dtype)
    download(view if view.layout.contiguous or view.host is not None else duplicate(view), result)
    return result


def duplicate(view: View, dtype: DType | None = None) -> View:
    """Return a contiguous copy of a view on its device."""
    result = allocate(view.device, layout_of(dtype or view.layout.dtype, view.layout.shape))
    assign(result, view)
    return result


def require_writable(view: View) -> None:
    """Raise ValueError unless each element of a view can be given a value of its own."""
    if not view.writable:
        raise ValueError("the array is read-only")
    if overlaps_itself(view.layout):
        raise ValueError("the array cannot be written, since its elements overlap each other")


def assign(target: View, source: View | NDArray[Any]) -> None:
    """Copy elements into a view from anywhere, broadcasting and converting them. The two may overlap."""
    require_writable(target)
    if not isinstance(source, View):
        _assign_from_host(target, converted(source, target.layout.dtype))
    elif source.device is target.device:
        _assign_on_device(target, source)
    else:
        assign(target, to_numpy(source))


def _assign_from_host(target: View, source: NDArray[Any]) -> None:
    layout = layout_of(target.layout.dtype, source.shape)
    broadcast(layout, target.layout.shape)
    if not target.layout.size:
        return
    if target.host is not None:
        upload(target, source)
    elif target.layout.contiguous and layout.size == target.layout.size:
        upload(target, source.reshape(target.layout.shape))
    elif layout.size == 1:
        from tack.runtime.array_kernels import fill

        fill(*_collapse(target), source.flat[0])
    else:
        packed = allocate(target.device, layout)
        upload(packed, source)
        _assign_on_device(target, packed)


def _assign_on_device(target: View, source: View) -> None:
    repeated = broadcast(source.layout, target.layout.shape)
    if not target.layout.size:
        return
    if target.host is not None and source.layout.dtype is target.layout.dtype:
        upload(target, source.host)  # NumPy gives the same result, with nothing to compile.
    elif share_elements(target.layout, source.layout, source.address - target.address):
        _assign_on_device(target, duplicate(source))
    else:
        from tack.runtime.array_kernels import copy

        copy(*_collapse(target, source.rearranged(repeated)))


def _collapse(*views: View) -> list[View]:
    """Give views as few axes as they allow, so that most arrays share one variant of each kernel."""
    layouts = collapsed([view.layout for view in views])
    return [view.rearranged(layout) for view, layout in zip(views, layouts, strict=True)]


def total(view: View, dtype: DType | None = None) -> Any:
    """Return the sum of the elements, by default in the type that NumPy would choose."""
    from tack.runtime import array_kernels

    element = view.layout.dtype
    dtype = dtype or (element if element.is_float else i64 if element.is_signed or element.is_bool else u64)
    return array_kernels.total(*_collapse(view), dtype)


def mean(view: View, dtype: DType | None = None) -> float:
    """Return the mean of the elements, or NaN if there are none."""
    widest = f64 if f64 in view.device.target.dtypes else f32
    summed: float = total(view, dtype or (None if view.layout.dtype.is_float else widest))
    return summed / view.layout.size if view.layout.size else math.nan


def extremes(view: View) -> tuple[Any, Any]:
    """Return the least and the greatest element. Both are NaN if any element is."""
    from tack.runtime import array_kernels

    if not view.layout.size:
        raise ValueError("an empty array has no least or greatest element")
    dtype = view.layout.dtype
    starts = (math.inf, -math.inf) if dtype.is_float else (dtype.max, dtype.min)
    least, greatest, has_nan = array_kernels.extremes(*_collapse(view), *map(dtype, starts))
    return (math.nan, math.nan) if has_nan else (least, greatest)
