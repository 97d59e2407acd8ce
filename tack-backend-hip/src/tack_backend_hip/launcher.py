"""Loading a code object, and launching its entries.

A launch is this backend's hot path. It packs the arguments with one `struct` call into memory that the runtime's
pointers already name, and calls the runtime through ctypes, where the bindings would wrap each of those pointers anew.
"""

from __future__ import annotations

import ctypes
from typing import Any

from tack.emit import entry_symbol
from tack.plugin import ArgumentLayout, Entry, Launcher
from tack_backend_hip.bindings import library
from tack_backend_hip.device import HipDevice
from tack_backend_hip.driver import GUARD, checked, error_for, hip

_enqueue = library("amdhip64").hipModuleLaunchKernel
# This one returns at once, so it keeps the GIL.
_get_device = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(("hipGetDevice", library("amdhip64")))


class _Module:
    """Code on a GPU. It is unloaded when the last of its launchers is dropped, and their work is done."""

    def __init__(self, device: HipDevice, binary: bytes) -> None:
        self.handle = checked(hip.hipModuleLoadData(binary))
        # Nothing promises that the runtime copies the bytes, so they live as long as the module.
        device.context.free_when_dropped(self, lambda handle, binary: hip.hipModuleUnload(handle), self.handle, binary)


class _Kernel:
    """A loaded entry, and the slow way of launching it."""

    def __init__(self, device: HipDevice, binary: bytes, entry: Entry) -> None:
        self._device = device
        with device.context:
            self._module = device.loaded(binary, lambda: _Module(device, binary))
            symbol = entry_symbol(entry.name).encode()
            handle = device.pool.retrying(lambda: checked(hip.hipModuleGetFunction(self._module.handle, symbol)))
        self.function = ctypes.c_void_p(int(handle))
        self.layout = ArgumentLayout(entry.parameters)

    def new_frame(self) -> tuple[Any, ...]:
        """Return the memory for one launch, pointers to the arguments in it, and a place for the current device."""
        current = ctypes.c_int()
        return *self.layout.new_frame(), current, ctypes.byref(current)

    def enqueue_carefully(self, *arguments: Any) -> None:
        """Launch from a thread whose current device is any, making room for local arrays if need be."""
        with self._device.context:
            self._device.pool.retrying(lambda: checked((_enqueue(self.function, *arguments),)))


def make_launcher(device: HipDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    assert entry.workgroup
    kernel = _Kernel(device, binary, entry)
    width, height, depth = entry.workgroup
    pack, function, index, is_alone = kernel.layout.struct.pack_into, kernel.function, device.index, device.is_alone
    # A launch takes a frame for itself, so threads need no lock.
    frames: list[tuple[Any, ...]] = []

    def launch(x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            memory, pointers, current, current_pointer = frame = frames.pop()
        except IndexError:
            memory, pointers, current, current_pointer = frame = kernel.new_frame()
        try:
            pack(memory, 0, *arguments)
        except OverflowError:
            pack(memory, 0, *kernel.layout.rounded(arguments))
        if not is_alone:
            _get_device(current_pointer)
        # After the group come no dynamic shared memory, and the null stream of the current device.
        if current.value != index:
            kernel.enqueue_carefully(x, y, z, width, height, depth, 0, None, pointers, None)
        elif status := _enqueue(function, x, y, z, width, height, depth, 0, None, pointers, None):
            if not isinstance(error := error_for(status), MemoryError):
                raise error
            kernel.enqueue_carefully(x, y, z, width, height, depth, 0, None, pointers, None)
        frames.append(frame)

    return launch
