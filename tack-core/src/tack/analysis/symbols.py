"""A function's integers as polynomials, whose symbols are the values that cannot be taken apart any further.

A symbol's number is made of the *level* at which its value varies, then its order of definition, then one bit that
marks a *twin*: the same value in another iteration of the parallel loop. So a symbol is greater than all those that
its definition and its bounds mention.

Arithmetic in 64 bits is read as Python's, which never wraps. Narrower arithmetic, and whatever is compared or
divided, is taken apart only where its limits show that it cannot wrap.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from tack.analysis.polynomials import Limits, Polynomial
from tack.ir import OPS, DType, Op, i64
from tack.ir.signature import SMALL, ArrayArgument, Signature

#: The level of a parallel loop. Outside any loop it is 0, and each serial loop adds 1 to that of its surroundings.
PARALLEL_LEVEL = 1 << 10
_LEVEL_SHIFT = 32
# A larger polynomial is no index that could be analysed, and multiplying such would take exponential time.
_MOST_TERMS, _MOST_DEGREE = 24, 6


class Origin(enum.IntEnum):
    """What it takes to compute a value."""

    ARGUMENTS = enum.auto()  #: The call's scalars and shapes.
    INDICES = enum.auto()  #: Those and the indices of loops.
    EXECUTION = enum.auto()  #: Running the kernel: the value depends on memory, or on a variable that a loop changes.


class Value(NamedTuple):
    """What is known of a value. It is the same in all iterations of the loops above its `level`."""

    level: int
    origin: Origin
    polynomial: Polynomial | None = None


class Symbol(NamedTuple):
    """An integer within `limits`: the value of `op`, or of the op `code` on exact `operands`, or both."""

    op: Op | None
    limits: Limits
    code: str | None = None
    operands: tuple[Polynomial, ...] = ()


def level_of(symbol: int) -> int:
    """Return the level of the innermost loop in which a symbol varies."""
    return symbol >> _LEVEL_SHIFT


def is_private(symbol: int) -> bool:
    """Tell whether a symbol may differ between iterations of the parallel loop."""
    return level_of(symbol) >= PARALLEL_LEVEL


def twin(symbol: int) -> int:
    """Return the symbol for the same value in another iteration of the parallel loop."""
    return symbol | 1 if is_private(symbol) else symbol


def original(symbol: int) -> int:
    """Return the symbol whose twin this is, or else the symbol itself."""
    return symbol & ~1


def is_arithmetic(op: Op) -> bool:
    """Tell whether an op is a constant or a function of scalars, and is defined whatever they turn out to be."""
    spec = OPS[op.code]
    if op.code in ("shl_unchecked", "shr_unchecked"):
        return _shifts_by_constant(op)
    return bool(spec.meaning or spec.bind_meaning) and not spec.domain


def in_order(roots: Iterable[Op], operands: Callable[[Op], Iterable[Op]]) -> list[Op]:
    """Return some values and all that they are computed from, each after its operands."""
    done: dict[Op, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        op, ready = pending.pop()
        if ready:
            done[op] = None
        elif op not in done:
            pending += [(op, True), *((operand, False) for operand in operands(op))]
    return list(done)


def computation(roots: Iterable[Op], inside: Container[Op]) -> list[Op]:
    """Return the ops `inside` some code that some values are computed by, each after its operands."""
    return [op for op in in_order(roots, lambda op: op.args if op in inside else ()) if op in inside]


class Symbols:
    """The table of one function's values and symbols, which is filled in program order."""

    def __init__(self, signature: Signature | None = None) -> None:
        self._leaves = signature.leaves if signature else None
        self._symbols: dict[int, Symbol] = {}
        self._values: dict[Op, Value] = {}
        self._aliases: dict[Op, Op] = {}
        self._applied: dict[tuple[str, tuple[Polynomial, ...]], Polynomial] = {}
        self._extents: dict[tuple[Op, int], Polynomial] = {}

    def __getitem__(self, symbol: int) -> Symbol:
        return self._symbols[original(symbol)]

    def value(self, op: Op) -> Value:
        """Return what is known of an op's value."""
        return self._values[op]

    def resolve(self, op: Op) -> Op:
        """Return the op that computes a value, looking through the cells whose contents are known."""
        return self._aliases.get(op, op)

    def operands(self, op: Op) -> list[Op]:
        """Return the values of which an op is a function. One that cannot be computed just anywhere has none."""
        return [self.resolve(arg) for arg in op.args] if is_arithmetic(op) else []

    def polynomial(self, op: Op) -> Polynomial:
        """Return an integer as a polynomial."""
        polynomial = self._values[op].polynomial
        assert polynomial is not None, f"{op} is not an integer"
        return polynomial

    def exact(self, op: Op) -> Polynomial | None:
        """Return a value as a polynomial, if it is an integer that has certainly not wrapped."""
        polynomial = self._values[op].polynomial
        return polynomial if polynomial is not None and self.fits(polynomial, op.dtype) else None

    def limits(self, symbol: int) -> Limits:
        """Return the least and the greatest value of a symbol."""
        return self._symbols[symbol & ~1].limits

    def fits(self, polynomial: Polynomial, dtype: DType) -> bool:
        """Tell whether a type holds every value of a polynomial."""
        low, high = polynomial.interval(self.limits)
        return dtype.min <= low and high <= dtype.max

    def is_from_arguments(self, symbol: int) -> bool:
        """Tell whether a symbol is a value of the function that the call's arguments decide."""
        op = self[symbol].op
        return op is not None and self._values[op].origin is Origin.ARGUMENTS

    def inside(self, polynomial: Polynomial) -> set[int]:
        """Return the symbols in the operands of a polynomial's symbols, at any depth."""
        found: set[int] = set()
        pending = polynomial.symbols
        while pending:
            new = {symbol for operand in self[pending.pop()].operands for symbol in operand.symbols} - found
            found |= new
            pending += new
        return found

    def substitute(self, polynomial: Polynomial, index: int, value: Polynomial) -> Polynomial:
        """Put a value in place of an index, also in the operands of other symbols."""
        result = polynomial.substitute(index, value)
        for symbol in polynomial.symbols:
            _, _, code, operands = self[symbol]
            if code and symbol > index:
                changed = tuple(self.substitute(operand, index, value) for operand in operands)
                if changed != operands:
                    result = result.substitute(symbol, self.apply(code, changed))
        return result

    def apply(self, code: str, operands: tuple[Polynomial, ...]) -> Polynomial:
        """Return the result of "floordiv", "min" or the like, which the function itself need not compute."""
        if (code, operands) not in self._applied:
            exact = all(self.fits(operand, i64) for operand in operands)
            limits = _limits(code, [operand.interval(self.limits) for operand in operands]) if exact else None
            low, high = limits or (i64.min, i64.max)
            level = max((level_of(symbol) for operand in operands for symbol in operand.symbols), default=0)
            symbol = Symbol(None, (low, high), code, operands)
            self._applied[code, operands] = Polynomial.of(low) if low == high else self._add(level, symbol)
        return self._applied[code, operands]

    def fresh(self, level: int, limits: Limits) -> Polynomial:
        """Return a new symbol that stands for no op."""
        return self._add(level, Symbol(None, limits))

    def extent(self, array: Op, axis: int) -> Polynomial:
        """Return the length of an array's axis."""
        if array.code == "allocate":
            return Polynomial.of(array.attrs["shape"][axis])
        if (array, axis) not in self._extents:
            leaf = self._leaves[array.attrs["leaf"]] if self._leaves and "leaf" in array.attrs else None
            if isinstance(leaf, ArrayArgument) and axis >= leaf.rank - len(leaf.element_shape):
                return Polynomial.of(leaf.element_shape[axis - leaf.rank])
            most = SMALL if isinstance(leaf, ArrayArgument) and leaf.small else i64.max
            op = Op("extent", (array,), {"axis": axis}, type=i64)
            self.declare(op, 0, Origin.ARGUMENTS, (0, most))
            self._extents[array, axis] = self.polynomial(op)
        return self._extents[array, axis]

    def declare(self, op: Op, level: int, origin: Origin, limits: Limits | None = None) -> None:
        """Record a value that is not computed from others. An integer becomes a symbol."""
        polynomial = None
        if isinstance(op.type, DType) and op.type.is_integer:
            limits = limits or (op.attrs.get("low", op.type.min), op.attrs.get("high", op.type.max))
            polynomial = self._add(level, Symbol(op, limits))
        self._values[op] = Value(level, origin, polynomial)

    def alias(self, op: Op, value: Op) -> None:
        """Record that an op gives a value that is already known."""
        self._aliases[op] = self.resolve(value)
        self._values[op] = self._values[value]

    def compute(self, op: Op) -> None:
        """Record a constant, or a pure function of values that are already known."""
        if op.code == "extent":
            self._values[op] = Value(0, Origin.ARGUMENTS, self.extent(op.args[0], op.attrs["axis"]))
            return
        level, origin = 0, Origin.ARGUMENTS if is_arithmetic(op) else Origin.EXECUTION
        for arg in op.args:
            value = self._values[arg]
            level, origin = max(level, value.level), max(origin, value.origin)
        polynomial = None
        if isinstance(op.type, DType) and op.type.is_integer:
            polynomial = self._arithmetic(op)
            if polynomial is None:
                polynomial = self._add(level, self._opaque(op))
        self._values[op] = Value(level, origin, polynomial)

    def _add(self, level: int, symbol: Symbol) -> Polynomial:
        number = level << _LEVEL_SHIFT | len(self._symbols) << 1
        self._symbols[number] = symbol
        return Polynomial.symbol(number)

    def _arithmetic(self, op: Op) -> Polynomial | None:
        operands = [self._values[arg].polynomial for arg in op.args]
        match op.code, operands:
            case "const", []:
                return Polynomial.of(op.constant)
            case "add", [Polynomial() as a, Polynomial() as b]:
                result = a + b
            case "sub", [Polynomial() as a, Polynomial() as b]:
                result = a - b
            case "mul", [Polynomial() as a, Polynomial() as b]:
                result = a * b
            case "shl" | "shl_unchecked", [Polynomial() as a, Polynomial() as b] if _shifts_by_constant(op):
                result = a * (1 << b.offset)
            case "neg", [Polynomial() as a]:
                result = -a
            case "cast", [Polynomial() as a]:
                result = a
            case _:
                return None
        if len(result.terms) > _MOST_TERMS or result.degree > _MOST_DEGREE:
            return None
        return result if op.dtype.bits == 64 or self.fits(result, op.dtype) else None

    def _opaque(self, op: Op) -> Symbol:
        whole = op.dtype.min, op.dtype.max
        if op.code == "cast" and op.args[0].dtype.is_bool:
            return Symbol(op, (0, 1))
        if op.code not in _BOUNDED:
            return Symbol(op, whole)
        code, exact = op.code, [self.exact(arg) for arg in op.args[-2:]]
        amount = op.args[-1].constant
        if code in ("shr", "shr_unchecked") and _shifts_by_constant(op):
            code, exact[1] = "floordiv", Polynomial.of(1 << amount)
        elif code == "and" and amount is not None and amount >= 0 and amount & (amount + 1) == 0:
            code, exact[1] = "mod", Polynomial.of(amount + 1)
        intervals = [whole if operand is None else operand.interval(self.limits) for operand in exact]
        low, high = _limits(code, intervals) or whole
        if low < whole[0] or high > whole[1]:
            return Symbol(op, whole)
        operands = tuple(operand for operand in exact if operand is not None)
        if len(operands) < len(op.args) or not all(self.fits(operand, i64) for operand in operands):
            return Symbol(op, (low, high))
        return Symbol(op, (low, high), code, operands)


_BOUNDED = frozenset({"floordiv", "mod", "shr", "shr_unchecked", "and", "min", "max", "select"})


def _shifts_by_constant(op: Op) -> bool:
    return op.args[1].code == "const" and 0 <= op.args[1].constant < op.dtype.bits


def _limits(code: str, operands: Sequence[Limits]) -> Limits | None:
    """Return the limits of an op's result, given those of its last two operands."""
    (low, high), (least, most) = operands
    match code:
        case "min":
            return min(low, least), min(high, most)
        case "max":
            return max(low, least), max(high, most)
        case "select":
            return min(low, least), max(high, most)
        case "and" if low >= 0 or least >= 0:
            return 0, min(top for bottom, top in operands if bottom >= 0)
        case "mod":
            return min(least + 1, 0), max(most - 1, 0)
        case "floordiv" if least > 0:
            return min(low // least, low // most), max(high // least, high // most)
        case "floordiv" | "shr" if least >= 0:
            return min(low, 0), max(high, 0)
        case "floordiv":
            return -max(-low, high), max(-low, high)
    return None
