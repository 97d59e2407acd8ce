"""Makes kernels of generated source. Launches with the same text share one, and so its compiled variants."""

from __future__ import annotations

import functools
import hashlib
import threading
from typing import Any

import numpy as np

import tack
from tack.frontend.intrinsics import add_in_any_order, ensure
from tack.frontend.kernel_only import block_reduce
from tack.runtime.kernel import Kernel
from tack.runtime.settings import Counters

_lock = threading.Lock()


def file_of(source: str) -> str:
    """Return the file name of a kernel's source. It is the same in every process, for the disk cache."""
    return f"<tack graph {hashlib.sha256(source.encode()).hexdigest()[:12]}>"


def kernel_of(source: str, workgroup: int, counters: Counters) -> Kernel:
    """Return the kernel for the source of one function."""
    with _lock:
        return _kernel(source, workgroup, counters)


@functools.lru_cache(maxsize=1024)
def _kernel(source: str, workgroup: int, counters: Counters) -> Kernel:
    names: dict[str, Any] = {
        "__name__": __name__,
        "np": np,
        "tack": tack,
        **{each.__name__: each for each in (add_in_any_order, block_reduce, ensure)},
    }
    defined: dict[str, Any] = {}
    exec(compile(source, file_of(source), "exec"), names, defined)
    kernel = Kernel(defined.popitem()[1], counters)
    kernel.file_lines, kernel.workgroup, kernel.is_scheduled = source.splitlines(keepends=True), workgroup, True
    return kernel
