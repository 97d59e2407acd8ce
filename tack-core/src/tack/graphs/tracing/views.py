"""NumPy's functions that give other patterns of the same memory."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tack.graphs.patterns import Shape, broadcast, dense, pattern_of
from tack.graphs.tracing.arrays import Traced, implements
from tack.graphs.tracing.operands import as_array
from tack.graphs.tracing.trace import refuse
from tack.runtime.reshaping import as_shape, reshaped

implements(np.shape)(lambda a: a.shape)
implements(np.ndim)(lambda a: a.ndim)
implements(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])


def axes_of(array: Traced, axis: Any) -> Shape:
    """Read an axis or a tuple of them. None stands for all."""
    return tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)


def along(array: Traced, axis: int, part: slice) -> Traced:
    """Return a slice of one axis."""
    view: Traced = array[(*[slice(None)] * axis, part)]
    return view


@implements(np.transpose)
def _transpose(a: Traced, axes: Any = None) -> Traced:
    order = axes_of(a, axes)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return a if a.is_scalar else a.viewed(a.pattern.along(order[::-1] if axes is None else order))


@implements(np.swapaxes)
def _swap_axes(a: Traced, axis1: int, axis2: int) -> Traced:
    order = list(range(a.ndim))
    first, second = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[first], order[second] = second, first
    return _transpose(a, order)


implements(np.matrix_transpose)(lambda x: _swap_axes(x, -1, -2))


@implements(np.moveaxis)
def _move_axes(a: Traced, source: Any, destination: Any) -> Traced:
    moved = dict(zip(axes_of(a, destination), axes_of(a, source), strict=True))
    others = (axis for axis in range(a.ndim) if axis not in moved.values())
    return _transpose(a, [moved[place] if place in moved else next(others) for place in range(a.ndim)])


@implements(np.reshape)
def _reshape(a: Traced, shape: Any, order: str = "C") -> Traced:
    extents = as_shape(shape, unknown=a.size)
    if math.prod(extents) != a.size:
        raise ValueError(f"cannot reshape array of size {a.size} into shape {shape}")
    if _is_fortran(order):
        return _transpose(_reshape(_transpose(a), extents[::-1]))
    layout = reshaped(a.pattern.layout(), extents)
    if layout is None:
        return _reshape(a.copy(), extents)
    return a if a.is_scalar and not extents else a.viewed(pattern_of(a.pattern.offset, extents, layout.strides))


def _is_fortran(order: str) -> bool:
    if order not in ("C", "F"):
        raise refuse(f"the order {order!r} is not supported here in a graph", "use 'C' or 'F'")
    return order == "F"


@implements(np.ravel)
def _ravel(a: Traced, order: str = "C") -> Traced:
    array = _transpose(a) if _is_fortran(order) else a
    return _reshape(array if array.pattern.strides == dense(array.shape).strides else array.copy(), array.size)


@implements(np.squeeze)
def _squeeze(a: Traced, axis: Any = None) -> Traced:
    dropped = [each for each in axes_of(a, axis) if axis is not None or a.shape[each] == 1]
    if any(a.shape[each] != 1 for each in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a if a.is_scalar else a.viewed(a.pattern.along([each for each in range(a.ndim) if each not in dropped]))


@implements(np.expand_dims)
def _expand_dims(a: Traced, axis: Any) -> Any:
    rank = a.ndim + int(np.size(axis))
    added = normalize_axis_tuple(axis, rank)
    return a[(*(None if place in added else slice(None) for place in range(rank)), ...)]


@implements(np.atleast_1d)
def _at_least_1d(array: Traced, /) -> Any:
    return array if array.ndim else array[None]


@implements(np.atleast_2d)
def _at_least_2d(array: Traced, /) -> Any:
    return array if array.ndim > 1 else _at_least_1d(array)[None]


@implements(np.broadcast_to)
def _broadcast_to(array: Traced, shape: Any) -> Traced:
    return array.viewed(broadcast(array.pattern, as_shape(shape)), is_writable=False)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[Traced, ...]:
    arrays = list(map(as_array, args))
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return tuple(array if array.shape == shape else _broadcast_to(array, shape) for array in arrays)


@implements(np.flip)
def _flip(m: Traced, axis: Any = None) -> Any:
    flipped = axes_of(m, axis)
    return m[tuple(slice(None, None, -1 if each in flipped else 1) for each in range(m.ndim))]


implements(np.flipud)(lambda m: _flip(m, 0))
implements(np.fliplr)(lambda m: _flip(m, 1))


@implements(np.diagonal)
def _diagonal(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    start, shape, strides = _move_axes(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :].pattern
    return a.viewed(pattern_of(start, (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:]))), False)


@implements(np.lib.stride_tricks.sliding_window_view)
def _sliding_windows(x: Traced, window_shape: Any, axis: Any = None) -> Traced:
    start, shape, strides = x.pattern.offset, list(x.shape), list(x.pattern.strides)
    for each, length in zip(axes_of(x, axis), as_shape(window_shape), strict=True):
        if length > shape[each]:
            raise ValueError("window shape cannot be larger than input array shape")
        shape[each] -= length - 1
        shape.append(length)
        strides.append(strides[each])
    return x.viewed(pattern_of(start, shape, strides), is_writable=False)


@implements(np.array_split)
def _split_unevenly(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    axis = normalize_axis_index(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = list(indices_or_sections)
    else:
        lengths = map(len, np.array_split(np.empty(ary.shape[axis], []), operator.index(indices_or_sections)))
        cuts = list(itertools.accumulate(lengths))[:-1]
    return [along(ary, axis, slice(start, stop)) for start, stop in itertools.pairwise([0, *cuts, None])]


@implements(np.split)
def _split(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    if not np.ndim(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return _split_unevenly(ary, indices_or_sections, axis)


@implements(np.diff)
def _diff(a: Traced, n: int = 1, axis: int = -1) -> Traced:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    axis = normalize_axis_index(axis, a.ndim)
    for _ in range(n):
        later, earlier = along(a, axis, slice(1, None)), along(a, axis, slice(-1))
        a = later != earlier if a.element.is_bool else later - earlier
    return a
