"""A Vulkan device: its memory and its queue."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Device, Image, Pool
from tack_backend_vulkan.driver import constants
from tack_backend_vulkan.driver.adapters import GPU_TYPES, Adapter, find_adapters
from tack_backend_vulkan.driver.commands import GUARD
from tack_backend_vulkan.driver.instance import open_instance
from tack_backend_vulkan.images import VulkanImage, create_sampler
from tack_backend_vulkan.memory import Heap, locate
from tack_backend_vulkan.queue import Queue
from tack_backend_vulkan.staging import Downloader, Uploader
from tack_backend_vulkan.target import Hardware, Options, make_target, traits_of

#: The pool keeps at most this share of the device's memory, and leaves the rest to other libraries.
_POOL_SHARE = 1 / 8
#: Weights of fewer bits are coarser than textures promise.
_LEAST_WEIGHT_BITS = 8
#: A CPU needs only enough groups to balance its load.
_THREADS_OF_CPU = 1 << 14


def find_devices(keywords: Mapping[str, Any]) -> list[VulkanDevice]:
    """Return the devices that can run kernels, GPUs first. Raise DriverMissing if there is no driver."""
    options = Options.from_keywords(keywords)
    GUARD.check()
    return [VulkanDevice(index, adapter, options) for index, adapter in enumerate(find_adapters(open_instance()))]


def _describe(adapter: Adapter) -> Hardware:
    limits, subgroups, units = adapter.limits, adapter.subgroups, adapter.multiprocessors
    shuffles = subgroups.supportedOperations & constants.SUBGROUP_FEATURE_SHUFFLE_BIT
    in_compute = subgroups.supportedStages & constants.SHADER_STAGE_COMPUTE_BIT
    threads = units.shaderSMCount * units.shaderWarpsPerSM * subgroups.subgroupSize
    is_cpu = adapter.type == constants.PHYSICAL_DEVICE_TYPE_CPU
    x, y, z = limits.maxComputeWorkGroupCount
    return Hardware(
        features=adapter.features | adapter.float_controls,
        traits=traits_of(adapter.driver.driverID, adapter.driver.driverInfo.decode(errors="replace")),
        push_bytes=limits.maxPushConstantsSize,
        max_groups=(x, y, z),
        max_group_size=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        shared_bytes=limits.maxComputeSharedMemorySize,
        subgroup_size=subgroups.subgroupSize if shuffles and in_compute else 1,
        resident_threads=_THREADS_OF_CPU if is_cpu else threads or Hardware.resident_threads,
        samples_images=adapter.filters_f32 and limits.subTexelPrecisionBits >= _LEAST_WEIGHT_BITS,
    )


class _Opened:
    """What a device sets up on its first use."""

    def __init__(self, adapter: Adapter, features: list[str]) -> None:
        self.queue = Queue(adapter.open(features))
        self.heap = Heap(self.queue)
        self.uploader = Uploader(self.queue)
        self.downloader = Downloader(self.queue)


class VulkanDevice(Device):
    """One physical device, opened with just the features that its target uses."""

    copy_bytes_per_second = 4e9

    def __init__(self, index: int, adapter: Adapter, options: Options) -> None:
        super().__init__(index, adapter.name, make_target(_describe(adapter), options))
        self.adapter = adapter
        self.is_gpu = adapter.type in GPU_TYPES
        self.unified_memory = adapter.type == constants.PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
        self.memory_bytes = adapter.memory_bytes
        #: The driver's name and release, for people.
        self.driver: str = b" ".join([adapter.driver.driverName, adapter.driver.driverInfo]).decode(errors="replace")
        self.pool = Pool(
            lambda size: self._open().heap.allocate(size),
            lambda block: self._open().heap.free(block),
            self.synchronize,
            int(adapter.memory_bytes * _POOL_SHARE),
            GUARD,
        )
        self._lock = threading.Lock()
        self._opened: _Opened | None = None

    def _open(self) -> _Opened:
        GUARD.check()
        if self._opened is None:
            with self._lock:
                self._opened = self._opened or _Opened(self.adapter, self.target.options["features"])
        return self._opened

    @property
    def queue(self) -> Queue:
        """The in-order queue."""
        return self._open().queue

    @functools.cached_property
    def sampler(self) -> int:
        """The `VkSampler` of every image."""
        return create_sampler(self.queue.logical)

    def allocate(self, size: int) -> Buffer:
        """Return pooled memory. Even an empty buffer has an address of its own."""
        total, most = self.adapter.memory_bytes, self.adapter.largest_allocation
        if size > most:
            raise MemoryError(f"{self} has no room for {size:,} bytes: its driver allocates at most {most:,} at a time")
        try:
            if size > total:
                raise MemoryError
            return self.pool.allocate(size)
        except MemoryError:
            raise MemoryError(f"{self} has no room for {size:,} bytes of its {total:,}") from None

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if the device cannot sample one of this size."""
        shape = width, height, depth
        fits = max(shape) <= self.adapter.limits.maxImageDimension3D
        if not (fits and 4 * math.prod(shape) < self.adapter.largest_allocation and self.target.has("sample")):
            return None
        return self.pool.retrying(lambda: VulkanImage(self, self.queue, shape))

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        self._open().uploader.copy(*locate(buffer, offset), data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        self._open().downloader.copy(*locate(buffer, offset), data)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self._opened and not GUARD.inherited:
            self._opened.queue.wait(self._opened.queue.latest)
