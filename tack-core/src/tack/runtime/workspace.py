"""The scratch memory through which a variant's stages pass scalars to each other and to the host."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from tack.ir import SCALARS, DType
from tack.plugin import Buffer, Device
from tack.plugin.discovery import open_backend

#: Scratch up to this size stays with its variant. Beside the work that fills more, allocating it costs little.
MOST_KEPT_BYTES = 1 << 18


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[int, Buffer] = {}
        memory = np.empty(8, np.uint8)
        #: For each type's name, the bytes that a download fills, and those bytes as one element.
        self.landings = {
            dtype.name: (memory[: dtype.itemsize], memory[: dtype.itemsize].view(dtype.numpy_dtype))
            for dtype in SCALARS
        }


class Workspace:
    """One variant's scratch. A thread may reuse it at once, since the device runs that thread's launches in order."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._backend = open_backend(device.type)
        self._own = _PerThread()

    def scratch(self, slot: int, size: int) -> Buffer:
        """Return the memory for one `scratch` op."""
        buffers = self._own.buffers
        buffer = buffers.get(slot) or self._device.allocate(size)
        if size <= MOST_KEPT_BYTES:
            buffers[slot] = buffer
        return buffer

    def fetch(self, buffer: Buffer, offset: int, dtype: DType) -> Any:
        """Wait for the launches so far, and read a number."""
        raw, element = self._own.landings[dtype.name]
        if self._backend.observers:
            self._backend.download(self._device, buffer, offset, raw)
        else:
            self._device.download(buffer, offset, raw)
        return element[0]
