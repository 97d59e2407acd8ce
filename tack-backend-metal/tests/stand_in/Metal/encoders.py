"""Encoders, with the checks of Metal's validation layer."""

import ctypes
import math
import struct
import weakref

from objc import Native, abort, message, require
from pyobjc_metadata import CONSTANTS

from Metal.host import Index, driver
from Metal.language import SLOTS
from Metal.libraries import Pipeline
from Metal.resources import GPU_ADDRESSES, MOST_TEXELS, Buffer, Texture


class Encoder(Native):
    def __init__(self, commands):
        self._commands = commands
        self._updated = set()

    def __del__(self, abort=abort):
        if self._commands:
            abort("Command encoder released without endEncoding")

    @property
    def commands(self):
        require(self._commands, "the encoder has ended")
        return self._commands

    def _use(self, value, kind, retain=True):
        require(isinstance(value, kind), f"{value!r} is no {kind.__name__}")
        require(value.gpu is self.commands.gpu, f"the {kind.__name__} belongs to another GPU")
        if retain:
            self.commands.retained.add(value)
        if not getattr(value, "is_tracked", True):
            self.commands.untracked.add(value.address)
        return value

    @message
    def waitForFence_(self, fence):
        require(fence not in self._updated, "an encoder waits for a fence that it has updated")
        self.commands.awaited.add(self._use(fence, Native))

    @message
    def updateFence_(self, fence):
        self._updated.add(fence)
        self.commands.updated.add(self._use(fence, Native))

    @message
    def endEncoding(self):
        self.commands.is_encoding = False
        # A command buffer's work keeps no encoder alive, and an encoder that has ended keeps nothing.
        vars(self).clear()
        self._commands = None


class BlitEncoder(Encoder):
    @message
    def copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(self, source, start, target, place, size):
        self._use(source, Buffer)
        self._use(target, Buffer)
        require(size and not (start % 4 or place % 4 or size % 4), "on macOS a copy moves whole words")
        require(start + size <= source.size and place + size <= target.size, "a copy exceeds its buffer")
        self.commands.work.append(lambda: ctypes.memmove(target.address + place, source.address + start, size))

    def _copy_to_texture(self, source, start, row_bytes, slice_bytes, size, texture, layer, level, origin):
        self._use(source, Buffer)
        self._use(texture, Texture)
        require((layer, level, origin, size) == (0, 0, (0, 0, 0), texture.shape), "the stand-in fills whole textures")
        require(start % 4 == 0 and row_bytes <= 4 * MOST_TEXELS, "the offset or the rows are not as Metal needs")
        require(row_bytes == 4 * size.width, "the stand-in takes rows with no gap")
        require(slice_bytes == (row_bytes * size.height if size.depth > 1 else 0), "the bytes per image are wrong")
        require(start + texture.size <= source.size, "a copy exceeds its buffer")
        self.commands.work.append(lambda: ctypes.memmove(texture.address, source.address + start, texture.size))


_COPY_TO_TEXTURE = (
    "copyFromBuffer_sourceOffset_sourceBytesPerRow_sourceBytesPerImage_sourceSize_"
    "toTexture_destinationSlice_destinationLevel_destinationOrigin_"
)
setattr(BlitEncoder, _COPY_TO_TEXTURE, message(BlitEncoder._copy_to_texture))


class ComputeEncoder(Encoder):
    def __init__(self, commands):
        super().__init__(commands)
        self._pipeline = None
        self._bound = {}
        # Apple does not say that a resource is retained for this, so here it is not.
        self._usages = weakref.WeakKeyDictionary()

    def _bind(self, kind, slot, value):
        require(self.commands and slot < SLOTS[kind], f"there is no {kind} slot {slot}")
        self._bound[kind, slot] = value

    @message
    def setComputePipelineState_(self, pipeline):
        self._pipeline = self._use(pipeline, Pipeline)

    @message
    def setBuffer_offset_atIndex_(self, buffer, offset, slot):
        require(offset < self._use(buffer, Buffer).size, "an offset lies outside its buffer")
        require(offset % 4 == 0, "an offset is not aligned")
        self._bind("buffer", slot, (buffer, offset))

    @message
    def setBytes_length_atIndex_(self, data, length, slot):
        require(length <= len(data), "there are fewer bytes than the length says")
        require(0 < length < 4096, "setBytes is for data smaller than 4 kilobytes")
        self._bind("buffer", slot, data[:length])

    @message
    def setTexture_atIndex_(self, texture, slot):
        require(self.commands.gpu.supports32BitFloatFiltering(), "this GPU cannot filter R32Float")
        self._bind("texture", slot, self._use(texture, Texture))

    @message
    def useResource_usage_(self, buffer, usage):
        self._usages[self._use(buffer, Buffer, retain=False)] = usage

    @message
    def dispatchThreadgroups_threadsPerThreadgroup_(self, grid, group):
        work, pipeline = self.commands.work, self._pipeline
        require(pipeline, "no pipeline is set")
        require(all(grid) and all(group), "a dispatch is empty")
        require(math.prod(group) <= pipeline.maxTotalThreadsPerThreadgroup(), "a group has too many threads")
        require(all(a * b < 1 << 32 for a, b in zip(grid, group, strict=True)), "a thread's position exceeds 32 bits")
        arguments = [self._argument(parameter) for parameter in pipeline.kernel.parameters]
        work.append(lambda: _run(pipeline, grid, group, arguments))

    def _argument(self, parameter):
        """Return an address, or the memory of a struct."""
        if parameter.slot is None:
            return 0
        bound = self._bound.get((parameter.kind, parameter.slot))
        require(bound, f"missing {parameter.kind} binding at index {parameter.slot}")
        if isinstance(bound, Texture):
            return ctypes.addressof(bound.texels)
        if isinstance(bound, bytes):
            require(parameter.type.startswith("constant"), "setBytes is for the constant space")
            # Metal minds only too few, but too many also show that the two sides disagree.
            require(len(bound) == parameter.size, f"a struct of {parameter.size} bytes is given {len(bound)}")
            return self._struct(parameter, bound)
        buffer, offset = bound
        require(buffer.size - offset >= parameter.size, "a buffer is too short for its struct")
        address = buffer.address + offset
        return self._struct(parameter, ctypes.string_at(address, parameter.size)) if parameter.size else address

    def _struct(self, parameter, data):
        """Return a copy of a struct, with the host's addresses in the place of the GPU's."""
        memory = ctypes.create_string_buffer(data)
        for offset, is_written in parameter.pointers:
            address = struct.unpack_from("Q", data, offset)[0] - GPU_ADDRESSES
            usages = [usage for each, usage in self._usages.items() if 0 <= address - each.address < each.size]
            require(usages, "a kernel has the address of no resource that the encoder uses")
            require(not is_written or usages[0] & CONSTANTS.MTLResourceUsageWrite, "a resource is only for reading")
            struct.pack_into("Q", memory, offset, address)
        return memory


def _run(pipeline, grid, group, arguments):
    addresses = [each if isinstance(each, int) else ctypes.addressof(each) for each in arguments]
    given = (ctypes.c_void_p * len(addresses))(*addresses)
    driver.run(Index(*grid), Index(*group), pipeline.gpu.simd_width, pipeline.cooperates, pipeline.entry, given)
