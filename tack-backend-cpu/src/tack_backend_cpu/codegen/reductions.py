"""Reductions.

Each lane keeps its own total. A chunk folds its lanes pairwise, and the stage folds its chunks pairwise, so the
grouping depends on the size and never on which thread ran what. A float sum adds only a few terms plainly; each such
block then goes into a total whose rounding errors are kept. Its error thus stays that of a short sum at any length.
"""

from __future__ import annotations

import math

from tack.ir import DType, Op, i32, i64, identity_of
from tack_backend_cpu.codegen.arithmetic import compute, fold_lanes
from tack_backend_cpu.codegen.types import register_type
from tack_backend_cpu.llvm_text import I32, I64, Code, Value, vector_of

#: The terms in a block, which is what NumPy's pairwise sum adds in a row too.
_BLOCK = 16


def identity(code: Code, operator: str, dtype: DType, lanes: int = 1) -> Value:
    """Return the constant that an operator leaves every value unchanged by."""
    return code.constant(identity_of(operator, dtype), vector_of(register_type(dtype), lanes))


def short_term(reduce: Op) -> Op | None:
    """Return the constant, bool or short integer that a `reduce` adds to a 64-bit integer, if that is what it does."""
    cell, term = reduce.args
    if reduce.attrs["operator"] != "add" or not cell.dtype.is_integer or cell.dtype.bits != 64:
        return None
    if term.code == "const":
        return term if abs(term.constant) < 1 << 16 else None
    return term.args[0] if term.code == "cast" and term.args[0].dtype.bits <= 16 else None


class _Total:
    """A running total in each lane."""

    def __init__(self, code: Code, operator: str, dtype: DType, lanes: int) -> None:
        self._operator = operator
        self._dtype = dtype
        self._running = code.variable(identity(code, operator, dtype, lanes))

    def add(self, value: Value) -> None:
        self._running.set(compute(self._operator, self._dtype, self._running.get(), value))

    def lanes(self) -> Value:
        return self._running.get()


class _BlockedSum(_Total):
    """A sum whose running part is moved to a better one after each block of terms."""

    def __init__(self, code: Code, dtype: DType, lanes: int, terms: int) -> None:
        super().__init__(code, "add", dtype, lanes)
        self._zero = identity(code, "add", dtype, lanes)
        self._terms = terms
        self._room = code.variable(code.constant(terms, I32))

    def add(self, value: Value) -> None:
        super().add(value)
        self._room.set(self._room.get() - 1)
        with value.code.when(self._room.get().equals(0), rarely=True):
            self._end_block()

    def _end_block(self) -> None:
        self._running.set(self._zero)
        self._room.set(self._terms)


class _Count(_BlockedSum):
    """A 64-bit sum of terms that fit 17 bits. A block of them fits 32, of which a register holds twice as many."""

    def __init__(self, code: Code, lanes: int) -> None:
        super().__init__(code, i32, lanes, 1 << 14)
        self._blocks = code.variable(identity(code, "add", i64, lanes))

    def lanes(self) -> Value:
        self._end_block()
        return self._blocks.get()

    def _end_block(self) -> None:
        self._blocks.set(self._blocks.get() + self._running.get().resize(I64))
        super()._end_block()


class _FloatSum(_BlockedSum):
    def __init__(self, code: Code, dtype: DType, lanes: int) -> None:
        super().__init__(code, dtype, lanes, _BLOCK)
        self._blocks = code.variable(self._zero)
        self._errors = code.variable(self._zero)

    def lanes(self) -> Value:
        self._end_block()
        total, errors = self._blocks.get(), self._errors.get()
        # An infinite total makes its error NaN, and adding an error of 0.0 would lose the sign of -0.0.
        size = errors.intrinsic("fabs")
        return ((size > 0.0) & (size < math.inf)).select(total + errors, total)

    def _end_block(self) -> None:
        """Add the block by Knuth's two-sum, which finds the rounding error exactly."""
        before, block = self._blocks.get(), self._running.get()
        after = before + block
        taken = after - before
        self._errors.set(self._errors.get() + ((before - (after - taken)) + (block - taken)))
        self._blocks.set(after)
        super()._end_block()


class Reduction:
    """What one chunk, or one inner loop, adds up for a cell. It starts where it is made."""

    def __init__(self, code: Code, cell: Op, operator: str) -> None:
        self.operator = operator
        self.dtype = cell.dtype
        self._code = code
        self._start = code.spot()
        self._totals: dict[str, _Total] = {}

    def add(self, value: Value) -> None:
        """Take in a scalar, or a vector whose inactive lanes hold the identity. A `short_term` comes as an i32."""
        if value.type not in self._totals:
            with self._code.at(self._start):
                self._totals[value.type] = self._new_total(value)
        self._totals[value.type].add(value)

    def _new_total(self, term: Value) -> _Total:
        if term.element != register_type(self.dtype):
            return _Count(self._code, term.lanes)
        if self.operator == "add" and self.dtype.is_float:
            return _FloatSum(self._code, self.dtype, term.lanes)
        return _Total(self._code, self.operator, self.dtype, term.lanes)

    def result(self) -> Value:
        """Return all that was taken in, combined."""
        result = identity(self._code, self.operator, self.dtype)
        for total in self._totals.values():
            result = compute(self.operator, self.dtype, result, fold_lanes(self.operator, self.dtype, total.lanes()))
        return result


def fold_array(operator: str, dtype: DType, array: Value, count: Value) -> Value:
    """Combine at least one element pairwise, overwriting them."""
    code, type = array.code, register_type(dtype)
    left = code.variable(count)
    with code.loop() as done:
        code.jump_if(left.get() <= 1, done)
        pairs = left.get().apply("lshr", 1)
        left.set(left.get() - pairs)
        with code.counted(0, pairs) as index:
            near, far = array.offset(type, index), array.offset(type, index + left.get())
            near.store(compute(operator, dtype, near.load(type), far.load(type)))
    return array.load(type)
