"""Boxes of array elements, and a map from elements to values that is as large as its number of distinct parts."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

#: A start and a stop for each axis of an array.
Box: TypeAlias = tuple[tuple[int, int], ...]
Value = TypeVar("Value")


def whole(shape: Sequence[int]) -> Box:
    """Return the box of all an array's elements."""
    return tuple((0, length) for length in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    """Return a box's length along each axis."""
    return tuple(stop - start for start, stop in box)


def size_of(box: Box) -> int:
    """Return the number of elements in a box."""
    return math.prod(shape_of(box))


def is_empty(box: Box) -> bool:
    """Tell whether a box has no elements."""
    return any(stop <= start for start, stop in box)


def contains(outer: Box, inner: Box) -> bool:
    """Tell whether one box lies within another of the same rank."""
    if len(outer) != len(inner):
        return False
    return all(low <= start and stop <= high for (low, high), (start, stop) in zip(outer, inner, strict=True))


def hull(boxes: Iterable[Box]) -> Box:
    """Return the least box that contains some others."""
    return tuple((min(axis)[0], max(stop for _, stop in axis)) for axis in zip(*boxes, strict=True))


def index_of(box: Box, origin: Sequence[int] = ()) -> tuple[Any, ...]:
    """Return the index that gives a view of a box, in the whole array or in one that starts at an origin."""
    origins = origin or [0] * len(box)
    return (*(slice(start - at, stop - at) for (start, stop), at in zip(box, origins, strict=True)), ...)


def text_of(box: Box) -> str:
    """Write a box as slices."""
    return f"[{', '.join(f'{start}:{stop}' for start, stop in box)}]"


def joined(boxes: Iterable[Box]) -> list[Box]:
    """Return the same elements in fewer boxes, by joining those that touch or overlap along just one axis."""
    result = list(boxes)
    for axis in reversed(range(len(result[0]) if len(result) > 1 else 0)):
        lines = sorted((box[:axis], box[axis + 1 :], box[axis]) for box in result)
        kept = lines[:1]
        for before, after, (start, stop) in lines[1:]:
            first, last = kept[-1][2]
            if kept[-1][:2] == (before, after) and start <= last:
                kept[-1] = before, after, (first, max(last, stop))
            else:
                kept.append((before, after, (start, stop)))
        result = [(*before, span, *after) for before, after, span in kept]
    return sorted(set(result))


def clusters(boxes: Iterable[Box]) -> dict[Box, Box]:
    """Map each box to the hull of those that it touches, directly or through others. No two hulls touch."""
    groups = [list(set(boxes))]
    for axis in range(len(groups[0][0]) if groups[0] else 0):
        groups = [part for group in groups for part in _apart(group, axis)]
    return {box: around for group in groups for around in [hull(group)] for box in group}


def _apart(boxes: list[Box], axis: int) -> list[list[Box]]:
    parts: list[list[Box]] = []
    reach = -1
    for box in sorted(boxes, key=lambda box: box[axis]):
        if box[axis][0] > reach:
            parts.append([])
        parts[-1].append(box)
        reach = max(reach, box[axis][1])
    return parts


@dataclass(slots=True)
class _Axis:
    """Intervals along one axis. Each runs up to the next start, and holds a value or the intervals of the next axis."""

    starts: list[int]
    parts: list[Any]

    def copy(self) -> _Axis:
        return _Axis(self.starts.copy(), list(map(_copied, self.parts)))

    def cut(self, position: int) -> int:
        """Make an interval start at a position, and return its number."""
        number = bisect_left(self.starts, position)
        if number == len(self.starts) or self.starts[number] != position:
            self.starts.insert(number, position)
            self.parts.insert(number, _copied(self.parts[number - 1]))
        return number

    def mend(self, first: int, last: int) -> None:
        """Join each interval from `first` to `last` with the one before it, if they are equal."""
        first, end = max(first, 1), min(last + 1, len(self.starts))
        kept = [number for number in range(first, end) if self.parts[number] != self.parts[number - 1]]
        if len(kept) < end - first:
            self.starts[first:end] = [self.starts[number] for number in kept]
            self.parts[first:end] = [self.parts[number] for number in kept]


def _copied(part: Any) -> Any:
    return part.copy() if type(part) is _Axis else part


class BoxMap(Generic[Value]):
    """An immutable value for each element of an array. An operation takes a bisection, and a step for each part met."""

    def __init__(self, shape: Sequence[int], value: Value) -> None:
        self._whole = whole(shape)
        self._root: Any = value

    def items(self, box: Box | None = None) -> Iterator[tuple[Box, Value]]:
        """Yield the parts of a box that is not empty, or of the whole array, each with its value."""
        return _items(self._root, (), self._whole if box is None else box)

    def update(self, box: Box, change: Callable[[Value], Value]) -> None:
        """Replace each value in a box that is not empty."""
        self._root = _updated(self._root, box, self._whole, change)

    def fill(self, box: Box, value: Value) -> None:
        """Give one value to a box that is not empty."""
        self.update(box, lambda _: value)


def _items(part: Any, before: Box, rest: Box) -> Iterator[tuple[Box, Any]]:
    if type(part) is not _Axis:
        yield before + rest, part
        return
    (start, stop), starts = rest[0], part.starts
    first, end = bisect_right(starts, start) - 1, bisect_left(starts, stop)
    for number in range(first, end):
        span = max(starts[number], start), starts[number + 1] if number + 1 < end else stop
        yield from _items(part.parts[number], (*before, span), rest[1:])


def _updated(part: Any, box: Box, everything: Box, change: Callable[[Any], Any]) -> Any:
    if type(part) is not _Axis:
        if box == everything:
            return change(part)
        part = _Axis([0], [part])
    first = part.cut(box[0][0])
    end = part.cut(box[0][1]) if box[0][1] < everything[0][1] else len(part.starts)
    for number in range(first, end):
        part.parts[number] = _updated(part.parts[number], box[1:], everything[1:], change)
    part.mend(first, end)
    return part.parts[0] if len(part.parts) == 1 and type(part.parts[0]) is not _Axis else part
