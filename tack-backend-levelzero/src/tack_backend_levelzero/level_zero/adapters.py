"""The GPUs that Level Zero's drivers offer, and what they report of each."""

from __future__ import annotations

import ctypes
import functools
import threading
from ctypes import c_uint32, c_void_p
from typing import Any

from tack.plugin import DriverMissing
from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.loader import FOLLOWS_HANDLES, GUARD, created, filled, listed, ze
from tack_backend_levelzero.level_zero.target import Gpu

_INTEL = 0x8086
_ATOMIC_ADD = api.ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | api.ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD


@functools.cache
def find_adapters() -> list[Adapter]:
    """Return Intel's GPUs in the drivers' order, which is SYCL's too. Raise DriverMissing if no driver starts."""
    initialize = ze.zeInit
    GUARD.start()
    try:
        initialize(api.ZE_INIT_FLAG_GPU_ONLY)
    except RuntimeError as error:
        raise DriverMissing(
            "the Level Zero loader found no driver with a GPU. Install Intel's (on Ubuntu: apt install "
            "libze-intel-gpu1), and on Linux check that you may open /dev/dri/renderD*, which takes the group 'render'."
        ) from error
    drivers = map(Driver, listed(c_void_p, ze.zeDriverGet))
    adapters = (Adapter(driver, handle) for driver in drivers for handle in driver.gpus())
    return [adapter for adapter in adapters if adapter.module.spirvVersionSupported]


class Driver:
    """One driver, and the context in which all its GPUs' memory lies."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        version = divmod(filled(c_uint32, ze.zeDriverGetApiVersion, handle).value, 1 << 16)
        self.extensions = {each.name for each in listed(api.Extension, ze.zeDriverGetExtensionProperties, handle)}
        #: Whether a command list can keep its commands in order without barriers.
        self.keeps_order = version >= (1, 9)
        #: Whether it has a default context, which SYCL's libraries use too, and can wait for all of a GPU's queues.
        self.is_shared = version >= (1, 14) and hasattr(ze, "zeDriverGetDefaultContext")
        self._lock = threading.Lock()
        self._context: int | None = None

    def gpus(self) -> list[int]:
        """Return the handles of the devices for which libocloc compiles."""
        handles = listed(c_void_p, ze.zeDeviceGet, self._handle)
        return [handle for handle in handles if _is_intel_gpu(handle)]

    def context(self) -> int:
        """Return the context, which is set up on first use and lasts as long as the process."""
        with self._lock:
            if self._context is None:
                default = self.is_shared and not FOLLOWS_HANDLES and ze.zeDriverGetDefaultContext(self._handle)
                self._context = default or created(ze.zeContextCreate, self._handle, api.ContextDescription())
            return self._context


def _is_intel_gpu(handle: int) -> bool:
    properties = filled(api.DeviceProperties, ze.zeDeviceGetProperties, handle)
    return (properties.type, properties.vendorId) == (api.ZE_DEVICE_TYPE_GPU, _INTEL)


class Adapter:
    """One GPU, as its driver describes it."""

    def __init__(self, driver: Driver, handle: int) -> None:
        self.driver = driver
        self.handle = handle
        self.properties = properties = filled(api.DeviceProperties, ze.zeDeviceGetProperties, handle)
        self.images = filled(api.ImageLimits, ze.zeDeviceGetImageProperties, handle)
        self.module, self._atomics = api.ModuleProperties(), api.FloatAtomics()
        if api.ZE_FLOAT_ATOMICS_EXT_NAME in driver.extensions:
            self.module.pNext = ctypes.addressof(self._atomics)
        ze.zeDeviceGetModuleProperties(handle, self.module)
        memories = listed(api.MemoryProperties, ze.zeDeviceGetMemoryProperties, handle)
        #: The size of its first memory, from which Tack allocates.
        self.memory_bytes: int = memories[0].totalSize if memories else properties.maxMemAllocSize
        units = properties.numSlices * properties.numSubslicesPerSlice * properties.numEUsPerSubslice
        self.lanes: int = units * properties.physicalEUSimdWidth

    @property
    def largest_allocation(self) -> int:
        """The most bytes in one piece. The usual limit, often 4 GiB, can be lifted."""
        is_lifted = api.ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME in self.driver.extensions
        return self.memory_bytes if is_lifted else int(self.properties.maxMemAllocSize)

    def compute_group(self) -> int:
        """Return the ordinal of the first group of queues that runs kernels."""
        groups = listed(api.QueueGroup, ze.zeDeviceGetCommandQueueGroupProperties, self.handle)
        return [bool(group.flags & api.ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) for group in groups].index(True)

    def abilities(self) -> Gpu:
        """Return what its kernels can do."""
        compute: Any = filled(api.ComputeProperties, ze.zeDeviceGetComputeProperties, self.handle)
        adding = {"f32": self._atomics.fp32Flags, "f64": self._atomics.fp64Flags}
        return Gpu(
            group_size=min(compute.maxTotalGroupSize, compute.maxGroupSizeX, compute.maxGroupSizeY),
            shared_bytes=compute.maxSharedLocalMemory,
            # A hardware thread usually runs a sub-group twice as wide as its unit.
            resident_threads=2 * self.lanes * self.properties.numThreadsPerEU,
            max_groups=(compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ),
            argument_bytes=self.module.maxArgumentsSize,
            has_f64=bool(self.module.flags & api.ZE_DEVICE_MODULE_FLAG_FP64),
            has_long_atomics=bool(self.module.flags & api.ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
            has_images=all((self.images.maxImageDims3D, self.images.maxSamplers, self.images.maxReadImageArgs)),
            exact_division=bool(self.module.fp32flags & api.ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT),
            keeps_f32_denormals=bool(self.module.fp32flags & api.ZE_DEVICE_FP_FLAG_DENORM),
            adds_atomically=tuple(name for name, flags in adding.items() if flags & _ATOMIC_ADD == _ATOMIC_ADD),
        )
