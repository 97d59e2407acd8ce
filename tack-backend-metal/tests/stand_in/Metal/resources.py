"""Buffers and textures. Memory ends at a guard page, and cannot be touched once its last reference has gone."""

import ctypes
import math
import weakref

from objc import Native, message, require
from pyobjc_metadata import CONSTANTS

from Metal.host import LOCK, Texels, driver
from Metal.libraries import Descriptor

#: The GPU's addresses are the host's plus this, so that neither works in the place of the other.
GPU_ADDRESSES = 1 << 56
MOST_TEXELS = 2048


class Resource(Native):
    is_tracked = True

    def __init__(self, gpu, size):
        self.gpu, self.size = gpu, size
        self.address = driver.allocate(size)
        with LOCK:
            gpu.allocated += size
        weakref.finalize(self, _free, gpu, self.address, size).atexit = False

    @message
    def device(self):
        return self.gpu


def _free(gpu, address, size):
    driver.release(address)
    with LOCK:
        gpu.allocated -= size


class _Contents:
    """What PyObjC gives for a pointer to an array of unknown length. It does not keep the buffer alive."""

    def __init__(self, address, size):
        self._address, self._size = address, size

    def as_buffer(self, count):
        require(count <= self._size, "more bytes are asked for than the buffer has")
        return memoryview((ctypes.c_char * count).from_address(self._address)).cast("B")


class Buffer(Resource):
    def __init__(self, gpu, length, options):
        super().__init__(gpu, length)
        self._mode = options >> CONSTANTS.MTLResourceStorageModeShift & 0xF
        self.is_tracked = not options & CONSTANTS.MTLResourceHazardTrackingModeUntracked

    @message
    def length(self):
        return self.size

    @message
    def storageMode(self):
        return self._mode

    @message
    def contents(self):
        require(self._mode != CONSTANTS.MTLStorageModePrivate, "the host cannot reach a private buffer")
        return _Contents(self.address, self.size)

    @message
    def gpuAddress(self):
        return GPU_ADDRESSES + self.address


def _setter(name):
    return message(lambda self, value: setattr(self, name, value))


class TextureDescriptor(Descriptor):
    kind, format = CONSTANTS.MTLTextureType2D, CONSTANTS.MTLPixelFormatRGBA8Unorm
    usage, mode = CONSTANTS.MTLTextureUsageShaderRead, CONSTANTS.MTLStorageModeManaged
    width = height = depth = 1

    setTextureType_, setPixelFormat_ = _setter("kind"), _setter("format")
    setWidth_, setHeight_, setDepth_ = _setter("width"), _setter("height"), _setter("depth")
    setUsage_, setStorageMode_ = _setter("usage"), _setter("mode")

    def checked_shape(self):
        shape = self.width, self.height, self.depth
        require(self.kind == CONSTANTS.MTLTextureType3D, "the stand-in has only 3D textures")
        require(self.format == CONSTANTS.MTLPixelFormatR32Float, "the stand-in has only R32Float")
        require(self.usage & CONSTANTS.MTLTextureUsageShaderRead, "no kernel could read the texture")
        require(self.mode != CONSTANTS.MTLStorageModeShared, "only Apple's own GPUs have shared textures")
        require(all(1 <= length <= MOST_TEXELS for length in shape), f"a 3D texture cannot have the shape {shape}")
        return shape


class Texture(Resource):
    def __init__(self, gpu, shape):
        super().__init__(gpu, 4 * math.prod(shape))
        self.shape = shape
        self.texels = Texels(shape, self.address)
