"""A stage's pipeline, and the callable that launches it."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from tack.emit import entry_symbol
from tack.plugin import Entry, Launcher, Parameter
from tack_backend_vulkan.device import VulkanDevice
from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.commands import GUARD, output_of
from tack_backend_vulkan.images import ImageBindings
from tack_backend_vulkan.memory import locate
from tack_backend_vulkan.spirv.extraction import only_entry
from tack_backend_vulkan.spirv.interface import ADDRESS_BYTES, Note, layout_of, read_notes

_COMPUTE, _COMPUTE_STAGE = constants.PIPELINE_BIND_POINT_COMPUTE, constants.SHADER_STAGE_COMPUTE_BIT
#: The most that `vkCmdUpdateBuffer` carries.
_MOST_UPDATE_BYTES = 1 << 16


def make_launcher(device: VulkanDevice, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry, on any thread."""
    GUARD.check()
    notes, grid = read_notes(binary), device.target.grid
    note = notes[entry_symbol(entry.name)]
    if grid and sum(each.shared_bytes for each in notes.values()) > grid.shared_bytes:
        binary = only_entry(binary, note.symbol)
    return _Pipeline(device, binary, note, entry.parameters).launch


class _Pipeline:
    def __init__(self, device: VulkanDevice, binary: bytes, note: Note, parameters: tuple[Parameter, ...]) -> None:
        self._queue = queue = device.queue
        logical = queue.logical
        self._arguments = layout_of(parameters)
        size = self._arguments.struct.size
        self._spill = device.allocate(size) if size > device.target.options["push_bytes"] else None
        self._image_places = note.images
        self._images = ImageBindings(queue, device.sampler, len(note.images)) if note.images else None
        self._layout = self._create_layout(ADDRESS_BYTES if self._spill else size)
        self._pipeline = self._create_pipeline(binary, note.symbol)
        owned = {"Pipeline": self._pipeline, "PipelineLayout": self._layout}
        if self._images:
            owned["DescriptorSetLayout"] = self._images.layout
        weakref.finalize(self, queue.retire, *map(logical.destroyer, owned, owned.values()))
        self._bind, self._push, self._dispatch = map(
            logical.vk.unchecked, ("CmdBindPipeline", "CmdPushConstants", "CmdDispatch")
        )
        logical.adapter.instance.raise_complaints()

    def _create_layout(self, pushed_bytes: int) -> int:
        return self._queue.logical.create(
            "PipelineLayout",
            setLayoutCount=bool(self._images),
            pSetLayouts=ctypes.c_uint64(self._images.layout) if self._images else None,
            pushConstantRangeCount=bool(pushed_bytes),
            pPushConstantRanges=structures.PushConstantRange(stageFlags=_COMPUTE_STAGE, size=pushed_bytes),
        )

    def _create_pipeline(self, binary: bytes, symbol: str) -> int:
        logical = self._queue.logical
        code = np.frombuffer(binary, np.uint32).copy()
        module = logical.create("ShaderModule", codeSize=code.nbytes, pCode=code.ctypes.data)
        try:
            # The layer does not keep what it objects to from the driver, which might crash on it.
            logical.adapter.instance.raise_complaints()
            name = ctypes.create_string_buffer(symbol.encode())
            stage = structures.PipelineShaderStageCreateInfo(stage=_COMPUTE_STAGE, module=module, pName=name)
            request = structures.ComputePipelineCreateInfo(stage=stage, layout=self._layout)
            return output_of(logical.vk.CreateComputePipelines, logical.handle, 0, 1, request, None)
        finally:
            logical.destroyer("ShaderModule", module)()

    def launch(self, x: int, y: int, z: int, *arguments: Any) -> None:
        if GUARD.inherited:
            raise GUARD.error()
        try:
            pushed = self._arguments.struct.pack(*arguments)
        except OverflowError:
            pushed = self._arguments.struct.pack(*self._arguments.rounded(arguments))
        queue = self._queue
        with queue.lock:
            if self._spill:
                pushed = self._spilled(pushed)
            commands = queue.next_command(is_launch=True)
            if queue.bound_pipeline != self._pipeline:
                # Ctrl-C between these two must not leave an earlier pipeline on record.
                queue.bound_pipeline = 0
                self._bind(commands, _COMPUTE, self._pipeline)
                queue.bound_pipeline = self._pipeline
            if self._images:
                self._images.bind(commands, self._layout, [arguments[place] for place in self._image_places])
            if pushed:
                self._push(commands, self._layout, _COMPUTE_STAGE, 0, len(pushed), pushed)
            self._dispatch(commands, x, y, z)
            queue.submit_if_quiet()

    def _spilled(self, arguments: bytes) -> bytes:
        """Queue a copy of the arguments to device memory, and return their address there."""
        assert self._spill
        buffer, offset = locate(self._spill, 0)
        for start in range(0, len(arguments), _MOST_UPDATE_BYTES):
            part = arguments[start : start + _MOST_UPDATE_BYTES]
            self._queue.logical.vk.CmdUpdateBuffer(self._queue.next_command(), buffer, offset + start, len(part), part)
        return self._spill.address.to_bytes(ADDRESS_BYTES, "little")
