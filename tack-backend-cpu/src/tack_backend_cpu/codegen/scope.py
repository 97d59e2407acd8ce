"""What all the gangs of one LLVM function share."""

from __future__ import annotations

from tack.ir import Op
from tack_backend_cpu.codegen.reductions import Reduction
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.layout import POLL
from tack_backend_cpu.llvm_text import I32, Code, Value, Variable
from tack_backend_cpu.machine import Machine

#: About how many ops run between polls: a millisecond's worth or less.
_FUEL = 1 << 20
#: LLVM's time to allocate registers grows with the calls in a function times the values that live across them.
_MANY_POLLS = 24


class Scope:
    """A function's values, cells and reductions. It gives an i32, which is 1 if the call was stopped."""

    def __init__(self, code: Code, machine: Machine, call: Value | None, thread: Value | None = None) -> None:
        self.code = code
        self.machine = machine
        self.call = call
        self.values = Values(code)
        #: By cell and number of lanes. A cell may have both a scalar and a vector.
        self.cells: dict[tuple[Op, int], Variable] = {}
        self.reductions: dict[Op, Reduction] = {}
        #: For each array that is accumulated into, whether this thread has it to itself.
        self.private: dict[Op, Value] = {}
        self._thread = thread or code.constant(0)
        self._fuel = code.variable(code.constant(_FUEL))
        self._polls = 0

    def spend(self, ops: Value | int, ends_soon: bool = False) -> None:
        """Count work done, and after enough of it poll: release the GIL, and leave if Ctrl-C has stopped the call.

        In a function with many loops, one that `ends_soon` leaves the polling to the others.
        """
        if self.call is None:
            return
        self._fuel.set(self._fuel.get() - ops)
        if ends_soon and self._polls >= _MANY_POLLS:
            return
        self._polls += 1
        with self.code.when(self._fuel.get() < 0, rarely=True):
            self._fuel.set(_FUEL)
            self.leave_if_stopped(self.code.call_external(I32, POLL, self.call, self._thread))

    def leave_if_stopped(self, status: Value) -> None:
        """Pass on what a callee says."""
        with self.code.when(status.differs(0), rarely=True):
            self.code.leave(1)
