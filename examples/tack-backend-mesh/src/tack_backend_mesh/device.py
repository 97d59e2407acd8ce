"""The simulated mesh as a Tack device."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Device
from tack_backend_mesh.design import Design
from tack_backend_mesh.simulator import Mesh
from tack_backend_mesh.target import TARGET


class MeshDevice(Device):
    """Arrays are in the home memory. A launch runs to its end on the calling thread."""

    def __init__(self, design: Design) -> None:
        super().__init__(0, f"Simulated {design.columns} x {design.rows} mesh", TARGET)
        self.mesh = Mesh(design)
        #: A launch has the units to itself, and may write back whole windows, the bytes between its elements included.
        self.lock = threading.RLock()

    def allocate(self, size: int) -> Buffer:
        """Return a block of the home memory."""
        block = self.mesh.home.allocate(size)
        return Buffer(block.address, size, block)

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        with self.lock:
            self.mesh.home.part(buffer.address + offset, data.size)[:] = data.reshape(-1)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Fill host bytes from a buffer."""
        with self.lock:
            data.reshape(-1)[:] = self.mesh.home.part(buffer.address + offset, data.size)

    def synchronize(self) -> None:
        """Return at once, since nothing stays queued."""
