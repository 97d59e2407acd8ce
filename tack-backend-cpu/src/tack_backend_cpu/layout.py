"""What Python, the support library and compiled kernels agree on: symbols, and records of 64-bit words.

A kernel's object exports two functions. Scalars cross as words: an integer or a pointer as it is, a float as a double.

    i32 tack_check(words *parameters)                              gives 1 if a check fails
    i32 tack_main(words *parameters, words *results, Call *call)   gives 1 if a signal's handler raised

Each parallel stage has a function `i32 chunk(void *frame, Call *call, i64 number, i64 thread)` for the pool to run.
"""

from __future__ import annotations

from enum import IntEnum

MAIN, CHECK = "tack_main", "tack_check"

# The support library's exports and imports.
RUN, POLL, POOL, ENTRY, CLOCK = "tack_run", "tack_poll", "tack_pool", "tack_entry", "tack_clock"

MOST_THREADS = 256
#: Words that different threads write stay this far apart: two cache lines, since processors fetch them in pairs.
LINE = 16


class Call(IntEnum):
    """One call of a kernel, on its caller's stack."""

    THREAD_STATE = 0  #: What the interpreter gave when the GIL was released, or null while it is held.
    NEXT_SIGNAL_CHECK = 1
    STOPPED = 2


class Pool(IntEnum):
    """The one pool of the process. Its slots follow it."""

    THREADS = 0  #: The most threads that share a job, its caller included.
    STARTED = 1  #: The slots that are ready for use.
    TAKEN = LINE  #: Whether a caller is using the pool.
    LAST_JOB = LINE + 1  #: When the last job came.
    FUNCTION = 2 * LINE
    FRAME = 2 * LINE + 1
    CALL = 2 * LINE + 2
    SHARERS = 2 * LINE + 3  #: The slots that were dealt chunks.
    FINISHED = 3 * LINE  #: The chunks that are done.
    SLOTS = 4 * LINE


POOL_WORDS = Pool.SLOTS + MOST_THREADS * LINE


class Slot(IntEnum):
    """One thread's share of the job: the chunks from END - LEFT up to END. Slot 0 is the caller's."""

    LEFT = 0
    END = 1
    PARKED = 2
    LOCK = 3


class Plan(IntEnum):
    """How the entry turns a Python call into a call of one kernel."""

    MAIN = 0
    CHECK = 1  #: Null for a call that is not checked.
    NOT_IMPLEMENTED = 2
    LEAF_COUNT = 3
    LEAVES = 4  #: The address of a `Guard` for each argument.
    PARAMETER_COUNT = 5
    PARAMETERS = 6  #: The address of an `Origin` for each parameter.
    RESULT_COUNT = 7
    RESULTS = 8  #: The address of a `Kind` for each result.


class Kind(IntEnum):
    """How a Python object becomes a word, or a word an object."""

    ARRAY = 0
    FLOAT = 1
    BOOL = 2
    SIGNED = 3
    UNSIGNED = 4
    #: Python ints that must be of a size: at most SMALL, any other i64, and from 2**63 up to 2**64.
    SMALL_INT = 5
    LARGE_INT = 6
    HUGE_INT = 7


class Guard(IntEnum):
    """What one argument must be. An axis or a leaf that is absent is -1."""

    KIND = 0
    TYPE = 1  #: The address of its exact Python type, or null for any.
    TYPE_NUMBERS = 2  #: A bit for each of NumPy's numbers for the dtype.
    ITEM_SHIFT = 3  #: The logarithm of the item size.
    RANK = 4
    CONTIGUOUS = 5
    UNIT_AXIS = 6
    SMALL = 7
    SAME_AS = 8
    WRITTEN = 9


class Origin(IntEnum):
    """Where one parameter comes from."""

    LEAF = 0
    FIELD = 1
    AXIS = 2


class Field(IntEnum):
    """The part of an argument that a parameter takes."""

    WORD = 0  #: A scalar's value, or an array's address.
    EXTENT = 1
    STRIDE = 2


# Where NumPy 2 keeps things, in bytes after an object's header. Its C API reads them inline, so they cannot move.
HEADER_BYTES = object.__basicsize__
ARRAY_DATA, ARRAY_RANK, ARRAY_SHAPE, ARRAY_STRIDES, ARRAY_DTYPE, ARRAY_FLAGS = 0, 8, 16, 24, 40, 48
DTYPE_BYTE_ORDER, DTYPE_NUMBER = 10, 12
FLAG_CONTIGUOUS, FLAG_WRITABLE = 0x1, 0x400
