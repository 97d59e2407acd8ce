"""Copies between the host and a GPU whose memory has addresses.

The bus moves page-locked memory only. A driver gets pageable bytes there with one thread's `memcpy`, which is several
times slower than the bus, so a large copy is cut into chunks that several threads stage at once.
"""

from __future__ import annotations

import ctypes
import os
import queue
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

__all__ = ["Copier", "CopyCalls"]

CHUNK_BYTES = 4 << 20
#: Below this, starting threads costs more than it saves.
LEAST_STAGED_BYTES = 32 << 20
#: A download of up to this size, such as a kernel's result, is quicker through a page that is kept locked.
PAGE_BYTES = 4096
THREADS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class CopyCalls(Protocol):
    """The driver's calls that a `Copier` needs. All of them go to the device's one queue, from any thread."""

    def lock_pages(self, size: int) -> int:
        """Allocate page-locked host memory for the life of the process, or raise MemoryError."""

    def upload(self, device: int, host: NDArray[np.uint8], size: int) -> None:
        """Copy pageable bytes, which have all been read when this returns."""

    def download(self, host: NDArray[np.uint8] | int, device: int, size: int) -> None:
        """Wait for queued work, and copy to pageable bytes or to a page-locked address."""

    def queue_upload(self, device: int, host: int, size: int, event: Any) -> None:
        """Queue a copy from page-locked memory, and record an event after it."""

    def queue_download(self, host: int, device: int, size: int, event: Any) -> None:
        """Queue a copy to page-locked memory, and record an event after it."""

    def new_event(self) -> Any:
        """Return an event, which counts as passed until it is recorded."""

    def wait_for(self, event: Any) -> None:
        """Wait until the queue has passed an event."""


class _Staging(NamedTuple):
    """One chunk of page-locked memory, and the event after which the GPU no longer uses it."""

    address: int
    free: Any


class Copier:
    """Copies for one device, in the order of its queue. Each thread makes its calls inside `with context`."""

    def __init__(self, calls: CopyCalls, context: AbstractContextManager[object]) -> None:
        self._calls = calls
        self._context = context
        self._lock = threading.Lock()
        self._stagings: queue.SimpleQueue[_Staging] = queue.SimpleQueue()
        self._staging_count = 0
        self._pages: list[tuple[int, NDArray[np.uint8]]] = []

    def upload(self, address: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes to a device's address. They have all been read when this returns."""
        with self._context:
            if self._stages(data):
                self._in_chunks(self._upload_chunk, address, data)
            else:
                self._calls.upload(address, data, data.nbytes)

    def download(self, address: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a device's address."""
        with self._context:
            if data.nbytes <= PAGE_BYTES:
                self._through_page(address, data)
            elif self._stages(data):
                self._in_chunks(self._download_chunk, address, data)
            else:
                self._calls.download(data, address, data.nbytes)

    def _through_page(self, source: int, data: NDArray[np.uint8]) -> None:
        try:
            address, contents = page = self._pages.pop()
        except IndexError:
            try:
                address = self._calls.lock_pages(PAGE_BYTES)
            except MemoryError:
                self._calls.download(data, source, len(data))
                return
            contents = np.ctypeslib.as_array((ctypes.c_uint8 * PAGE_BYTES).from_address(address))
            page = address, contents
        self._calls.download(address, source, len(data))
        data[:] = contents[: len(data)]
        self._pages.append(page)

    def _stages(self, data: NDArray[np.uint8]) -> bool:
        """Tell whether to stage a copy, and if so have the memory for it, as far as the system will lock any."""
        if data.nbytes < LEAST_STAGED_BYTES or THREADS < 2:
            return False
        with self._lock:
            while self._staging_count < THREADS:
                try:
                    address = self._calls.lock_pages(CHUNK_BYTES)
                except MemoryError:
                    break
                self._stagings.put(_Staging(address, self._calls.new_event()))
                self._staging_count += 1
        return self._staging_count > 1

    def _upload_chunk(self, staging: _Staging, device: int, host: int, size: int) -> None:
        ctypes.memmove(staging.address, host, size)
        self._calls.queue_upload(device, staging.address, size, staging.free)

    def _download_chunk(self, staging: _Staging, device: int, host: int, size: int) -> None:
        self._calls.queue_download(staging.address, device, size, staging.free)
        self._calls.wait_for(staging.free)
        ctypes.memmove(host, staging.address, size)

    def _in_chunks(self, move: Callable[[_Staging, int, int, int], None], device: int, data: NDArray[np.uint8]) -> None:
        starts, host = iter(range(0, data.nbytes, CHUNK_BYTES)), data.ctypes.data
        errors: list[Exception] = []

        def work() -> None:
            staging = self._stagings.get()
            try:
                with self._context:
                    for start in starts:
                        self._calls.wait_for(staging.free)
                        move(staging, device + start, host + start, min(CHUNK_BYTES, data.nbytes - start))
            except Exception as error:
                errors.append(error)
            finally:
                self._stagings.put(staging)

        threads = [threading.Thread(target=work, name="tack-copy") for _ in range(self._staging_count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
