"""NumPy's functions that put a new array together from parts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tack.graphs.patterns import axis_order, dense
from tack.graphs.tracing.arrays import Traced, dispatch, implements, supported
from tack.graphs.tracing.creation import order_of
from tack.graphs.tracing.operands import as_array, common_type, deliver, new_array, store
from tack.graphs.tracing.trace import refuse
from tack.graphs.tracing.views import along
from tack.runtime.reshaping import as_shape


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
    shape = [end + high for _, end, high in sides]
    result: Traced = dispatch(np.full, shape, constant_values, array.dtype, "F" if _is_fortran(array) else "C")
    result[tuple(slice(low, end) for low, end, _ in sides)] = array
    for axis, (low, end, high) in enumerate(sides if mode != "constant" else ()):
        inner = along(result, axis, slice(low, end))
        before, after = _paddings(mode, end - low, low, high)
        store(along(result, axis, slice(low)), along(inner, axis, before))
        store(along(result, axis, slice(end, None)), along(inner, axis, after))
    return result


def _is_fortran(array: Traced) -> bool:
    return array.ndim > 1 and order_of("A", array.shape, array)[0] != 0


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
    result = dispatch(np.full, (len(v) + abs(k),) * 2, 0, v.dtype)
    store(result.viewed(result.diagonal(k).pattern), v)
    return result


@implements(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Traced:
    return _concatenate([arr, values], axis)


@implements(np.meshgrid)
def _meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    lines = [
        as_array(each).reshape([-1 if place == axis else 1 for place in range(len(xi))])
        for axis, each in zip(axes, xi, strict=True)
    ]
    return tuple(each.copy() for each in (lines if sparse else np.broadcast_arrays(*lines)))
