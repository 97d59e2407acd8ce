"""A Metal device: its memory and its queue."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import Target
from tack.plugin import Buffer, Image
from tack.plugin.gpu import PooledDevice
from tack_backend_metal import memory
from tack_backend_metal.framework import GUARD, Metal, autorelease_pool, objc
from tack_backend_metal.images import MOST_TEXELS, MetalImage
from tack_backend_metal.queue import Queue
from tack_backend_metal.target import FAMILIES, Settings, make_target

_DLPACK_METAL = 8


def find_devices(settings: Settings) -> list[MetalDevice]:
    """Return a device for each GPU, a low-power one last."""
    GUARD.start()
    with autorelease_pool():
        gpus = sorted(Metal.MTLCopyAllDevices() or (), key=lambda gpu: gpu.isLowPower())
        return [MetalDevice(index, gpu, settings) for index, gpu in enumerate(gpus)]


def _target_of(gpu: Any, settings: Settings) -> Target:
    supported = (name for name, family in FAMILIES.items() if gpu.supportsFamily_(getattr(Metal, family)))
    return make_target(
        next(supported, "mac2"),
        settings,
        group_size=gpu.maxThreadsPerThreadgroup().width,
        shared_bytes=gpu.maxThreadgroupMemoryLength(),
        filters_floats=bool(gpu.supports32BitFloatFiltering()),
    )


class MetalDevice(PooledDevice[memory.Block]):
    """One GPU, with a command queue of its own."""

    dlpack_type = _DLPACK_METAL
    is_gpu = True

    def __init__(self, index: int, gpu: Any, settings: Settings) -> None:
        working_set = gpu.recommendedMaxWorkingSetSize()
        super().__init__(index, str(gpu.name()), _target_of(gpu, settings), GUARD, working_set, gpu.maxBufferLength())
        #: The `MTLDevice`.
        self.gpu = gpu
        self.unified_memory = bool(gpu.hasUnifiedMemory())
        self._lock = threading.Lock()
        self._queue: Queue | None = None

    @property
    def queue(self) -> Queue:
        """The in-order queue, set up on first use."""
        if self._queue is None:
            GUARD.check()
            with self._lock:
                self._queue = self._queue or Queue(self.gpu)
        return self._queue

    def create_block(self, size: int) -> memory.Block:
        """Return memory that the host shares."""
        return memory.new_block(self.gpu, size)

    def destroy_block(self, block: memory.Block) -> None:
        """Give memory back to Metal."""
        block.release()

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if the GPU cannot interpolate f32 or the texture is too large."""
        GUARD.check()
        if not self.target.has("sample") or max(width, height, depth) > MOST_TEXELS:
            return None
        return self.pool.retrying(lambda: MetalImage(self, (width, height, depth)))

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer. It waits only for the queued work that uses this buffer."""
        block, start = buffer.pointer(offset)
        memory.write(self.gpu, self.queue, block, start, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        block, start = buffer.pointer(offset)
        memory.read(self.gpu, self.queue, block, start, data)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self._queue is not None and not GUARD.inherited:
            self._queue.wait()

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Raise TypeError: Metal's memory is known by its buffer objects."""
        raise TypeError("a metal device cannot use memory by its address; share an array with tack.from_dlpack")

    def adopt_handle(self, handle: int, owner: object) -> Buffer:
        """Wrap all of another library's `MTLBuffer`."""
        GUARD.check()
        return memory.foreign_block(self.gpu, handle, owner)

    def export_handle(self, buffer: Buffer) -> int:
        """Return the `MTLBuffer` of a buffer."""
        block, _ = buffer.pointer(0)
        # The other library's queue may still use it after its array is dropped, so the pool must not hand it out again.
        block.used_elsewhere = True
        return int(objc.pyobjc_id(block.handle))
