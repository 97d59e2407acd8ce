"""Reductions over any axes, and the statistics that are made of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tack.graphs.nodes import Access, Block, Node
from tack.graphs.patterns import Shape, axis_order, broadcast, dense, pattern_of
from tack.graphs.tracing.arrays import Memory, Traced, dispatch, implements, supported
from tack.graphs.tracing.masks import Selection
from tack.graphs.tracing.numbers import pinned
from tack.graphs.tracing.operands import as_array, compute, converted, deliver, ensure, new_array, store
from tack.graphs.tracing.trace import current_trace, refuse
from tack.graphs.tracing.views import axes_of
from tack.ir import DType, i64

#: The ufuncs that can reduce. On bools, adding is `or` and multiplying is `and`.
_COMBINERS = {
    np.add: "add",
    np.multiply: "multiply",
    np.minimum: "minimum",
    np.maximum: "maximum",
    np.logical_or: "add",
    np.logical_and: "multiply",
}


def record_reduction(
    op: str, combiner: str, operands: Sequence[Traced], axes: Shape, order: Shape | None = None
) -> Traced:
    """Record a `reduce` or a `dot` of operands that have one type. The result keeps the axes, with length 1."""
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    read = tuple(operand.access(shape) for operand in operands)
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
    result = new_array(operands[0].element, dense(kept, order or axis_order(len(shape), (read[0].pattern.strides,))))
    if 0 in shape:
        store(result, int(combiner == "multiply"))
    elif kept == shape:
        current_trace().add(Node("multiply" if op == "dot" else "copy", result.access(), read))
        if combiner == "add" and result.element.is_float:
            # Even a sum of one term starts from zero, which turns -0.0 into 0.0.
            return compute("add", [result, converted(0, result.element)], result.element)
    else:
        target = Access(result.memory.block, broadcast(result.pattern, shape))
        current_trace().add(Node(op, target, read, combiner, axes))
    return result


def finished(result: Traced, axes: Shape, keepdims: bool = False) -> Traced:
    """Drop the reduced axes from a result, unless they are to be kept. With none left, it is a scalar."""
    kept = [axis for axis in range(result.ndim) if keepdims or axis not in axes]
    return Traced(result.memory, result.pattern.along(kept), is_scalar=not kept)


def _unmasked(a: Any, axis: Any, where: Any, keepdims: bool) -> tuple[Traced, Shape, Traced | None]:
    """Return an operand's values, the axes to reduce, and which elements take part if not all do."""
    if type(a) is Selection and axis is None and where is True and not keepdims:
        a, where = a.values, a.mask.elements
    array = as_array(a)
    if not array.ndim and axis in (0, -1):
        axis = None  # NumPy allows these.
    return (
        array,
        axes_of(array, axis),
        None if where is True else dispatch(np.broadcast_to, as_array(where), array.shape),
    )


@implements("reduce")
def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Traced:
    """Record a ufunc's reduction."""
    if ufunc not in _COMBINERS:
        raise refuse(f"np.{ufunc.__name__}.reduce is not supported in a graph")
    array, axes, mask = _unmasked(a, axis, where, keepdims)
    (out,) = out if type(out) is tuple else (out,)
    sample = None if out is None else np.zeros((), out.dtype)
    element = supported(
        ufunc.reduce(np.zeros(1, array.dtype), dtype=dtype, out=sample).dtype if dtype is None else dtype
    )
    terms: Any = converted(array, element)
    lacks_identity = ufunc.identity is None
    complaint = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
    if lacks_identity and initial is None and any(not array.shape[each] for each in axes):
        raise ValueError(complaint)
    if mask is not None:
        terms = np.where(mask, terms, _identity(ufunc, element))
    result = record_reduction("reduce", _COMBINERS[ufunc], [terms], axes)
    if lacks_identity and not array.size:
        store(result, _identity(ufunc, element))
    result = finished(result, axes, keepdims)
    if initial is not None:
        result = ufunc(result, as_array(initial).astype(element))
    elif mask is not None and lacks_identity:
        result = ensure(mask.any(axes, keepdims=keepdims), result, complaint)
    return deliver(result, out, "unsafe")


def _identity(ufunc: np.ufunc, dtype: DType) -> Any:
    low, high = (-np.inf, np.inf) if dtype.is_float else (dtype.min, dtype.max)
    return dtype(ufunc.identity if ufunc.identity is not None else high if ufunc is np.minimum else low)


def _accumulates(ufunc: np.ufunc, *functions: object) -> None:
    implements(*functions)(
        lambda a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True: reduce(
            ufunc, a, axis, dtype, out, keepdims, initial, where
        )
    )


def _selects(ufunc: np.ufunc, dtype: Any, *functions: object) -> None:
    implements(*functions)(
        lambda a, axis=None, out=None, keepdims=False, initial=None, where=True: deliver(
            reduce(ufunc, a, axis, dtype, None, keepdims, initial, where), out, "unsafe"
        )
    )


_accumulates(np.add, np.sum)
_accumulates(np.multiply, np.prod)
_selects(np.minimum, None, np.min, np.amin)
_selects(np.maximum, None, np.max, np.amax)
_selects(np.logical_or, bool, np.any)
_selects(np.logical_and, bool, np.all)


def _divided(total: Traced, array: Traced, axes: Shape, mask: Traced | None, keepdims: bool, fewer: Any = 0) -> Any:
    """Divide a sum by the number of its terms, less some."""
    if mask is None:
        divisor = max(math.prod(array.shape[axis] for axis in axes) - fewer, 0)
    else:
        divisor = np.maximum(mask.sum(axes, keepdims=keepdims) - fewer, 0).astype(np.result_type(total.dtype, 1.0))
    return (total / divisor).astype(total.dtype)


@implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Traced:
    array, axes, mask = _unmasked(a, axis, where, keepdims)
    dtype = np.float64 if dtype is None and not array.element.is_float else dtype
    total = reduce(np.add, array, axes, dtype, None, keepdims, None, True if mask is None else mask)
    return deliver(_divided(total, array, axes, mask, keepdims), out, "unsafe")


@implements(np.var)
def _variance(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Traced:
    array, axes, mask = _unmasked(a, axis, where, keepdims)
    where = True if mask is None else mask
    deviations = array - _mean(array, axes, dtype, keepdims=True, where=where)
    total = reduce(np.add, deviations * deviations, axes, dtype, None, keepdims, None, where)
    return deliver(_divided(total, array, axes, mask, keepdims, ddof), out, "unsafe")


@implements(np.std)
def _deviation(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Traced:
    variance = _variance(a, axis, dtype, None, ddof, keepdims, where=where)
    return deliver(dispatch("__call__", np.sqrt, variance).astype(variance.dtype), out, "unsafe")


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    array, weights = as_array(a), as_array(weights)
    dtype = np.result_type(array.dtype, weights.dtype, *([] if array.element.is_float else [np.float64]))
    if weights.shape != array.shape:
        (along,) = axes_of(array, axis)
        weights = weights.reshape([extent if each == along else 1 for each, extent in enumerate(array.shape)])
    scale = weights.sum(axis, dtype, keepdims=keepdims)
    scale = ensure(scale != 0, scale, "Weights sum to zero, can't be normalized")
    return (array.astype(dtype) * weights).sum(axis, keepdims=keepdims) / scale


def _position_of(
    extreme: np.ufunc, a: Traced, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Traced:
    """Find the extreme, and then the least position that holds it. A NaN is both extremes."""
    a, axes, _ = _unmasked(as_array(a), axis, True, keepdims)
    strides = dense(a.shape).strides if axis is None else [int(each in axes) for each in range(a.ndim)]
    pattern = pattern_of(0, a.shape, strides)
    positions = Traced(Memory(Block(i64, pattern, "positions")), pattern)
    holds = (a == reduce(extreme, a, axes, keepdims=True)) | (a != a)
    return deliver(reduce(np.minimum, np.where(holds, positions, a.size), axes, keepdims=keepdims), out)


implements(np.argmin)(functools.partial(_position_of, np.minimum))
implements(np.argmax)(functools.partial(_position_of, np.maximum))


@implements(np.ptp)
def _range(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Traced:
    return deliver(reduce(np.maximum, a, axis, keepdims=keepdims) - reduce(np.minimum, a, axis, keepdims=keepdims), out)


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return reduce(np.add, a.astype(bool), axis, keepdims=keepdims)


@implements(np.nansum)
def _sum_of_numbers(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    return reduce(np.add, a, axis, dtype, keepdims=keepdims, where=a == a)


@implements(np.nanmean)
def _mean_of_numbers(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    return _mean(a, axis, dtype, keepdims=keepdims, where=a == a)


@implements(np.trace)
def _trace(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Traced:
    return reduce(np.add, a.diagonal(offset, axis1, axis2), -1, dtype)


@implements(np.linalg.norm)
def _norm(x: Traced, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    ord, rank = pinned(ord), len(axes_of(x, axis))
    x = x if x.element.is_float else x.astype(np.float64)
    if (ord is None and (axis is None or rank <= 2)) or (ord, rank) in ((2, 1), ("fro", 2)):
        return np.sqrt((x * x).sum(axis, keepdims=keepdims))
    if rank != 1 or isinstance(ord, str):
        raise refuse("in a graph, np.linalg.norm gives the norms of vectors, and Frobenius's of matrices")
    if abs(ord) == np.inf:
        return abs(x).max(axis, keepdims=keepdims, initial=0) if ord > 0 else abs(x).min(axis, keepdims=keepdims)
    if ord in (0, 1):
        return (abs(x) if ord else x != 0).sum(axis, x.dtype, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))
