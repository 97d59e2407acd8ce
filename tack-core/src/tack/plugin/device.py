"""A device and its memory: what a backend implements with plain methods, not hooks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tack.ir import Target
from tack.plugin.current import current
from tack.plugin.image import Image


class DriverMissing(RuntimeError):
    """Raised by `tack_devices` when the backend is installed but its driver is not. The text says what to do."""


class Buffer:
    """An allocation on a device. It is freed when this object is dropped, but not before queued work that uses it.

    `address` tells buffers apart and gives their alignment. A device without pointers makes one up.
    """

    #: Set once another library may use the memory from a stream that this device's queue is not ordered with.
    used_elsewhere = False

    def __init__(self, address: int, size: int, owner: object = None) -> None:
        self.address = address
        self.size = size
        self.owner = owner

    def pointer(self, offset: int) -> Any:
        """Return what this device's launchers take for the byte at an offset. It need not keep the buffer alive."""
        return self.address + offset


class Device(ABC):
    """One processor with its memory and one queue, on which launches and copies run in order.

    In a `with` block it is that thread's default device.
    """

    #: Whether launchers take the addresses of host memory, so that NumPy arrays need no copy.
    uses_host_memory = False
    #: The DLPack device type of this device's memory, if other libraries can share it.
    dlpack_type: int | None = None

    # What the device "auto" weighs. The speeds are first guesses, which it corrects by timing calls, so a figure within
    # a factor of three will do. The defaults are those of a modest GPU.
    #: Whether it is a real GPU, and not a driver that runs on the host's cores. "auto" moves work to no other kind.
    is_gpu = False
    #: Whether its memory is the host's own, so that a copy crosses no bus.
    unified_memory = False
    #: The size of its memory, if that is known.
    memory_bytes: int | None = None
    #: Simple 32-bit operations, with all of it busy, and in a single thread.
    operations_per_second = 2e12
    thread_operations_per_second = 3e8
    #: How fast kernels stream through its memory, and how fast a copy crosses its bus.
    memory_bytes_per_second = 2e11
    copy_bytes_per_second = 1e10
    #: To queue one launch, to set the device up for its first, and to compile a small kernel.
    launch_seconds = 1e-5
    start_seconds = 0.3
    compile_seconds = 0.15

    def __init__(self, index: int, name: str, target: Target) -> None:
        self.type = target.backend
        self.index = index
        self.name = name
        self.target = target
        #: The keywords with which it was opened. The core sets them.
        self.options: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"tack.device('{self}'{options})"

    def __enter__(self) -> Self:
        current.enter(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current.leave()

    def __reduce__(self) -> tuple[Any, ...]:
        from tack.plugin.discovery import open_device

        return open_device, (self.type, self.index, self.options)

    @abstractmethod
    def allocate(self, size: int) -> Buffer:
        """Return at least `size` bytes, which may be 0, aligned to 16 or more. Raise MemoryError if there are none."""

    @abstractmethod
    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy contiguous host bytes into a buffer. The caller may change them once this returns."""

    @abstractmethod
    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill contiguous host bytes from a buffer."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until all queued work is done."""

    def allocate_image(self, width: int, height: int, depth: int) -> Image | None:
        """Return an image with undefined texels, or None if no hardware can sample one of this size."""
        return None

    def adopt(self, address: int, size: int, owner: object) -> Buffer:
        """Wrap memory that someone else allocated. `owner` must stay alive until queued work has finished with it."""
        raise TypeError(f"a {self.type} device cannot use memory that another library allocated")

    def export_handle(self, buffer: Buffer) -> int | None:
        """Return the driver's object that holds a buffer from its first byte, if DLPack names memory so here."""
        return None

    def adopt_handle(self, handle: int, owner: object) -> Buffer | None:
        """Wrap all of such an object of another library's, as `adopt` would. Return None if DLPack gives addresses."""
        return None

    @property
    def stream(self) -> int | None:
        """The queue as a stream number of the DLPack protocol, if it has one."""
        return None

    def wait_for_stream(self, stream: int) -> None:
        """Order this device's later work after what another library's stream holds now."""
        raise NotImplementedError(f"a {self.type} device has no streams")

    def make_stream_wait(self, stream: int) -> None:
        """Order the later work of another library's stream after what this device's queue holds now."""
        self.synchronize()
