"""An OpenCL device: its memory and its queue."""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from tack.ir import Target
from tack.plugin import Buffer, DriverMissing, ForkGuard, Image
from tack.plugin.gpu import PooledDevice
from tack_backend_levelzero.abilities import Abilities
from tack_backend_levelzero.dialect import LONG_ATOMICS
from tack_backend_levelzero.opencl.target import make_target

GUARD = ForkGuard("opencl")

#: About how many threads a GPU's compute unit holds at once. A CPU's core needs only enough groups to balance load.
_THREADS_OF_GPU_UNIT, _THREADS_OF_CPU_CORE = 2048, 1024
#: About how many operations a GPU's compute unit does in a cycle.
_LANES_OF_GPU_UNIT = 64
#: OpenCL has no addresses, so each allocation is given a range of this size to itself.
_MADE_UP_RANGE = 1 << 40
_TEXEL = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
)


def find_devices() -> list[OpenCLDevice]:
    """Return the devices that can build and run kernels, GPUs first. Raise DriverMissing if there is no driver."""
    GUARD.check()
    # PoCL's default way of vectorizing a group's threads has lost the stores of some. Only the environment selects one.
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    if not platforms:
        raise DriverMissing(
            "no OpenCL driver was found. Install your GPU vendor's, or PoCL to run on the CPU "
            "(on Debian and Ubuntu: apt install pocl-opencl-icd)."
        )
    GUARD.start()
    usable = [device for platform in platforms for device in platform.get_devices() if _is_usable(device)]
    return [_device_at(index, device) for index, device in enumerate(sorted(usable, key=_is_gpu, reverse=True))]


def _is_gpu(device: cl.Device) -> bool:
    return bool(device.type & cl.device_type.GPU)


def _is_usable(device: cl.Device) -> bool:
    # The embedded profile may lack 64-bit integers, and loosens the bounds of the math functions.
    complete = device.profile == "FULL_PROFILE" and device.endian_little
    return bool(device.available and device.compiler_available and complete)


@functools.cache
def _device_at(index: int, device: cl.Device) -> OpenCLDevice:
    return OpenCLDevice(index, device)


def _target_of(device: cl.Device) -> Target:
    extensions = device.extensions.split()
    abilities = Abilities(
        group_size=device.max_work_group_size,
        # Some drivers keep a few bytes for themselves.
        shared_bytes=device.local_mem_size - 64,
        resident_threads=device.max_compute_units * (_THREADS_OF_GPU_UNIT if _is_gpu(device) else _THREADS_OF_CPU_CORE),
        has_f64="cl_khr_fp64" in extensions,
        has_long_atomics=all(extension in extensions for extension in LONG_ATOMICS),
        has_images=bool(device.image_support),
        exact_division=bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        keeps_f32_denormals=bool(device.single_fp_config & cl.device_fp_config.DENORM),
    )
    return make_target(
        abilities,
        takes_ptx="cl_nv_device_attribute_query" in extensions and device.compute_capability_major_nv >= 6,
        is_pocl=device.platform.name == "Portable Computing Language",
    )


def error_for(status: int, description: str) -> Exception:
    """Return the built-in exception for a status of the driver."""
    if status in _OUT_OF_MEMORY:
        return MemoryError("the opencl device is out of memory")
    return RuntimeError(
        f"the OpenCL driver failed: {description}. If a kernel may have indexed outside an array, run with "
        f"TACK_DEBUG=1 to find the line."
    )


@contextmanager
def in_driver() -> Iterator[None]:
    """Refuse an inherited driver, and raise the driver's errors as built-in exceptions."""
    GUARD.check()
    try:
        yield
    except cl.Error as error:
        raise error_for(error.code, str(error)) from None


class _Block(Buffer):
    _ranges = itertools.count(1)

    def __init__(self, memory: cl.Buffer, size: int) -> None:
        super().__init__(next(self._ranges) * _MADE_UP_RANGE, size)
        self.memory = memory

    def pointer(self, offset: int) -> tuple[cl.Buffer, int]:
        # What `pointer` gave may be kept for longer than the block, so `destroy_block` frees the memory by hand.
        return self.memory, offset


class _Image(Image):
    def __init__(self, device: OpenCLDevice, shape: tuple[int, int, int]) -> None:
        self._queue = device.queue
        self._shape = shape
        with in_driver():
            self._image = cl.create_image(device.queue.context, cl.mem_flags.READ_ONLY, _TEXEL, shape)
        super().__init__(device, (self._image, 0))
        # A launcher remembers its last arguments, and must not keep their memory.
        GUARD.when_dropped(self, self._image.release)

    def fill(self, buffer: Buffer, offset: int) -> None:
        memory, start = buffer.pointer(offset)
        with in_driver():
            # pyopencl's annotations leave out `offset`, which this copy requires.
            place: Any = {"offset": start, "origin": (0, 0, 0), "region": self._shape}
            cl.enqueue_copy(self._queue, self._image, memory, **place)


class OpenCLDevice(PooledDevice[_Block]):
    """One device, with a context of its own."""

    def __init__(self, index: int, device: cl.Device) -> None:
        super().__init__(index, device.name.strip(), _target_of(device), GUARD, device.global_mem_size)
        self._device = device
        self._lock = threading.Lock()
        self._queue: cl.CommandQueue | None = None
        self.is_gpu = _is_gpu(device)
        self.unified_memory = bool(device.host_unified_memory)
        self.memory_bytes = device.global_mem_size
        self.operations_per_second = device.max_compute_units * _LANES_OF_GPU_UNIT * device.max_clock_frequency * 1e6

    @property
    def queue(self) -> cl.CommandQueue:
        """The in-order queue, set up on first use."""
        if self._queue is None:
            with self._lock:
                self._queue = self._queue or cl.CommandQueue(cl.Context([self._device]))
        return self._queue

    def create_block(self, size: int) -> _Block:
        """Allocate a buffer. Its size is left to the driver to judge, since NVIDIA's allows more than it reports."""
        with in_driver():
            memory = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
            # Drivers allocate on first use. Force that now, so that a failure is this allocation's and not a launch's.
            cl.enqueue_fill_buffer(self.queue, memory, np.zeros(4, np.uint8), 0, 4)
        return _Block(memory, size)

    def destroy_block(self, block: _Block) -> None:
        """Release a buffer, which the driver frees only when queued work is done with it."""
        block.memory.release()

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if the device reports no sampler for it."""
        device = self._device
        # Some drivers take an image of depth 1 for a flat one.
        if not device.image_support or depth == 1:
            return None
        if width > device.image3d_max_width or height > device.image3d_max_height or depth > device.image3d_max_depth:
            return None
        with in_driver():
            kind = cl.mem_object_type.IMAGE3D
            formats = cl.get_supported_image_formats(self.queue.context, cl.mem_flags.READ_ONLY, kind)
        return self.pool.retrying(lambda: _Image(self, (width, height, depth))) if _TEXEL in formats else None

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        memory, start = buffer.pointer(offset)
        with in_driver():
            cl.enqueue_copy(self.queue, memory, data, dst_offset=start, is_blocking=True)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        memory, start = buffer.pointer(offset)
        with in_driver():
            cl.enqueue_copy(self.queue, data, memory, src_offset=start, is_blocking=True)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self._queue is not None and not GUARD.inherited:
            with in_driver():
                self._queue.finish()
