"""Which elements of some memory an array has, and the arithmetic of such patterns. All distances count elements."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tack.ir import DType, u8
from tack.runtime.layout import Layout, layout_of, share_elements

Shape = tuple[int, ...]


class Pattern(NamedTuple):
    """Where the first element lies, and the length and stride of each axis. An axis of length 1 has the stride 0."""

    offset: int
    shape: Shape
    strides: Shape

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def repeats(self) -> bool:
        """Whether some axis stays on one element, as a broadcast's does."""
        return any(extent > 1 and not stride for extent, stride in zip(self.shape, self.strides, strict=True))

    def layout(self, dtype: DType = u8) -> Layout:
        """Return the runtime's layout for elements of a type. By default its bytes are these elements."""
        return layout_of(dtype, self.shape, tuple(stride * dtype.itemsize for stride in self.strides))

    def along(self, axes: Sequence[int]) -> Pattern:
        """Return the pattern with only some of its axes, in their given order."""
        shape, strides = self.shape, self.strides
        return Pattern(self.offset, tuple([shape[axis] for axis in axes]), tuple([strides[axis] for axis in axes]))


def pattern_of(offset: int, shape: Iterable[int], strides: Iterable[int]) -> Pattern:
    """Return a pattern in the one form that patterns of the same elements share."""
    shape = tuple(shape)
    moving = tuple([stride if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True)])
    return Pattern(0, shape, (0,) * len(shape)) if 0 in shape else Pattern(offset, shape, moving)


@functools.lru_cache(maxsize=1024)
def dense(shape: Shape, order: Shape | None = None) -> Pattern:
    """Return the pattern of a new array, whose axes run from outermost to innermost in an order, by default C's."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis] = stride
        stride *= shape[axis]
    return pattern_of(0, shape, strides)


@functools.lru_cache(maxsize=1024)
def axis_order(rank: int, all_strides: tuple[Shape, ...]) -> Shape:
    """Sort axes from outermost to innermost as some arrays have them. Where those disagree, C order wins."""
    order: list[int] = []
    for axis in range(rank):
        place = len(order)
        for position, other in reversed(list(enumerate(order))):
            votes = [
                abs(strides[axis]) > abs(strides[other]) for strides in all_strides if strides[axis] * strides[other]
            ]
            if not all(votes):
                break
            place = position if votes else place
        order.insert(place, axis)
    return tuple(order)


@functools.lru_cache(maxsize=1024)
def broadcast(pattern: Pattern, shape: Shape) -> Pattern:
    """Return the pattern that repeats elements to fill a shape, or raise ValueError."""
    padding = len(shape) - len(pattern.shape)
    if padding < 0 or any(
        extent not in (1, wanted) for extent, wanted in zip(pattern.shape, shape[padding:], strict=True)
    ):
        raise ValueError(f"could not broadcast an array from shape {pattern.shape} into shape {shape}")
    return pattern_of(pattern.offset, shape, (0,) * padding + pattern.strides)


def overlap(first: Pattern, second: Pattern) -> bool:
    """Tell exactly whether two patterns of one memory have an element in common."""
    return share_elements(first.layout(), second.layout(), second.offset - first.offset)


def joined_axes(patterns: Sequence[Pattern], axes: Sequence[int]) -> list[list[int]]:
    """Divide axes, outermost first, into the runs that all these patterns of one shape can walk as a single axis."""
    runs = [list(axes[:1])] if axes else []
    for outer, inner in itertools.pairwise(axes):
        if all(each.strides[outer] == each.strides[inner] * each.shape[inner] for each in patterns):
            runs[-1].append(inner)
        else:
            runs.append([inner])
    return runs


def join(pattern: Pattern, runs: Sequence[Sequence[int]]) -> Pattern:
    """Return a pattern with an axis for each run that `joined_axes` found."""
    shape = tuple([math.prod([pattern.shape[axis] for axis in run]) for run in runs])
    return Pattern(pattern.offset, shape, tuple([pattern.strides[run[-1]] for run in runs]))


def coordinates(pattern: Pattern, offset: int) -> Shape | None:
    """Return the index at which a pattern has the element at an offset, or None if that is not plain to see."""
    index = [0] * len(pattern.shape)
    rest = offset - pattern.offset - pattern.layout().low
    for axis in sorted(range(len(index)), key=lambda axis: -abs(pattern.strides[axis])):
        if stride := pattern.strides[axis]:
            steps, rest = divmod(rest, abs(stride))
            index[axis] = steps if stride > 0 else pattern.shape[axis] - 1 - steps
    is_inside = all(0 <= place < extent for place, extent in zip(index, pattern.shape, strict=True))
    return tuple(index) if is_inside and not rest else None


@functools.lru_cache(maxsize=4096)
def compose(use: Pattern, result: Pattern, operand: Pattern) -> Pattern | None:
    """Return what a view of a map's result takes from one of the map's operands, or None if strides cannot say it.

    `result` is the dense pattern of the whole result, and `operand` has its shape.
    """
    if use == result:
        return operand
    axes = sorted(
        (axis for axis, extent in enumerate(result.shape) if extent > 1), key=lambda axis: -result.strides[axis]
    )
    runs = joined_axes([operand], axes)
    result, operand = join(result, runs), join(operand, runs)
    first = coordinates(result, use.offset)
    assert first is not None
    low, high, strides = list(first), list(first), []
    for extent, stride in zip(use.shape, use.strides, strict=True):
        second = coordinates(result, use.offset + stride)
        assert second is not None
        steps = [after - before for before, after in zip(first, second, strict=True)]
        for axis, step in enumerate(steps):
            (high if step > 0 else low)[axis] += step * (extent - 1)
        strides.append(_dot(steps, operand.strides))
    if any(place < 0 for place in low) or any(map(int.__ge__, high, result.shape)):
        return None  # The view runs past the end of an axis, and on into the next row.
    return Pattern(operand.offset + _dot(first, operand.strides), use.shape, tuple(strides))


def _dot(steps: Sequence[int], strides: Sequence[int]) -> int:
    return sum(map(int.__mul__, steps, strides))
