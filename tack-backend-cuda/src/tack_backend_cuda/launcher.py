"""Loading a binary, and launching its entries.

A launch is this backend's hot path. It packs the grid and the arguments with one `struct` call into memory that the
driver's arguments already point to, and calls the driver through ctypes, with nothing left to convert.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from tack.emit import entry_symbol
from tack.plugin import ArgumentLayout, Entry, Launcher
from tack_backend_cuda.device import CudaDevice
from tack_backend_cuda.driver import GUARD, checked, cuda, error_for

#: A CUlaunchConfig: the grid, the group, and then zeros, for no dynamic shared memory, the default stream and no
#: attributes.
LAUNCH_CONFIG = "6I32x"


@functools.cache
def _raw_function(name: str, version: int, releases_gil: bool) -> Any:
    """Return a driver function that takes ctypes objects as they are."""
    address = checked(cuda.cuGetProcAddress(name.encode(), version, 0))
    function = (ctypes.CFUNCTYPE if releases_gil else ctypes.PYFUNCTYPE)(ctypes.c_int)(int(address))
    function.argtypes = None  # type: ignore[assignment]
    return function


class _Module:
    """Code on a GPU. It is unloaded when the last of its launchers is dropped, and their work is done."""

    def __init__(self, device: CudaDevice, binary: bytes) -> None:
        self.handle = checked(cuda.cuModuleLoadData(binary))
        device.context.free_when_dropped(self, cuda.cuModuleUnload, self.handle)


class _Kernel:
    """A loaded entry, and the slow ways of launching it."""

    def __init__(self, device: CudaDevice, binary: bytes, entry: Entry) -> None:
        self._device = device
        with device.context:
            self._module = device.loaded(binary, lambda: _Module(device, binary))
            symbol = entry_symbol(entry.name).encode()
            handle = device.pool.retrying(lambda: checked(cuda.cuModuleGetFunction(self._module.handle, symbol)))
        self.function = ctypes.c_void_p(int(handle))
        self.layout = ArgumentLayout(entry.parameters, header=LAUNCH_CONFIG)
        self.enqueue = _raw_function("cuLaunchKernelEx", 11060, releases_gil=True)

    def new_frame(self) -> tuple[Any, ...]:
        """Return the memory for one launch, pointers to the arguments in it, and a place for the current context."""
        current = ctypes.c_void_p()
        return *self.layout.new_frame(), current, ctypes.byref(current)

    def enqueue_carefully(self, memory: Any, pointers: Any, current: int | None) -> None:
        """Launch from a thread whose current context is any or none, making room for local arrays if need be."""
        context = self._device.context
        if current is None and self._device.index == 0:
            # Other libraries take no context to mean the first device, so this changes nothing for them.
            checked(cuda.cuCtxSetCurrent(context.handle))
        with context:
            self._device.pool.retrying(lambda: checked((self.enqueue(memory, self.function, pointers, None),)))


def make_launcher(device: CudaDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    assert entry.workgroup
    kernel = _Kernel(device, binary, entry)
    width, height, depth = entry.workgroup
    pack, enqueue, function = kernel.layout.struct.pack_into, kernel.enqueue, kernel.function
    get_current = _raw_function("cuCtxGetCurrent", 4000, releases_gil=False)
    own_context = int(device.context.handle)
    out_of_memory = int(cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY)
    # A launch takes a frame for itself, so threads need no lock.
    frames: list[tuple[Any, ...]] = []

    def launch(x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            frame = frames.pop()
        except IndexError:
            frame = kernel.new_frame()
        memory, pointers, current, current_pointer = frame
        try:
            pack(memory, 0, x, y, z, width, height, depth, *arguments)
        except OverflowError:
            pack(memory, 0, x, y, z, width, height, depth, *kernel.layout.rounded(arguments))
        get_current(current_pointer)
        if current.value != own_context or (status := enqueue(memory, function, pointers, None)) == out_of_memory:
            kernel.enqueue_carefully(memory, pointers, current.value)
        elif status:
            raise error_for(status)
        frames.append(frame)

    return launch
