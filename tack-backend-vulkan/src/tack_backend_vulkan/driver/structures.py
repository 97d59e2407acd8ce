"""Vulkan's structures, each named as in `vulkan_core.h` without its `Vk`. A test holds them to that header."""

from __future__ import annotations

import ctypes
from typing import Any

_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "u32": ctypes.c_uint32,
    "u64": ctypes.c_uint64,
    "float": ctypes.c_float,
    "size": ctypes.c_size_t,
    "handle": ctypes.c_uint64,
    "pointer": ctypes.c_void_p,
}


class Structure(ctypes.Structure):
    """A structure that fills in its own `sType`, and keeps alive the ctypes objects given for its pointers."""

    structure_type: int | None = None
    member_types: dict[str, Any]

    def __init__(self, **members: Any) -> None:
        super().__init__()
        self._pointed_to = list(members.values())
        if self.structure_type is not None:
            self.sType = self.structure_type
        for name, value in members.items():
            is_object = self.member_types[name] is ctypes.c_void_p and not isinstance(value, int | None)
            setattr(self, name, ctypes.addressof(value) if is_object else value)


def _declare(name: str, structure_type: int | None, declaration: str) -> Any:
    """Make a structure from text such as "u32 a b[3]; pointer c". A name that starts with _ stands for unused ones."""
    members = {} if structure_type is None else {"sType": _TYPES["u32"], "pNext": _TYPES["pointer"]}
    for type_name, *declarators in map(str.split, declaration.split(";")):
        for member, _, length in (declarator.rstrip("]").partition("[") for declarator in declarators):
            members[member] = _TYPES[type_name] * int(length) if length else _TYPES[type_name]
    namespace = {"_fields_": list(members.items()), "structure_type": structure_type, "member_types": members}
    _TYPES[name] = type(name, (Structure,), namespace)
    return _TYPES[name]


def array_of(item_type: Any, *items: Any) -> Any:
    """Return a C array."""
    return (item_type * len(items))(*items)


# Instances and devices
ApplicationInfo = _declare(
    "ApplicationInfo",
    0,
    "pointer pApplicationName; u32 applicationVersion; pointer pEngineName; u32 engineVersion apiVersion",
)
InstanceCreateInfo = _declare(
    "InstanceCreateInfo",
    1,
    "u32 flags; pointer pApplicationInfo; u32 enabledLayerCount; pointer ppEnabledLayerNames; u32 "
    "enabledExtensionCount; pointer ppEnabledExtensionNames",
)
DebugUtilsMessengerCreateInfoEXT = _declare(
    "DebugUtilsMessengerCreateInfoEXT",
    1000128004,
    "u32 flags messageSeverity messageType; pointer pfnUserCallback pUserData",
)
DebugUtilsMessengerCallbackDataEXT = _declare(
    "DebugUtilsMessengerCallbackDataEXT",
    1000128003,
    "u32 flags; pointer pMessageIdName; u32 messageIdNumber; pointer pMessage; size _labels_and_objects[6]",
)
ExtensionProperties = _declare("ExtensionProperties", None, "char extensionName[256]; u32 specVersion")
QueueFamilyProperties = _declare("QueueFamilyProperties", None, "u32 queueFlags _rest[5]")
DeviceQueueCreateInfo = _declare(
    "DeviceQueueCreateInfo", 2, "u32 flags queueFamilyIndex queueCount; pointer pQueuePriorities"
)
DeviceCreateInfo = _declare(
    "DeviceCreateInfo",
    3,
    "u32 flags queueCreateInfoCount; pointer pQueueCreateInfos; u32 enabledLayerCount; pointer "
    "ppEnabledLayerNames; u32 enabledExtensionCount; pointer ppEnabledExtensionNames pEnabledFeatures",
)

# Properties and features
PhysicalDeviceLimits = _declare(
    "PhysicalDeviceLimits",
    None,
    "u32 _flat_images[2] maxImageDimension3D _images_and_buffers[5] maxPushConstantsSize _counts[2]; u64 "
    "_sparse[2]; u32 _descriptors_and_graphics[38] maxComputeSharedMemorySize maxComputeWorkGroupCount[3] "
    "maxComputeWorkGroupInvocations maxComputeWorkGroupSize[3] subPixelPrecisionBits subTexelPrecisionBits; u64 "
    "_rest[31]",
)
PhysicalDeviceProperties = _declare(
    "PhysicalDeviceProperties",
    None,
    "u32 apiVersion driverVersion vendorID deviceID deviceType; char deviceName[256] pipelineCacheUUID[16]; "
    "PhysicalDeviceLimits limits; u32 _sparse[5]",
)
PhysicalDeviceProperties2 = _declare("PhysicalDeviceProperties2", 1000059001, "PhysicalDeviceProperties properties")
PhysicalDeviceDriverProperties = _declare(
    "PhysicalDeviceDriverProperties",
    1000196000,
    "u32 driverID; char driverName[256] driverInfo[256] conformanceVersion[4]",
)
PhysicalDeviceSubgroupProperties = _declare(
    "PhysicalDeviceSubgroupProperties",
    1000094000,
    "u32 subgroupSize supportedStages supportedOperations quadOperationsInAllStages",
)
PhysicalDeviceMaintenance3Properties = _declare(
    "PhysicalDeviceMaintenance3Properties", 1000168000, "u32 maxPerSetDescriptors; u64 maxMemoryAllocationSize"
)
PhysicalDeviceFloatControlsProperties = _declare(
    "PhysicalDeviceFloatControlsProperties",
    1000197000,
    "u32 _independence[3] shaderSignedZeroInfNanPreserveFloat32 shaderSignedZeroInfNanPreserveFloat64 "
    "_denormals[7] shaderRoundingModeRTEFloat32 shaderRoundingModeRTEFloat64 _towards_zero[3]",
)
PhysicalDeviceShaderSMBuiltinsPropertiesNV = _declare(
    "PhysicalDeviceShaderSMBuiltinsPropertiesNV", 1000154001, "u32 shaderSMCount shaderWarpsPerSM"
)
PhysicalDeviceFeatures2 = _declare(
    "PhysicalDeviceFeatures2", 1000059000, "u32 _graphics[39] shaderFloat64 shaderInt64 shaderInt16 _rest[13]"
)
PhysicalDeviceVulkan11Features = _declare(
    "PhysicalDeviceVulkan11Features", 49, "u32 storageBuffer16BitAccess _rest[11]"
)
PhysicalDeviceVulkan12Features = _declare(
    "PhysicalDeviceVulkan12Features",
    51,
    "u32 _graphics[2] storageBuffer8BitAccess _other_storage[2] shaderBufferInt64Atomics shaderSharedInt64Atomics"
    " shaderFloat16 shaderInt8 _descriptors_and_layouts[25] shaderSubgroupExtendedTypes _images_and_queries[2] "
    "timelineSemaphore bufferDeviceAddress _rest[8]",
)
PhysicalDeviceShaderAtomicFloatFeaturesEXT = _declare(
    "PhysicalDeviceShaderAtomicFloatFeaturesEXT",
    1000260000,
    "u32 shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics "
    "shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd "
    "shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd _images[4]",
)
FormatProperties = _declare("FormatProperties", None, "u32 linearTilingFeatures optimalTilingFeatures bufferFeatures")

# Memory
MemoryType = _declare("MemoryType", None, "u32 propertyFlags heapIndex")
MemoryHeap = _declare("MemoryHeap", None, "u64 size; u32 flags")
PhysicalDeviceMemoryProperties = _declare(
    "PhysicalDeviceMemoryProperties",
    None,
    "u32 memoryTypeCount; MemoryType memoryTypes[32]; u32 memoryHeapCount; MemoryHeap memoryHeaps[16]",
)
MemoryRequirements = _declare("MemoryRequirements", None, "u64 size alignment; u32 memoryTypeBits")
MemoryAllocateInfo = _declare("MemoryAllocateInfo", 5, "u64 allocationSize; u32 memoryTypeIndex")
MemoryAllocateFlagsInfo = _declare("MemoryAllocateFlagsInfo", 1000060000, "u32 flags deviceMask")
BufferCreateInfo = _declare(
    "BufferCreateInfo",
    12,
    "u32 flags; u64 size; u32 usage sharingMode queueFamilyIndexCount; pointer pQueueFamilyIndices",
)
BufferDeviceAddressInfo = _declare("BufferDeviceAddressInfo", 1000244001, "handle buffer")
BufferCopy = _declare("BufferCopy", None, "u64 srcOffset dstOffset size")

# Queues
SemaphoreCreateInfo = _declare("SemaphoreCreateInfo", 9, "u32 flags")
SemaphoreTypeCreateInfo = _declare("SemaphoreTypeCreateInfo", 1000207002, "u32 semaphoreType; u64 initialValue")
SemaphoreWaitInfo = _declare("SemaphoreWaitInfo", 1000207004, "u32 flags semaphoreCount; pointer pSemaphores pValues")
TimelineSemaphoreSubmitInfo = _declare(
    "TimelineSemaphoreSubmitInfo",
    1000207003,
    "u32 waitSemaphoreValueCount; pointer pWaitSemaphoreValues; u32 signalSemaphoreValueCount; pointer "
    "pSignalSemaphoreValues",
)
SubmitInfo = _declare(
    "SubmitInfo",
    4,
    "u32 waitSemaphoreCount; pointer pWaitSemaphores pWaitDstStageMask; u32 commandBufferCount; pointer "
    "pCommandBuffers; u32 signalSemaphoreCount; pointer pSignalSemaphores",
)
CommandPoolCreateInfo = _declare("CommandPoolCreateInfo", 39, "u32 flags queueFamilyIndex")
CommandBufferAllocateInfo = _declare(
    "CommandBufferAllocateInfo", 40, "handle commandPool; u32 level commandBufferCount"
)
CommandBufferBeginInfo = _declare("CommandBufferBeginInfo", 42, "u32 flags; pointer pInheritanceInfo")
MemoryBarrier = _declare("MemoryBarrier", 46, "u32 srcAccessMask dstAccessMask")

# Pipelines
ShaderModuleCreateInfo = _declare("ShaderModuleCreateInfo", 16, "u32 flags; size codeSize; pointer pCode")
PushConstantRange = _declare("PushConstantRange", None, "u32 stageFlags offset size")
PipelineLayoutCreateInfo = _declare(
    "PipelineLayoutCreateInfo",
    30,
    "u32 flags setLayoutCount; pointer pSetLayouts; u32 pushConstantRangeCount; pointer pPushConstantRanges",
)
PipelineShaderStageCreateInfo = _declare(
    "PipelineShaderStageCreateInfo", 18, "u32 flags stage; handle module; pointer pName pSpecializationInfo"
)
ComputePipelineCreateInfo = _declare(
    "ComputePipelineCreateInfo",
    29,
    "u32 flags; PipelineShaderStageCreateInfo stage; handle layout basePipelineHandle; u32 basePipelineIndex",
)

# Images and their descriptors
ImageCreateInfo = _declare(
    "ImageCreateInfo",
    14,
    "u32 flags imageType format extent[3] mipLevels arrayLayers samples tiling usage sharingMode "
    "queueFamilyIndexCount; pointer pQueueFamilyIndices; u32 initialLayout",
)
ImageSubresourceRange = _declare(
    "ImageSubresourceRange", None, "u32 aspectMask baseMipLevel levelCount baseArrayLayer layerCount"
)
ImageSubresourceLayers = _declare("ImageSubresourceLayers", None, "u32 aspectMask mipLevel baseArrayLayer layerCount")
ImageViewCreateInfo = _declare(
    "ImageViewCreateInfo",
    15,
    "u32 flags; handle image; u32 viewType format components[4]; ImageSubresourceRange subresourceRange",
)
ImageMemoryBarrier = _declare(
    "ImageMemoryBarrier",
    45,
    "u32 srcAccessMask dstAccessMask oldLayout newLayout srcQueueFamilyIndex dstQueueFamilyIndex; handle image; "
    "ImageSubresourceRange subresourceRange",
)
BufferImageCopy = _declare(
    "BufferImageCopy",
    None,
    "u64 bufferOffset; u32 bufferRowLength bufferImageHeight; ImageSubresourceLayers imageSubresource; u32 "
    "imageOffset[3] imageExtent[3]",
)
SamplerCreateInfo = _declare(
    "SamplerCreateInfo", 31, "u32 flags magFilter minFilter mipmapMode addressModeU addressModeV addressModeW _rest[9]"
)
DescriptorSetLayoutBinding = _declare(
    "DescriptorSetLayoutBinding",
    None,
    "u32 binding descriptorType descriptorCount stageFlags; pointer pImmutableSamplers",
)
DescriptorSetLayoutCreateInfo = _declare(
    "DescriptorSetLayoutCreateInfo", 32, "u32 flags bindingCount; pointer pBindings"
)
DescriptorPoolSize = _declare("DescriptorPoolSize", None, "u32 type descriptorCount")
DescriptorPoolCreateInfo = _declare(
    "DescriptorPoolCreateInfo", 33, "u32 flags maxSets poolSizeCount; pointer pPoolSizes"
)
DescriptorSetAllocateInfo = _declare(
    "DescriptorSetAllocateInfo", 34, "handle descriptorPool; u32 descriptorSetCount; pointer pSetLayouts"
)
DescriptorImageInfo = _declare("DescriptorImageInfo", None, "handle sampler imageView; u32 imageLayout")
WriteDescriptorSet = _declare(
    "WriteDescriptorSet",
    35,
    "handle dstSet; u32 dstBinding dstArrayElement descriptorCount descriptorType; pointer pImageInfo pBufferInfo"
    " pTexelBufferView",
)
