"""Textures: a CUDA array, and the texture object through which the hardware samples it."""

from __future__ import annotations

from typing import Any

from tack.plugin import Buffer, Device, Image
from tack_backend_cuda.driver import STREAM, Context, checked, cuda

_TEXEL_BYTES = 4


def _new_array(width: int, height: int, depth: int) -> Any:
    description = cuda.CUDA_ARRAY3D_DESCRIPTOR()
    description.Width, description.Height, description.Depth = width, height, depth
    description.Format, description.NumChannels = cuda.CUarray_format.CU_AD_FORMAT_FLOAT, 1
    return checked(cuda.cuArray3DCreate(description))


def _new_texture(array: Any) -> Any:
    resource, sampling = cuda.CUDA_RESOURCE_DESC(), cuda.CUDA_TEXTURE_DESC()
    resource.resType = cuda.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
    resource.res.array.hArray = array
    sampling.addressMode = [cuda.CUaddress_mode.CU_TR_ADDRESS_MODE_CLAMP] * 3
    sampling.filterMode = cuda.CUfilter_mode.CU_TR_FILTER_MODE_LINEAR
    return checked(cuda.cuTexObjectCreate(resource, sampling, None))


def _destroy(handles: tuple[Any, Any]) -> None:
    array, texture = handles
    cuda.cuTexObjectDestroy(texture)
    cuda.cuArrayDestroy(array)


class CudaImage(Image):
    """A volume of f32."""

    def __init__(self, device: Device, context: Context, shape: tuple[int, int, int]) -> None:
        self._context = context
        self._shape = shape
        with context:
            self._array = _new_array(*shape)
            try:
                texture = _new_texture(self._array)
            except Exception:
                cuda.cuArrayDestroy(self._array)
                raise
        context.free_when_dropped(self, _destroy, (self._array, texture))
        super().__init__(device, int(texture))

    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels from a buffer."""
        width, height, depth = self._shape
        copy = cuda.CUDA_MEMCPY3D()
        copy.srcMemoryType, copy.srcDevice = cuda.CUmemorytype.CU_MEMORYTYPE_DEVICE, buffer.address + offset
        copy.dstMemoryType, copy.dstArray = cuda.CUmemorytype.CU_MEMORYTYPE_ARRAY, self._array
        copy.srcPitch = copy.WidthInBytes = width * _TEXEL_BYTES
        copy.srcHeight = copy.Height = height
        copy.Depth = depth
        with self._context:
            checked(cuda.cuMemcpy3DAsync(copy, STREAM))
