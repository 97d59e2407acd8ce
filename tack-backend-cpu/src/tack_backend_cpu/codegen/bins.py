"""Private copies of the arrays that a stage accumulates into.

A thread makes its copy when it runs its first chunk, and the caller merges the copies at the end. An array that is too
large for that, or too large for the work done on it, is updated atomically in place. So is one for which a thread gets
no memory. A stage that runs on one thread updates the array itself, plainly.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from tack.ir import Op
from tack_backend_cpu.codegen.atomics import combine_into
from tack_backend_cpu.codegen.reductions import identity
from tack_backend_cpu.codegen.types import memory_type, to_memory
from tack_backend_cpu.layout import LINE, MOST_THREADS
from tack_backend_cpu.llvm_text import F64, I64, POINTER, VOID, Code, Value, vector_of

#: The most memory that one thread takes for one array.
_MOST_BYTES = 1 << 22
#: An atomic update that other threads contend for costs about as much as clearing and merging this many elements.
_ELEMENTS_PER_ATOMIC = 16
_LANES = 16


class _Mode(IntEnum):
    ATOMIC = 0
    COPIES = 1
    ALONE = 2


class _Record(IntEnum):
    MODE = 0
    SIZE = 1
    COPIES = 2  #: The address of each thread's copy, or null.


class Bins:
    """The target of an `accumulate`, with the address of the record that its stage's threads share."""

    def __init__(self, update: Op, record: Value) -> None:
        self.record = record
        self._code = record.code
        self._operator = update.attrs["operator"]
        self._dtype = update.args[0].dtype
        self._element = memory_type(self._dtype)

    @classmethod
    def prepare(cls, code: Code, update: Op, size: Value, updates: Value, threads: Value, alone: Value) -> Bins:
        """Decide how a stage updates an array, given about how many `updates` it makes, as a double."""
        bins = cls(update, code.reserve(I64, _Record.COPIES + MOST_THREADS))
        small = size <= _MOST_BYTES // bins._dtype.itemsize
        pays = (size * threads).convert("sitofp", F64) <= updates * float(_ELEMENTS_PER_ATOMIC)
        shared_mode = (small & pays).select(code.constant(_Mode.COPIES), _Mode.ATOMIC)
        bins.record.word(_Record.MODE).store(alone.select(code.constant(_Mode.ALONE), shared_mode))
        bins.record.word(_Record.SIZE).store(size)
        for slot in bins._slots(threads):
            slot.store(code.constant(0, POINTER))
        return bins

    def claim(self, array: Value, thread: Value) -> tuple[Value, Value]:
        """Return the array that a thread updates, and whether it has that to itself."""
        code = self._code
        copy = code.variable(code.constant(0, POINTER))
        with code.when(self._is_in(_Mode.COPIES)):
            slot = self.record.word(thread + _Record.COPIES)
            with code.when(slot.load(POINTER).equals(0), rarely=True):
                slot.store(self._new_copy())
            copy.set(slot.load(POINTER))
        copied = copy.get().differs(0)
        return copied.select(copy.get(), array), copied | self._is_in(_Mode.ALONE)

    def merge(self, array: Value, threads: Value) -> None:
        """Combine every copy into the array, and free it."""
        for slot in self._slots(threads):
            copy = slot.load(POINTER)
            with self._code.when(copy.differs(0)):
                for index, lanes in self._sweep():
                    part = copy.offset(self._element, index).load(vector_of(self._element, lanes))
                    combine_into(self._operator, self._dtype, array.offset(self._element, index), part)
                self._code.call_external(VOID, "free", copy)

    def _is_in(self, mode: _Mode) -> Value:
        return self.record.word(_Record.MODE).load(I64).equals(mode)

    def _slots(self, threads: Value) -> Iterator[Value]:
        with self._code.when(self._is_in(_Mode.COPIES)), self._code.counted(0, threads) as thread:
            yield self.record.word(thread + _Record.COPIES)

    def _new_copy(self) -> Value:
        code = self._code
        # The padding keeps two threads' copies off one cache line.
        size = self.record.word(_Record.SIZE).load(I64) * self._dtype.itemsize + 8 * LINE
        copy = code.call_external(POINTER, "malloc", size)
        with code.when(copy.differs(0)):
            for index, lanes in self._sweep():
                copy.offset(self._element, index).store(to_memory(identity(code, self._operator, self._dtype, lanes)))
        return copy

    def _sweep(self) -> Iterator[tuple[Value, int]]:
        """Yield an index and a number of lanes inside a loop over whole vectors, and inside one over the rest."""
        size = self.record.word(_Record.SIZE).load(I64)
        whole = size & -_LANES
        with self._code.counted(0, whole, _LANES) as index:
            yield index, _LANES
        with self._code.counted(whole, size) as index:
            yield index, 1
