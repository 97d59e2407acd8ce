"""An Intel GPU: its memory, its queue, and the memory that it shares with other libraries."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Image
from tack.plugin.gpu import PooledDevice
from tack.plugin.staging import Copier
from tack_backend_levelzero.level_zero import api, compiler
from tack_backend_levelzero.level_zero.adapters import Adapter, find_adapters
from tack_backend_levelzero.level_zero.copies import Copies
from tack_backend_levelzero.level_zero.images import LevelZeroImage, describe_image
from tack_backend_levelzero.level_zero.loader import GUARD, DeviceLost, created, ze
from tack_backend_levelzero.level_zero.queue import Queue
from tack_backend_levelzero.level_zero.target import make_target

_DLPACK_ONE_API = 14
_CACHE_LINE = 64
_RELAXED_LIMITS = api.RelaxedLimits(flags=api.ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE)


def find_devices(narrow: bool) -> list[LevelZeroDevice]:
    """Return a device for each GPU. Raise DriverMissing if there is no driver, or no compiler for them."""
    GUARD.check()
    adapters = find_adapters()
    if adapters:
        compiler.library()
    return [LevelZeroDevice(index, adapter, narrow) for index, adapter in enumerate(adapters)]


class _Block(Buffer):
    """Bytes of the allocation that starts at `base`. A kernel takes that start, and an offset that is not negative."""

    def __init__(self, base: int, address: int, size: int, owner: object = None) -> None:
        super().__init__(address, size, owner)
        self._memory = (c_void_p * 1)(base)
        self._start = address - base

    def pointer(self, offset: int) -> tuple[Any, int]:
        return self._memory, self._start + offset


class LevelZeroDevice(PooledDevice[_Block]):
    """One GPU."""

    dlpack_type = _DLPACK_ONE_API

    def __init__(self, index: int, adapter: Adapter, narrow: bool) -> None:
        properties = adapter.properties
        name = properties.name.decode(errors="replace")
        target = make_target(f"{properties.deviceId:#06x}", adapter.abilities(), narrow)
        super().__init__(index, name, target, GUARD, adapter.memory_bytes, adapter.largest_allocation)
        self.adapter = adapter
        self.is_gpu = True
        self.unified_memory = bool(properties.flags & api.ZE_DEVICE_PROPERTY_FLAG_INTEGRATED)
        self.memory_bytes = adapter.memory_bytes
        if properties.coreClockRate:
            self.operations_per_second = adapter.lanes * properties.coreClockRate * 1e6
        self._lock = threading.Lock()
        self._started: tuple[Queue, Copier] | None = None
        self._allocated = 0

    def _start(self) -> tuple[Queue, Copier]:
        GUARD.check()
        if self._started is None:
            with self._lock:
                if self._started is None:
                    queue = Queue(self.adapter)
                    self._started = queue, Copier(Copies(queue), contextlib.nullcontext())
        return self._started

    @property
    def queue(self) -> Queue:
        """The queue, set up on first use."""
        return self._start()[0]

    def create_block(self, size: int) -> _Block:
        """Allocate memory that is resident, so that a shortage is this allocation's failure and not a launch's."""
        queue = self.queue
        # The driver promises more than there is, and an integrated GPU would then exhaust the host.
        if self._allocated + size > self.adapter.memory_bytes:
            raise MemoryError
        description = api.DeviceAllocation()
        if size > self.adapter.properties.maxMemAllocSize:
            description.pNext = ctypes.addressof(_RELAXED_LIMITS)
        address = created(ze.zeMemAllocDevice, queue.context, description, size, _CACHE_LINE, queue.device)
        try:
            ze.zeContextMakeMemoryResident(queue.context, queue.device, address, size)
        except BaseException:
            ze.zeMemFree(queue.context, address)
            raise
        with queue.lock:
            self._allocated += size
        return _Block(address, address, size)

    def destroy_block(self, block: _Block) -> None:
        """Wait for queued work, and free a block."""
        queue = self.queue
        queue.destroy_after(ze.zeMemFree, queue.context, block.address)
        with queue.lock:
            self._allocated -= block.size

    def wait_idle(self) -> None:
        """Wait for other libraries' queues too. It may run in a destructor, so it leaves faults to the next use."""
        with contextlib.suppress(DeviceLost):
            self.synchronize()
            self._wait_for_other_libraries()

    def _wait_for_other_libraries(self) -> None:
        if self.adapter.driver.is_shared:
            ze.zeDeviceSynchronize(self.adapter.handle)

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if the device reports no sampler for it."""
        queue = self.queue
        description = describe_image(self.adapter, width, height, depth) if self.target.has("sample") else None
        return None if description is None else self.pool.retrying(lambda: LevelZeroImage(self, queue, description))

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        self._start()[1].upload(buffer.address + offset, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        self._start()[1].download(buffer.address + offset, data)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self._started is not None and not GUARD.inherited:
            self.queue.finish()

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap memory of Level Zero's. Raise ValueError for bytes that this GPU cannot reach."""
        base = self._allocation_around(address, size)
        if base is None:
            raise ValueError(
                f"{address:#x} is not an address of {size:,} bytes that {self} can use: they must lie in one "
                f"allocation of Level Zero's for that GPU, and not in OpenCL's memory"
            )
        # DLPack has no way to name a queue of Level Zero's, so the producer could not make ours wait.
        self._wait_for_other_libraries()
        block = _Block(base, address, size, owner)
        GUARD.when_dropped(block, self.queue.destroy_after, lambda owner: None, owner)
        return block

    def _allocation_around(self, address: int, size: int) -> int | None:
        """Return the start of the allocation that holds these bytes, if this GPU can use it."""
        context = self.queue.context
        properties, device = api.AllocationProperties(), c_void_p()
        ze.zeMemGetAllocProperties(context, address, properties, ctypes.byref(device))
        is_anothers = properties.type == api.ZE_MEMORY_TYPE_DEVICE and device.value != self.adapter.handle
        if properties.type == api.ZE_MEMORY_TYPE_UNKNOWN or is_anothers:
            return None
        base, length = c_void_p(), c_size_t()
        ze.zeMemGetAddressRange(context, address, ctypes.byref(base), length)
        return base.value if base.value and address + size <= base.value + length.value else None
