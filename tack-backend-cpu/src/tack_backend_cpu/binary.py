"""The bytes that the disk cache keeps, and loading them.

They hold the support library next to the kernel, so that a process which only hits the cache compiles nothing.
"""

from __future__ import annotations

import ctypes
import os
import sys
import weakref

from tack_backend_cpu import layout
from tack_backend_cpu.compiler import LOCK, Library
from tack_backend_cpu.threads import thread_count

_LENGTH_BYTES = 8

# Both fill in the nanoseconds through their first argument, and neither needs the GIL. The monotonic clock would not
# do: on Windows it ticks every 16 ms.
_CLOCK = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"

_support: dict[str, int] = {}
_kernels: weakref.WeakValueDictionary[bytes, Library] = weakref.WeakValueDictionary()


def pack(support: bytes, kernel: bytes) -> bytes:
    """Join the objects of the support library and of a kernel."""
    return len(support).to_bytes(_LENGTH_BYTES, "little") + support + kernel


def load(binary: bytes) -> Library:
    """Load a kernel, unless it is still loaded. The first also loads the support library, which then stays."""
    boundary = _LENGTH_BYTES + int.from_bytes(binary[:_LENGTH_BYTES], "little")
    with LOCK:
        if not _support:
            _load_support(binary[_LENGTH_BYTES:boundary])
        kernel = binary[boundary:]
        library = _kernels.get(kernel)
        if library is None:
            library = _kernels[kernel] = Library(kernel, (layout.MAIN, layout.CHECK), _support)
        return library


def entry_address() -> int:
    """Return the address of the support library's Python entry, once a kernel has been loaded."""
    return _support[layout.ENTRY]


def _load_support(code: bytes) -> None:
    threads = thread_count()
    clock = ctypes.cast(getattr(ctypes.pythonapi, _CLOCK), ctypes.c_void_p).value or 0
    library = Library(code, (layout.RUN, layout.POLL, layout.POOL, layout.ENTRY), {layout.CLOCK: clock})
    library.keep_for_ever()
    pool = (ctypes.c_int64 * layout.POOL_WORDS).from_address(library.addresses[layout.POOL])

    def empty_pool() -> None:
        ctypes.memset(pool, 0, ctypes.sizeof(pool))
        pool[layout.Pool.THREADS] = threads

    empty_pool()
    if hasattr(os, "register_at_fork"):
        # A child has none of its parent's workers. It starts its own when it needs them.
        os.register_at_fork(after_in_child=empty_pool)
    _support.update(library.addresses)
