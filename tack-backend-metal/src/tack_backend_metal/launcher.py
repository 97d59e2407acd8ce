"""Compiling a library, and launching its kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tack.emit import entry_symbol
from tack.ir import UnsupportedError
from tack.plugin import ArgumentLayout, Entry, Launcher
from tack_backend_metal.device import MetalDevice
from tack_backend_metal.framework import GUARD, Holder, Metal, autorelease_pool, has_macos
from tack_backend_metal.memory import Block, new_block
from tack_backend_metal.queue import Batch
from tack_backend_metal.slots import ARGUMENTS_SLOT, ARRAY_SLOTS, TEXTURE_SLOTS
from tack_backend_metal.target import COMPILE_OPTIONS

#: An encoder takes arguments of fewer bytes than this directly.
_INLINE_BYTES = 4096


def _compile_options() -> Any:
    options = Metal.MTLCompileOptions.alloc().init()
    options.setLanguageVersion_(getattr(Metal, COMPILE_OPTIONS["language"]))
    if has_macos(15):
        options.setMathMode_(getattr(Metal, COMPILE_OPTIONS["math"]))
        options.setMathFloatingPointFunctions_(getattr(Metal, COMPILE_OPTIONS["functions"]))
    else:
        # This means the same as those two, which replace it.
        options.setFastMathEnabled_(False)
    return options


def _made(result: tuple[Any, Any], entry: Entry) -> Holder:
    """Take what a call that may fail gives. It may also give warnings as an error, beside its object."""
    handle, error = result
    if handle is None:
        reason = "it gave no reason" if error is None else error.localizedDescription()
        raise RuntimeError(f"Metal could not compile the kernel '{entry.kernel}': {reason}")
    return Holder(handle)


def _library(device: MetalDevice, binary: bytes, entry: Entry) -> Holder:
    return _made(device.gpu.newLibraryWithSource_options_error_(binary.decode(), _compile_options(), None), entry)


def _pipeline(device: MetalDevice, library: Holder, entry: Entry) -> Holder:
    function = library.handle.newFunctionWithName_(entry_symbol(entry.name))
    if function is None:
        raise RuntimeError(f"Metal finds no function {entry.name} in the kernel '{entry.kernel}'")
    pipeline = _made(device.gpu.newComputePipelineStateWithFunction_error_(function, None), entry)
    assert entry.workgroup and device.target.grid
    threads, most = math.prod(entry.workgroup), pipeline.handle.maxTotalThreadsPerThreadgroup()
    if threads > most:
        raise UnsupportedError(
            f"{device} runs the kernel '{entry.kernel}' in groups of at most {most} threads, not {threads}",
            None,
            f"pass workgroup={most}, or less, to tack.kernel",
        )
    # Shuffles across a narrower SIMD-group would give wrong totals in silence.
    if (width := pipeline.handle.threadExecutionWidth()) < device.target.grid.subgroup_size:
        raise RuntimeError(f"{device} runs {width} threads together, but its family of GPUs should run more")
    return pipeline


class _Kernel:
    """A compiled entry."""

    def __init__(self, device: MetalDevice, binary: bytes, entry: Entry) -> None:
        GUARD.check()
        with autorelease_pool():
            self._library = device.loaded(binary, lambda: _library(device, binary, entry))
            self._pipeline = _pipeline(device, self._library, entry)
        self._gpu = device.gpu
        self._queue = device.queue
        self._workgroup = entry.workgroup
        self._layout = ArgumentLayout(entry.parameters)
        self._arrays = [position for position, parameter in enumerate(entry.parameters) if parameter.is_array]

    # An encoder's calls leave no temporary objects, so a launch needs no autorelease pool, which would cost three more.
    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        # Metal refuses an empty grid.
        if not (x and y and z):
            return
        values, queue, pipeline = list(arguments), self._queue, self._pipeline.handle
        with queue.lock:
            batch = queue.open_batch()
            if batch.pipeline is not pipeline:
                batch.pipeline = None
                batch.encoder.setComputePipelineState_(pipeline)
                batch.pipeline = pipeline
            self._bind_arrays(batch, values)
            if values:
                self._bind_struct(batch, values)
            batch.encoder.dispatchThreadgroups_threadsPerThreadgroup_((x, y, z), self._workgroup)
            queue.count_launch(batch)

    def _bind_arrays(self, batch: Batch, values: list[Any]) -> None:
        """Bind each array and image, and put its member of the struct in its place."""
        array_slots, texture_slots, bound = iter(ARRAY_SLOTS), iter(TEXTURE_SLOTS), batch.bound
        for position in self._arrays:
            resource, values[position] = values[position]
            resource.last_batch = batch.number
            if resource.is_texture:
                batch.encoder.setTexture_atIndex_(resource.handle, next(texture_slots))
            elif (slot := next(array_slots, None)) is None:
                values[position] += _reach(batch, resource)
            elif bound.get(slot) is not resource:
                # If Ctrl-C comes as the call returns, the slot must not seem to hold the old buffer.
                bound[slot] = None
                batch.encoder.setBuffer_offset_atIndex_(resource.handle, 0, slot)
                bound[slot] = resource

    def _bind_struct(self, batch: Batch, values: list[Any]) -> None:
        packed = self._layout.pack(values)
        if len(packed) < _INLINE_BYTES:
            batch.encoder.setBytes_length_atIndex_(packed, len(packed), ARGUMENTS_SLOT)
            return
        block = new_block(self._gpu, len(packed))
        assert block.bytes is not None
        block.bytes[:] = np.frombuffer(packed, np.uint8)
        batch.encoder.setBuffer_offset_atIndex_(block.handle, 0, ARGUMENTS_SLOT)


def _reach(batch: Batch, block: Block) -> int:
    """Return the GPU's address of a buffer that has no slot, and tell the encoder that the launch uses it."""
    if block not in batch.reached:
        # Usage belongs to the encoder, and another view or launch may write what this one only reads.
        batch.encoder.useResource_usage_(block.handle, Metal.MTLResourceUsageRead | Metal.MTLResourceUsageWrite)
        batch.reached[block] = block.handle, block.handle.gpuAddress()
    return batch.reached[block][1]


def make_launcher(device: MetalDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    return _Kernel(device, binary, entry).launch
