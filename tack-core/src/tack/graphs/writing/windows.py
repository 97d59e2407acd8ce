"""Turns a group's accesses into a few array arguments, and indices that are plain to the compiler.

Slices of one array that lie a few elements apart share a window, as `u[i + 1, j]` and `u[i, j + 1]` would in a kernel
written by hand, so that their loads are shared. A small step becomes `2 * j`, and a reversal `n - 1 - j`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import Pattern, Shape, coordinates
from tack.runtime.layout import overlaps_itself

#: The furthest that slices in one window lie from its first, and the longest step that is written out.
_FURTHEST, _LONGEST_STEP = 4, 4


class Element(NamedTuple):
    """How a kernel reaches an access's element: in which of its arrays, and at which index."""

    window: Access
    indices: str


class _Axis(NamedTuple):
    """How one of the loop's axes moves through a block."""

    number: int
    #: The window's stride, and how many of those the loop advances by.
    unit: int
    step: int
    #: The block's own axis, if the loop moves along just one.
    own: int | None


def place_in_windows(accesses: Iterable[Access], written: Collection[Block]) -> dict[Access, Element]:
    """Return the element for each of a group's accesses."""
    by_block: defaultdict[Block, list[Pattern]] = defaultdict(list)
    for block, pattern in dict.fromkeys(accesses):
        by_block[block].append(pattern)
    elements: dict[Access, Element] = {}
    for block, patterns in by_block.items():
        # A kernel's written array may share no element with its others, so there each window is exact.
        is_exact = block in written and len(patterns) > 1
        while patterns:
            placed = None if is_exact else _widened(block, patterns, block in written)
            placed = placed or _exact(block, patterns[0])
            elements |= placed
            patterns = [pattern for pattern in patterns if Access(block, pattern) not in placed]
    return elements


def _exact(block: Block, pattern: Pattern) -> dict[Access, Element]:
    axes = _exact_axes(pattern)
    return dict(_window(block, axes, {pattern: (0,) * len(axes)}))


def _exact_axes(pattern: Pattern) -> list[_Axis]:
    return [_Axis(number, stride, 1, None) for number, stride in enumerate(pattern.strides) if stride]


def _widened(block: Block, patterns: Sequence[Pattern], is_written: bool) -> dict[Access, Element] | None:
    """Place the first pattern and its neighbours in one window, unless a kernel could not take that."""
    first = patterns[0]
    corner = coordinates(block.pattern, first.offset)
    if corner is None:
        return None
    exact = _exact_axes(first)
    axes = [_along_block(axis, block.pattern) for axis in exact]
    # Where a reshape has split one of the block's axes, widening either part would make the window overlap itself.
    owners = [axis.own for axis in axes]
    axes = [axis if owners.count(axis.own) == 1 else plain for axis, plain in zip(axes, exact, strict=True)]
    shifts = {
        pattern: _shift(block.pattern, axes, corner, pattern)
        for pattern in patterns
        if pattern.strides == first.strides
    }
    near = {pattern: shift for pattern, shift in shifts.items() if shift is not None}
    placed = dict(_window(block, axes, near))
    window, whole = placed[Access(block, first)].window.pattern, block.pattern.layout()
    is_inside = whole.low <= window.offset + window.layout().low and window.offset + window.layout().high <= whole.high
    return placed if is_inside and not (is_written and overlaps_itself(window.layout())) else None


def _along_block(axis: _Axis, whole: Pattern) -> _Axis:
    dividing = [own for own, stride in enumerate(whole.strides) if stride and axis.unit % stride == 0]
    if not dividing:
        return axis
    own = max(dividing, key=lambda own: abs(whole.strides[own]))
    if abs(whole.strides[own]) == 1 and abs(axis.unit) <= _LONGEST_STEP:
        return _Axis(axis.number, 1, axis.unit, own)
    return axis._replace(own=own)


def _shift(whole: Pattern, axes: Sequence[_Axis], corner: Shape, pattern: Pattern) -> Shape | None:
    """Return how many of a window's elements a pattern starts after a corner, on each axis, if that is few."""
    start = coordinates(whole, pattern.offset)
    if start is None:
        return None
    apart = {
        own: (after - before) * whole.strides[own]
        for own, (before, after) in enumerate(zip(corner, start, strict=True))
    }
    steps = [divmod(0 if axis.own is None else apart.pop(axis.own, 0), axis.unit) for axis in axes]
    is_near = not any(apart.values()) and all(not rest and abs(count) <= _FURTHEST for count, rest in steps)
    return tuple(count for count, _ in steps) if is_near else None


def _window(block: Block, axes: Sequence[_Axis], shifts: dict[Pattern, Shape]) -> Iterator[tuple[Access, Element]]:
    """Yield the elements of patterns that are shifted from the first."""
    first = next(iter(shifts))
    offset, shape, lows = first.offset, [], []
    for place, axis in enumerate(axes):
        low, high = (bound(shift[place] for shift in shifts.values()) for bound in (min, max))
        reach = axis.step * (first.shape[axis.number] - 1)
        offset += (low + min(reach, 0)) * axis.unit
        shape.append(abs(reach) + high - low + 1)
        lows.append(low)
    window = Access(block, Pattern(offset, tuple(shape) or (1,), tuple(axis.unit for axis in axes) or (1,)))
    for pattern, shift in shifts.items():
        terms = [_index(axis, count - low) for axis, count, low in zip(axes, shift, lows, strict=True)]
        yield Access(block, pattern), Element(window, ", ".join(terms) or "0")


def _index(axis: _Axis, shift: int) -> str:
    counter = f"i{axis.number}" if axis.step > 0 else f"(n{axis.number} - 1 - i{axis.number})"
    scaled = counter if abs(axis.step) == 1 else f"{abs(axis.step)} * {counter}"
    return f"{scaled} + {shift}" if shift else scaled
