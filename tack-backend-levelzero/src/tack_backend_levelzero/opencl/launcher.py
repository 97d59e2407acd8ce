"""Building a program, and launching its entries.

A launch is this device's hot path, so it calls the driver through ctypes: pyopencl would make an event for each one.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import warnings
from typing import Any

import pyopencl as cl

from tack.emit import entry_symbol
from tack.plugin import Entry, Launcher
from tack_backend_levelzero.arguments import Arguments
from tack_backend_levelzero.opencl.device import GUARD, OpenCLDevice, error_for, in_driver
from tack_backend_levelzero.opencl.target import build_options

#: Some drivers queue without limit, so a launcher waits until it is at most twice this many launches ahead.
_LAUNCHES_AHEAD = 512


def _build(device: OpenCLDevice, binary: bytes) -> cl.Program:
    context, options = device.queue.context, build_options(device.target, has_barrier=b"barrier(" in binary)
    program = _built(cl.Program(context, binary.decode()), options)
    if not device.target.options["takes_ptx"]:
        return program
    from tack.emit.ptx import repair

    # This driver's binary is PTX.
    binaries: Any = program.get_info(cl.program_info.BINARIES)
    assembly = binaries[0].decode("latin-1")
    repaired = repair(assembly)
    if repaired == assembly:
        return program
    return _built(cl.Program(context, context.devices, [repaired.encode("latin-1")]), options)


def _built(program: cl.Program, options: list[str]) -> cl.Program:
    with warnings.catch_warnings():
        # pyopencl warns of any text in the build log, and some drivers always leave some.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        try:
            program.build(options)
        except cl.Error as error:
            raise RuntimeError(f"the OpenCL driver could not compile the kernel: {error}") from None
    return program


@functools.cache
def _raw_function(name: str) -> Any:
    """Return a function of the OpenCL library that pyopencl uses. It takes ctypes objects as they are."""
    # Elsewhere than on Windows, a look-up in a library goes on to those that it depends on.
    path = "OpenCL.dll" if sys.platform == "win32" else sys.modules[cl.Kernel.__module__].__file__
    return ctypes.CDLL(path)[name]


class _Kernel:
    """A built entry. The driver keeps its arguments in it, so one thread at a time may launch it."""

    def __init__(self, device: OpenCLDevice, binary: bytes, entry: Entry) -> None:
        with in_driver():
            self._program = device.loaded(binary, lambda: _build(device, binary))
            self._kernel = cl.Kernel(self._program, entry_symbol(entry.name))
        assert entry.workgroup
        self._workgroup = entry.workgroup
        self._queue = device.queue
        # `set_arg` first tries bytes as every other kind of argument, which takes longer than the launch itself.
        set_bytes = getattr(self._kernel, "_set_arg_buf", self._kernel.set_arg)
        self._set_arguments = Arguments(entry.parameters, self._kernel.set_arg, set_bytes).set
        self._threads = (ctypes.c_size_t * 3)()
        queue, kernel = ctypes.c_void_p(self._queue.int_ptr), ctypes.c_void_p(self._kernel.int_ptr)
        enqueue, group = _raw_function("clEnqueueNDRangeKernel"), (ctypes.c_size_t * 3)(*entry.workgroup)
        self._enqueue = functools.partial(enqueue, queue, kernel, 3, None, self._threads, group, 0, None, None)
        # A driver may hold work back until someone waits. NVIDIA's does not, and its flush is slow.
        self._needs_flush = not device.target.options["takes_ptx"]
        self._flush = functools.partial(_raw_function("clFlush"), queue)
        self._lock = threading.Lock()
        self._groups = (0, 0, 0)
        self._launches = 0
        self._milestone: cl.Event | None = None

    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            with self._lock:
                self._set_arguments([*arguments])
                if self._groups != (x, y, z):
                    self._set_groups(x, y, z)
                status = self._enqueue()
                self._launches += 1
                if self._launches % _LAUNCHES_AHEAD == 0:
                    self._keep_pace()
        except cl.Error as error:
            raise error_for(error.code, str(error)) from None
        if status or (self._needs_flush and (status := self._flush())):
            raise error_for(status, f"a launch gave the status {status}")

    def _set_groups(self, x: int, y: int, z: int) -> None:
        width, height, depth = self._workgroup
        self._threads[:] = [x * width, y * height, z * depth]
        self._groups = x, y, z

    def _keep_pace(self) -> None:
        earlier, self._milestone = self._milestone, cl.enqueue_marker(self._queue)
        if earlier is not None:
            earlier.wait()


def make_launcher(device: OpenCLDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    return _Kernel(device, binary, entry).launch
