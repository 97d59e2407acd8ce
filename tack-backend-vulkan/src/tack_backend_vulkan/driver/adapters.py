"""Physical devices: what each reports, and the logical device that is opened on one."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Collection
from typing import Any

from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.commands import Commands, VulkanError, c_strings, list_of, output_of
from tack_backend_vulkan.driver.instance import Instance

_FLOAT_ATOMICS = "VK_EXT_shader_atomic_float"
_MULTIPROCESSORS = "VK_NV_shader_sm_builtins"
#: A driver that lists this, as MoltenVK does, must be opened with it.
_PORTABILITY_SUBSET = "VK_KHR_portability_subset"
_REQUIRED_FEATURES = ("bufferDeviceAddress", "timelineSemaphore")
#: The types of physical device that are real GPUs, the most preferred first.
GPU_TYPES = (
    constants.PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    constants.PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    constants.PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
)


def _named_members(structure: Any) -> list[str]:
    return [name for name in structure.member_types if name not in ("sType", "pNext") and not name.startswith("_")]


class Adapter:
    """A physical device of Vulkan 1.2 or later."""

    def __init__(self, instance: Instance, handle: int) -> None:
        self.instance = instance
        self.handle = handle
        vk = instance.vk
        listed = list_of(structures.ExtensionProperties, vk.EnumerateDeviceExtensionProperties, handle, None)
        self._extensions = {extension.extensionName.decode() for extension in listed}
        self._read_properties()
        chain = self._feature_chain(self._extensions, enabled=())
        vk.GetPhysicalDeviceFeatures2(handle, chain[0])
        #: Those that it has, of the features that `structures` names.
        self.features = frozenset(name for part in chain for name in _named_members(part) if getattr(part, name))
        self.memory = structures.PhysicalDeviceMemoryProperties()
        vk.GetPhysicalDeviceMemoryProperties(handle, self.memory)
        texels = structures.FormatProperties()
        vk.GetPhysicalDeviceFormatProperties(handle, constants.FORMAT_R32_SFLOAT, texels)
        self.filters_f32 = bool(texels.optimalTilingFeatures & constants.FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT)
        families = list_of(structures.QueueFamilyProperties, vk.GetPhysicalDeviceQueueFamilyProperties, handle)
        computing = (n for n, family in enumerate(families) if family.queueFlags & constants.QUEUE_COMPUTE_BIT)
        self.queue_family = next(computing, None)

    def _read_properties(self) -> None:
        self.multiprocessors = structures.PhysicalDeviceShaderSMBuiltinsPropertiesNV()
        known = self.multiprocessors if _MULTIPROCESSORS in self._extensions else None
        self.driver = structures.PhysicalDeviceDriverProperties(pNext=known)
        self.subgroups = structures.PhysicalDeviceSubgroupProperties(pNext=self.driver)
        floats = structures.PhysicalDeviceFloatControlsProperties(pNext=self.subgroups)
        allocations = structures.PhysicalDeviceMaintenance3Properties(pNext=floats)
        everything = structures.PhysicalDeviceProperties2(pNext=allocations)
        self.instance.vk.GetPhysicalDeviceProperties2(self.handle, everything)
        self.name: str = everything.properties.deviceName.decode(errors="replace")
        self.type: int = everything.properties.deviceType
        self.limits = everything.properties.limits
        self.largest_allocation: int = allocations.maxMemoryAllocationSize
        self.float_controls = frozenset(name for name in _named_members(floats) if getattr(floats, name))

    @staticmethod
    def _feature_chain(extensions: Collection[str], enabled: Collection[str]) -> list[Any]:
        kinds = [
            structures.PhysicalDeviceFeatures2,
            structures.PhysicalDeviceVulkan11Features,
            structures.PhysicalDeviceVulkan12Features,
            *([structures.PhysicalDeviceShaderAtomicFloatFeaturesEXT] if _FLOAT_ATOMICS in extensions else []),
        ]
        chain: list[Any] = [None]
        for kind in reversed(kinds):
            chain.insert(0, kind(pNext=chain[0], **{name: name in enabled for name in _named_members(kind)}))
        return chain[:-1]

    @property
    def is_usable(self) -> bool:
        """Whether it can compute, on arrays that are passed by address."""
        return self.queue_family is not None and self.features.issuperset(_REQUIRED_FEATURES)

    @property
    def memory_bytes(self) -> int:
        """The size of the device's own memory."""
        heaps = self.memory.memoryHeaps[: self.memory.memoryHeapCount]
        return max(int(heap.size) for heap in heaps if heap.flags & constants.MEMORY_HEAP_DEVICE_LOCAL_BIT)

    def open(self, features: Collection[str]) -> LogicalDevice:
        """Create a logical device with one queue, and with no optional feature but these."""
        extensions = self._extensions & {_FLOAT_ATOMICS, _PORTABILITY_SUBSET}
        queue = structures.DeviceQueueCreateInfo(
            queueFamilyIndex=self.queue_family, queueCount=1, pQueuePriorities=ctypes.c_float(1)
        )
        request = structures.DeviceCreateInfo(
            pNext=self._feature_chain(extensions, {*features, *_REQUIRED_FEATURES})[0],
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=c_strings(*extensions),
        )
        return LogicalDevice(self, output_of(self.instance.vk.CreateDevice, self.handle, request, None))


class LogicalDevice:
    """An opened adapter, which lasts as long as the process."""

    def __init__(self, adapter: Adapter, handle: int) -> None:
        self.adapter = adapter
        self.handle = handle
        self.vk = Commands(handle, is_device=True)

    def create(self, kind: str, **members: Any) -> int:
        """Create an object of a kind such as "Buffer", from the members of its `CreateInfo`."""
        request = getattr(structures, f"{kind}CreateInfo")(**members)
        return output_of(getattr(self.vk, f"Create{kind}"), self.handle, request, None)

    def destroyer(self, kind: str, handle: int) -> Callable[[], None]:
        """Return a function that destroys an object, or frees "Memory"."""
        command = self.vk.FreeMemory if kind == "Memory" else getattr(self.vk, f"Destroy{kind}")
        return functools.partial(command, self.handle, handle, None)


def find_adapters(instance: Instance) -> list[Adapter]:
    """Return the usable physical devices: discrete GPUs first, and CPUs last."""
    try:
        handles = list_of(ctypes.c_void_p, instance.vk.EnumeratePhysicalDevices, instance.handle)
    except VulkanError as error:
        # The loader says this if no driver has a device.
        if error.code == constants.ERROR_INITIALIZATION_FAILED:
            return []
        raise
    adapters = [Adapter(instance, handle) for handle in handles if _is_recent(instance, handle)]
    return sorted((adapter for adapter in adapters if adapter.is_usable), key=_rank)


def _is_recent(instance: Instance, handle: int) -> bool:
    properties = structures.PhysicalDeviceProperties()
    instance.vk.GetPhysicalDeviceProperties(handle, properties)
    return bool(properties.apiVersion >= constants.API_VERSION_1_2)


def _rank(adapter: Adapter) -> int:
    return (*GPU_TYPES, adapter.type).index(adapter.type)
