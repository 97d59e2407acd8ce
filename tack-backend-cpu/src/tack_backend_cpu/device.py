"""The CPU as a device: its memory is the host's, and a launch is done when it returns."""

from __future__ import annotations

import ctypes
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tack.plugin.device import Buffer, Device
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.threads import thread_count

_CACHE_LINE = 64
_DLPACK_CPU = 1
#: What one core streams, and what all of them do on a usual number of memory channels.
_CORE_BYTES_PER_SECOND, _MOST_BYTES_PER_SECOND = 1.5e10, 1e11


class CpuDevice(Device):
    """All the processors that this process may use."""

    uses_host_memory = True
    dlpack_type = _DLPACK_CPU
    unified_memory = True
    thread_operations_per_second = 5e9
    launch_seconds = 1e-6

    @cached_property
    def operations_per_second(self) -> float:  # type: ignore[override]
        """Every lane of every thread."""
        machine = Machine.of(self.target)
        lanes = machine.register_bits // 32 if machine.vectors else 1
        return thread_count() * lanes * self.thread_operations_per_second

    @cached_property
    def memory_bytes_per_second(self) -> float:  # type: ignore[override]
        """It grows with the threads until the memory is the limit."""
        return min(thread_count() * _CORE_BYTES_PER_SECOND, _MOST_BYTES_PER_SECOND)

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
