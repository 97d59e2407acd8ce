"""The driver: memory, copies and launches. Here all work is done at once, so there is never any to wait for."""

import ctypes
import tempfile

import numpy as np
from numpy.typing import NDArray

from tack.emit import entry_symbol
from tack.plugin import Buffer, Device, Entry, Launcher


class HostDevice(Device):
    """A device whose memory the core treats as its own, and copies to and from as it would a GPU's."""

    def allocate(self, size: int) -> Buffer:
        """Return memory that is aligned to 16 bytes, and ends on a whole word for the sake of small atomics."""
        memory = np.empty(size + 20, np.uint8)
        return Buffer(memory.ctypes.data + -memory.ctypes.data % 16, size, owner=memory)

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy to the device."""
        ctypes.memmove(buffer.pointer(offset), data.ctypes.data, data.size)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy from the device."""
        ctypes.memmove(data.ctypes.data, buffer.pointer(offset), data.size)

    def synchronize(self) -> None:
        """Wait for queued work."""

    def load(self, binary: bytes, entry: Entry) -> Launcher:
        """Return a function of the counts of groups in x, y and z, and then of the entry's parameters."""
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(binary)
            file.flush()
            # A call into a PyDLL keeps Python's lock, so launches from several threads run one after another.
            function = ctypes.PyDLL(file.name)[entry_symbol(entry.name)]
        types = (np.uintp if each.is_array else each.dtype.numpy_dtype for each in entry.parameters)
        function.argtypes, function.restype = [*[ctypes.c_int] * 3, *map(np.ctypeslib.as_ctypes_type, types)], None
        return function
