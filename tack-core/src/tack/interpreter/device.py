"""The interpreter's device, whose memory is the host's unless it plays a grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.interpreter.memory import Pointer, Storage, elements_at
from tack.ir import DType, Target, u8
from tack.ir.signature import ALIGNMENT
from tack.plugin.device import Buffer, Device

_DLPACK_CPU = 1


class _OwnBuffer(Buffer):
    """Memory that only copies and kernels can reach, so that every access to it can be checked."""

    def __init__(self, size: int, in_words: bool) -> None:
        self.storage = Storage.of_words(size) if in_words else Storage(size)
        super().__init__(self.storage.bytes.ctypes.data, size)

    def pointer(self, offset: int) -> Any:
        return Pointer(self.storage, offset)


def _is_in_words(dtype: DType, target: Target) -> bool:
    return dtype in (*target.packed, *target.promoted) or not target.has("atomic_cas", dtype)


class InterpreterDevice(Device):
    """Runs each launch to its end on the calling thread."""

    def __init__(self, target: Target) -> None:
        super().__init__(0, f"Python interpreter ({target.architecture})", target)
        self.uses_host_memory = target.grid is None
        self._in_words = any(_is_in_words(dtype, target) for dtype in target.dtypes if dtype.bits < 32)
        self.dlpack_type = _DLPACK_CPU if self.uses_host_memory else None

    def allocate(self, size: int) -> Buffer:
        """Return bytes of the host."""
        if not self.uses_host_memory:
            return _OwnBuffer(size, self._in_words)
        memory = np.empty(size + ALIGNMENT, np.uint8)
        return Buffer(memory.ctypes.data + -memory.ctypes.data % ALIGNMENT, size, memory)

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap bytes of the host."""
        return Buffer(address, size, owner) if self.uses_host_memory else super().adopt(address, size, owner)

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes into a buffer."""
        self._span(buffer, offset, data.size)[:] = data.reshape(-1)
        if isinstance(buffer, _OwnBuffer):
            buffer.storage.written[offset : offset + data.size] = b"\1" * data.size

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes out of a buffer."""
        data.reshape(-1)[:] = self._span(buffer, offset, data.size)

    def synchronize(self) -> None:
        """Return at once, since nothing is ever queued."""

    def _span(self, buffer: Buffer, offset: int, size: int) -> NDArray[np.uint8]:
        if not 0 <= offset <= buffer.size - size:
            raise ValueError(f"{size} bytes at offset {offset} do not fit a buffer of {buffer.size}")
        return elements_at(buffer.address + offset, u8, size)
