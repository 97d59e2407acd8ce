"""Two GPUs of the family that METAL_STAND_IN_FAMILY names: apple7, metal3 or mac2."""

import math
import os

from objc import MTLSize, Native, message, require
from pyobjc_metadata import CONSTANTS

from Metal import libraries
from Metal.commands import CommandQueue, Fence
from Metal.resources import Buffer, Texture

MEMORY_BYTES = 1 << 30
_FAMILIES = {
    "apple7": (CONSTANTS.MTLGPUFamilyApple7, CONSTANTS.MTLGPUFamilyMetal3, CONSTANTS.MTLGPUFamilyMac2),
    "metal3": (CONSTANTS.MTLGPUFamilyMetal3, CONSTANTS.MTLGPUFamilyMac2),
    "mac2": (CONSTANTS.MTLGPUFamilyMac2,),
}


def _constant(value):
    return message(lambda self: value)


class GPU(Native):
    #: A test may lower this, as a kernel that wants many registers does.
    most_threads_of_a_pipeline = 1024

    def __init__(self, number, is_low_power):
        self._number, self._is_low_power = number, is_low_power
        self.family = os.environ.get("METAL_STAND_IN_FAMILY", "apple7")
        self.simd_width = 32 if self.family == "apple7" else 16
        self.allocated = 0
        #: If a test sets this, the next command buffer to run fails for this reason.
        self.failure = None

    maxThreadsPerThreadgroup = _constant(MTLSize(1024, 1024, 1024))
    maxThreadgroupMemoryLength = _constant(32768)
    recommendedMaxWorkingSetSize = _constant(MEMORY_BYTES)
    maxBufferLength = _constant(MEMORY_BYTES * 3 // 4)

    @message
    def name(self):
        return f"Stand-in GPU {self._number}"

    @message
    def registryID(self):
        return 1000 + self._number

    @message
    def isLowPower(self):
        return self._is_low_power

    @message
    def hasUnifiedMemory(self):
        return self.family == "apple7"

    @message
    def supportsFamily_(self, family):
        return family in _FAMILIES[self.family]

    @message
    def supports32BitFloatFiltering(self):
        return self.family != "mac2"

    @message
    def currentAllocatedSize(self):
        return self.allocated

    @message
    def newCommandQueue(self):
        return CommandQueue(self)

    @message
    def newFence(self):
        return Fence(self)

    @message
    def newBufferWithLength_options_(self, length, options):
        require(0 < length <= self.maxBufferLength(), f"a buffer cannot have {length} bytes")
        return Buffer(self, length, options) if self.allocated + length <= MEMORY_BYTES else None

    @message
    def newTextureWithDescriptor_(self, descriptor):
        shape = descriptor.checked_shape()
        return Texture(self, shape) if self.allocated + 4 * math.prod(shape) <= MEMORY_BYTES else None

    @message
    def newLibraryWithSource_options_error_(self, source, options):
        return libraries.new_library(self, source, options)

    @message
    def newComputePipelineStateWithFunction_error_(self, function):
        return libraries.new_pipeline(self, function)


GPUS = [GPU(1, is_low_power=True), GPU(0, is_low_power=False)]
