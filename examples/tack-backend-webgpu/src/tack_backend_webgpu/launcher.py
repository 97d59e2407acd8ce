"""A stage's pipeline, and its launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import wgpu  # type: ignore[import-untyped]

from tack.emit import entry_symbol
from tack.ir import i32
from tack.plugin import ArgumentLayout, Entry, Parameter
from tack_backend_webgpu.bindings import share_bindings
from tack_backend_webgpu.device import WebGPUDevice

#: The size of a uniform buffer is a multiple of this.
_UNIFORM_STEP = 16


class Pipeline:
    """One entry, compiled by the driver."""

    def __init__(self, device: WebGPUDevice, binary: bytes, entry: Entry) -> None:
        self._device = device
        self._parameters = entry.parameters
        self._bindings = share_bindings(entry.parameters, device.target)
        self._struct = ArgumentLayout([Parameter(i32) if each.is_array else each for each in entry.parameters])
        handle = device.handle
        self._shader = device.loaded(binary, lambda: handle.create_shader_module(code=binary.decode()))
        self._uniforms = handle.create_buffer(
            size=(self._struct.struct.size // _UNIFORM_STEP + 1) * _UNIFORM_STEP,
            usage=wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST,
        )
        self._layout = handle.create_bind_group_layout(
            entries=[
                {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for number, kind in enumerate(["uniform"] + ["storage"] * len(self._bindings))
            ]
        )
        self._pipeline = handle.create_compute_pipeline(
            layout=handle.create_pipeline_layout(bind_group_layouts=[self._layout]),
            compute={"module": self._shader, "entry_point": entry_symbol(entry.name)},
        )

    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        """Queue a grid of groups. An array's argument is its buffer and an offset in bytes."""
        handle = self._device.handle
        encoder = handle.create_command_encoder()
        members, buffers = list(arguments), [self._uniforms]
        for places in self._bindings:
            buffer, starts = self._joined(encoder, [arguments[place][0] for place in places])
            buffers.append(buffer)
            for place in places:
                own, offset = arguments[place]
                members[place] = (starts[own] + offset) // self._parameters[place].dtype.itemsize
        entries = [{"binding": number, "resource": {"buffer": buffer}} for number, buffer in enumerate(buffers)]
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self._pipeline)
        compute.set_bind_group(0, handle.create_bind_group(layout=self._layout, entries=entries))
        compute.dispatch_workgroups(x, y, z)
        compute.end()
        # The queue orders this write after earlier launches, so one buffer serves them all.
        with self._device.lock:
            if members:
                handle.queue.write_buffer(self._uniforms, 0, self._struct.pack(members))
            handle.queue.submit([encoder.finish()])

    def _joined(self, encoder: Any, buffers: Sequence[Any]) -> tuple[Any, dict[Any, int]]:
        """Return one buffer that holds all of these, and where each starts in it."""
        starts, end = {}, 0
        for buffer in dict.fromkeys(buffers):
            starts[buffer] = end
            end += buffer.size + -buffer.size % 8
        if len(starts) == 1:
            return buffers[0], starts
        # Not from the pool, which could lend it to another thread before this launch is submitted.
        joined = self._device.create_block(end).owner
        for buffer, start in starts.items():
            encoder.copy_buffer_to_buffer(buffer, 0, joined, start, buffer.size)
        return joined, starts
