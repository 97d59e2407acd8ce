"""The GIL and Ctrl-C.

A call keeps the GIL until it uses the pool or first polls, so that a short one never waits to get it back. From then
on, the calling thread takes it now and then to let Python run its signal handlers.
"""

from __future__ import annotations

from tack_backend_cpu.layout import CLOCK, POLL, Call
from tack_backend_cpu.llvm_text import I32, I64, POINTER, VOID, Code, Unit, Value

RELEASE_GIL, HOLD_GIL = "release_gil", "hold_gil"

_NANOSECONDS_BETWEEN_CHECKS = 100_000_000


def now(code: Code) -> Value:
    """Read a monotonic clock, in nanoseconds."""
    reading = code.reserve(I64)
    code.call_external(I32, CLOCK, reading, code.constant(0, POINTER))
    return reading.load(I64)


def define_signals(unit: Unit) -> None:
    """Define the functions that release and take the GIL, and `i32 tack_poll(call, thread)`, which says to stop."""
    _define_release(unit.function(RELEASE_GIL, VOID, [POINTER]))
    _define_hold(unit.function(HOLD_GIL, VOID, [POINTER]))
    _define_poll(unit.function(POLL, I32, [POINTER, I64], exported=True))


def _define_release(code: Code) -> None:
    (call,) = code.parameters
    state = call.word(Call.THREAD_STATE)
    with code.when(state.load(POINTER).equals(0)):
        state.store(code.call_external(POINTER, "PyEval_SaveThread"))
        call.word(Call.NEXT_SIGNAL_CHECK).store(now(code) + _NANOSECONDS_BETWEEN_CHECKS)
    code.leave()


def _define_hold(code: Code) -> None:
    (call,) = code.parameters
    state = call.word(Call.THREAD_STATE)
    saved = state.load(POINTER)
    with code.when(saved.differs(0)):
        code.call_external(VOID, "PyEval_RestoreThread", saved)
        state.store(code.constant(0, POINTER))
    code.leave()


def _define_poll(code: Code) -> None:
    call, thread = code.parameters
    stopped = call.word(Call.STOPPED)
    with code.when(thread.equals(0) & stopped.load(I32, "monotonic").equals(0)):
        with code.when(call.word(Call.THREAD_STATE).load(POINTER).differs(0)):
            with code.when(now(code) < call.word(Call.NEXT_SIGNAL_CHECK).load(I64)):
                code.leave(0)
            code.call(VOID, HOLD_GIL, call)
            raised = code.call_external(I32, "PyErr_CheckSignals").differs(0)
            stopped.store(raised.resize(I32, signed=False), "monotonic")
        code.call(VOID, RELEASE_GIL, call)
    code.leave(stopped.load(I32, "monotonic"))
