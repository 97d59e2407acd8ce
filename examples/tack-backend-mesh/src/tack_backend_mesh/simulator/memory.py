"""The home memory, and the windows through which a task sees memory."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

#: The upper half of a home address numbers a block, and the lower half is a byte in it.
_BLOCK_SPAN = 1 << 32


class MeshError(RuntimeError):
    """The words that the simulated mesh was given break one of its limits or rules."""


def part_of(memory: Bytes, start: int, length: int, name: str) -> Bytes:
    """Return some bytes of a memory, or raise MeshError if it does not have them all."""
    if start + length > len(memory):
        raise MeshError(f"bytes {start} to {start + length} are outside {name}, which has {len(memory)}")
    return memory[start : start + length]


class Block:
    """An allocation of the home memory, which lasts as long as this object."""

    def __init__(self, address: int, size: int) -> None:
        self.address = address
        self.bytes: Bytes = np.zeros(size, np.uint8)


class Home:
    """The memory that the host can reach."""

    def __init__(self) -> None:
        self._blocks: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()
        self._numbers = itertools.count(1)

    def allocate(self, size: int) -> Block:
        """Return a new block, or raise MemoryError."""
        if size >= _BLOCK_SPAN:
            raise MemoryError(f"the mesh has no room for {size:,} bytes: a block holds less than {_BLOCK_SPAN:,}")
        number = next(self._numbers)
        block = self._blocks[number] = Block(number * _BLOCK_SPAN, size)
        return block

    def block_at(self, address: int) -> Block:
        """Return the block that an address points into."""
        if block := self._blocks.get(address // _BLOCK_SPAN):
            return block
        raise MeshError(f"the home has no memory at {address:#x}")

    def part(self, address: int, length: int) -> Bytes:
        """Return bytes that lie in one block."""
        block = self.block_at(address)
        return part_of(block.bytes, address - block.address, length, f"the home's block at {block.address:#x}")


class Window(NamedTuple):
    """The bytes that stand, for one task, for those of the home from `address` on. Far ones are the home's own."""

    address: int
    bytes: Bytes
    written: bool
    far: bool

    def elements(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return a view whose element k starts at byte k, so that no address need be aligned."""
        return np.ndarray((len(self.bytes) - dtype.itemsize + 1,), dtype, self.bytes.data, strides=(1,))
