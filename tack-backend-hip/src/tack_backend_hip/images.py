"""Textures: a HIP array, and the texture object through which the hardware samples it."""

from __future__ import annotations

import ctypes
from typing import Any

from tack.ir import f32
from tack.plugin import Buffer, Device, Image
from tack_backend_hip.driver import STREAM, Context, checked, hip


def _new_array(width: int, height: int, depth: int) -> Any:
    texel = hip.hipChannelFormatDesc(x=f32.bits, f=hip.hipChannelFormatKind.hipChannelFormatKindFloat)
    return checked(hip.hipMalloc3DArray(texel, hip.hipExtent(width=width, height=height, depth=depth), 0))


def _new_texture(array: Any) -> Any:
    resource = hip.hipResourceDesc(resType=hip.hipResourceType.hipResourceTypeArray)
    resource.res.array.array = array
    sampling = hip.hipTextureDesc(filterMode=hip.hipTextureFilterMode.hipFilterModeLinear)
    # The bindings have no property for `addressMode`, the struct's first member.
    address_modes = (ctypes.c_int * 3).from_address(int(sampling))
    address_modes[:] = [int(hip.hipTextureAddressMode.hipAddressModeClamp)] * 3
    return checked(hip.hipCreateTextureObject(resource, sampling, None))


def _destroy(texture: Any, array: Any) -> None:
    hip.hipDestroyTextureObject(texture)
    hip.hipFreeArray(array)


class HipImage(Image):
    """A volume of f32. Raises NotImplementedError if the runtime cannot filter one."""

    def __init__(self, device: Device, context: Context, shape: tuple[int, int, int]) -> None:
        self._context = context
        self._shape = shape
        with context:
            self._array = _new_array(*shape)
            try:
                texture = _new_texture(self._array)
            except Exception:
                hip.hipFreeArray(self._array)
                raise
        context.free_when_dropped(self, _destroy, texture, self._array)
        super().__init__(device, int(texture))

    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels from a buffer."""
        copy = hip.hipMemcpy3DParms(dstArray=self._array, kind=hip.hipMemcpyKind.hipMemcpyDeviceToDevice)
        # With an array at either end, the extent counts texels and not bytes.
        extent, source = copy.extent, copy.srcPtr
        extent.width, extent.height, extent.depth = self._shape
        source.ptr, source.pitch = buffer.address + offset, extent.width * f32.itemsize
        source.xsize, source.ysize = extent.width, extent.height
        with self._context:
            checked(hip.hipMemcpy3DAsync(copy, STREAM))
