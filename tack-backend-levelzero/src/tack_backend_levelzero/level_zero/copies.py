"""Copies between the host and a GPU, as the core's `Copier` asks for them."""

from __future__ import annotations

import ctypes
import mmap
import threading

import numpy as np
from numpy.typing import NDArray

from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.loader import created, ze
from tack_backend_levelzero.level_zero.queue import Event, Queue

#: The driver reads host memory only when a copy's turn comes. So that the host need not wait for that, an upload of
#: up to `_SMALL_BYTES` leaves its bytes in a ring of page-locked memory.
_SMALL_BYTES, _RING_BYTES = 64 << 10, 1 << 20
_CACHE_LINE = 64


class Copies:
    """The driver's calls for one queue."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._ring_lock = threading.RLock()
        self._ring = 0
        self._ring_used = 0

    def lock_pages(self, size: int) -> int:
        """Allocate page-locked host memory for the life of the process, or raise MemoryError."""
        return created(ze.zeMemAllocHost, self._queue.context, api.HostAllocation(), size, mmap.PAGESIZE)

    def upload(self, device: int, host: NDArray[np.uint8], size: int) -> None:
        """Copy pageable bytes, which have all been read when this returns."""
        if size > _SMALL_BYTES:
            self._copy_now(device, host.ctypes.data, size)
            return
        with self._ring_lock:
            place = self._place_in_ring(size)
            ctypes.memmove(place, host.ctypes.data, size)
            self._copy(device, place, size)

    def _place_in_ring(self, size: int) -> int:
        self._ring = self._ring or self.lock_pages(_RING_BYTES)
        if self._ring_used + size > _RING_BYTES:
            self._queue.finish()
            self._ring_used = 0
        start = self._ring_used
        self._ring_used += size + -size % _CACHE_LINE
        return self._ring + start

    def download(self, host: NDArray[np.uint8] | int, device: int, size: int) -> None:
        """Wait for queued work, and copy to pageable bytes or to a page-locked address."""
        self._copy_now(host if isinstance(host, int) else host.ctypes.data, device, size)

    def queue_upload(self, device: int, host: int, size: int, event: Event) -> None:
        """Queue a copy from page-locked memory, and record an event after it."""
        self._copy(device, host, size)
        self._queue.record(event)

    def queue_download(self, host: int, device: int, size: int, event: Event) -> None:
        """Queue a copy to page-locked memory, and record an event after it."""
        self._copy(host, device, size)
        self._queue.record(event)

    def new_event(self) -> Event:
        """Return an event, which counts as passed until it is recorded."""
        return self._queue.new_event()

    def wait_for(self, event: Event) -> None:
        """Wait until the queue has passed an event."""
        event.wait()

    def _copy(self, destination: int, source: int, size: int) -> None:
        if size:
            self._queue.run(ze.zeCommandListAppendMemoryCopy, destination, source, size)

    def _copy_now(self, destination: int, source: int, size: int) -> None:
        try:
            self._copy(destination, source, size)
        finally:
            # Even after Ctrl-C, the caller's memory must outlive the copy.
            self._queue.finish()
