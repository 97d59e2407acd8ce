"""Sets of integers as a few intervals, and arithmetic whose results contain every value that could come out.

More than one interval keeps a periodic boundary small: `(i - 1) % n` is the last element and a run of the first.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

#: The least and the greatest value of each interval, in ascending order and with gaps between them.
Spans: TypeAlias = tuple[tuple[int, int], ...]
_MOST_SPANS = 4


def union(intervals: Iterable[tuple[int, int]]) -> Spans:
    """Return a set that contains some intervals, of which any may be empty."""
    spans: list[tuple[int, int]] = []
    for low, high in sorted(interval for interval in intervals if interval[0] <= interval[1]):
        if spans and low <= spans[-1][1] + 1:
            spans[-1] = spans[-1][0], max(high, spans[-1][1])
        else:
            spans.append((low, high))
    return tuple(spans) if len(spans) <= _MOST_SPANS else ((spans[0][0], spans[-1][1]),)


def clipped(spans: Spans, least: int, most: int) -> Spans:
    """Return the values from `least` to `most`."""
    cut = ((max(low, least), min(high, most)) for low, high in spans)
    return tuple((low, high) for low, high in cut if low <= high)


def monotonic(function: Callable[[int, int], int], left: Spans, right: Spans) -> Spans:
    """Apply a function whose extremes, over two intervals, lie at their ends."""
    if len(left) == len(right) == 1:
        (a, b), (c, d) = left[0], right[0]
        ends = function(a, c), function(a, d), function(b, c), function(b, d)
        return ((min(ends), max(ends)),)
    corners = ([function(x, y) for x in one for y in other] for one in left for other in right)
    return union((min(values), max(values)) for values in corners)


def apply(code: str, left: Spans, right: Spans = ()) -> Spans | None:
    """Return what an op gives if it does not wrap, or None if that is not known."""
    if code in _MONOTONIC:
        return monotonic(_MONOTONIC[code], left, right)
    if code in _UNARY:
        return union(_UNARY[code](low, high) for low, high in left)
    if not right or right[0][0] < 0:
        return monotonic(operator.floordiv, left, right) if code == "floordiv" and right[-1][1] < 0 else None
    return _by_natural(code, left, right)


def _by_natural(code: str, left: Spans, right: Spans) -> Spans | None:
    least, most = right[0][0], right[-1][1]
    if code == "and" and least == most and not most & (most + 1):
        code, least, most = "mod", most + 1, most + 1
    match code:
        case "floordiv" if least > 0:
            return monotonic(operator.floordiv, left, right)
        case "shr" | "shr_unchecked" if most < 64:
            return monotonic(operator.rshift, left, right)
        case "shl" | "shl_unchecked" if most < 64:
            return monotonic(operator.lshift, left, right)
        case "mod" if least == most > 0:
            return union(part for low, high in left for part in _remainders(low, high, most))
        case "mod" | "and":
            return ((0, max(most - (code == "mod"), 0)),)
        case "xor" | "or":
            changed = (1 << most.bit_length()) - 1
            return union((low & ~changed, high | changed) for low, high in left)
    return None


def _remainders(low: int, high: int, divisor: int) -> Iterator[tuple[int, int]]:
    first, last = low % divisor, high % divisor
    if high - low >= divisor:
        yield 0, divisor - 1
    elif first <= last:
        yield first, last
    else:
        yield from ((0, last), (first, divisor - 1))


_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
}
_UNARY: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "cast": lambda low, high: (low, high),
    "neg": lambda low, high: (-high, -low),
    "abs": lambda low, high: (max(low, -high, 0), max(-low, high)),
}
