"""Loading SPIR-V, and launching its entries.

A launch is this device's hot path. It calls the loader with arguments that ctypes need not convert, and as a rule
makes one call: the driver keeps a kernel's arguments, and its queue keeps the order.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from typing import Any

from tack.emit import entry_symbol
from tack.plugin import Entry, Launcher
from tack_backend_levelzero.arguments import Arguments
from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.device import LevelZeroDevice
from tack_backend_levelzero.level_zero.loader import GUARD, created, error_for, library, ze
from tack_backend_levelzero.level_zero.target import module_flags

_GROUP_COUNT = struct.Struct("3I")
_HANDLE_SIZE = c_size_t(ctypes.sizeof(c_void_p))


class _Module:
    """Code on a GPU. It is unloaded after the last of its kernels."""

    def __init__(self, device: LevelZeroDevice, binary: bytes) -> None:
        queue, handle, log = device.queue, c_void_p(), c_void_p()
        description = api.ModuleDescription(
            format=api.ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize=len(binary),
            pInputModule=binary,
            pBuildFlags=module_flags(device.target).encode(),
        )
        try:
            ze.zeModuleCreate(queue.context, queue.device, description, ctypes.byref(handle), ctypes.byref(log))
        except RuntimeError as error:
            raise RuntimeError(f"{error} {_take_log(log)}".strip()) from None
        finally:
            _take_log(log)
        self.handle = handle
        GUARD.when_dropped(self, queue.destroy_after, ze.zeModuleDestroy, handle)


def _take_log(log: c_void_p) -> str:
    """Return the text of a build log, if the handle holds one, and destroy it."""
    handle, log.value = log.value, None
    if handle:
        # The validation layer disowns the log of a failed build, and that must not hide the failure.
        with contextlib.suppress(RuntimeError):
            size = c_size_t()
            ze.zeModuleBuildLogGetString(handle, size, None)
            text = ctypes.create_string_buffer(size.value + 1)
            ze.zeModuleBuildLogGetString(handle, size, text)
            ze.zeModuleBuildLogDestroy(handle)
            return text.value.decode(errors="replace")
    return ""


def _destroy_kernel(handle: c_void_p, module: _Module) -> None:
    """The finalizer holds the module as its argument, since the driver wants the kernel destroyed first."""
    ze.zeKernelDestroy(handle)


def _arguments_of(kernel: c_void_p, entry: Entry) -> Arguments:
    set_argument = library().zeKernelSetArgumentValue

    def set_memory(slot: int, memory: Any) -> None:
        if status := set_argument(kernel, slot, _HANDLE_SIZE, memory):
            raise error_for(status, "zeKernelSetArgumentValue")

    def set_bytes(slot: int, bundle: bytes) -> None:
        if status := set_argument(kernel, slot, c_size_t(len(bundle)), bundle):
            raise error_for(status, "zeKernelSetArgumentValue")

    return Arguments(entry.parameters, set_memory, set_bytes)


class _Kernel:
    """A loaded entry. The driver keeps its arguments in it, so it is launched under the queue's lock."""

    def __init__(self, device: LevelZeroDevice, binary: bytes, entry: Entry) -> None:
        assert entry.workgroup
        self._device, self._queue = device, device.queue
        module = device.loaded(binary, lambda: _Module(device, binary))
        description = api.KernelDescription(pKernelName=entry_symbol(entry.name).encode())
        handle = c_void_p(device.pool.retrying(lambda: created(ze.zeKernelCreate, module.handle, description)))
        GUARD.when_dropped(self, self._queue.destroy_after, _destroy_kernel, handle, module)
        ze.zeKernelSetGroupSize(handle, *entry.workgroup)
        self._arguments = _arguments_of(handle, entry)
        self._groups = api.GroupCount()
        append = library().zeCommandListAppendLaunchKernel
        self._enqueue: Callable[[], int] = functools.partial(
            append, self._queue.handle, handle, ctypes.byref(self._groups), None, 0, None
        )

    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            self._append(x, y, z, arguments)
        except MemoryError:
            # The driver allocates a kernel's local arrays when it is launched.
            self._device.pool.retrying(functools.partial(self._append, x, y, z, arguments))

    def _append(self, x: int, y: int, z: int, arguments: tuple[Any, ...]) -> None:
        queue = self._queue
        with queue.lock:
            self._arguments.set([*arguments])
            _GROUP_COUNT.pack_into(self._groups, 0, x, y, z)
            status = queue.append(self._enqueue)
        if status:
            raise error_for(status, "zeCommandListAppendLaunchKernel")


def make_launcher(device: LevelZeroDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    return _Kernel(device, binary, entry).launch
