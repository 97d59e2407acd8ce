"""Products of vectors, matrices and tensors. Each lines its operands up, and adds along the axes that they share."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tack.graphs.patterns import pattern_of
from tack.graphs.tracing.arrays import Traced, dispatch, implements
from tack.graphs.tracing.operands import as_array, common_type, converted, deliver
from tack.graphs.tracing.reductions import finished, record_reduction
from tack.graphs.tracing.trace import refuse

#: An operand, and a name for each of its axes.
Labelled = tuple[Traced, Sequence[Any]]


def _contract(first: Labelled, second: Labelled, kept: Sequence[Any]) -> Traced:
    """Multiply two operands, and add along the labels that are not kept."""
    labels = list(dict.fromkeys([*kept, *first[1], *second[1]]))
    dtype = common_type(first[0], second[0])
    operands = [_lined_up(converted(array, dtype), own, labels) for array, own in (first, second)]
    axes = tuple(range(len(kept), len(labels)))
    return finished(record_reduction("dot", "add", operands, axes, tuple(range(len(labels)))), axes)


def _lined_up(array: Any, own: Sequence[Any], labels: Sequence[Any]) -> Any:
    """Return a view with an axis for each label. One that the array has twice is a diagonal."""
    extents, strides = dict.fromkeys(labels, 1), dict.fromkeys(labels, 0)
    for label, extent, stride in zip(own, array.shape, array.pattern.strides, strict=True):
        if own.count(label) > 1 and extent != array.shape[own.index(label)]:
            raise ValueError(f"the axes that are labelled {label!r} in one operand differ in length")
        extents[label] = extent
        strides[label] += stride
    return array.viewed(pattern_of(array.pattern.offset, extents.values(), strides.values()))


def _require_aligned(a: Traced, a_axes: Sequence[int], b: Traced, b_axes: Sequence[int]) -> None:
    if [a.shape[axis] for axis in a_axes] != [b.shape[axis] for axis in b_axes]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for a product")


@implements(np.matmul)
def _matmul(x1: Any, x2: Any, /, out: Any = None) -> Traced:
    a, b = as_array(x1), as_array(x2)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul: an operand does not have enough dimensions")
    _require_aligned(a, [-1], b, [-min(b.ndim, 2)])
    row, column = ["row"][: a.ndim - 1], ["column"][: b.ndim - 1]
    first, second = [*range(2 - a.ndim, 0), *row, "shared"], [*range(2 - b.ndim, 0), "shared", *column]
    return deliver(_contract((a, first), (b, second), [*range(2 - max(a.ndim, b.ndim), 0), *row, *column]), out)


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    a, b = as_array(a), as_array(b)
    pair = axes if isinstance(axes, tuple | list) else (range(-axes, 0), range(axes))
    a_axes, b_axes = normalize_axis_tuple(pair[0], a.ndim), normalize_axis_tuple(pair[1], b.ndim)
    _require_aligned(a, a_axes, b, b_axes)
    second = [a_axes[b_axes.index(axis)] if axis in b_axes else a.ndim + axis for axis in range(b.ndim)]
    result = _contract(
        (a, range(a.ndim)), (b, second), [each for each in (*range(a.ndim), *second) if each not in a_axes]
    )
    result.is_scalar = False
    return result


@implements(np.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Traced:
    a, b = as_array(a), as_array(b)
    return deliver(_tensordot(a, b, (-1, -min(b.ndim, 2)))[()] if a.ndim and b.ndim else a * b, out, "no")


@implements(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    a, b = as_array(a), as_array(b)
    return _tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


implements(np.vdot)(lambda a, b, /: _dot(as_array(a).ravel(), as_array(b).ravel()))


@implements(np.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Traced:
    a, b = (dispatch(np.moveaxis, as_array(each), axis, -1) for each in (x1, x2))
    return _matmul(a[..., None, :], b[..., None])[..., 0, 0][()]  # type: ignore[no-any-return]


@implements(np.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Traced:
    return deliver(as_array(a).reshape(-1, 1) * as_array(b).reshape(1, -1), out)


@implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise refuse("in a graph, np.cross takes vectors of 3 components")
    return np.stack([a[..., j] * b[..., k] - a[..., k] * b[..., j] for j, k in ((1, 2), (2, 0), (0, 1))], axis=-1)


@implements(np.einsum)
def _einsum(subscripts: Any, *operands: Any, out: Any = None, optimize: Any = False) -> Traced:
    if not isinstance(subscripts, str) or "." in subscripts:
        raise refuse("in a graph, np.einsum takes a string of subscripts with no ellipsis")
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    kept = kept if arrow else "".join(sorted(label for label in string.ascii_letters if given.count(label) == 1))
    if len(set(kept)) != len(kept) or not set(kept) <= set(given):
        raise ValueError("einsum's output subscripts must be distinct, and must appear in an input")
    arrays = list(map(as_array, operands))
    dtype = common_type(*arrays)
    (result, own), *others = zip([array.astype(dtype, copy=False) for array in arrays], given.split(","), strict=True)
    if not others:
        labels = list(dict.fromkeys(kept + own))
        view = _lined_up(result, own, labels)
        return deliver(
            view if kept and len(labels) == len(kept) else view.sum(tuple(range(len(kept), len(labels))), dtype), out
        )
    while others:
        other = others.pop(0)
        needed = kept + "".join(labels for _, labels in others)
        left = "".join(label for label in dict.fromkeys(needed) if label in own + other[1])
        result, own = _contract((result, own), other, left), left
    return deliver(result, out)
