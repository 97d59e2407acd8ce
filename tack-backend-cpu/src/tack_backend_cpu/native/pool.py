"""The thread pool.

A job is a number of chunks. Each thread is dealt a run of them, so that it meets the same data in every step of a time
loop, and helps the others once its own are gone. A chunk is claimed by counting its slot down, and only then is the
job read: the job cannot end before a claimed chunk does, so a worker that wakes late can do no harm. The caller takes
part and waits for chunks, not for threads. A caller that finds the pool taken runs chunks by itself until it is free.

Workers are started on demand and never touch Python. Between jobs they spin briefly, and then park on a lock.
"""

from __future__ import annotations

from tack_backend_cpu.layout import LINE, POLL, POOL, POOL_WORDS, RUN, Pool, Slot
from tack_backend_cpu.llvm_text import BIT, I32, I64, POINTER, VOID, Code, Unit, Value
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.native.signals import HOLD_GIL, RELEASE_GIL, now

_IDLE_SPIN_NANOSECONDS = 100_000
_JOIN_SPIN_NANOSECONDS = 1_000_000
_NAP_MICROSECONDS = 100


def define_pool(unit: Unit, machine: Machine) -> None:
    """Define the pool, and `i32 tack_run(call, function, frame, chunks, brief)`, which tells if it was stopped."""
    unit.globals[POOL] = f"@{POOL} = dso_local global [{POOL_WORDS} x i64] zeroinitializer, align {8 * LINE}"
    _define_run(unit.function(RUN, I32, [POINTER, POINTER, POINTER, I64, BIT], exported=True))
    _define_start(unit.function("start_workers", VOID, [POINTER, I64]))
    _define_deal(unit.function("deal", VOID, [I64, I64, I64]))
    _define_drain(unit.function("drain", VOID, [I64]))
    _define_join(unit.function("join", VOID, [POINTER, I64]), machine)
    _define_worker(unit.function("worker", VOID, [POINTER]), machine)


def _pool(code: Code, field: Pool) -> Value:
    return code.symbol(POOL).word(field)


def _slot(thread: Value) -> Value:
    return _pool(thread.code, Pool.SLOTS).word(thread * LINE)


def _pause(code: Code, machine: Machine) -> None:
    if machine.is_x86:
        code.call(VOID, "llvm.x86.sse2.pause")
    elif machine.is_arm:
        code.call(VOID, "llvm.aarch64.hint", code.constant(1, I32))


def _wait_for_lock(slot: Value, microseconds: int) -> None:
    code = slot.code
    lock = slot.word(Slot.LOCK).load(POINTER)
    code.call_external(I32, "PyThread_acquire_lock_timed", lock, code.constant(microseconds), code.constant(0, I32))


def _worth_sharing(brief: Value) -> Value:
    """Tell whether to use the workers. For a brief job that pays only in a burst, which keeps them spinning."""
    code = brief.code
    time = now(code)
    before = _pool(code, Pool.LAST_JOB).update("xchg", time, "monotonic")
    return ~brief | (time - before < _IDLE_SPIN_NANOSECONDS)


def _define_run(code: Code) -> None:
    call, function, frame, chunks, brief = code.parameters
    zero = code.constant(0)
    threads = _worth_sharing(brief).select(_pool(code, Pool.THREADS).load(I64, "monotonic"), 1)
    code.call(VOID, RELEASE_GIL, call)
    with code.counted(0, chunks) as first:
        sharers = threads.intrinsic("smin", chunks - first)
        with code.when(sharers > 1), code.when(_pool(code, Pool.TAKEN).update("xchg", code.constant(1)).equals(0)):
            with code.when(_pool(code, Pool.STARTED).load(I64) < sharers, rarely=True):
                code.call(VOID, "start_workers", call, sharers)
            _pool(code, Pool.FUNCTION).store(function)
            _pool(code, Pool.FRAME).store(frame)
            _pool(code, Pool.CALL).store(call)
            code.call(VOID, "deal", first, chunks - first, sharers)
            code.call(VOID, "drain", zero)
            code.call(VOID, "join", call, chunks - first)
            _pool(code, Pool.TAKEN).store(zero, "release")
            code.leave(code.call(I32, POLL, call, zero))
        code.call(I32, function, frame, call, first, zero)
        with code.when(code.call(I32, POLL, call, zero).differs(0)):
            code.leave(1)
    code.leave(0)


def _define_start(code: Code) -> None:
    """Give slots a lock, held from the start, and a thread. If the system refuses one, the pool stays smaller."""
    call, wanted = code.parameters
    refused = code.label()
    # Python reads its stack size from the interpreter, which needs the GIL.
    code.call(VOID, HOLD_GIL, call)
    with code.counted(_pool(code, Pool.STARTED).load(I64), wanted) as thread:
        lock = code.call_external(POINTER, "PyThread_allocate_lock")
        code.jump_if(lock.equals(0), refused)
        _slot(thread).word(Slot.LOCK).store(lock)
        _wait_for_lock(_slot(thread), 0)
        with code.when(thread > 0):
            argument = thread.convert("inttoptr", POINTER)
            identity = code.call_external(I64, "PyThread_start_new_thread", code.symbol("worker"), argument)
            # The identity is a C long, which has 32 bits on Windows.
            code.jump_if(identity.resize(I32).equals(-1), refused)
        _pool(code, Pool.STARTED).store(thread + 1)
    code.call(VOID, RELEASE_GIL, call)
    code.leave()
    code.enter(refused)
    _pool(code, Pool.THREADS).store(_pool(code, Pool.STARTED).load(I64).intrinsic("smax", 1), "monotonic")
    code.call(VOID, RELEASE_GIL, call)
    code.leave()


def _define_deal(code: Code) -> None:
    first, count, sharers = code.parameters
    _pool(code, Pool.FINISHED).store(code.constant(0), "monotonic")
    _pool(code, Pool.SHARERS).store(sharers, "monotonic")
    with code.counted(0, sharers) as thread:
        start, end = thread * count / sharers, (thread + 1) * count / sharers
        _slot(thread).word(Slot.END).store(first + end)
        _slot(thread).word(Slot.LEFT).store(end - start, "release")
    # With the worker's own fence, this makes sure that it sees its chunks or we see it parked.
    code.write("fence seq_cst")
    with code.counted(1, sharers) as thread:
        parked = _slot(thread).word(Slot.PARKED)
        with (
            code.when(parked.load(I64, "monotonic").differs(0)),
            code.when(parked.update("xchg", code.constant(0)).differs(0)),
        ):
            code.call_external(VOID, "PyThread_release_lock", _slot(thread).word(Slot.LOCK).load(POINTER))
    code.leave()


def _define_drain(code: Code) -> None:
    """Run chunks, a thread's own first, until every slot is empty. A stopped job's chunks are only counted."""
    (thread,) = code.parameters
    finished = code.variable(code.constant(0))
    sharers = _pool(code, Pool.SHARERS).load(I64, "monotonic")
    with code.counted(0, sharers) as distance:
        slot = _slot((thread + distance).apply("urem", sharers))
        with code.loop() as empty:
            code.jump_if(slot.word(Slot.LEFT).load(I64, "monotonic") <= 0, empty)
            left = slot.word(Slot.LEFT).update("sub", code.constant(1))
            code.jump_if(left <= 0, empty)
            function, frame, call = (
                _pool(code, field).load(POINTER) for field in (Pool.FUNCTION, Pool.FRAME, Pool.CALL)
            )
            with code.when(code.call(I32, POLL, call, thread).equals(0)):
                code.call(I32, function, frame, call, slot.word(Slot.END).load(I64) - left, thread)
            finished.set(finished.get() + 1)
    with code.when(finished.get() > 0):
        _pool(code, Pool.FINISHED).update("add", finished.get())
    code.leave()


def _define_join(code: Code, machine: Machine) -> None:
    call, count = code.parameters
    zero = code.constant(0)
    patience = now(code) + _JOIN_SPIN_NANOSECONDS
    with code.loop() as done:
        code.jump_if(_pool(code, Pool.FINISHED).load(I64, "acquire").equals(count), done)
        _pause(code, machine)
        with code.when(now(code) > patience):
            # Nobody releases the caller's lock, so this sleeps.
            _wait_for_lock(_slot(zero), _NAP_MICROSECONDS)
            code.call(I32, POLL, call, zero)
    code.leave()


def _define_worker(code: Code, machine: Machine) -> None:
    thread = code.parameters[0].convert("ptrtoint", I64)
    slot = _slot(thread)
    left, parked = slot.word(Slot.LEFT), slot.word(Slot.PARKED)
    with code.loop():
        code.call(VOID, "drain", thread)
        patience = now(code) + _IDLE_SPIN_NANOSECONDS
        with code.loop() as woken:
            code.jump_if(left.load(I64, "acquire") > 0, woken)
            _pause(code, machine)
            with code.when(now(code) > patience):
                parked.store(code.constant(1), "monotonic")
                code.write("fence seq_cst")
                with code.when(left.load(I64, "acquire") > 0):
                    # Whoever clears the flag decides: if the caller did, it releases the lock, and we must take that.
                    code.jump_if(parked.update("xchg", code.constant(0)).differs(0), woken)
                _wait_for_lock(slot, -1)
                code.jump(woken)
    code.leave()
