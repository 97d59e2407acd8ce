"""The ops that hold no region and do not jump: each is written once for a whole gang."""

from __future__ import annotations

import math
from collections.abc import Callable

from tack.emit import entry_symbol
from tack.ir import Op
from tack_backend_cpu.codegen import atomics
from tack_backend_cpu.codegen.arithmetic import compute
from tack_backend_cpu.codegen.conversions import CONVERSIONS, convert
from tack_backend_cpu.codegen.division import divide
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.memory import Memory
from tack_backend_cpu.codegen.reductions import identity, short_term
from tack_backend_cpu.codegen.scope import Scope
from tack_backend_cpu.codegen.types import memory_type
from tack_backend_cpu.llvm_text import I32, Value, vector_of

#: What a launch counts for towards the next poll. One that takes much longer polls by itself.
_LAUNCH_OPS = 1 << 12


class Statements:
    """Writes such ops for one gang."""

    def __init__(self, scope: Scope, gang: Gang) -> None:
        self._scope = scope
        self._code = scope.code
        self._values = scope.values
        self._gang = gang
        self.memory = memory = Memory(scope.values, gang, scope.machine)
        self._writers: dict[str, Callable[[Op], Value | None]] = {
            **dict.fromkeys(CONVERSIONS, self._convert),
            **dict.fromkeys(("quot", "rem"), lambda op: divide(op, scope.values, gang)),
            **dict.fromkeys(("atomic", "atomic_cas"), lambda op: atomics.atomic(op, scope.values, gang)),
            "accumulate": lambda op: atomics.accumulate(op, scope.values, gang, scope.private[op.args[0]]),
            **dict.fromkeys(("const", "barrier"), lambda op: None),
            "muladd": self._multiply_add,
            "var": self._declare,
            "get": self._get,
            "set": self._set,
            "reduce": self._reduce,
            "allocate": self._allocate,
            "table": memory.look_up,
            "load": memory.load,
            "store": memory.store,
            "scratch": lambda op: self._code.reserve(memory_type(op.dtype), op.attrs["size"]),
            "fetch": memory.load,
            "launch": self._launch,
            "check": self._check,
        }

    def write(self, op: Op) -> None:
        """Write an op, and record its value."""
        if self._gang.uniformity.of(op).kind == "strided":
            self._values.define_strided(op)
        elif value := self._writers.get(op.code, self._arithmetic)(op):
            self._values.define(op, value, computed_here=True)

    def _lanes(self, op: Op) -> int:
        return 1 if self._gang.uniformity.is_uniform(op) else self._gang.width

    def _operands(self, op: Op) -> list[Value]:
        lanes = self._lanes(op)
        return [self._values.vector(arg, lanes) for arg in op.args]

    def _arithmetic(self, op: Op) -> Value:
        return compute(op.code, op.args[0].dtype, *self._operands(op))

    def _convert(self, op: Op) -> Value:
        (source,) = op.args
        if self._lanes(op) > 1 and op.code == "cast" and source.code.startswith("to_int") and op.dtype.is_integer:
            # An int() that is stored or indexes has 64 bits for a moment only.
            number = self._values.vector(source.args[0], self._gang.width)
            return convert(source, number, self._gang, self._scope.machine, then=op.dtype)
        return convert(op, self._operands(op)[0], self._gang, self._scope.machine)

    def _multiply_add(self, op: Op) -> Value:
        # The choice is ours, not LLVM's, so that an iteration gives the same bits in a vector as in a scalar tail.
        a, b, c = self._operands(op)
        return a.intrinsic("fma", b, c) if self._scope.machine.has_fma else a * b + c

    def _declare(self, cell: Op) -> None:
        (initial,) = cell.args
        for lanes in {1, self._lanes(cell)}:
            if lanes > 1 or self._gang.uniformity.is_uniform(initial):
                self._scope.cells[cell, lanes] = self._code.variable(self._stored(initial, lanes))

    def _stored(self, value: Op, lanes: int) -> Value:
        vector = self._values.vector(value, lanes)
        return self._gang.widen(vector) if lanes > 1 and value.dtype.is_bool else vector

    def _get(self, op: Op) -> Value:
        held = self._scope.cells[op.args[0], self._lanes(op)].get()
        return self._gang.narrow(held) if held.lanes > 1 and op.dtype.is_bool else held

    def _set(self, op: Op) -> None:
        """Assign a cell. A counter in a divergent loop is both: a scalar inside the loop, and a vector after it."""
        cell, value = op.args
        uniformity, cells = self._gang.uniformity, self._scope.cells
        if uniformity.is_uniform(value) and uniformity.is_uniform(cell.args[0]):
            cells[cell, 1].set(self._values.scalar(value))
        if not uniformity.is_uniform(cell):
            variable, vector = cells[cell, self._gang.width], self._stored(value, self._gang.width)
            variable.set(self._gang.blend(vector, variable.get()) if op in uniformity.partial_sets else vector)

    def _reduce(self, op: Op) -> None:
        cell, value = op.args
        width = self._gang.width
        # A term that was widened before the loop comes into a chunk with no trace of what it was.
        if width > 1 and (short := short_term(op)) and short in self._values:
            term = self._gang.blend(self._values.vector(short, width).resize(I32, short.dtype.is_signed), 0)
        else:
            neutral = identity(self._code, op.attrs["operator"], cell.dtype, width)
            term = self._gang.blend(self._values.vector(value, width), neutral)
        self._scope.reductions[cell].add(term)

    def _allocate(self, op: Op) -> Value:
        return self._code.reserve(vector_of(memory_type(op.dtype), self._lanes(op)), math.prod(op.attrs["shape"]))

    def _launch(self, op: Op) -> None:
        assert self._scope.call is not None
        status = self._code.call(I32, entry_symbol(op.attrs["entry"]), self._scope.call, *self._operands(op))
        self._scope.leave_if_stopped(status)
        self._scope.spend(_LAUNCH_OPS)

    def _check(self, op: Op) -> None:
        with self._code.when(~self._values.scalar(op.args[0])):
            self._code.leave(1)
