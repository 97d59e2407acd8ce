"""Proving that distinct iterations of a parallel loop touch distinct elements.

Suppose that two accesses, in two iterations, touch one element. That gives an equation for each axis, in which the
second iteration's symbols are twins. The proof shows that the equations have no solution, or only solutions in
which each parallel index equals its twin.

The main step takes a flat index apart again. If `m * q + r` is 0 while `r` is smaller than `m`, both `q` and `r`
are 0: so `a[i * n + j]` is as good as `a[i, j]`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from tack.analysis.footprints import Access, Loop
from tack.analysis.inequalities import Facts, operands_of
from tack.analysis.polynomials import ONE, Monomial, Polynomial
from tack.analysis.symbols import PARALLEL_LEVEL, Symbols, is_private, level_of, original, twin
from tack.ir import i64

# Multiples of a greater stride could wrap round onto each other within a loop of feasible length.
_GREATEST_STRIDE = 1 << 32
# Past this much work for each access, what is left counts as overlapping. That keeps compile time linear.
_PROOFS_PER_ACCESS = 48

_Group: TypeAlias = Sequence[Access]
#: A term of a difference between two groups' indices, and the limits of its coefficient.
_Spread: TypeAlias = tuple[Monomial, int, int]


class Overlap:
    """Compares the `accesses` of one array in one parallel loop. For a shared array, only threads of one group meet."""

    def __init__(self, symbols: Symbols, loop: Loop, accesses: Sequence[Access]) -> None:
        self._symbols = symbols
        #: Each of these lists of symbols tells one iteration from another.
        self._identities = [[axis.index for axis in loop.axes]]
        self._neighbours: list[Polynomial] = []
        if accesses and accesses[0].space == "shared" and "workgroup" in loop.op.attrs:
            self._identities += [symbols.polynomial(loop.place).symbols] if loop.place else []
            if len(loop.axes) == 1:
                distance, most = _difference(loop.axes[0].index), loop.op.attrs["workgroup"] - 1
                self._neighbours = [distance + most, -distance + most]
        self._accesses = accesses
        mixed = len({len(access.indices) for access in accesses}) > 1
        forms = {access: (access.flattened if mixed else access).indices for access in accesses}
        self._private = {access: [index.part(_is_private) for index in form] for access, form in forms.items()}
        self._shared = {
            access: [index.part(lambda monomial: not _is_private(monomial)) for index in form]
            for access, form in forms.items()
        }
        self._proofs_left = _PROOFS_PER_ACCESS * len(accesses)
        self._answers: dict[tuple[object, ...], bool] = {}

    def contended(self, candidates: _Group) -> set[Access]:
        """Return those of some accesses whose element another iteration may touch too."""
        found = {access for access in candidates if not self._apart([access], [access])}
        everything = self._sorted(self._accesses)
        pending = [self._sorted([access for access in candidates if access not in found])]
        while pending:
            group = pending.pop()
            if group and any(self._pairs(group, everything)):
                if len(group) == 1:
                    found.update(group)
                else:
                    pending += _halves(group)
        return found

    def pairs(self, first: _Group, second: _Group) -> Iterator[tuple[Access, Access]]:
        """Yield the pairs, one from each group, that may touch one element in two iterations."""
        if first and second:
            yield from self._pairs(self._sorted(first), self._sorted(second))

    def _sorted(self, group: _Group) -> _Group:
        """Put like accesses side by side, so that one proof can cover a whole run of them."""
        return sorted(group, key=lambda access: list(map(list, self._private[access] + self._shared[access])))

    def _pairs(self, first: _Group, second: _Group) -> Iterator[tuple[Access, Access]]:
        if self._apart(first, second):
            return
        if len(first) == len(second) == 1:
            yield first[0], second[0]
        elif len(first) > len(second):
            for half in _halves(first):
                yield from self._pairs(half, second)
        else:
            for half in _halves(second):
                yield from self._pairs(first, half)

    def _apart(self, first: _Group, second: _Group) -> bool:
        if self._proofs_left <= 0:
            return False
        self._proofs_left -= 1
        gaps = tuple(self._gaps(first, second))
        key = gaps, _common_facts(first), _common_facts(second), len(first) == len(second) == 1
        if key not in self._answers:
            equations = [sum(map(self._term, spreads), gap) for gap, spreads in gaps]
            # An array that is accessed is not empty.
            facts = [*key[1], *(fact.rename(twin) for fact in key[2]), *(size - 1 for size in first[0].extents)]
            known = Facts(self._symbols, facts + self._neighbours)
            proofs = (_Proof(self._symbols, known, list(equations), indices) for indices in self._identities[::-1])
            self._answers[key] = any(proof.by_splitting() or (key[3] and proof.by_elimination()) for proof in proofs)
        return self._answers[key]

    def _gaps(self, first: _Group, second: _Group) -> Iterator[tuple[Polynomial, tuple[_Spread, ...]]]:
        """Yield the gap between two groups, for each axis along which a group's members differ by fixed terms alone."""
        for axis, (mine, theirs) in enumerate(zip(self._private[first[0]], self._private[second[0]], strict=True)):
            if any(abs(stride) > _GREATEST_STRIDE for stride in (*mine.terms.values(), *theirs.terms.values())):
                continue
            if all(len({self._private[access][axis] for access in group}) == 1 for group in (first, second)):
                sides = ([self._shared[access][axis] for access in group] for group in (first, second))
                yield mine - theirs.rename(twin), tuple(_spreads(*sides))

    def _term(self, spread: _Spread) -> Polynomial:
        monomial, low, high = spread
        factor = low if low == high else self._symbols.fresh(PARALLEL_LEVEL - 1, (low, high))
        return Polynomial([(monomial, 1)]) * factor


def _is_private(monomial: Monomial) -> bool:
    return any(map(is_private, monomial))


def _spreads(first: Sequence[Polynomial], second: Sequence[Polynomial]) -> Iterator[_Spread]:
    for monomial in sorted({monomial for polynomial in (*first, *second) for monomial in polynomial.terms}):
        here, there = ([polynomial.terms.get(monomial, 0) for polynomial in side] for side in (first, second))
        yield monomial, min(here) - max(there), max(here) - min(there)


def _halves(group: _Group) -> list[_Group]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]


def _common_facts(group: _Group) -> tuple[Polynomial, ...]:
    facts = group[0].scope.facts
    for access in group[1:]:
        if access.scope.facts is not facts:
            facts = tuple(filter(set(access.scope.facts).__contains__, facts))
    return facts


class _Proof:
    """Shows that polynomials can all be 0 only where the parallel `indices` equal their twins."""

    def __init__(self, symbols: Symbols, facts: Facts, equations: list[Polynomial], indices: list[int]) -> None:
        self._symbols = symbols
        self._facts = facts
        self._pending = equations
        self._stuck: list[Polynomial] = []
        self._indices = indices
        #: The symbols that are known to equal their twins.
        self._same: set[int] = set()

    def by_splitting(self) -> bool:
        """Split equations into simpler ones, until each says that a symbol equals its twin."""
        while self._pending:
            equation = self._pending.pop().rename(self._merged)
            if not equation:
                continue
            symbol = original(equation.last_symbol) if not equation.is_constant else None
            if symbol is not None and equation in (_difference(symbol), -_difference(symbol)):
                self._equate(symbol)
                if self._same.issuperset(self._indices):
                    return True
            elif equation.has_no_integer_root():
                return True
            elif parts := self._split(equation):
                self._pending += parts
            else:
                self._stuck.append(equation)
        return any(map(self._facts.prove_nonzero, self._stuck))

    def _merged(self, symbol: int) -> int:
        return original(symbol) if original(symbol) in self._same else symbol

    def _equate(self, symbol: int) -> None:
        self._same.add(symbol)
        self._facts = self._facts.assuming([_difference(symbol), -_difference(symbol)])
        self._pending += self._stuck
        self._stuck = []
        for remainder in sorted(self._same):
            self._pending += self._undo_division(remainder)

    def _undo_division(self, remainder: int) -> list[Polynomial]:
        """Equal remainders mean equal dividends if the quotients are equal too, or the dividends are close."""
        if self._symbols[remainder].code != "mod":
            return []
        dividend, divisor = operands = self._symbols[remainder].operands
        gap = (dividend - dividend.rename(twin)).rename(self._merged)
        if not gap or any(map(is_private, divisor.symbols)):
            return []
        others = (self._symbols[symbol] for symbol in self._same)
        if any(other.code == "floordiv" and other.operands == operands for other in others):
            return [gap] if self._facts.prove_nonzero(divisor) else []
        return [gap] if self._facts.prove_smaller(gap, divisor) else []

    def _split(self, equation: Polynomial) -> list[Polynomial]:
        slopes = (equation.slope(symbol) for symbol in equation.symbols if level_of(symbol))
        strides = dict.fromkeys(slope if max(slope)[1] > 0 else -slope for slope in slopes)
        varying = equation.part(lambda monomial: any(map(level_of, monomial)))
        for stride in strides:
            if stride == ONE:
                continue
            for dividend in dict.fromkeys([equation, varying]):
                quotient = dividend.divide(stride)[0]
                remainder = equation - quotient * stride
                if quotient and self._facts.prove_smaller(remainder, stride):
                    return [quotient, remainder]
        return []

    def by_elimination(self) -> bool:
        """Solve what is left for one symbol after another. This finds arguments from parity and from triangles."""
        facts = list(self._facts.assumed)
        known = set(facts)
        equations = [*self._stuck, *(fact for fact in facts if -fact in known)]
        equations += self._remainders(equations)
        gaps = [_difference(index) for index in self._indices]
        while equations:
            equation = equations.pop()
            if equation.has_no_integer_root():
                return True
            units = [symbol for symbol in equation.symbols if equation.slope(symbol) in (ONE, -ONE)]
            if not units:
                facts += [equation, -equation]
                continue
            unknown = Polynomial.symbol(units[-1])
            value = unknown - equation * equation.slope(units[-1])
            low, high = self._symbols.limits(units[-1])
            facts += [unknown - low, -unknown + high]
            equations, facts, gaps = (
                [polynomial.substitute(units[-1], value) for polynomial in group] for group in (equations, facts, gaps)
            )
        solved = Facts(self._symbols, facts)
        if all(solved.prove(gap) and solved.prove(-gap) for gap in gaps):
            return True
        return any(solved.prove(-fact - 1) for fact in facts if fact not in known)

    def _remainders(self, equations: Sequence[Polynomial]) -> Iterator[Polynomial]:
        """Yield the equation that defines each remainder by a constant that these mention."""
        for symbol in sorted({symbol for equation in equations for symbol in equation.symbols}):
            code, operands = self._symbols[symbol].code, operands_of(self._symbols, symbol)
            if code == "mod" and operands[1].is_constant and operands[1]:
                quotient = self._symbols.fresh(PARALLEL_LEVEL, (i64.min, i64.max))
                yield operands[0] - quotient * operands[1] - Polynomial.symbol(symbol)


def _difference(symbol: int) -> Polynomial:
    return Polynomial([((symbol,), 1), ((twin(symbol),), -1)])
