"""What the devices of GPU backends have in common. `tack.plugin` leaves it out, so that the CPU never loads it."""

from __future__ import annotations

import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from tack.ir import Target
from tack.plugin.device import Buffer, Device
from tack.plugin.fork import ForkGuard
from tack.plugin.pool import Pool

__all__ = ["PooledDevice", "refuse_options"]

Block = TypeVar("Block", bound=Buffer)
Code = TypeVar("Code")

#: The pool keeps at most this share of the device's memory, and leaves the rest to other libraries.
_POOL_SHARE = 1 / 8
_WORD = 4


def refuse_options(device_type: str, options: Mapping[str, Any], *known: str) -> None:
    """Raise TypeError for any keyword of `tack.device` besides the known ones."""
    if unknown := ", ".join(name for name in options if name not in known):
        allowed = f"only {', '.join(known)}" if known else "no options"
        raise TypeError(f"the {device_type} device takes {allowed}, but got {unknown}")


class PooledDevice(Device, Generic[Block]):
    """A device with `memory` bytes, whose blocks a `Pool` reuses, and whose launchers share their loaded code.

    `largest` is the most that its driver allocates in one piece, if that is less.
    """

    def __init__(
        self, index: int, name: str, target: Target, guard: ForkGuard, memory: int, largest: int | None = None
    ) -> None:
        super().__init__(index, name, target)
        self.memory_bytes = self._memory = memory
        self._largest = min(largest or memory, memory) // _WORD * _WORD
        self.pool = Pool(
            self._create_within_limit, self.destroy_block, self.wait_idle, int(memory * _POOL_SHARE), guard
        )
        self._loaded: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()

    def estimate_speeds(self, lanes: int, kilohertz: int, bus_bits: int, memory_kilohertz: int) -> None:
        """Set the first guesses at its speeds from its driver's figures, any of which may be 0 for unknown."""
        self.operations_per_second = lanes * kilohertz * 1e3 or self.operations_per_second
        # Memory moves data on both edges of its clock.
        self.memory_bytes_per_second = bus_bits / 8 * 2 * memory_kilohertz * 1e3 or self.memory_bytes_per_second

    @abstractmethod
    def create_block(self, size: int) -> Block:
        """Allocate at least one byte from the driver, or raise MemoryError."""

    @abstractmethod
    def destroy_block(self, block: Block) -> None:
        """Give a block back to the driver, once queued work is done with it. It may run in a destructor."""

    def wait_idle(self) -> None:
        """Wait for this device's queue, and for any other that may use its memory. It may run in a destructor."""
        self.synchronize()

    def allocate(self, size: int) -> Buffer:
        """Return pooled memory. If there is none, collect garbage, wait and try again, and then raise MemoryError."""
        try:
            if size <= self._largest:
                return self.pool.allocate(size)
        except MemoryError:
            pass
        pieces = f" ({self._largest:,} in one piece)" if self._largest + _WORD <= self._memory else ""
        raise MemoryError(f"{self} has no room for {size:,} bytes of its {self._memory:,}{pieces}")

    def _create_within_limit(self, size: int) -> Block:
        # The pool rounds sizes up.
        return self.create_block(min(size, self._largest))

    def loaded(self, binary: bytes, load: Callable[[], Code]) -> Code:
        """Return a binary's code, which is held weakly: from `load`, unless a launcher still holds it."""
        code: Code | None = self._loaded.get(binary)
        if code is None:
            code = self._loaded[binary] = self.pool.retrying(load)
        return code
