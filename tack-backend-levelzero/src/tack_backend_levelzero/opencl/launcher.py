"""Building a program, and launching its entries."""

from __future__ import annotations

import threading
import warnings
from typing import Any

import pyopencl as cl

from tack.emit import entry_symbol
from tack.plugin import ArgumentLayout, Entry, Launcher
from tack_backend_levelzero.opencl.device import GUARD, OpenCLDevice, error_for, in_driver
from tack_backend_levelzero.opencl.target import build_options

#: Some drivers queue without limit, so a launcher waits until it is at most twice this many launches ahead.
_LAUNCHES_AHEAD = 512


def _build(device: OpenCLDevice, binary: bytes) -> cl.Program:
    context = device.queue.context
    program = _built(cl.Program(context, binary.decode()), device)
    if not device.target.options["takes_ptx"]:
        return program
    from tack.emit.ptx import isolate_negations

    # This driver's binary is PTX.
    binaries: Any = program.get_info(cl.program_info.BINARIES)
    assembly = binaries[0].decode("latin-1")
    repaired = isolate_negations(assembly)
    if repaired == assembly:
        return program
    return _built(cl.Program(context, context.devices, [repaired.encode("latin-1")]), device)


def _built(program: cl.Program, device: OpenCLDevice) -> cl.Program:
    with warnings.catch_warnings():
        # pyopencl warns of any text in the build log, and some drivers always leave some.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        try:
            program.build(build_options(device.target))
        except cl.Error as error:
            raise RuntimeError(f"the OpenCL driver could not compile the kernel: {error}") from None
    return program


class _Kernel:
    """A built entry. The driver keeps its arguments in it, so one thread at a time may launch it."""

    def __init__(self, device: OpenCLDevice, binary: bytes, entry: Entry) -> None:
        with in_driver():
            self._program = device.programs[binary] = device.programs.get(binary) or _build(device, binary)
            self._kernel = cl.Kernel(self._program, entry_symbol(entry.name))
        assert entry.workgroup
        self._workgroup = entry.workgroup
        self._queue = device.queue
        # A driver may hold work back until someone waits. NVIDIA's does not, and its flush is slow.
        self._needs_flush = not device.target.options["takes_ptx"]
        self._layout = ArgumentLayout(entry.parameters)
        self._arrays = list(enumerate(n for n, parameter in enumerate(entry.parameters) if parameter.is_array))
        # `set_arg` first tries bytes as every other kind of argument, which takes longer than the launch itself.
        self._set_bytes = getattr(self._kernel, "_set_arg_buf", self._kernel.set_arg)
        self._lock = threading.Lock()
        self._launches = 0
        self._milestone: cl.Event | None = None

    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            with self._lock:
                self._set_arguments(list(arguments))
                event = cl.enqueue_nd_range_kernel(
                    self._queue, self._kernel, (x, y, z), self._workgroup, g_times_l=True
                )
                self._launches += 1
                if self._launches % _LAUNCHES_AHEAD == 0:
                    self._keep_pace(event)
            if self._needs_flush:
                self._queue.flush()
        except cl.Error as error:
            raise error_for(error) from None

    def _set_arguments(self, values: list[Any]) -> None:
        set_argument = self._kernel.set_arg
        for slot, position in self._arrays:
            memory, values[position] = values[position]
            set_argument(slot, memory)
        if values:
            try:
                bundle = self._layout.struct.pack(*values)
            except OverflowError:
                bundle = self._layout.struct.pack(*self._layout.rounded(values))
            self._set_bytes(len(self._arrays), bundle)

    def _keep_pace(self, event: cl.Event) -> None:
        earlier, self._milestone = self._milestone, event
        if earlier is not None:
            earlier.wait()


def make_launcher(device: OpenCLDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    return _Kernel(device, binary, entry).launch
