"""How far each access reaches in one piece of one call: the footprint analysis, with the call's numbers put in.

What comes out contains every index that the piece can use. An index about which nothing is known spans its axis.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator

from tack.analysis.extremes import decided_by_arguments
from tack.analysis.footprints import Access, Footprints, Scope
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import Origin
from tack.ir import Op
from tack.tasks.kernels.numbers import Numbers
from tack.tasks.kernels.spans import Spans, apply, clipped, monotonic, union

#: How many other forms of an index are tried for each of its ends, and through how many ops a value is followed.
_MOST_FORMS, _MOST_DEPTH = 8, 32


class _Unreached(Exception):
    """No iteration of the piece gets to a place."""


class Reach:
    """What is the same for all the pieces of a call."""

    def __init__(self, tables: Footprints, numbers: Numbers) -> None:
        self.symbols, self._numbers = tables.symbols, numbers
        self._accesses = [access for access in tables.accesses.values() if access.space == "global"]
        self._filled: dict[Polynomial, Polynomial] = {}
        self._facts: dict[Scope, dict[int | None, list[Polynomial]]] = {}
        self._bounds: dict[tuple[Polynomial, Scope], list[list[Polynomial]]] = {}

    def number(self, op: Op) -> int | None:
        """Return an integer or a bool, if the arguments decide it."""
        is_known = self.symbols.value(op).origin is Origin.ARGUMENTS
        return int(self._numbers.value(op, self.symbols)) if is_known else None

    def filled(self, polynomial: Polynomial) -> Polynomial:
        """Put numbers in place of the symbols that the arguments decide."""
        if polynomial not in self._filled:
            result = polynomial
            for symbol in filter(self.symbols.is_from_arguments, polynomial.symbols):
                op = self.symbols[symbol].op
                assert op is not None
                result = result.substitute(symbol, Polynomial.of(self._numbers.value(op, self.symbols)))
            self._filled[polynomial] = result
        return self._filled[polynomial]

    def facts(self, scope: Scope) -> dict[int | None, list[Polynomial]]:
        """Return a place's facts, by the symbol that each bounds. Those that bound none are under None."""
        if scope not in self._facts:
            grouped = self._facts[scope] = {}
            for fact in map(self.filled, scope.facts):
                bounds = not fact.is_constant and fact.slope(fact.last_symbol).is_constant
                grouped.setdefault(fact.last_symbol if bounds else None, []).append(fact)
        return self._facts[scope]

    def bounds(self, index: Polynomial, scope: Scope) -> list[list[Polynomial]]:
        """Return what an index, and its negative, cannot exceed at a place: `high - 1` for `low + k < high`."""
        if (index, scope) not in self._bounds:
            forms = (self._ceilings(self.filled(index) * sign, self.facts(scope)) for sign in (1, -1))
            self._bounds[index, scope] = [list(itertools.islice(each, _MOST_FORMS)) for each in forms]
        return self._bounds[index, scope]

    def _ceilings(self, polynomial: Polynomial, facts: dict[int | None, list[Polynomial]]) -> Iterator[Polynomial]:
        if polynomial.is_constant or not (slope := polynomial.slope(symbol := polynomial.last_symbol)).is_constant:
            return
        for fact in facts.get(symbol, ()):
            times, rest = divmod(slope.offset, -fact.slope(symbol).offset)
            # A fact with no other symbol narrows the symbol itself, which says as much.
            if times > 0 and not rest and len(fact.symbols) > 1:
                yield polynomial + fact * times
                yield from self._ceilings(polynomial + fact * times, facts)

    def of_piece(self, given: dict[int, Spans]) -> dict[Access, list[Spans]]:
        """Return the indices, along each axis, of each access that can happen when some symbols have given values."""
        places: dict[Scope, _Place | None] = {}
        found = {}
        for access in self._accesses:
            if access.scope not in places:
                place = _Place(self, access.scope, given)
                places[access.scope] = place if place.is_reached() else None
            if (reached := places[access.scope]) and all(indices := reached.indices(access)):
                found[access] = indices
        return found

    def fills(self, access: Access) -> bool:
        """Tell whether an access is a store that is sure to write every combination of its indices."""
        scope, indices = access.scope, [self.filled(index).variable_part for index in access.indices]
        if access.reads or any(loop.breaks for loop in scope.loops) or not decided_by_arguments(self.symbols, scope):
            return False
        loops = [Polynomial.symbol(axis.index) for axis in scope.axes]
        steps = [index if index in loops else -index for index in indices if index]
        return all(step in loops for step in steps) and len(set(steps)) == len(steps)


class _Place:
    """The values that integers can have at one place, in one piece."""

    def __init__(self, reach: Reach, scope: Scope, given: dict[int, Spans]) -> None:
        self._reach, self._symbols, self._scope, self._given = reach, reach.symbols, scope, given
        self._facts = reach.facts(scope)
        self._known: dict[int, Spans] = {}
        self._truths: dict[Op, bool | None] = {}
        self._depth = 0

    def is_reached(self) -> bool:
        try:
            # Each symbol that has a fact is narrowed here, so nothing later finds one with no value left.
            if any(self._sum(fact)[-1][1] < 0 for facts in self._facts.values() for fact in facts):
                return False
            return all(self._truth(guard.condition) in (guard.truth, None) for guard in self._scope.guards)
        except _Unreached:
            return False

    def indices(self, access: Access) -> list[Spans]:
        triples = zip(access.op.args[1:], access.indices, access.extents, strict=False)
        return [self._index(*triple) for triple in triples]

    def _index(self, op: Op, index: Polynomial, extent: Polynomial) -> Spans:
        reach = self._reach
        spans, least, most = self._sum(reach.filled(index)), 0, reach.filled(extent).offset - 1
        if not _fits(spans, op):
            return union([(least, most)])
        ceilings, negated_floors = reach.bounds(index, self._scope)
        for ceiling in ceilings:
            most = min(most, self._sum(ceiling)[-1][1])
        for negated in negated_floors:
            least = max(least, -self._sum(negated)[-1][1])
        return clipped(spans, least, most)

    def _sum(self, polynomial: Polynomial) -> Spans:
        total: Spans = ((polynomial.offset, polynomial.offset),)
        for monomial, factor in polynomial.terms.items():
            if monomial:
                term = self._symbol(monomial[0]) if factor == 1 else ((factor, factor),)
                for symbol in monomial[factor == 1 :]:
                    term = monotonic(operator.mul, term, self._symbol(symbol))
                total = monotonic(operator.add, total, term) if total != ((0, 0),) else term
        return total

    def _symbol(self, symbol: int) -> Spans:
        if symbol not in self._known:
            low, high = self._symbols.limits(symbol)
            if self._depth >= _MOST_DEPTH:
                return ((low, high),)
            self._depth += 1
            spans = self._given.get(symbol) or self._derived(self._symbols[symbol].op) or ((low, high),)
            for fact in self._facts.get(symbol, ()):
                rate = fact.terms[symbol,]
                room = self._sum(fact.part(lambda monomial: symbol not in monomial))[-1][1]
                low, high = (max(low, -(room // rate)), high) if rate > 0 else (low, min(high, room // -rate))
            self._depth -= 1
            self._known[symbol] = clipped(spans, low, high)
        if not self._known[symbol]:
            raise _Unreached
        return self._known[symbol]

    def _derived(self, op: Op | None) -> Spans | None:
        """Work out an op's value from those of its operands."""
        operands = self._symbols.operands(op) if op else []
        if not op or not operands:
            return None
        if op.code == "select":
            truth = self._truth(operands[0])
            taken = operands[1:] if truth is None else [operands[1 if truth else 2]]
            return union(span for operand in taken for span in self._value(operand))
        if len(operands) > 2 or not all(operand.dtype.is_integer for operand in operands):
            return None
        spans = apply(op.code, *map(self._value, operands))
        return spans if spans and _fits(spans, op) else None

    def _value(self, op: Op) -> Spans:
        spans = self._sum(self._reach.filled(self._symbols.polynomial(op)))
        return spans if _fits(spans, op) else ((op.dtype.min, op.dtype.max),)

    def _truth(self, condition: Op) -> bool | None:
        """Return a condition's value, if it is the same all over the piece."""
        condition = self._symbols.resolve(condition)
        if condition not in self._truths and self._depth < _MOST_DEPTH:
            number = self._reach.number(condition)
            self._depth += 1
            self._truths[condition] = self._decided(condition) if number is None else bool(number)
            self._depth -= 1
        return self._truths.get(condition)

    def _decided(self, condition: Op) -> bool | None:
        code, operands = condition.code, self._symbols.operands(condition)
        if code in _TESTS and all(operand.dtype.is_integer for operand in operands):
            left, right = (*map(self._value, operands), ((0, 0),))[:2]
            gaps = monotonic(operator.sub, left, right)
            samples = {gap for low, high in gaps for gap in (low, high, min(max(0, low), high))}
            outcomes = {_TESTS[code](gap, 0) for gap in samples}
        elif code in _LOGIC:
            choices = [(False, True) if truth is None else (truth,) for truth in map(self._truth, operands)]
            outcomes = set(itertools.starmap(_LOGIC[code], itertools.product(*choices)))
        else:
            return None
        return outcomes.pop() if len(outcomes) == 1 else None


def _fits(spans: Spans, op: Op) -> bool:
    return op.dtype.min <= spans[0][0] and spans[-1][1] <= op.dtype.max


_TESTS = {"lt": operator.lt, "le": operator.le, "eq": operator.eq, "ne": operator.ne, "cast": operator.ne}
_LOGIC: dict[str, Callable[..., bool]] = {
    "not": operator.not_,
    "and": operator.and_,
    "or": operator.or_,
    "select": lambda condition, if_true, if_false: if_true if condition else if_false,
}
