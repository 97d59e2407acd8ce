"""A task's record, read from the staging area, and its view of memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack_backend_mesh.encodings import ADDRESS_WORDS, RECORD
from tack_backend_mesh.simulator.memory import Bytes, Home, MeshError, Window, part_of


class Task:
    """What a unit knows of one task. `count_far` is told of the bytes that each far access moves."""

    def __init__(self, record: bytes, memory: Bytes, home: Home, count_far: Callable[[int], None]) -> None:
        self.spans: list[range] = []
        self.windows: list[Window] = []
        self.fields: dict[str, dict[str, int]] = {}
        self._count_far = count_far
        for name, operands in map(RECORD.decode, RECORD.from_bytes(record)):
            if name == "span":
                self.spans.append(range(operands["start"], operands["start"] + operands["length"]))
            elif name == "window":
                address, length, far = operands["address"], operands["length"], bool(operands["far"])
                held = home.part(address, length) if far else part_of(memory, operands["local"], length, "the unit")
                self.windows.append(Window(address, held, bool(operands["written"]), far))
            else:
                self.fields[name] = operands
        if missing := ADDRESS_WORDS - self.fields.keys():
            raise MeshError(f"a task's record lacks its {min(missing)}")
        self.lanes = math.prod(map(len, self.spans))

    def bytes_at(self, field: str, offset: int, length: int, writes: bool = False) -> Bytes:
        """Return bytes of the task's code, arguments or results."""
        start = self.fields[field]["address"] + offset
        window = self._window(start, start + length, writes, length)
        return window.bytes[start - window.address :][:length]

    def elements_at(
        self, addresses: NDArray[np.int64], dtype: np.dtype[Any], writes: bool = False, is_atomic: bool = False
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Return an array, and the places in it of the elements at some addresses. They must share a window."""
        if not len(addresses):
            return np.empty(0, dtype), addresses
        low, high = addresses.item(addresses.argmin()), addresses.item(addresses.argmax())
        window = self._window(low, high + dtype.itemsize, writes, len(addresses) * dtype.itemsize)
        if is_atomic and not window.far:
            raise MeshError("an atomic needs a far window, since only the home orders all units' updates")
        return window.elements(dtype), addresses - window.address

    def _window(self, start: int, stop: int, writes: bool, moved: int) -> Window:
        for window in self.windows:
            if window.address <= start and stop <= window.address + len(window.bytes) and window.written >= writes:
                if window.far:
                    self._count_far(moved)
                return window
        raise MeshError(
            f"a task {'writes' if writes else 'reads'} {start:#x} to {stop:#x}, and has no window for that. "
            f"If a kernel's index is out of bounds, debug mode names the line."
        )
