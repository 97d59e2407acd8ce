"""Reductions.

Each lane keeps its own total. A chunk folds its lanes pairwise, and the stage folds its chunks pairwise, so the
grouping depends on the size and never on which thread ran what. A float sum adds only a few terms plainly; each such
block then goes into a total whose rounding errors are kept. Its error thus stays that of a short sum at any length.
"""

from __future__ import annotations

import math

from tack.ir import DType, Op, identity_of
from tack_backend_cpu.codegen.arithmetic import compute, fold_lanes
from tack_backend_cpu.codegen.types import register_type
from tack_backend_cpu.llvm_text import I32, Code, Value, vector_of

#: The terms in a block, which is what NumPy's pairwise sum adds in a row too.
_BLOCK = 16


def identity(code: Code, operator: str, dtype: DType, lanes: int = 1) -> Value:
    """Return the constant that an operator leaves every value unchanged by."""
    return code.constant(identity_of(operator, dtype), vector_of(register_type(dtype), lanes))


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


class _FloatSum(_Total):
    def __init__(self, code: Code, operator: str, dtype: DType, lanes: int) -> None:
        super().__init__(code, operator, dtype, lanes)
        self._zero = identity(code, operator, dtype, lanes)
        self._blocks = code.variable(self._zero)
        self._errors = code.variable(self._zero)
        self._room = code.variable(code.constant(_BLOCK, I32))

    def add(self, value: Value) -> None:
        super().add(value)
        self._room.set(self._room.get() - 1)
        with value.code.when(self._room.get().equals(0), rarely=True):
            self._end_block()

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
        self._running.set(self._zero)
        self._room.set(_BLOCK)


class Reduction:
    """What one chunk, or one inner loop, adds up for a cell. It starts where it is made."""

    def __init__(self, code: Code, cell: Op, operator: str) -> None:
        self.operator = operator
        self.dtype = cell.dtype
        self._code = code
        self._start = code.spot()
        self._totals: dict[int, _Total] = {}

    def add(self, value: Value) -> None:
        """Take in a scalar, or a vector whose inactive lanes hold the identity."""
        if value.lanes not in self._totals:
            kind = _FloatSum if self.operator == "add" and self.dtype.is_float else _Total
            with self._code.at(self._start):
                self._totals[value.lanes] = kind(self._code, self.operator, self.dtype, value.lanes)
        self._totals[value.lanes].add(value)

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
