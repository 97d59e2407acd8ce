"""The CPU as a device: its memory is the host's, and a launch is done when it returns."""

from __future__ import annotations

import ctypes

import numpy as np
from numpy.typing import NDArray

from tack.plugin.device import Buffer, Device

_CACHE_LINE = 64
_DLPACK_CPU = 1


class CpuDevice(Device):
    """All the processors that this process may use."""

    uses_host_memory = True
    dlpack_type = _DLPACK_CPU

    def allocate(self, size: int) -> Buffer:
        """Return memory that starts on a cache line, so that no vector access straddles two."""
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        address = memory.ctypes.data
        return Buffer(address + -address % _CACHE_LINE, size, memory)

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap any host memory."""
        return Buffer(address, size, owner)

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes into a buffer."""
        ctypes.memmove(buffer.pointer(offset), data.ctypes.data, data.nbytes)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes out of a buffer."""
        ctypes.memmove(data.ctypes.data, buffer.pointer(offset), data.nbytes)

    def synchronize(self) -> None:
        """Return at once: nothing is ever queued."""
