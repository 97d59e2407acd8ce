"""The arrays that interpreted stages access: the host's, unchecked, and the interpreter's own, checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tack.interpreter.faults import Site
from tack.interpreter.races import IN_SHARED_MEMORY, Access, Clock, RaceDetector
from tack.ir import DType
from tack.ir.signature import ALIGNMENT

#: What unwritten bytes hold, so that they stand out if they are copied to the host.
_POISON = 0xCD


def elements_at(address: int, dtype: DType, count: int) -> NDArray[Any]:
    """View the host's memory from an address on."""
    interface = {"version": 3, "data": (address, False), "shape": (count,), "typestr": dtype.numpy_dtype.str}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


class Storage:
    """Aligned bytes, and which of them have been written."""

    def __init__(self, size: int) -> None:
        padded = np.full(size + ALIGNMENT, _POISON, np.uint8)
        self.bytes = padded[-padded.ctypes.data % ALIGNMENT :][:size]
        self.written = bytearray(size)

    @classmethod
    def of_words(cls, size: int) -> Storage:
        """Return whole words, which count as written: storing a small element reads its neighbours."""
        storage = cls(size + -size % 4)
        storage.written[:] = b"\1" * len(storage.written)
        return storage


class Pointer(NamedTuple):
    """A byte of a storage."""

    storage: Storage
    offset: int


class Memory:
    """Elements of one type, from `origin` in either direction."""

    def __init__(self, elements: NDArray[Any], origin: int, dtype: DType) -> None:
        self._elements = elements
        self._origin = origin
        self._read: Callable[[int], Any] = elements.__getitem__ if dtype.is_float else elements.item

    def load(self, index: int, site: Site) -> Any:
        """Read an element."""
        return self._read(self._origin + index)

    def store(self, index: int, value: Any, site: Site) -> None:
        """Write an element."""
        self._elements[self._origin + index] = value

    # One thread runs at a time, so an atomic is a load and a store that only the search for races tells apart.
    load_atomic = load
    store_atomic = store

    def compare_and_swap(self, index: int, expected: Any, value: Any, site: Site) -> Any:
        """Write an element if it has the bits of `expected`, and return the old one."""
        old = self.load_atomic(index, site)
        same = old.tobytes() == expected.tobytes() if isinstance(old, np.floating) else old == expected
        self.store_atomic(index, value if same else old, site)
        return old


def host_memory(address: int, dtype: DType) -> Memory:
    """Return the elements around an address of the host. The compiled bounds checks are all that guards them."""
    # The view starts at the least address that is not null, so that no offset makes a negative index.
    first = address % dtype.itemsize + dtype.itemsize
    return Memory(elements_at(first, dtype, 2**62 // dtype.itemsize), (address - first) // dtype.itemsize, dtype)


class CheckedMemory(Memory):
    """Elements of a storage. An access that is outside it, misaligned, too early or in a race is a fault."""

    def __init__(self, name: str, pointer: Pointer, dtype: DType, races: RaceDetector | None = None) -> None:
        data = pointer.storage.bytes
        elements = data[: len(data) - len(data) % dtype.itemsize].view(dtype.numpy_dtype)
        super().__init__(elements, pointer.offset // dtype.itemsize, dtype)
        self._name = name
        self._size = dtype.itemsize
        self._written = pointer.storage.written
        self._ones = b"\1" * dtype.itemsize
        self._races = races

    def load(self, index: int, site: Site, access: Access = Access.READ) -> Any:
        """Read an element."""
        position = self._position(index, site)
        if self._races:
            self._races.record(index, access, site)
        if not self._written[position * self._size]:
            site.fail(f"element {index} of {self._name} is read before anything has written it")
        return self._read(position)

    def store(self, index: int, value: Any, site: Site, access: Access = Access.WRITE) -> None:
        """Write an element."""
        position = self._position(index, site)
        if self._races:
            self._races.record(index, access, site, changes_nothing=self._read(position) == value)
        self._written[position * self._size : (position + 1) * self._size] = self._ones
        self._elements[position] = value

    def load_atomic(self, index: int, site: Site) -> Any:
        """Read an element as part of an atomic update."""
        return self.load(index, site, Access.ATOMIC)

    def store_atomic(self, index: int, value: Any, site: Site) -> None:
        """Write an element as part of an atomic update."""
        self.store(index, value, site, Access.ATOMIC)

    def load_wide(self, index: int, lanes: int, site: Site) -> tuple[Any, ...]:
        """Read consecutive elements."""
        self._check_alignment(index, lanes, site)
        return tuple(self.load(index + lane, site) for lane in range(lanes))

    def store_wide(self, index: int, values: Sequence[Any], site: Site) -> None:
        """Write consecutive elements."""
        self._check_alignment(index, len(values), site)
        for lane, value in enumerate(values):
            self.store(index + lane, value, site)

    def _check_alignment(self, index: int, lanes: int, site: Site) -> None:
        if (self._origin + index) % lanes:
            site.fail(f"an access to {lanes} elements from element {index} of {self._name} is misaligned")

    def _position(self, index: int, site: Site) -> int:
        position = self._origin + index
        if not 0 <= position < len(self._elements):
            site.fail(f"element {index} of {self._name} is outside its memory")
        return position


def new_array(name: str, dtype: DType, size: int, clock: Clock | None = None) -> CheckedMemory:
    """Return an array that nothing has written. With a clock, threads share it, and may race."""
    races = RaceDetector(name, clock, IN_SHARED_MEMORY) if clock else None
    return CheckedMemory(name, Pointer(Storage(size * dtype.itemsize), 0), dtype, races)
