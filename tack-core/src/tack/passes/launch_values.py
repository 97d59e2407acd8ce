"""Building the functions that the host runs before a launch, from what the footprint analysis found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from tack.analysis.footprints import Footprints, Guard
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import Origin, in_order, is_arithmetic
from tack.ir import Builder, DType, Function, Op, boolean, f64, i64


class LaunchValues:
    """A function under construction that takes the kernel's parameters, and computes from them alone.

    A variable of a loop that breaks stands for its value in the first iteration: no other is sure to run.
    """

    def __init__(self, function: Function, tables: Footprints) -> None:
        self._symbols = tables.symbols
        params = [Op("param", (), param.attrs, (), param.type, param.loc) for param in function.params]
        self.builder = Builder(params)
        self._copies = dict(zip(function.params, params, strict=True))
        self._emitted: dict[tuple[object, ...], Op] = {}
        self._initial: dict[Op, Op] = {}
        for loop in tables.loops:
            if loop.breaks:
                self._initial |= loop.initial
                self._initial |= {index: self._constant_op(0, index.dtype) for index in loop.op.regions[0].params}
        self._available: dict[Op, bool] = {}

    def finish(self, name: str) -> Function:
        """Return the function."""
        return Function(name, self.builder.block.freeze())

    def is_available(self, value: Op) -> bool:
        """Tell whether `copy` can compute a value of the kernel."""
        for op in in_order([self._symbols.resolve(value)], lambda op: [] if op in self._available else self._from(op)):
            if op not in self._available:
                sources = [self._available[source] for source in self._from(op)]
                self._available[op] = all(sources) if sources else self._symbols.value(op).origin is Origin.ARGUMENTS
        return self._available[self._symbols.resolve(value)]

    def copy(self, value: Op) -> Op:
        """Compute a value of the kernel."""
        value = self._symbols.resolve(value)
        for op in in_order([value], lambda op: [] if op in self._copies else self._from(op)):
            if op in self._initial:
                self._copies[op] = self._copies[self._initial[op]]
            elif op not in self._copies:
                args = [self._copies[arg] for arg in (self._from(op) if is_arithmetic(op) else op.args)]
                self._copies[op] = self.emit(op.code, *args, dtype=op.dtype, **op.attrs)
        return self._copies[value]

    def _from(self, op: Op) -> list[Op]:
        return [self._initial[op]] if op in self._initial else self._symbols.operands(op)

    def _constant_op(self, value: int, dtype: DType) -> Op:
        op = Op("const", (), {"value": value}, type=dtype)
        self._symbols.compute(op)
        return op

    def emit(self, code: str, *args: Op, dtype: DType | None = None, **attrs: object) -> Op:
        """Add a pure op, unless the same one is there already."""
        key = code, args, dtype, repr(attrs)
        if key not in self._emitted:
            self._emitted[key] = self.builder.emit(code, *args, type=dtype, **attrs)
        return self._emitted[key]

    def constant(self, value: float, dtype: DType) -> Op:
        """Add a constant, converted to the type."""
        return self.emit("const", dtype=dtype, value=dtype(value).item())

    def joined(self, code: str, conditions: Iterable[Op]) -> Op:
        """Combine any number of conditions by "and" or by "or"."""
        values = list(conditions) or [self.constant(code == "and", boolean)]
        return reduce(lambda left, right: self.emit(code, left, right), values)

    def statements(self, guards: Sequence[Guard], conditions: Iterable[Polynomial], truth: bool = True) -> list[Op]:
        """For each guard and each condition, compute whether it holds, or with a false `truth` whether it fails."""
        copies = [(self.copy(guard.condition), guard.truth == truth) for guard in guards]
        tests = [copy if as_it_is else self.emit("not", copy) for copy, as_it_is in copies]
        return tests + [self.is_not_negative(condition if truth else -condition - 1) for condition in conditions]

    def is_not_negative(self, polynomial: Polynomial) -> Op:
        """Compute whether a polynomial is at least 0, however large it may be."""
        positive = polynomial.part(lambda monomial: polynomial.terms[monomial] > 0)
        negative = positive - polynomial
        if self._symbols.fits(positive, i64) and self._symbols.fits(negative, i64):
            if negative.offset == 1:
                return self.emit("lt", self.evaluate(negative - 1), self.evaluate(positive))
            return self.emit("le", self.evaluate(negative), self.evaluate(positive))
        signs = [self.emit("le", self.constant(0, dtype), self.evaluate(polynomial, dtype)) for dtype in (i64, f64)]
        return self.emit("select", self.fits(polynomial), *signs)

    def fits(self, polynomial: Polynomial) -> Op:
        """Compute whether i64 holds a polynomial's value: if that wrapped, it is 2**64 away from a float's estimate."""
        wrapped = self.emit("cast", self.evaluate(polynomial), dtype=f64)
        error = self.emit("abs", self.emit("sub", wrapped, self.evaluate(polynomial, f64)))
        return self.emit("lt", error, self.constant(2.0**63, f64))

    def evaluate(self, polynomial: Polynomial, dtype: DType = i64) -> Op:
        """Compute a polynomial in one type's arithmetic."""
        total = None
        for monomial, factor in sorted(polynomial, key=lambda term: (term[1] < 0, not term[0])):
            subtracts = total is not None and factor < 0
            size = -factor if subtracts else factor
            factors = [self._symbol(symbol, dtype) for symbol in monomial]
            if size != 1 or not factors:
                factors.append(self.constant(size, dtype))
            term = reduce(lambda left, right: self.emit("mul", left, right), factors)
            total = self.emit("sub" if subtracts else "add", total, term) if total else term
        return total or self.constant(0, dtype)

    def _symbol(self, symbol: int, dtype: DType) -> Op:
        op, _, code, operands = self._symbols[symbol]
        value = self.copy(op) if op else self.emit(str(code), *map(self.evaluate, operands))
        return value if value.type is dtype else self.emit("cast", value, dtype=dtype)
