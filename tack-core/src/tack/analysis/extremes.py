"""Where in its loops an index is greatest, and how much of an axis it covers, in terms of the call's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tack.analysis.footprints import Scope
from tack.analysis.inequalities import Facts
from tack.analysis.polynomials import ONE, Polynomial
from tack.analysis.symbols import Origin, Symbols

_MOST_CORNERS = 16


class Corner(NamedTuple):
    """A polynomial's `value` in one iteration, which really runs if none of the `conditions` is negative."""

    value: Polynomial
    conditions: tuple[Polynomial, ...]


def is_known_at_launch(symbols: Symbols, polynomial: Polynomial, scope: Scope) -> bool:
    """Tell whether a polynomial holds nothing but the call's arguments and the indices of a scope's loops."""
    indices = {axis.index for axis in scope.axes}
    return all(symbol in indices or symbols.origin(symbol) is Origin.ARGUMENTS for symbol in polynomial.symbols)


def highest(symbols: Symbols, polynomial: Polynomial, scope: Scope) -> list[Corner]:
    """Return the iterations among which an affine polynomial is greatest. Of a loop that breaks, the first counts.

    The indices are fixed from the innermost outwards, each at one of its bounds. An inner count that depends on an
    outer index bounds that index too, so the empty rows of a triangle are left out.
    """
    facts = Facts(symbols, scope.facts)
    bounds = []
    for loop in scope.loops:
        for axis in loop.axes:
            index = Polynomial.symbol(axis.index)
            bounds += [index, axis.count - 1 - index, *([-index] if loop.breaks else [])]
    corners = [Corner(polynomial, tuple(bounds))]
    for axis in reversed(scope.axes):
        fixed = (_at(corner, axis.index, end) for corner in corners for end in _ends(facts, corner, axis.index))
        corners = list(dict.fromkeys(corner for corner in fixed if corner))[:_MOST_CORNERS]
    return corners


def _ends(facts: Facts, corner: Corner, index: int) -> list[Polynomial]:
    variable = Polynomial.symbol(index)
    slopes = [(condition, condition.slope(index)) for condition in corner.conditions]
    lower = [variable - condition for condition, slope in slopes if slope == ONE]
    upper = [variable + condition for condition, slope in slopes if slope == -ONE]
    direction = corner.value.slope(index)
    # With a bound that could not be solved for the index, the end that is wanted may turn out not to run.
    if sum(bool(slope) for _, slope in slopes) == len(lower) + len(upper):
        if facts.prove(-direction):
            return lower
        if facts.prove(direction):
            return upper
    return lower + upper


def _at(corner: Corner, index: int, value: Polynomial) -> Corner | None:
    conditions = dict.fromkeys(condition.substitute(index, value) for condition in corner.conditions)
    if any(condition.is_constant and condition.offset < 0 for condition in conditions):
        return None
    return Corner(corner.value.substitute(index, value), tuple(each for each in conditions if not each.is_constant))


def covered_lengths(indices: Sequence[Polynomial], runs: Sequence[int], scope: Scope) -> list[Polynomial] | None:
    """Return the shape of the block of elements that indices fill from 0, if they fill one.

    Along each axis, a run of that many consecutive elements is touched from the index on. The scope's counts must
    not depend on its indices.
    """
    unused = {axis.index: axis.count for axis in scope.axes}
    lengths = []
    for index, run in zip(indices, runs, strict=True):
        length = Polynomial.of(run)
        while index:
            found = [symbol for symbol in unused if index.slope(symbol) == length]
            if not found:
                return None
            index -= Polynomial.symbol(found[0]) * length
            length *= unused.pop(found[0])
        lengths.append(length)
    return lengths
