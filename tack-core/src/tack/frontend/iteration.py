"""What a `for` can loop over: counts, and a way to make the item at given indices."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal as OneOf

import numpy as np

from tack.frontend import intrinsics
from tack.frontend.arithmetic import apply, binary, combine
from tack.frontend.arrays import View
from tack.frontend.calls import implements
from tack.frontend.context import Context
from tack.frontend.counting import ONE, ZERO, range_count, require_step, unravel
from tack.frontend.promotion import as_python_int
from tack.frontend.tuples import Tuple
from tack.frontend.values import Literal, Scalar, Value, known

#: The most items that a comprehension or an unpacking takes from a range.
MOST_UNROLLED = 4096
#: The most items that are unrolled where a loop would do as well.
MOST_WRITTEN_OUT = 32


@dataclass(frozen=True, eq=False)
class Iteration(Value):
    """A range, an `ndindex`, or the items of something else. A count may be negative, for none."""

    counts: tuple[Value, ...]
    item_at: Callable[[Sequence[Value]], Value]
    #: "default" is parallel in the kernel's own body. "anywhere" is parallel wherever no parallel loop surrounds it.
    order: OneOf["serial", "parallel", "default", "anywhere"] = "serial"
    stays_in_region = True

    def describe(self) -> str:
        """Say that it is a range."""
        return "a range"

    def length(self, cx: Context) -> Value:
        """Give the number of items."""
        counts = [apply(cx, "max", count, ZERO) for count in self.counts]
        return combine(cx, "mul", ONE, counts)

    def elements(self, cx: Context) -> Sequence[Value] | None:
        """Give the items of a constant range."""
        count, flat = known(self.length(cx)), self.flattened(cx)
        if count is not None and count > MOST_UNROLLED:
            raise cx.error(
                f"{count:,} items are too many to unroll; the limit is {MOST_UNROLLED:,}", "use a 'for' loop"
            )
        return None if count is None else [flat.item_at([Literal(at)]).loaded(cx) for at in range(count)]

    @property
    def subject(self) -> object:
        """The code that makes its items."""
        return self.item_at

    def flattened(self, cx: Context) -> Iteration:
        """Give the same items by one count."""
        if len(self.counts) == 1:
            return self
        return Iteration((self.length(cx),), lambda at: self.item_at(unravel(cx, at[0], self.counts)), self.order)


def iteration_of(cx: Context, value: Value) -> Iteration:
    """Iterate over anything that has a length and items."""
    if isinstance(value, Iteration):
        return value
    return Iteration((value.length(cx),), lambda at: value.item(cx, at[0]).loaded(cx))


@implements(range)
def _range(cx: Context, first: Value, second: Value | None = None, step: Value = ONE, /) -> Iteration:
    bounds = (ZERO, first, step) if second is None else (first, second, step)
    start, stop, step = (as_python_int(cx, bound, "a bound of a range") for bound in bounds)
    require_step(cx, step, "a range")
    return Iteration(
        (range_count(cx, start, stop, step),),
        lambda at: binary(cx, "add", start, binary(cx, "mul", step, at[0])),
        "default",
    )


@implements(intrinsics.ndindex)
def _ndindex(cx: Context, first: Value, /, *others: Value) -> Iteration:
    for axis in (first, *others):
        if isinstance(axis, Tuple) and (not 1 <= len(axis.items) <= 3 or _is_shape(axis)):
            raise cx.error(
                "an axis of ndindex is a length, (start, stop) or (start, stop, step)",
                "to loop over a shape, write tack.ndindex(*a.shape)",
            )
    ranges = [_range(cx, *(axis.items if isinstance(axis, Tuple) else [axis])) for axis in (first, *others)]
    return _product(ranges) if others else ranges[0]


def _is_shape(bounds: Tuple) -> bool:
    """Tell whether a tuple is an array's shape, which NumPy's `ndindex` takes but which here would be one range."""
    ops = [item.op for item in bounds.items if isinstance(item, Scalar) and item.op.code == "extent"]
    axes = [op.attrs["axis"] for op in ops if op.args == ops[0].args]
    return len(axes) > 1 and axes == list(range(len(bounds.items)))


@implements(np.ndindex)
def _numpy_ndindex(cx: Context, *lengths: Value) -> Iteration:
    lengths = lengths[0].items if len(lengths) == 1 and isinstance(lengths[0], Tuple) else lengths
    if not lengths:
        return Iteration((ONE,), lambda at: Tuple(()))
    return _product([_range(cx, length) for length in lengths])


def _product(ranges: Sequence[Iteration]) -> Iteration:
    return Iteration(
        tuple(axis.counts[0] for axis in ranges),
        lambda at: Tuple(tuple(axis.item_at([index]) for axis, index in zip(ranges, at, strict=True))),
        "default",
    )


@implements(intrinsics.every_index)
def _every_index(cx: Context, view: View, *others: View) -> Iteration:
    uses_scratch = any(each.array.code == "allocate" for each in (view, *others))
    return replace(_numpy_ndindex(cx, Tuple(view.shape)), order="serial" if uses_scratch else "anywhere")


@implements(intrinsics.serial)
def _serial(cx: Context, first: Value, second: Value | None = None, step: Value = ONE, /) -> Iteration:
    iteration = first if isinstance(first, Iteration) and second is None else _range(cx, first, second, step)
    return replace(iteration, order="serial")


@implements(intrinsics.parallel)
def _parallel(cx: Context, first: Value, second: Value | None = None, step: Value = ONE, /) -> Iteration:
    return replace(_serial(cx, first, second, step), order="parallel")


def _numbered(cx: Context, value: Value) -> Iteration:
    """Iterate by one count, whose every position has an item."""
    value.length(cx)  # A generator that skips items has none, and says so.
    return iteration_of(cx, value).flattened(cx)


def _fixed_items(cx: Context, value: Value) -> Sequence[Value] | None:
    """Return the items of a tuple or a vector. A range stays a loop, even if it is constant."""
    return None if isinstance(value, Iteration) else value.elements(cx)


@implements(reversed)
def _reversed(cx: Context, value: Value, /) -> Value:
    if (items := _fixed_items(cx, value)) is not None:
        return Tuple(tuple(reversed(items)))
    forwards = _numbered(cx, value)
    last = binary(cx, "sub", forwards.counts[0], ONE)
    return Iteration(forwards.counts, lambda at: forwards.item_at([binary(cx, "sub", last, at[0])]))


@implements(enumerate)
def _enumerate(cx: Context, iterable: Value, start: Value = ZERO) -> Value:
    first = as_python_int(cx, start, "the start of enumerate")
    if (items := _fixed_items(cx, iterable)) is not None:
        return Tuple(tuple(Tuple((binary(cx, "add", first, Literal(at)), item)) for at, item in enumerate(items)))
    inner = _numbered(cx, iterable)
    return Iteration(inner.counts, lambda at: Tuple((binary(cx, "add", first, at[0]), inner.item_at(at))))


@implements(zip)
def _zip(cx: Context, first: Value, /, *others: Value, strict: Value = ZERO) -> Value:
    if known(strict) is None:
        raise cx.error("'strict' must be a constant")
    columns = [items for value in (first, *others) if (items := _fixed_items(cx, value)) is not None]
    inners = [_numbered(cx, value) for value in (first, *others)]
    for other in inners[1:] if known(strict) else ():
        equal = apply(cx, "eq", inners[0].length(cx), other.length(cx))
        cx.check(equal.op, ValueError, "the arguments of zip differ in length")
    if len(columns) == len(inners):
        return Tuple(tuple(map(Tuple, zip(*columns, strict=False))))
    count = functools.reduce(functools.partial(apply, cx, "min"), (inner.counts[0] for inner in inners))
    return Iteration((count,), lambda at: Tuple(tuple(inner.item_at(at) for inner in inners)))
