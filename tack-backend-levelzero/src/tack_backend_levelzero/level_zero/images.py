"""Textures in the form that a GPU's samplers read."""

from __future__ import annotations

from ctypes import c_void_p
from typing import Any

from tack.plugin import Buffer, Device, Image
from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.adapters import Adapter
from tack_backend_levelzero.level_zero.loader import GUARD, created, filled, ze
from tack_backend_levelzero.level_zero.queue import Queue

_TEXEL = api.ImageFormat(
    layout=api.ZE_IMAGE_FORMAT_LAYOUT_32,
    type=api.ZE_IMAGE_FORMAT_TYPE_FLOAT,
    x=api.ZE_IMAGE_FORMAT_SWIZZLE_R,
    y=api.ZE_IMAGE_FORMAT_SWIZZLE_0,
    z=api.ZE_IMAGE_FORMAT_SWIZZLE_0,
    w=api.ZE_IMAGE_FORMAT_SWIZZLE_1,
)


def describe_image(adapter: Adapter, width: int, height: int, depth: int) -> Any:
    """Return the description of a volume of f32, or None unless the GPU's samplers can interpolate in it."""
    if max(width, height, depth) > adapter.images.maxImageDims3D:
        return None
    description = api.ImageDescription(
        type=api.ZE_IMAGE_TYPE_3D, format=_TEXEL, width=width, height=height, depth=depth
    )
    properties = filled(api.ImageProperties, ze.zeImageGetProperties, adapter.handle, description)
    return description if properties.samplerFilterFlags & api.ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR else None


class LevelZeroImage(Image):
    """A volume that kernels sample."""

    def __init__(self, device: Device, queue: Queue, description: Any) -> None:
        self._queue = queue
        self._handle = created(ze.zeImageCreate, queue.context, queue.device, description)
        super().__init__(device, ((c_void_p * 1)(self._handle), 0))
        GUARD.when_dropped(self, queue.destroy_after, ze.zeImageDestroy, self._handle)

    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels."""
        GUARD.check()
        self._queue.run(ze.zeCommandListAppendImageCopyFromMemory, self._handle, buffer.address + offset, None)
