"""An AMD GPU: its memory, its queue, and the order between that queue and other libraries' streams."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Image
from tack.plugin.gpu import PooledDevice
from tack.plugin.staging import Copier
from tack_backend_hip.bindings import library
from tack_backend_hip.copies import HipCopies, new_event
from tack_backend_hip.driver import GUARD, STREAM, Context, checked, count_devices, forget_error, hip
from tack_backend_hip.images import HipImage
from tack_backend_hip.target import THREADS_OF_COMPUTE_UNIT, make_target

_DLPACK_ROCM = 10
_LANES_OF_COMPUTE_UNIT = 64
_COMPILER_LIBRARIES = ("hiprtc", "amd_comgr")


def find_devices() -> list[HipDevice]:
    """Return a device for each GPU. Raise DriverMissing if there is no driver, or no compiler for them."""
    count = count_devices()
    for name in _COMPILER_LIBRARIES if count else ():
        library(name)
    return [_device_at(index, count == 1) for index in range(count)]


@functools.cache
def _device_at(index: int, is_alone: bool) -> HipDevice:
    return HipDevice(index, is_alone)


def _text(characters: str) -> str:
    return characters.partition("\0")[0].strip()


class HipDevice(PooledDevice[Buffer]):
    """One GPU. If it `is_alone`, it is every thread's current device."""

    dlpack_type = _DLPACK_ROCM
    is_gpu = True

    def __init__(self, index: int, is_alone: bool) -> None:
        # Only the properties name the processor. The bindings ask for ROCm 6's layout, which later versions keep.
        properties = checked(hip.hipGetDeviceProperties(index))
        threads = properties.multiProcessorCount * (properties.maxThreadsPerMultiProcessor or THREADS_OF_COMPUTE_UNIT)
        target = make_target(_text(properties.gcnArchName), threads, properties.sharedMemPerBlock)
        name = _text(properties.name) or f"AMD {target.architecture}"
        super().__init__(index, name, target, GUARD, properties.totalGlobalMem)
        self.unified_memory = bool(properties.integrated)
        lanes = properties.multiProcessorCount * _LANES_OF_COMPUTE_UNIT
        self.estimate_speeds(lanes, properties.clockRate, properties.memoryBusWidth, properties.memoryClockRate)
        self.is_alone = is_alone
        self.context = Context(index)
        self._largest_image = tuple(properties.maxTexture3D)
        self._copier = Copier(HipCopies(), self.context)

    def create_block(self, size: int) -> Buffer:
        """Allocate."""
        with self.context:
            return Buffer(int(checked(hip.hipMalloc(size))), size)

    def destroy_block(self, block: Buffer) -> None:
        """Free a block. The runtime first waits for the device."""
        with self.context:
            hip.hipFree(block.address)

    def wait_idle(self) -> None:
        """Wait for other libraries' streams too. It may run in a destructor, so it leaves faults to the next use."""
        with self.context:
            hip.hipDeviceSynchronize()

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return a texture's image, or None if this GPU has no sampler for it."""
        shape = width, height, depth
        fits = all(length <= most for length, most in zip(shape, self._largest_image, strict=True))
        if not (fits and self.target.has("sample")):
            return None
        try:
            return self.pool.retrying(lambda: HipImage(self, self.context, shape))
        except NotImplementedError:
            return None

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer."""
        self._copier.upload(buffer.address + offset, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        self._copier.download(buffer.address + offset, data)

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self.context.is_used and not GUARD.inherited:
            with self.context:
                checked(hip.hipStreamSynchronize(STREAM))

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap this GPU's memory, or managed or page-locked memory. Raise ValueError for any other address."""
        if size and not self._reaches(address):
            raise ValueError(
                f"{address:#x} is not an address of memory that {self} can use. If it is another library's, "
                f"ROCM_PATH must name the copy of ROCm that that library loads."
            )
        buffer = Buffer(address, size, owner)
        if owner is not None:
            # Its library may reuse the memory on any stream, as soon as the owner is let go.
            self.context.free_when_dropped(buffer, lambda owner: None, owner)
        return buffer

    def _reaches(self, address: int) -> bool:
        with self.context:
            status, attributes = hip.hipPointerGetAttributes(address)
        # An unknown address is an error in some versions, and in others has no address on the device.
        if status:
            forget_error()
            return False
        is_private = attributes.type == hip.hipMemoryType.hipMemoryTypeDevice and not attributes.isManaged
        return int(attributes.devicePointer or 0) == address and not (is_private and attributes.device != self.index)

    @property
    def stream(self) -> int:
        """The null stream, which is 0 in DLPack too."""
        return STREAM

    def wait_for_stream(self, stream: int) -> None:
        """Order this device's later work after what another stream holds now."""
        self._order(stream, STREAM)

    def make_stream_wait(self, stream: int) -> None:
        """Order another stream's later work after what this device's queue holds now."""
        self._order(STREAM, stream)

    def _order(self, first: int, second: int) -> None:
        with self.context:
            event = new_event()
            try:
                checked(hip.hipEventRecord(event, first))
                checked(hip.hipStreamWaitEvent(second, event, 0))
            finally:
                hip.hipEventDestroy(event)
