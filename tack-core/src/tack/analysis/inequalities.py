"""Proving that a polynomial is not negative, from others that are known not to be.

The goal's greatest symbol is cancelled against a fact that bounds it on the needed side, until the limits of the
remaining symbols settle the matter. A failed proof means only that none was found.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import Symbols, original, twin

_STEPS_PER_PROOF = 64
# A limit beyond this is a type's or a size's, which settles nothing that the intervals have not.
_USEFUL_LIMIT = 1 << 24


class Facts:
    """What follows from the definitions of the symbols and from `assumed` polynomials, none of which is negative."""

    def __init__(self, symbols: Symbols, assumed: Iterable[Polynomial] = ()) -> None:
        self._symbols = symbols
        self.assumed = tuple(dict.fromkeys(fact for fact in assumed if not fact.is_constant))
        self._bounds: dict[int, list[Polynomial]] = {}
        for fact in self.assumed:
            self._bounds.setdefault(fact.last_symbol, []).append(fact)
        self._defined: set[int] = set()
        self._answers: dict[Polynomial, bool] = {}
        self._steps = 0

    def assuming(self, more: Iterable[Polynomial]) -> Facts:
        """Return these facts and more."""
        return Facts(self._symbols, (*self.assumed, *more))

    def prove(self, goal: Polynomial) -> bool:
        """Tell whether a polynomial is provably at least 0."""
        self._steps = _STEPS_PER_PROOF
        return self._prove(goal)

    def prove_nonzero(self, goal: Polynomial) -> bool:
        """Tell whether a polynomial is provably not 0."""
        if self.prove(goal - 1) or self.prove(-goal - 1):
            return True
        return self._divides_a_positive(goal) or self._gives_a_quotient(goal)

    def prove_smaller(self, value: Polynomial, bound: Polynomial) -> bool:
        """Tell whether the magnitude of a value is provably less than that of a bound."""
        if not value:
            return self.prove_nonzero(bound)
        return any(self.prove(size - 1 - value) and self.prove(size - 1 + value) for size in (bound, -bound))

    def _prove_positive(self, goal: Polynomial) -> bool:
        return self._prove(goal - 1) or (self._divides_a_positive(goal) and self._prove(goal))

    def _divides_a_positive(self, factor: Polynomial) -> bool:
        """Find a product such as `h * w`, known to be positive, of which this is a factor."""
        products = (fact.variable_part for fact in self.assumed if fact.offset < 0 and fact.degree > 1)
        return not factor.is_constant and any(not product.divide(factor)[1] for product in products)

    def _gives_a_quotient(self, divisor: Polynomial) -> bool:
        """Find a quotient by this, such as a range's length by its step, that is not 0 as one by zero would be."""
        lone = (fact.last_symbol for fact in self.assumed if fact.offset < 0 and len(fact.terms) == 2)
        quotients = (symbol for symbol in lone if self._symbols[symbol].code == "floordiv")
        return any(operands_of(self._symbols, symbol)[1] in (divisor, -divisor) for symbol in quotients)

    def _prove(self, goal: Polynomial) -> bool:
        low, high = goal.interval(self._symbols.limits)
        if low >= 0 or high < 0:
            return low >= 0
        if goal not in self._answers:
            if self._steps <= 0:
                return False
            self._steps -= 1
            proved = any(map(self._prove, self._weakenings(goal)))
            if not proved and self._steps <= 0:
                return False
            self._answers[goal] = proved
        return self._answers[goal]

    def _weakenings(self, goal: Polynomial) -> Iterator[Polynomial]:
        """Yield goals that imply this one, and have less of its greatest symbol."""
        symbol = goal.last_symbol
        slope = goal.slope(symbol)
        sign = 1 if self._prove(slope) else -1 if self._prove(-slope) else 0
        for fact in self._bounds_of(symbol):
            rate = fact.slope(symbol)
            if not rate.is_constant:
                times, rest = slope.divide(rate)
                if not rest and self._prove(times):
                    yield goal - times * fact
            elif rate.offset * sign > 0:
                # The goal is an integer, so a multiple of it only has to stay above minus that multiple.
                size = abs(rate.offset)
                yield goal * size - slope * fact * sign + (size - 1)

    def _bounds_of(self, symbol: int) -> list[Polynomial]:
        if symbol not in self._defined:
            self._defined.add(symbol)
            self._bounds[symbol] = [*self._bounds.get(symbol, ()), *self._definition(symbol), *self._limits(symbol)]
        return self._bounds[symbol]

    def _limits(self, symbol: int) -> Iterator[Polynomial]:
        low, high = self._symbols.limits(symbol)
        if abs(low) < _USEFUL_LIMIT:
            yield Polynomial.symbol(symbol) - low
        if abs(high) < _USEFUL_LIMIT:
            yield -Polynomial.symbol(symbol) + high

    def _definition(self, symbol: int) -> list[Polynomial]:
        value = Polynomial.symbol(symbol)
        match self._symbols[symbol].code, operands_of(self._symbols, symbol):
            case "min", operands:
                return [operand - value for operand in operands]
            case "max", operands:
                return [value - operand for operand in operands]
            case "mod", [_, divisor] if self._prove_positive(divisor):
                return [value, divisor - 1 - value]
            case "floordiv", [dividend, divisor] if self._prove_positive(divisor):
                return [dividend - value * divisor, value * divisor + divisor - 1 - dividend]
        return []


def operands_of(symbols: Symbols, symbol: int) -> list[Polynomial]:
    """Return the operands of a symbol's definition. Those of a twin are twins."""
    operands = symbols[symbol].operands
    return list(operands) if symbol == original(symbol) else [operand.rename(twin) for operand in operands]
