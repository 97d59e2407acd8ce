"""Textures that the device's samplers read, and the descriptors through which a stage reaches them."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence

from tack.plugin import Buffer, Device, Image
from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.adapters import LogicalDevice
from tack_backend_vulkan.driver.commands import GUARD, output_of
from tack_backend_vulkan.memory import ON_DEVICE, bind_new_memory, locate
from tack_backend_vulkan.queue import ACCESSES, STAGES, WRITES, Queue

_SAMPLED = constants.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
_READABLE = constants.IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
_WRITABLE = constants.IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
_ALL_TEXELS = structures.ImageSubresourceRange(aspectMask=constants.IMAGE_ASPECT_COLOR_BIT, levelCount=1, layerCount=1)


def create_sampler(logical: LogicalDevice) -> int:
    """Create the sampler that interpolates trilinearly, and extends an image's edges."""
    edges = dict.fromkeys((f"addressMode{axis}" for axis in "UVW"), constants.SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE)
    return logical.create("Sampler", magFilter=constants.FILTER_LINEAR, minFilter=constants.FILTER_LINEAR, **edges)


class VulkanImage(Image):
    """A volume of f32. Launchers take its `VkImageView`."""

    def __init__(self, device: Device, queue: Queue, shape: tuple[int, int, int]) -> None:
        self._queue = queue
        self._shape = shape
        logical = queue.logical
        self._image = logical.create(
            "Image",
            imageType=constants.IMAGE_TYPE_3D,
            format=constants.FORMAT_R32_SFLOAT,
            extent=shape,
            mipLevels=1,
            arrayLayers=1,
            samples=constants.SAMPLE_COUNT_1_BIT,
            usage=constants.IMAGE_USAGE_SAMPLED_BIT | constants.IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        memory = bind_new_memory(logical, "Image", self._image, ON_DEVICE)
        view = logical.create(
            "ImageView",
            image=self._image,
            viewType=constants.IMAGE_VIEW_TYPE_3D,
            format=constants.FORMAT_R32_SFLOAT,
            subresourceRange=_ALL_TEXELS,
        )
        super().__init__(device, view)
        owned = {"ImageView": view, "Image": self._image, "Memory": memory}
        weakref.finalize(self, queue.retire, *map(logical.destroyer, owned, owned.values()))

    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels from a buffer."""
        GUARD.check()
        source, start = locate(buffer, offset)
        layers = structures.ImageSubresourceLayers(aspectMask=constants.IMAGE_ASPECT_COLOR_BIT, layerCount=1)
        region = structures.BufferImageCopy(bufferOffset=start, imageSubresource=layers, imageExtent=self._shape)
        with self._queue.lock:
            commands = self._queue.next_command()
            self._change_layout(commands, constants.IMAGE_LAYOUT_UNDEFINED, _WRITABLE)
            self._queue.logical.vk.CmdCopyBufferToImage(commands, source, self._image, _WRITABLE, 1, region)
            self._change_layout(commands, _WRITABLE, _READABLE)

    def _change_layout(self, commands: ctypes.c_void_p, old: int, new: int) -> None:
        barrier = structures.ImageMemoryBarrier(
            srcAccessMask=WRITES,
            dstAccessMask=ACCESSES,
            oldLayout=old,
            newLayout=new,
            srcQueueFamilyIndex=constants.QUEUE_FAMILY_IGNORED,
            dstQueueFamilyIndex=constants.QUEUE_FAMILY_IGNORED,
            image=self._image,
            subresourceRange=_ALL_TEXELS,
        )
        self._queue.logical.vk.CmdPipelineBarrier(commands, STAGES, STAGES, 0, 0, None, 0, None, 1, barrier)


class ImageBindings:
    """Binds a stage's images: the nth at binding n of set 0.

    A set may not change while queued work uses it, and the handle of a destroyed view may come back for another. So a
    set serves one batch and one choice of images.
    """

    def __init__(self, queue: Queue, sampler: int, count: int) -> None:
        self._queue = queue
        self._sampler = sampler
        self._count = count
        binding = structures.DescriptorSetLayoutBinding
        stage = constants.SHADER_STAGE_COMPUTE_BIT
        bindings = [
            binding(binding=n, descriptorType=_SAMPLED, descriptorCount=1, stageFlags=stage) for n in range(count)
        ]
        self.layout = queue.logical.create(
            "DescriptorSetLayout", bindingCount=count, pBindings=structures.array_of(binding, *bindings)
        )
        self._made_for: tuple[int, Sequence[int]] | None = None
        self._set = ctypes.c_uint64()

    def bind(self, commands: ctypes.c_void_p, pipeline_layout: int, views: Sequence[int]) -> None:
        """Record the binding of some images, in the queue's open batch."""
        if self._made_for != (self._queue.latest, views):
            self._set = ctypes.c_uint64(self._new_set(views))
            self._made_for = self._queue.latest, views
        self._queue.logical.vk.CmdBindDescriptorSets(
            commands, constants.PIPELINE_BIND_POINT_COMPUTE, pipeline_layout, 0, 1, ctypes.byref(self._set), 0, None
        )

    def _new_set(self, views: Sequence[int]) -> int:
        logical = self._queue.logical
        size = structures.DescriptorPoolSize(type=_SAMPLED, descriptorCount=self._count)
        pool = logical.create("DescriptorPool", maxSets=1, poolSizeCount=1, pPoolSizes=size)
        self._queue.retire(logical.destroyer("DescriptorPool", pool))
        request = structures.DescriptorSetAllocateInfo(
            descriptorPool=pool, descriptorSetCount=1, pSetLayouts=ctypes.c_uint64(self.layout)
        )
        handle = output_of(logical.vk.AllocateDescriptorSets, logical.handle, request)
        for binding, view in enumerate(views):
            image = structures.DescriptorImageInfo(sampler=self._sampler, imageView=view, imageLayout=_READABLE)
            write = structures.WriteDescriptorSet(
                dstSet=handle, dstBinding=binding, descriptorCount=1, descriptorType=_SAMPLED, pImageInfo=image
            )
            logical.vk.UpdateDescriptorSets(logical.handle, 1, write, 0, None)
        return handle
