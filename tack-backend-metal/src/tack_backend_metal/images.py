"""Textures that the GPU's samplers read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tack.ir import f32
from tack.plugin import Buffer, Image
from tack_backend_metal.framework import Metal, Resource, autorelease_pool

if TYPE_CHECKING:
    from tack_backend_metal.device import MetalDevice

#: The most texels along an axis of a 3D texture, on every Mac.
MOST_TEXELS = 2048


class _Texture(Resource):
    is_texture = True


class MetalImage(Image):
    """A 3D texture of f32, in the GPU's own layout. Making one raises MemoryError if there is no room."""

    def __init__(self, device: MetalDevice, shape: tuple[int, int, int]) -> None:
        self._queue = device.queue
        self._shape = shape
        with autorelease_pool():
            descriptor = Metal.MTLTextureDescriptor.alloc().init()
            descriptor.setTextureType_(Metal.MTLTextureType3D)
            descriptor.setPixelFormat_(Metal.MTLPixelFormatR32Float)
            descriptor.setWidth_(shape[0])
            descriptor.setHeight_(shape[1])
            descriptor.setDepth_(shape[2])
            descriptor.setUsage_(Metal.MTLTextureUsageShaderRead)
            descriptor.setStorageMode_(Metal.MTLStorageModePrivate)
            self._texture = _Texture(device.gpu.newTextureWithDescriptor_(descriptor))
        if self._texture.handle is None:
            raise MemoryError(f"{device} has no room for a texture of shape {shape}")
        super().__init__(device, (self._texture, 0))

    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels from a buffer."""
        block, start = buffer.pointer(offset)
        width, height, depth = self._shape
        row_bytes = width * f32.itemsize
        # Apple asks for 0 where there is one slice.
        slice_bytes = row_bytes * height if depth > 1 else 0

        def encode(encoder: Any) -> None:
            encoder.copyFromBuffer_sourceOffset_sourceBytesPerRow_sourceBytesPerImage_sourceSize_toTexture_destinationSlice_destinationLevel_destinationOrigin_(
                block.handle, start, row_bytes, slice_bytes, self._shape, self._texture.handle, 0, 0, (0, 0, 0)
            )

        self._queue.copy(block, self._texture, encode)
