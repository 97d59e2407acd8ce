"""What a kernel can do to a whole view: assign to it, and reduce it. Outside a parallel loop, these run as one."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from tack.frontend.arithmetic import binary
from tack.frontend.arrays import View
from tack.frontend.branches import branch
from tack.frontend.calls import call, implements, method
from tack.frontend.context import Context
from tack.frontend.counting import ZERO
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of, ensure, every_index, require, serial
from tack.frontend.names import require_length
from tack.frontend.promotion import truth
from tack.frontend.tensors import Tensor
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Value, known, same


@method(View, "fill", "assign to")
def _assign(cx: Context, view: View, value: Value) -> Value:
    if isinstance(value, View):
        return _assign_view(cx, view, value)
    depth = _depth(value) - len(view.element_shape)
    if depth <= 0:
        return call(cx, _fill, view, value)
    if depth > len(view.axes):
        raise cx.error(f"{value.describe()} has too many axes for {view.describe()}")
    # As in NumPy, the value's axes line up with the view's last ones.
    axes = list(view.axes)
    turned = replace(view, axes=(axes.pop(-depth), *axes))
    require_length(cx, turned, len(value.parts))
    for position, item in enumerate(value.parts):
        turned.with_item(cx, Literal(position), item)
    return NONE


def _depth(value: Value) -> int:
    if isinstance(value, View):
        return len(value.axes) + len(value.element_shape)
    return 1 + max(map(_depth, value.items), default=0) if isinstance(value, Tensor | Tuple) else 0


def _assign_view(cx: Context, target: View, source: View) -> Value:
    if len(source.axes) > len(target.axes):
        raise cx.error(f"{source.describe()} does not fit where {target.describe()} goes")
    if source.array is not target.array or _are_aligned(target, source, with_origin=True):
        return call(cx, _copy, target, source)
    if not _are_aligned(target, source, with_origin=False):
        if _lie_apart(target, source):
            return call(cx, _copy, target, source)
        raise cx.error(
            f"these two views of {target.name} may overlap in a way that only a copy could make right",
            "go through another array, or write the loop yourself",
        )
    # As in NumPy, a shift within one array moves the old values: each is read before its place is written.
    behind: Value = Literal(False)
    for axis in reversed(target.axes):
        gap = binary(cx, "mul", binary(cx, "sub", source.origin[axis.along], target.origin[axis.along]), axis.step)
        tied = binary(cx, "and", binary(cx, "eq", gap, ZERO), behind)
        behind = binary(cx, "or", binary(cx, "lt", gap, ZERO), tied)
    shifts = [functools.partial(call, cx, _shift, target, source, Literal(backwards)) for backwards in (True, False)]
    return branch(cx, truth(cx, behind), *shifts) or NONE


def _are_aligned(first: View, second: View, with_origin: bool) -> bool:
    return len(first.axes) == len(second.axes) and all(
        mine.along == theirs.along
        and same(mine.step, theirs.step)
        and (not with_origin or same(first.origin[mine.along], second.origin[mine.along]))
        for mine, theirs in zip(first.axes, second.axes, strict=True)
    )


def _lie_apart(first: View, second: View) -> bool:
    """Tell whether two views of one array sit at different constant places along an axis that both have dropped."""
    kept = {axis.along for axis in first.axes + second.axes}
    places = [(known(first.origin[at]), known(second.origin[at])) for at in range(len(first.origin)) if at not in kept]
    return any(None not in pair and pair[0] != pair[1] for pair in places)


@func
def _fill(view: Any, value: Any) -> None:
    for index in every_index(view):
        view[index] = value


@func
def _fits(target: Any, source: Any) -> Any:
    fits = target.shape[target.ndim - source.ndim :] == source.shape
    ensure(fits, f"a view of shape {source.shape} does not fit one of shape {target.shape}")
    return fits


@func
def _copy(target: Any, source: Any) -> None:
    if _fits(target, source):
        for index in every_index(target, source):
            target[index] = source[index[target.ndim - source.ndim :]]


@func
def _shift(target: Any, source: Any, backwards: bool) -> None:
    if _fits(target, source):
        for steps in serial(np.ndindex(target.shape)):
            index = tuple(n - 1 - step if backwards else step for n, step in zip(target.shape, steps, strict=True))
            target[index] = source[index]


def sum_over(term: Any, *views: Any) -> Any:
    """Add up a function of the elements of views that have one shape."""
    return _plain_sum(term, *views)


@implements(sum_over)
def _sum_over(cx: Context, term: Value, *views: View) -> Value:
    in_order = cx.in_parallel or any(view.array.code == "allocate" for view in views)
    rounds = any(view.array.dtype.is_float for view in views)
    return call(cx, _sum_in_blocks if in_order and rounds else _plain_sum, term, *views)


@func
def _plain_sum(term: Any, *views: Any) -> Any:
    total = 0
    for index in every_index(*views):
        total += term(*(view[index] for view in views))
    return total


@func
def _sum_in_blocks(term: Any, *views: Any) -> Any:
    """Add floats up in order, starting afresh now and then so that a long sum's rounding errors stay small."""
    total, block, count = 0, 0, 0
    for index in np.ndindex(views[0].shape):
        block += term(*(view[index] for view in views))
        count = (count + 1) & 1023
        if count == 0:
            total, block = total + block, dtype_of(block)(0)
    return total + block if views[0].size >= 1024 else block


@func
def _itself(element: Any) -> Any:
    return element


@func
def _product(first: Any, second: Any) -> Any:
    one = 1  # A local is a Python int, which widens narrow integers before they multiply.
    return one * first * second


@func
def _square(element: Any) -> Any:
    return np.sum(np.square(element * 1.0))


@method(View, "sum")
@func
def _sum(view: Any) -> Any:
    return sum_over(_itself, view)


@method(View, "mean")
@func
def _mean(view: Any) -> Any:
    return view.sum() / view.size


@implements(np.mean)
@func
def _mean_of_anything(a: Any) -> Any:
    return np.sum(a) / math.prod(a.shape)


@method(View, "dot")
@func
def _dot(first: Any, second: Any) -> Any:
    require(first.ndim == second.ndim == 1, "in a kernel, 'dot' takes two views with one axis")
    return sum_over(_product, first, second) if _fits(first, second) else 0


@method(View, "norm")
@func
def _norm(view: Any) -> Any:
    return math.sqrt(sum_over(_square, view))


@func
def extreme_element(view: Any, better: Any) -> Any:
    """Reduce a view by `min`, `max`, `np.minimum` or `np.maximum`."""
    ensure(view.size > 0, "an empty view has no least or greatest element")
    best = view.flat[0] if view.size else view.dtype(0)
    for index in every_index(view):
        best = better(best, view[index])
    return best


@method(View, "min")
@func
def _min(view: Any) -> Any:
    return extreme_element(view, np.minimum)


@method(View, "max")
@func
def _max(view: Any) -> Any:
    return extreme_element(view, np.maximum)


@method(View, "copy", "astype", "reshape", "flatten")
def _refuse_allocation(cx: Context, view: View, *arguments: Value) -> Value:
    raise cx.error("a kernel cannot allocate or reshape an array", "do it on the host, or pass an output argument")
