"""NumPy's functions that make an array: empty, filled, copied, or put together from parts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tack.graphs.patterns import Shape, axis_order, dense
from tack.graphs.tracing.arrays import Traced, dispatch, implements, supported
from tack.graphs.tracing.operands import as_array, as_value, common_type, deliver, is_traced, new_array, store
from tack.graphs.tracing.trace import refuse
from tack.graphs.tracing.views import along
from tack.runtime.reshaping import as_shape


def _order_of(order: str, shape: Shape, model: Traced | None = None) -> Shape:
    """Return the axes of a new array from outermost to innermost."""
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    axes = tuple(range(len(shape)))
    if model is not None and model.ndim == len(shape) and order in ("A", "K"):
        is_fortran = model.pattern.strides == dense(model.shape, axes[::-1]).strides
        return axis_order(len(shape), (model.pattern.strides,)) if order == "K" or is_fortran else axes
    return axes[::-1] if order == "F" else axes


@implements(np.empty, np.ndarray)
def _empty(shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    extents = as_shape(shape)
    return new_array(supported(dtype), dense(extents, _order_of(order, extents)))


@implements(np.empty_like)
def _empty_like(a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None) -> Traced:
    model = as_array(a)
    extents = model.shape if shape is None else as_shape(shape)
    return new_array(
        model.element if dtype is None else supported(dtype), dense(extents, _order_of(order, extents, model))
    )


def _filled(array: Traced, value: Any) -> Traced:
    store(array, as_value(value))
    return array


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Traced:
    value = as_value(fill_value)
    return _filled(_empty(shape, common_type(value) if dtype is None else dtype, order), value)


@implements(np.full_like)
def _full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Traced:
    return _filled(_empty_like(a, dtype, order, subok, shape), fill_value)


def _fills(function: object, make: Callable[..., Traced], value: int) -> None:
    implements(function)(functools.wraps(make)(lambda *args, **kwargs: _filled(make(*args, **kwargs), value)))


_fills(np.zeros, _empty, 0)
_fills(np.ones, _empty, 1)
_fills(np.zeros_like, _empty_like, 0)
_fills(np.ones_like, _empty_like, 1)


def copied(array: Traced, order: str = "K", dtype: Any = None) -> Traced:
    """Record a copy, in an order of axes and a type."""
    return _filled(_empty_like(array, dtype, order), array)


implements(np.copy)(lambda a, order="K": copied(a, order))


@implements(np.array)
def _array(object: Any, dtype: Any = None, *, copy: bool | None = True, order: str | None = "K") -> Traced:
    array, order = as_array(object), order or "K"
    axes = _order_of(order, array.shape, array)
    is_ordered = order in ("A", "K") or array.pattern.strides == dense(array.shape, axes).strides
    if not copy and is_ordered and not array.is_scalar and (dtype is None or array.dtype == np.dtype(dtype)):
        return array
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return copied(array, order, dtype)


@implements(np.asarray, np.asanyarray)
def _as_array(a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None) -> Traced:
    return _array(a, dtype, copy=copy, order=order)


implements(np.ascontiguousarray)(lambda a, dtype=None: np.atleast_1d(_as_array(a, dtype, "C")))


implements(np.eye)(lambda *args, **kwargs: copied(as_array(np.eye(*args, **kwargs))))
implements(np.identity)(lambda *args, **kwargs: copied(as_array(np.identity(*args, **kwargs))))

#: These always give a traced array, since it may be written. Those that convert do so only for traced data.
_MAKERS = (
    np.empty,
    np.zeros,
    np.ones,
    np.full,
    np.empty_like,
    np.zeros_like,
    np.ones_like,
    np.full_like,
    np.eye,
    np.identity,
)
_CONVERTERS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)


def substitute_for(function: object) -> Callable[..., Any] | None:
    """Return what a graph calls in place of a NumPy function that no protocol covers, or None for any other."""
    if any(function is each for each in _MAKERS):
        return functools.partial(dispatch, function)
    if not any(function is each for each in _CONVERTERS):
        return None

    def convert(data: Any, *args: Any, **kwargs: Any) -> Any:
        make: Any = functools.partial(dispatch, function) if is_traced(data) else function
        return make(data, *args, **kwargs)

    return convert


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: int | None = 0, out: Any = None, *, dtype: Any = None) -> Traced:
    parts: list[Any] = [as_array(part).ravel() if axis is None else as_array(part) for part in arrays]
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    if any(
        part.ndim != parts[0].ndim or (part.shape[:axis], part.shape[axis + 1 :]) != (before, after) for part in parts
    ):
        raise ValueError("all the input array dimensions except for the concatenation axis must match exactly")
    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    order = axis_order(len(shape), tuple(part.pattern.strides for part in parts))
    result, start = new_array(common_type(*parts) if dtype is None else supported(dtype), dense(shape, order)), 0
    for part in parts:
        deliver(part, along(result, axis, slice(start, start := start + part.shape[axis])))
    return deliver(result, out)


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Traced:
    return _concatenate([np.expand_dims(as_array(part), axis) for part in arrays], axis, out, dtype=dtype)


@implements(np.vstack)
def _stack_rows(tup: Any) -> Traced:
    return _concatenate([np.atleast_2d(as_array(part)) for part in tup])


@implements(np.hstack)
def _stack_sideways(tup: Any) -> Traced:
    parts: list[Any] = [np.atleast_1d(as_array(part)) for part in tup]
    return _concatenate(parts, min(parts[0].ndim - 1, 1))


@implements(np.column_stack)
def _stack_columns(tup: Any) -> Traced:
    return _concatenate([part if part.ndim > 1 else part.reshape(-1, 1) for part in map(as_array, tup)], 1)


@implements(np.roll)
def _roll(a: Traced, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    result = a.copy("K")
    for steps, each in np.broadcast(shift, normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)):
        cut = -int(steps) % max(a.shape[each], 1)
        result = _concatenate([along(result, each, slice(cut, None)), along(result, each, slice(cut))], each)
    return result


@implements(np.pad)
def _pad(array: Traced, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Traced:
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if any(width < 0 for pair in widths for width in pair):
        raise ValueError("index can't contain negative values")
    sides = [(low, low + extent, high) for (low, high), extent in zip(widths, array.shape, strict=True)]
    if np.ndim(constant_values) or (
        mode != "constant" and any(max(low, high) >= end - low for low, end, high in sides)
    ):
        raise refuse("in a graph, np.pad takes one constant, or widths that are less than the array's lengths")
    result = _empty([end + high for _, end, high in sides], array.dtype, "F" if _is_fortran(array) else "C")
    _filled(result, constant_values)[tuple(slice(low, end) for low, end, _ in sides)] = array
    for axis, (low, end, high) in enumerate(sides if mode != "constant" else ()):
        inner = along(result, axis, slice(low, end))
        before, after = _paddings(mode, end - low, low, high)
        store(along(result, axis, slice(low)), along(inner, axis, before))
        store(along(result, axis, slice(end, None)), along(inner, axis, after))
    return result


def _is_fortran(array: Traced) -> bool:
    return array.ndim > 1 and _order_of("A", array.shape, array)[0] != 0


def _paddings(mode: str, length: int, low: int, high: int) -> tuple[slice, slice]:
    """Return the parts of an axis that go before it and after it."""
    if mode == "edge":
        return slice(1), slice(length - 1, None)
    if mode == "wrap":
        return slice(length - low, None), slice(high)
    if mode != "reflect":
        raise refuse(f"np.pad's mode {mode!r} is not supported in a graph", "use constant, edge, wrap or reflect")
    return slice(low, 0, -1), slice(-2, -2 - high, -1)


@implements(np.repeat)
def _repeat(a: Traced, repeats: Any, axis: int | None = None) -> Any:
    if np.ndim(repeats):
        raise refuse("in a graph, np.repeat takes one count")
    array = a.ravel() if axis is None else a
    axis = normalize_axis_index(axis or 0, array.ndim)
    before, length, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    spread = np.broadcast_to(np.expand_dims(array, axis + 1), (*before, length, repeats, *after))
    return spread.copy().reshape((*before, length * repeats, *after))


@implements(np.tile)
def _tile(A: Traced, reps: Any) -> Any:
    rank = max(A.ndim, np.size(reps))
    pairs = list(zip(*((1,) * (rank - len(each)) + each for each in (as_shape(reps), A.shape)), strict=True))
    single = A.reshape([extent for _, length in pairs for extent in (1, length)])
    return (
        np.broadcast_to(single, [extent for pair in pairs for extent in pair])
        .copy()
        .reshape(list(map(math.prod, pairs)))
    )


@implements(np.tril)
def _lower_triangle(m: Traced, k: int = 0) -> Any:
    return np.where(np.tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k=k, dtype=bool), m, m.dtype.type(0))


@implements(np.triu)
def _upper_triangle(m: Traced, k: int = 0) -> Any:
    return np.where(np.tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k=k - 1, dtype=bool), m.dtype.type(0), m)


@implements(np.diag)
def _diag(v: Traced, k: int = 0) -> Any:
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return np.diagonal(v, k)
    result = _full((len(v) + abs(k),) * 2, 0, v.dtype)
    store(result.viewed(result.diagonal(k).pattern), v)
    return result
