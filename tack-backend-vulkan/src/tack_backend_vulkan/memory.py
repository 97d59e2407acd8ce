"""Device memory. Drivers allow few allocations and make them slowly, so small blocks are cut from shared slabs."""

from __future__ import annotations

import bisect
import ctypes
import threading
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer
from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.adapters import LogicalDevice
from tack_backend_vulkan.driver.commands import output_of
from tack_backend_vulkan.queue import Queue

#: A block of more than a quarter of this has a slab to itself.
SLAB_BYTES = 32 << 20
#: Blocks start on whole cache lines.
ALIGNMENT = 256

_USAGE = (
    constants.BUFFER_USAGE_STORAGE_BUFFER_BIT
    | constants.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
    | constants.BUFFER_USAGE_TRANSFER_SRC_BIT
    | constants.BUFFER_USAGE_TRANSFER_DST_BIT
)
_MAPPABLE = constants.MEMORY_PROPERTY_HOST_VISIBLE_BIT | constants.MEMORY_PROPERTY_HOST_COHERENT_BIT
#: The properties to look for in a type of memory, best first. Vulkan promises a type with the last of each.
ON_DEVICE = (constants.MEMORY_PROPERTY_DEVICE_LOCAL_BIT,)
ON_HOST = (_MAPPABLE | constants.MEMORY_PROPERTY_HOST_CACHED_BIT, _MAPPABLE)


def bind_new_memory(logical: LogicalDevice, kind: str, handle: int, choices: tuple[int, ...]) -> int:
    """Allocate and return the memory of a "Buffer" or an "Image", which is destroyed if there is none."""
    needs, offered = structures.MemoryRequirements(), logical.adapter.memory
    getattr(logical.vk, f"Get{kind}MemoryRequirements")(logical.handle, handle, needs)
    memory_type = next(
        number
        for wanted in choices
        for number in range(offered.memoryTypeCount)
        if needs.memoryTypeBits >> number & 1 and offered.memoryTypes[number].propertyFlags & wanted == wanted
    )
    addressed = structures.MemoryAllocateFlagsInfo(flags=constants.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
    request = structures.MemoryAllocateInfo(
        pNext=addressed if kind == "Buffer" else None, allocationSize=needs.size, memoryTypeIndex=memory_type
    )
    memory = 0
    try:
        if needs.size > logical.adapter.largest_allocation:
            raise MemoryError(f"the vulkan device cannot allocate {needs.size:,} bytes in one piece")
        memory = output_of(logical.vk.AllocateMemory, logical.handle, request, None)
        getattr(logical.vk, f"Bind{kind}Memory")(logical.handle, handle, memory, 0)
    except Exception:
        logical.destroyer(kind, handle)()
        logical.destroyer("Memory", memory)()
        raise
    return memory


class Slab:
    """One allocation of the driver's, with a buffer that covers it."""

    def __init__(self, logical: LogicalDevice, size: int, choices: tuple[int, ...]) -> None:
        self._logical = logical
        self.size = size
        self.buffer = logical.create("Buffer", size=size, usage=_USAGE)
        self._memory = bind_new_memory(logical, "Buffer", self.buffer, choices)
        request = structures.BufferDeviceAddressInfo(buffer=self.buffer)
        self.address: int = logical.vk.GetBufferDeviceAddress(logical.handle, request)

    def map(self) -> NDArray[np.uint8]:
        """Return the bytes of a slab on the host. Call it once."""
        start = output_of(self._logical.vk.MapMemory, self._logical.handle, self._memory, 0, self.size, 0)
        # An array type for each size would never be freed, but the host's slabs have few sizes.
        memory: Any = (ctypes.c_uint8 * self.size).from_address(start)
        return np.frombuffer(memory, np.uint8)

    def destroy(self) -> None:
        """Give it back to the driver."""
        self._logical.destroyer("Buffer", self.buffer)()
        self._logical.destroyer("Memory", self._memory)()


class Gaps:
    """The unused ranges of a span of addresses, in order. No two of them touch."""

    def __init__(self, start: int, end: int) -> None:
        first = start + -start % ALIGNMENT
        self._whole = (first, end)
        self._ranges = [self._whole]

    @property
    def is_unused(self) -> bool:
        """Whether all that was taken has been given back."""
        return self._ranges == [self._whole]

    def take(self, size: int) -> int | None:
        """Return the start of the first range that has room, or None."""
        size += -size % ALIGNMENT
        for place, (start, end) in enumerate(self._ranges):
            if end - start >= size:
                self._ranges[place : place + 1] = [(start + size, end)] if start + size < end else []
                return start
        return None

    def give_back(self, start: int, size: int) -> None:
        """Undo a `take`."""
        end = start + size + -size % ALIGNMENT
        ranges = self._ranges
        low = high = bisect.bisect(ranges, (start, end))
        if low and ranges[low - 1][1] == start:
            low -= 1
            start = ranges[low][0]
        if high < len(ranges) and ranges[high][0] == end:
            end = ranges[high][1]
            high += 1
        ranges[low:high] = [(start, end)]


class Block(Buffer):
    """A part of a slab."""

    def __init__(self, slab: Slab, address: int, size: int) -> None:
        super().__init__(address, size)
        self.slab = slab


def locate(buffer: Buffer, offset: int) -> tuple[int, int]:
    """Return the VkBuffer, and the offset in it, of a byte of what the device's pool gave out."""
    block = buffer.owner
    assert isinstance(block, Block)
    return block.slab.buffer, block.address - block.slab.address + offset


class Heap:
    """The slabs in a device's own memory. A freed range is reused at once, as its new uses queue behind its old."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._shared: dict[Slab, Gaps] = {}
        self._freed: deque[Block] = deque()

    def allocate(self, size: int) -> Block:
        """Return a block, or raise MemoryError."""
        if size > SLAB_BYTES // 4:
            slab = Slab(self._queue.logical, size, ON_DEVICE)
            return Block(slab, slab.address, size)
        with self._lock:
            self._absorb_freed()
            for slab, gaps in self._shared.items():
                if (address := gaps.take(size)) is not None:
                    return Block(slab, address, size)
            slab = Slab(self._queue.logical, SLAB_BYTES, ON_DEVICE)
            gaps = self._shared[slab] = Gaps(slab.address, slab.address + slab.size)
            address = gaps.take(size)
            assert address is not None
            return Block(slab, address, size)

    def free(self, block: Block) -> None:
        """Take a block back. The garbage collector may call this in the middle of `allocate`, so it never waits."""
        self._freed.append(block)
        if self._lock.acquire(blocking=False):
            try:
                self._absorb_freed()
            finally:
                self._lock.release()

    def _absorb_freed(self) -> None:
        while self._freed:
            block = self._freed.popleft()
            if gaps := self._shared.get(block.slab):
                gaps.give_back(block.address, block.size)
                # The last slab stays, or a loop that makes and drops one array would allocate each time.
                if not gaps.is_unused or len(self._shared) == 1:
                    continue
                del self._shared[block.slab]
            self._queue.retire(block.slab.destroy)
