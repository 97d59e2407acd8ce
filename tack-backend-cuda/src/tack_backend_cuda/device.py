"""An NVIDIA GPU: its memory, its queue, and the order between that queue and other libraries' streams."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Image
from tack.plugin.gpu import PooledDevice
from tack.plugin.staging import Copier
from tack_backend_cuda.copies import CudaCopies
from tack_backend_cuda.driver import GUARD, STREAM, Context, checked, count_devices, cuda, new_event
from tack_backend_cuda.images import CudaImage
from tack_backend_cuda.target import make_target

_DLPACK_CUDA = 2
_LANES_OF_MULTIPROCESSOR = 128
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


def find_devices() -> list[CudaDevice]:
    """Return a device for each GPU. Raise DriverMissing if there is no driver."""
    return [_device_at(index) for index in range(count_devices())]


@functools.cache
def _device_at(index: int) -> CudaDevice:
    return CudaDevice(index)


class CudaDevice(PooledDevice[Buffer]):
    """One GPU."""

    dlpack_type = _DLPACK_CUDA
    is_gpu = True

    def __init__(self, index: int) -> None:
        self._handle = checked(cuda.cuDeviceGet(index))
        name = checked(cuda.cuDeviceGetName(256, self._handle)).partition(b"\0")[0].decode(errors="replace")
        capability = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR") + self._attribute("COMPUTE_CAPABILITY_MINOR")
        threads = self._attribute("MULTIPROCESSOR_COUNT") * self._attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        memory = checked(cuda.cuDeviceTotalMem(self._handle))
        super().__init__(index, name, make_target(capability, threads), GUARD, memory)
        self.unified_memory = bool(self._attribute("INTEGRATED"))
        self.estimate_speeds(
            self._attribute("MULTIPROCESSOR_COUNT") * _LANES_OF_MULTIPROCESSOR,
            *map(self._attribute, ("CLOCK_RATE", "GLOBAL_MEMORY_BUS_WIDTH", "MEMORY_CLOCK_RATE")),
        )
        self._allocates_in_order = bool(self._attribute("MEMORY_POOLS_SUPPORTED"))
        self.context = Context(self._handle)
        self._copier = Copier(CudaCopies(), self.context)

    def _attribute(self, name: str) -> int:
        attribute = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked(cuda.cuDeviceGetAttribute(attribute, self._handle)))

    def create_block(self, size: int) -> Buffer:
        """Allocate, in the queue's order if the GPU can."""
        with self.context:
            result = cuda.cuMemAllocAsync(size, STREAM) if self._allocates_in_order else cuda.cuMemAlloc(size)
            return Buffer(int(checked(result)), size)

    def destroy_block(self, block: Buffer) -> None:
        """Free a block after queued work."""
        # Freeing fails only once a kernel's fault has ruined the context, which the next use of it reports.
        with self.context:
            if self._allocates_in_order:
                cuda.cuMemFreeAsync(block.address, STREAM)
            else:
                cuda.cuStreamSynchronize(STREAM)
                cuda.cuMemFree(block.address)

    def wait_idle(self) -> None:
        """Wait for other libraries' streams too. It may run in a destructor, so it leaves faults to the next use."""
        with self.context:
            cuda.cuCtxSynchronize()

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if it is larger than the samplers allow."""
        lengths = {"WIDTH": width, "HEIGHT": height, "DEPTH": depth}
        if any(length > self._attribute(f"MAXIMUM_TEXTURE3D_{axis}") for axis, length in lengths.items()):
            return None
        return self.pool.retrying(lambda: CudaImage(self, self.context, (width, height, depth)))

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        self._copier.upload(buffer.address + offset, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        self._copier.download(buffer.address + offset, data)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self.context.may_have_work:
            with self.context:
                checked(cuda.cuStreamSynchronize(STREAM))

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap device, managed or page-locked memory. Raise ValueError for an address that this GPU cannot reach."""
        if size and not self._reaches(address):
            raise ValueError(f"{address:#x} is not an address of memory that cuda:{self.index} can use")
        buffer = Buffer(address, size, owner)
        if owner is not None:
            # Its library may reuse the memory on any stream, as soon as the owner is let go.
            self.context.free_when_dropped(buffer, lambda owner: None, owner)
        return buffer

    def _reaches(self, address: int) -> bool:
        asked = [cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER]
        with self.context:
            (seen_from_here,) = checked(cuda.cuPointerGetAttributes(1, asked, address))
        return int(seen_from_here) == address

    @property
    def stream(self) -> int:
        """The legacy default stream."""
        return _LEGACY_STREAM

    def wait_for_stream(self, stream: int) -> None:
        """Order this device's later work after what another stream holds now."""
        self._order(stream, 0)

    def make_stream_wait(self, stream: int) -> None:
        """Order another stream's later work after what this device's queue holds now."""
        self._order(0, stream)

    def _order(self, first: int, second: int) -> None:
        # The driver orders all the default streams with the legacy one.
        if max(first, second) <= _PER_THREAD_STREAM:
            return
        with self.context:
            event = new_event()
            try:
                checked(cuda.cuEventRecord(event, first))
                checked(cuda.cuStreamWaitEvent(second, event, 0))
            finally:
                cuda.cuEventDestroy(event)
