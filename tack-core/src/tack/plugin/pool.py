"""Reuse of device memory, for backends whose driver is slow to allocate and free it."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tack.plugin.device import Buffer
from tack.plugin.fork import ForkGuard

__all__ = ["Pool"]

Block = TypeVar("Block", bound=Buffer)
Result = TypeVar("Result")

_WORD = 4
_FINEST_STEP = 256
_COARSEST_STEP = 2 << 20


class Pool(Generic[Block]):
    """Keeps dropped blocks for later requests of about their size, up to `limit` bytes.

    A device has one queue, so a block can be handed out again at once: its new uses queue up behind its old ones.
    `create` allocates a block or raises MemoryError, `destroy` frees one once queued work is done with it, and `wait`
    waits until the device is idle. With `TACK_POOL=off` nothing is kept or padded, which lets a memory checker see
    every overrun. A block that its backend marks `used_elsewhere` is never handed out again.
    """

    def __init__(
        self,
        create: Callable[[int], Block],
        destroy: Callable[[Block], None],
        wait: Callable[[], None],
        limit: int,
        guard: ForkGuard,
    ) -> None:
        self._create = create
        self._destroy = destroy
        self._wait = wait
        self._guard = guard
        self._limit = 0 if os.environ.get("TACK_POOL") == "off" else limit
        # Reentrant, because the garbage collector may drop a buffer in the middle of any method.
        self._lock = threading.RLock()
        self._kept: dict[int, list[Block]] = {}
        self._kept_bytes = 0
        # If only its lease held a block, a garbage cycle would run the block's own destructors as well as return it.
        self._lent: set[Block] = set()

    def allocate(self, size: int) -> Buffer:
        """Return a buffer of at least `size` bytes, in whole words, which comes back here when it is dropped."""
        self._guard.check()
        capacity = self._capacity(size)
        with self._lock:
            block = None
            if blocks := self._kept.get(capacity):
                block = blocks.pop()
                self._kept_bytes -= capacity
        block = block or self.retrying(lambda: self._create(capacity))
        self._lent.add(block)
        return _Lease(self, block, size)

    def _capacity(self, size: int) -> int:
        """Round up by at most a quarter, so that similar sizes share blocks."""
        step = min(max(1 << size.bit_length() >> 3, _FINEST_STEP), _COARSEST_STEP) if self._limit else _WORD
        return max(size + -size % step, step)

    def retrying(self, action: Callable[[], Result]) -> Result:
        """Run an action that needs device memory. If it raises MemoryError, free all that can be, and run it again."""
        try:
            return action()
        except MemoryError:
            gc.collect()
            self.release()
            self._wait()
        return action()

    def release(self) -> None:
        """Give every kept block back to the driver."""
        with self._lock:
            kept, self._kept, self._kept_bytes = self._kept, {}, 0
        for blocks in kept.values():
            for block in blocks:
                self._destroy(block)

    def _take_back(self, block: Block, used_elsewhere: bool) -> None:
        if self._guard.inherited:
            _ABANDONED.append(block)
            return
        self._lent.discard(block)
        if used_elsewhere and not block.used_elsewhere:
            self._wait()
        if block.size > self._limit or block.used_elsewhere:
            self._destroy(block)
            return
        if self._kept_bytes + block.size > self._limit:
            self.release()
        with self._lock:
            self._kept.setdefault(block.size, []).append(block)
            self._kept_bytes += block.size


#: Blocks dropped after a fork, held so that their own destructors stay out of the driver.
_ABANDONED: list[Buffer] = []


class _Lease(Buffer):
    def __init__(self, pool: Pool[Any], block: Buffer, size: int) -> None:
        self.address = block.address
        self.size = size
        self.owner = self._block = block
        self._pool = pool

    def pointer(self, offset: int) -> Any:
        return self._block.pointer(offset)

    # At exit, modules are torn down in any order, and the process is about to lose its memory anyway.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._pool._take_back(self._block, self.used_elsewhere)
