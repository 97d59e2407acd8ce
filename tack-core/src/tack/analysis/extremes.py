"""Where in its loops an index is greatest, and how much of an axis it covers, in terms of the call's arguments."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

from tack.analysis.footprints import Scope
from tack.analysis.inequalities import Facts
from tack.analysis.polynomials import ONE, Polynomial
from tack.analysis.symbols import Origin, Symbols, level_of
from tack.ir import Op

_MOST_CORNERS = 16


class Corner(NamedTuple):
    """A polynomial's `value` in one iteration, which really runs if none of the `conditions` is negative."""

    value: Polynomial
    conditions: tuple[Polynomial, ...]


def is_known_at_launch(symbols: Symbols, polynomial: Polynomial, scope: Scope, through: Container[str] = ()) -> bool:
    """Tell whether a polynomial is made of the call's arguments, a scope's indices, and the ops `through` on such."""
    indices = {axis.index for axis in scope.axes}
    made_of = {*polynomial.symbols, *(symbols.inside(polynomial) if through else ())}
    return all(each in indices or symbols.is_from_arguments(each) or symbols[each].code in through for each in made_of)


def decided_by_arguments(symbols: Symbols, scope: Scope, *values: Op) -> bool:
    """Tell whether the arguments alone decide some values, and whether a place is ever reached."""
    deciding = [*values, *(guard.condition for guard in scope.guards), *(axis.count_op for axis in scope.axes)]
    return all(symbols.value(value).origin is Origin.ARGUMENTS for value in deciding)


def is_settled_at_launch(symbols: Symbols, index: Polynomial, scope: Scope) -> bool:
    """Tell whether `highest` is sure to find both extremes of an index, over every iteration that reaches it."""
    if any(loop.breaks for loop in scope.loops) or not decided_by_arguments(symbols, scope):
        return False
    varying = [symbol for symbol in index.symbols if level_of(symbol)]
    is_affine = not any(level_of(other) for symbol in varying for other in index.slope(symbol).symbols)
    return is_affine and 2 ** len(varying) <= _MOST_CORNERS and is_known_at_launch(symbols, index, scope)


def has_known_counts(symbols: Symbols, scope: Scope) -> bool:
    """Tell whether `highest` can work with a scope's loops, which may be strided, blocked or triangular."""
    return all(is_known_at_launch(symbols, axis.count, scope, ("min", "max", "floordiv")) for axis in scope.axes)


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
        ends = ((corner, end) for corner in corners for end in _ends(symbols, facts, corner, axis.index))
        fixed = (_at(symbols, corner, axis.index, end) for corner, end in ends)
        corners = list(dict.fromkeys(corner for corner in fixed if corner))[:_MOST_CORNERS]
    return corners


def _ends(symbols: Symbols, facts: Facts, corner: Corner, index: int) -> list[Polynomial]:
    """Return the bounds of an index at which a corner's value may be greatest."""
    lower, upper, is_affine = [], [], index not in symbols.inside(corner.value)
    for condition in corner.conditions:
        slope = condition.slope(index)
        if index in symbols.inside(condition) or not slope.is_constant:
            is_affine = False
        elif slope:
            room, step = condition.part(lambda monomial: index not in monomial), Polynomial.of(abs(slope.offset))
            steps = room if step == ONE else symbols.apply("floordiv", (room, step))
            if slope.offset > 0:
                lower.append(-steps)
            else:
                upper.append(steps)
    direction = corner.value.slope(index)
    if is_affine and facts.prove(-direction):
        return lower
    return upper if is_affine and facts.prove(direction) else lower + upper


def _at(symbols: Symbols, corner: Corner, index: int, value: Polynomial) -> Corner | None:
    conditions = dict.fromkeys(symbols.substitute(condition, index, value) for condition in corner.conditions)
    if any(condition.is_constant and condition.offset < 0 for condition in conditions):
        return None
    open_conditions = tuple(condition for condition in conditions if not condition.is_constant)
    return Corner(symbols.substitute(corner.value, index, value), open_conditions)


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
