"""The part of `ze_api.h` that Tack uses, under the header's own names. The tests hold all of it to that header."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_char, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

ZE_INIT_FLAG_GPU_ONLY = 1
ZE_DEVICE_TYPE_GPU = 1
ZE_DEVICE_PROPERTY_FLAG_INTEGRATED = 1
ZE_DEVICE_MODULE_FLAG_FP64 = 2
ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS = 4
ZE_DEVICE_FP_FLAG_DENORM = 1
ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT = 1 << 6
ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD = 2
ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD = 1 << 17
ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1
ZE_COMMAND_QUEUE_FLAG_IN_ORDER = 2
ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2
ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1
ZE_EVENT_SCOPE_FLAG_HOST = 4
ZE_MEMORY_TYPE_UNKNOWN = 0
ZE_MEMORY_TYPE_DEVICE = 2
ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE = 1
ZE_IMAGE_TYPE_3D = 4
ZE_IMAGE_FORMAT_LAYOUT_32 = 2
ZE_IMAGE_FORMAT_TYPE_FLOAT = 4
ZE_IMAGE_FORMAT_SWIZZLE_R = 0
ZE_IMAGE_FORMAT_SWIZZLE_0 = 4
ZE_IMAGE_FORMAT_SWIZZLE_1 = 5
ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR = 2
ZE_MODULE_FORMAT_IL_SPIRV = 0
ZE_FLOAT_ATOMICS_EXT_NAME = b"ZE_extension_float_atomics"
ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME = b"ZE_experimental_relaxed_allocation_limits"


class Result(IntEnum):
    """The values of `ze_result_t` that Tack's calls can give, without `ZE_RESULT_`."""

    SUCCESS = 0
    ERROR_DEVICE_LOST = 0x70000001
    ERROR_OUT_OF_HOST_MEMORY = 0x70000002
    ERROR_OUT_OF_DEVICE_MEMORY = 0x70000003
    ERROR_MODULE_BUILD_FAILURE = 0x70000004
    ERROR_DEPENDENCY_UNAVAILABLE = 0x70020000
    ERROR_UNINITIALIZED = 0x78000001
    ERROR_UNSUPPORTED_FEATURE = 0x78000003
    ERROR_INVALID_ARGUMENT = 0x78000004
    ERROR_INVALID_NULL_HANDLE = 0x78000005
    ERROR_HANDLE_OBJECT_IN_USE = 0x78000006
    ERROR_INVALID_NULL_POINTER = 0x78000007
    ERROR_INVALID_SIZE = 0x78000008
    ERROR_UNSUPPORTED_SIZE = 0x78000009
    ERROR_INVALID_SYNCHRONIZATION_OBJECT = 0x7800000B
    ERROR_INVALID_ENUMERATION = 0x7800000C
    ERROR_UNSUPPORTED_IMAGE_FORMAT = 0x7800000E
    ERROR_INVALID_KERNEL_NAME = 0x78000011
    ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x78000013
    ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x78000015
    ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 0x78000016
    ERROR_UNKNOWN = 0x7FFFFFFE


def _struct(name: str, kind: int | None, *groups: tuple[Any, str]) -> Any:
    """Return a struct's class. Each group is a type and its members' names. `kind` is the struct's `stype`, if any."""
    header = () if kind is None else ((c_uint32, "stype"), (c_void_p, "pNext"))
    members = [(member, of_type) for of_type, names in (*header, *groups) for member in names.split()]
    defaults = {} if kind is None else {"stype": kind}

    def initialize(self: Structure, **values: Any) -> None:
        if unknown := values.keys() - dict(members).keys():
            raise TypeError(f"{name} has no member {min(unknown)}")
        Structure.__init__(self, **defaults, **values)

    return type(name, (Structure,), {"_fields_": members, "__init__": initialize})


_NAME, _UUID = c_char * 256, c_uint8 * 16

Extension = _struct("ze_driver_extension_properties_t", None, (_NAME, "name"), (c_uint32, "version"))
DeviceProperties = _struct(
    "ze_device_properties_t",
    0x3,
    (c_uint32, "type vendorId deviceId flags subdeviceId coreClockRate"),
    (c_uint64, "maxMemAllocSize"),
    (c_uint32, "maxHardwareContexts maxCommandQueuePriority numThreadsPerEU physicalEUSimdWidth"),
    (c_uint32, "numEUsPerSubslice numSubslicesPerSlice numSlices"),
    (c_uint64, "timerResolution"),
    (c_uint32, "timestampValidBits kernelTimestampValidBits"),
    (_UUID, "uuid"),
    (_NAME, "name"),
)
ComputeProperties = _struct(
    "ze_device_compute_properties_t",
    0x4,
    (c_uint32, "maxTotalGroupSize maxGroupSizeX maxGroupSizeY maxGroupSizeZ"),
    (c_uint32, "maxGroupCountX maxGroupCountY maxGroupCountZ maxSharedLocalMemory numSubGroupSizes"),
    (c_uint32 * 8, "subGroupSizes"),
)
ModuleProperties = _struct(
    "ze_device_module_properties_t",
    0x5,
    (c_uint32, "spirvVersionSupported flags fp16flags fp32flags fp64flags maxArgumentsSize printfBufferSize"),
    (_UUID, "nativeKernelSupported"),
)
FloatAtomics = _struct("ze_float_atomic_ext_properties_t", 0x10003, (c_uint32, "fp16Flags fp32Flags fp64Flags"))
QueueGroup = _struct(
    "ze_command_queue_group_properties_t",
    0x6,
    (c_uint32, "flags"),
    (c_size_t, "maxMemoryFillPatternSize"),
    (c_uint32, "numQueues"),
)
MemoryProperties = _struct(
    "ze_device_memory_properties_t",
    0x7,
    (c_uint32, "flags maxClockRate maxBusWidth"),
    (c_uint64, "totalSize"),
    (_NAME, "name"),
)
ImageLimits = _struct(
    "ze_device_image_properties_t",
    0xA,
    (c_uint32, "maxImageDims1D maxImageDims2D maxImageDims3D"),
    (c_uint64, "maxImageBufferSize"),
    (c_uint32, "maxImageArraySlices maxSamplers maxReadImageArgs maxWriteImageArgs"),
)
ContextDescription = _struct("ze_context_desc_t", 0xD, (c_uint32, "flags"))
QueueDescription = _struct("ze_command_queue_desc_t", 0xE, (c_uint32, "ordinal index flags mode priority"))
EventPoolDescription = _struct("ze_event_pool_desc_t", 0x10, (c_uint32, "flags count"))
EventDescription = _struct("ze_event_desc_t", 0x11, (c_uint32, "index signal wait"))
ImageFormat = _struct("ze_image_format_t", None, (c_uint32, "layout type x y z w"))
ImageDescription = _struct(
    "ze_image_desc_t",
    0x13,
    (c_uint32, "flags type"),
    (ImageFormat, "format"),
    (c_uint64, "width"),
    (c_uint32, "height depth arraylevels miplevels"),
)
ImageProperties = _struct("ze_image_properties_t", 0x14, (c_uint32, "samplerFilterFlags"))
DeviceAllocation = _struct("ze_device_mem_alloc_desc_t", 0x15, (c_uint32, "flags ordinal"))
HostAllocation = _struct("ze_host_mem_alloc_desc_t", 0x16, (c_uint32, "flags"))
RelaxedLimits = _struct("ze_relaxed_allocation_limits_exp_desc_t", 0x20001, (c_uint32, "flags"))
AllocationProperties = _struct("ze_memory_allocation_properties_t", 0x17, (c_uint32, "type"), (c_uint64, "id pageSize"))
ModuleDescription = _struct(
    "ze_module_desc_t",
    0x1B,
    (c_uint32, "format"),
    (c_size_t, "inputSize"),
    (c_char_p, "pInputModule pBuildFlags"),
    (c_void_p, "pConstants"),
)
KernelDescription = _struct("ze_kernel_desc_t", 0x1D, (c_uint32, "flags"), (c_char_p, "pKernelName"))
GroupCount = _struct("ze_group_count_t", None, (c_uint32, "groupCountX groupCountY groupCountZ"))

_HANDLE = _ADDRESS = c_void_p
_HANDLES, _COUNT = POINTER(c_void_p), POINTER(c_uint32)
#: An event to signal, and the events to wait for.
_EVENTS = (_HANDLE, c_uint32, _HANDLES)

#: The parameters of each function. All but `zeDriverGetDefaultContext` return a `ze_result_t`.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "zeInit": (c_uint32,),
    "zeDriverGet": (_COUNT, _HANDLES),
    "zeDriverGetApiVersion": (_HANDLE, _COUNT),
    "zeDriverGetExtensionProperties": (_HANDLE, _COUNT, POINTER(Extension)),
    "zeDriverGetDefaultContext": (_HANDLE,),
    "zeDeviceGet": (_HANDLE, _COUNT, _HANDLES),
    "zeDeviceGetProperties": (_HANDLE, POINTER(DeviceProperties)),
    "zeDeviceGetComputeProperties": (_HANDLE, POINTER(ComputeProperties)),
    "zeDeviceGetModuleProperties": (_HANDLE, POINTER(ModuleProperties)),
    "zeDeviceGetCommandQueueGroupProperties": (_HANDLE, _COUNT, POINTER(QueueGroup)),
    "zeDeviceGetMemoryProperties": (_HANDLE, _COUNT, POINTER(MemoryProperties)),
    "zeDeviceGetImageProperties": (_HANDLE, POINTER(ImageLimits)),
    "zeDeviceSynchronize": (_HANDLE,),
    "zeContextCreate": (_HANDLE, POINTER(ContextDescription), _HANDLES),
    "zeContextMakeMemoryResident": (_HANDLE, _HANDLE, _ADDRESS, c_size_t),
    "zeCommandListCreateImmediate": (_HANDLE, _HANDLE, POINTER(QueueDescription), _HANDLES),
    "zeCommandListReset": (_HANDLE,),
    "zeCommandListAppendBarrier": (_HANDLE, *_EVENTS),
    "zeCommandListAppendMemoryCopy": (_HANDLE, _ADDRESS, _ADDRESS, c_size_t, *_EVENTS),
    "zeCommandListAppendImageCopyFromMemory": (_HANDLE, _HANDLE, _ADDRESS, _ADDRESS, *_EVENTS),
    "zeCommandListAppendLaunchKernel": (_HANDLE, _HANDLE, POINTER(GroupCount), *_EVENTS),
    "zeEventPoolCreate": (_HANDLE, POINTER(EventPoolDescription), c_uint32, _HANDLES, _HANDLES),
    "zeEventCreate": (_HANDLE, POINTER(EventDescription), _HANDLES),
    "zeEventHostSynchronize": (_HANDLE, c_uint64),
    "zeEventHostReset": (_HANDLE,),
    "zeMemAllocDevice": (_HANDLE, POINTER(DeviceAllocation), c_size_t, c_size_t, _HANDLE, _HANDLES),
    "zeMemAllocHost": (_HANDLE, POINTER(HostAllocation), c_size_t, c_size_t, _HANDLES),
    "zeMemFree": (_HANDLE, _ADDRESS),
    "zeMemGetAllocProperties": (_HANDLE, _ADDRESS, POINTER(AllocationProperties), _HANDLES),
    "zeMemGetAddressRange": (_HANDLE, _ADDRESS, _HANDLES, POINTER(c_size_t)),
    "zeImageGetProperties": (_HANDLE, POINTER(ImageDescription), POINTER(ImageProperties)),
    "zeImageCreate": (_HANDLE, _HANDLE, POINTER(ImageDescription), _HANDLES),
    "zeImageDestroy": (_HANDLE,),
    "zeModuleCreate": (_HANDLE, _HANDLE, POINTER(ModuleDescription), _HANDLES, _HANDLES),
    "zeModuleDestroy": (_HANDLE,),
    "zeModuleBuildLogGetString": (_HANDLE, POINTER(c_size_t), c_char_p),
    "zeModuleBuildLogDestroy": (_HANDLE,),
    "zeKernelCreate": (_HANDLE, POINTER(KernelDescription), _HANDLES),
    "zeKernelDestroy": (_HANDLE,),
    "zeKernelSetGroupSize": (_HANDLE, c_uint32, c_uint32, c_uint32),
    "zeKernelSetArgumentValue": (_HANDLE, c_uint32, c_size_t, _ADDRESS),
}
