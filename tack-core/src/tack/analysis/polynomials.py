"""Polynomials with integer coefficients. A symbol is just a number here; `symbols.py` says what each stands for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

#: The symbols of a product in ascending order, each as often as its power.
Monomial: TypeAlias = tuple[int, ...]
#: The least and the greatest value of something.
Limits: TypeAlias = tuple[int, int]


class Polynomial:
    """An immutable sum of `terms`, which maps each monomial to its coefficient. It is false when it is zero."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        sums: dict[Monomial, int] = {}
        for monomial, factor in terms:
            sums[monomial] = sums.get(monomial, 0) + factor
        self.terms = sums if all(sums.values()) else {monomial: factor for monomial, factor in sums.items() if factor}
        self._hash: int | None = None

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        """Return a number as a polynomial, and a polynomial as it is."""
        return value if isinstance(value, Polynomial) else Polynomial([((), value)])

    @staticmethod
    def symbol(symbol: int) -> Polynomial:
        """Return the polynomial that is one symbol."""
        return Polynomial([((symbol,), 1)])

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial([*self.terms.items(), *Polynomial.of(other).terms.items()])

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial([(monomial, factor * other) for monomial, factor in self.terms.items()])
        return Polynomial(
            [(tuple(sorted(a + b)), x * y) for a, x in self.terms.items() for b, y in other.terms.items()]
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        terms = ("*".join([str(factor), *(f"s{symbol:x}" for symbol in monomial)]) for monomial, factor in self)
        return " + ".join(terms) or "0"

    def __iter__(self) -> Iterator[tuple[Monomial, int]]:
        """Yield the terms in ascending order."""
        return iter(sorted(self.terms.items()))

    @property
    def offset(self) -> int:
        """The term that has no symbol."""
        return self.terms.get((), 0)

    @property
    def variable_part(self) -> Polynomial:
        """The terms that have symbols."""
        return self.part(bool) if () in self.terms else self

    @property
    def is_constant(self) -> bool:
        """Whether no term has a symbol."""
        return not any(self.terms)

    @property
    def degree(self) -> int:
        """The most factors that a term has."""
        return max(map(len, self.terms), default=0)

    @property
    def symbols(self) -> list[int]:
        """The symbols that occur, in ascending order."""
        return sorted({symbol for monomial in self.terms for symbol in monomial})

    @property
    def last_symbol(self) -> int:
        """The greatest symbol of a polynomial that is not constant."""
        return max(monomial[-1] for monomial in self.terms if monomial)

    def part(self, wanted: Callable[[Monomial], bool]) -> Polynomial:
        """Return the terms whose monomials pass a test."""
        return Polynomial([term for term in self.terms.items() if wanted(term[0])])

    def slope(self, symbol: int) -> Polynomial:
        """Return the terms that hold a symbol, divided by it."""
        terms = ((_quotient(monomial, (symbol,)), factor) for monomial, factor in self.terms.items())
        return Polynomial([(rest, factor) for rest, factor in terms if rest is not None])

    def substitute(self, symbol: int, value: Polynomial) -> Polynomial:
        """Return this with a value in place of a symbol."""
        slope = self.slope(symbol)
        if not slope:
            return self
        return self.part(lambda monomial: symbol not in monomial) + slope.substitute(symbol, value) * value

    def rename(self, renamed: Callable[[int], int]) -> Polynomial:
        """Return this with each symbol replaced by another."""
        return Polynomial([(tuple(sorted(map(renamed, monomial))), factor) for monomial, factor in self.terms.items()])

    def divide(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Return a quotient and a remainder. The offset is divided towards zero, other terms exactly or not at all."""
        leading = max(divisor.terms, key=_rank)
        size = divisor.terms[leading]
        quotient, remainder = [], []
        rest = self
        while rest:
            monomial = max(rest.terms, key=_rank)
            factor, cofactor = rest.terms[monomial], _quotient(monomial, leading)
            times = abs(factor) // abs(size) * (1 if (factor > 0) == (size > 0) else -1)
            if cofactor is None or not times or (monomial and times * size != factor):
                remainder.append((monomial, factor))
                rest -= Polynomial(remainder[-1:])
            else:
                quotient.append((cofactor, times))
                rest -= Polynomial(quotient[-1:]) * divisor
        return Polynomial(quotient), Polynomial(remainder)

    def interval(self, limits: Callable[[int], Limits]) -> Limits:
        """Return numbers between which the value lies, given those for each symbol."""
        low = high = 0
        for monomial, factor in self.terms.items():
            least = most = factor
            for symbol in monomial:
                first, last = limits(symbol)
                products = least * first, least * last, most * first, most * last
                least, most = min(products), max(products)
            low, high = low + least, high + most
        return low, high

    def has_no_integer_root(self) -> bool:
        """Tell whether divisibility alone keeps this from being zero, as it does 2x + 1."""
        divisor = math.gcd(*(factor for monomial, factor in self.terms.items() if monomial))
        return bool(self.offset % divisor if divisor else self.offset)


ZERO, ONE = Polynomial(), Polynomial.of(1)


def _rank(monomial: Monomial) -> tuple[int, Monomial]:
    """Order monomials in a way that multiplying keeps, so that long division ends."""
    return len(monomial), monomial[::-1]


def _quotient(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    for symbol in divisor:
        if symbol not in monomial:
            return None
        place = monomial.index(symbol)
        monomial = monomial[:place] + monomial[place + 1 :]
    return monomial
