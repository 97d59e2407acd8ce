"""Copies between the host and a GPU.

The bus moves page-locked memory only. The driver gets pageable bytes there with one thread's `memcpy`, which is
several times slower than the bus, so a large copy is cut into chunks that several threads stage at once.
"""

from __future__ import annotations

import ctypes
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer
from tack_backend_cuda.driver import STREAM, Context, checked, cuda, new_event

CHUNK_BYTES = 4 << 20
#: Below this, starting threads costs more than it saves.
LEAST_STAGED_BYTES = 32 << 20
#: A download of up to this size, such as a kernel's result, is quicker through a page that is kept locked.
PAGE_BYTES = 4096
THREADS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class _Staging(NamedTuple):
    """One chunk of page-locked memory, and the event after which the GPU no longer uses it."""

    address: int
    free: Any


def _upload_chunk(staging: _Staging, device: int, host: int, size: int) -> None:
    ctypes.memmove(staging.address, host, size)
    checked(cuda.cuMemcpyHtoDAsync(device, staging.address, size, STREAM))
    checked(cuda.cuEventRecord(staging.free, STREAM))


def _download_chunk(staging: _Staging, device: int, host: int, size: int) -> None:
    checked(cuda.cuMemcpyDtoHAsync(staging.address, device, size, STREAM))
    checked(cuda.cuEventRecord(staging.free, STREAM))
    checked(cuda.cuEventSynchronize(staging.free))
    ctypes.memmove(host, staging.address, size)


class Copier:
    """Copies for one device, in the order of its queue."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._stagings: queue.SimpleQueue[_Staging] = queue.SimpleQueue()
        self._staging_count = 0
        self._pages: list[tuple[int, NDArray[np.uint8]]] = []

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer. They have all been read when this returns."""
        with self._context:
            if self._stages(data):
                self._in_chunks(_upload_chunk, buffer, offset, data)
            else:
                checked(cuda.cuMemcpyHtoD(buffer.address + offset, data, data.nbytes))

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        with self._context:
            if data.nbytes <= PAGE_BYTES:
                self._through_page(buffer.address + offset, data)
            elif self._stages(data):
                self._in_chunks(_download_chunk, buffer, offset, data)
            else:
                checked(cuda.cuMemcpyDtoH(data, buffer.address + offset, data.nbytes))

    def _through_page(self, source: int, data: NDArray[np.uint8]) -> None:
        try:
            address, contents = page = self._pages.pop()
        except IndexError:
            address = int(checked(cuda.cuMemHostAlloc(PAGE_BYTES, 0)))
            contents = np.ctypeslib.as_array((ctypes.c_uint8 * PAGE_BYTES).from_address(address))
            page = address, contents
        checked(cuda.cuMemcpyDtoH(address, source, len(data)))
        data[:] = contents[: len(data)]
        self._pages.append(page)

    def _stages(self, data: NDArray[np.uint8]) -> bool:
        """Tell whether to stage a copy, and if so have the memory for it, as far as the system will lock any."""
        if data.nbytes < LEAST_STAGED_BYTES or THREADS < 2:
            return False
        with self._lock:
            while self._staging_count < THREADS:
                status, address = cuda.cuMemHostAlloc(CHUNK_BYTES, 0)
                if status:
                    break
                self._stagings.put(_Staging(int(address), new_event()))
                self._staging_count += 1
        return self._staging_count > 1

    def _in_chunks(
        self, move: Callable[[_Staging, int, int, int], None], buffer: Buffer, offset: int, data: NDArray[np.uint8]
    ) -> None:
        starts, host = iter(range(0, data.nbytes, CHUNK_BYTES)), data.ctypes.data
        errors: list[Exception] = []

        def work() -> None:
            staging = self._stagings.get()
            try:
                with self._context:
                    for start in starts:
                        checked(cuda.cuEventSynchronize(staging.free))
                        size = min(CHUNK_BYTES, data.nbytes - start)
                        move(staging, buffer.address + offset + start, host + start, size)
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
