"""Vulkan's loader and commands, and its errors as exceptions."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from tack.plugin import DriverMissing, ForkGuard
from tack_backend_vulkan.driver import constants

GUARD = ForkGuard("vulkan")

#: For each system: where its loader may be, and how to get one. macOS does not search where it is usually put.
LOADERS = {
    "linux": (
        ["libvulkan.so.1"],
        "Install it and your GPU vendor's driver (on Debian and Ubuntu: apt install libvulkan1, and "
        "mesa-vulkan-drivers for AMD, Intel or the CPU).",
    ),
    "win32": (["vulkan-1.dll"], "It comes with your GPU vendor's driver."),
    "darwin": (
        [f"{folder}libvulkan.1.dylib" for folder in ("", "/opt/homebrew/lib/", "/usr/local/lib/")],
        "Install it and MoltenVK (brew install vulkan-loader molten-vk).",
    ),
}

#: A pointer or a dispatchable handle, 64 bits or any other handle, 32 bits, a VkResult, and nothing.
C_TYPES: dict[str, Any] = {"p": ctypes.c_void_p, "Q": ctypes.c_uint64, "I": ctypes.c_uint32, "r": ctypes.c_int32}
C_TYPES["v"] = None

#: The result and then the parameters of each command, by its name without `vk`.
SIGNATURES = {
    "EnumerateInstanceExtensionProperties": "r ppp",
    "CreateInstance": "r ppp",
    "CreateDebugUtilsMessengerEXT": "r pppp",
    "EnumeratePhysicalDevices": "r ppp",
    "EnumerateDeviceExtensionProperties": "r pppp",
    "GetPhysicalDeviceProperties": "v pp",
    "GetPhysicalDeviceProperties2": "v pp",
    "GetPhysicalDeviceFeatures2": "v pp",
    "GetPhysicalDeviceMemoryProperties": "v pp",
    "GetPhysicalDeviceFormatProperties": "v pIp",
    "GetPhysicalDeviceQueueFamilyProperties": "v ppp",
    "CreateDevice": "r pppp",
    "GetDeviceQueue": "v pIIp",
    "AllocateMemory": "r pppp",
    "FreeMemory": "v pQp",
    "MapMemory": "r pQQQIp",
    "GetBufferDeviceAddress": "Q pp",
    "AllocateCommandBuffers": "r ppp",
    "ResetCommandPool": "r pQI",
    "BeginCommandBuffer": "r pp",
    "EndCommandBuffer": "r p",
    "QueueSubmit": "r pIpQ",
    "WaitSemaphores": "r ppQ",
    "GetSemaphoreCounterValue": "r pQp",
    "CreateComputePipelines": "r pQIppp",
    "AllocateDescriptorSets": "r ppp",
    "UpdateDescriptorSets": "v pIpIp",
    "CmdBindPipeline": "v pIQ",
    "CmdBindDescriptorSets": "v pIQIIpIp",
    "CmdPushConstants": "v pQIIIp",
    "CmdDispatch": "v pIII",
    "CmdPipelineBarrier": "v pIIIIpIpIp",
    "CmdCopyBuffer": "v pQQIp",
    "CmdUpdateBuffer": "v pQQQp",
    "CmdCopyBufferToImage": "v pQQIIp",
}
_DESTROYED = ["Buffer", "Image", "ImageView", "ShaderModule", "PipelineLayout", "DescriptorSetLayout", "DescriptorPool"]
SIGNATURES |= {f"Create{kind}": "r pppp" for kind in (*_DESTROYED, "Semaphore", "CommandPool", "Sampler")}
SIGNATURES |= {f"Destroy{kind}": "v pQp" for kind in (*_DESTROYED, "Pipeline")}
SIGNATURES |= {f"Get{kind}MemoryRequirements": "v pQp" for kind in ("Buffer", "Image")}
SIGNATURES |= {f"Bind{kind}Memory": "r pQQQ" for kind in ("Buffer", "Image")}

_ERROR_NAMES = {value: f"VK_{name}" for name, value in vars(constants).items() if name.startswith("ERROR_")}
_OUT_OF_MEMORY = (
    constants.ERROR_OUT_OF_HOST_MEMORY,
    constants.ERROR_OUT_OF_DEVICE_MEMORY,
    constants.ERROR_TOO_MANY_OBJECTS,
)


class VulkanError(RuntimeError):
    """A command failed with the VkResult `code`."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


def error_for(command: str, code: int) -> Exception:
    """Return the exception for a command's negative result."""
    failure = f"vk{command} gave {_ERROR_NAMES.get(code, code)}"
    if code in _OUT_OF_MEMORY:
        return MemoryError(f"the vulkan device is out of memory ({failure})")
    if code == constants.ERROR_DEVICE_LOST:
        return VulkanError(
            f"the vulkan device was lost ({failure}), and this process cannot use it or its arrays again. A kernel may "
            f"have run for longer than the system allows, or indexed outside an array: run with TACK_DEBUG=1 to find "
            f"the line.",
            code,
        )
    return VulkanError(f"the Vulkan driver failed: {failure}", code)


@functools.cache
def _loader() -> ctypes.CDLL:
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        raise DriverMissing("the vulkan backend needs a 64-bit Python.")
    names, advice = LOADERS.get(sys.platform, LOADERS["linux"])
    for name in names:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    raise DriverMissing(f"the Vulkan loader, {names[0]}, was not found. {advice}")


class Commands:
    """The commands of an instance or a device, as attributes. With no `owner`, those that need neither.

    Each takes a structure where Vulkan takes a pointer to one, and raises if it fails.
    """

    def __init__(self, owner: int | None = None, is_device: bool = False) -> None:
        self._owner = owner
        prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
        self._find = prototype(("vkGetDeviceProcAddr" if is_device else "vkGetInstanceProcAddr", _loader()))

    def unchecked(self, name: str) -> Callable[..., Any]:
        """Return the bare C function. One that only records a command keeps the GIL, which is quicker."""
        result, parameters = SIGNATURES[name].split()
        address = self._find(self._owner, f"vk{name}".encode())
        if not address:
            raise VulkanError(f"the Vulkan driver has no vk{name}", constants.ERROR_INCOMPATIBLE_DRIVER)
        kind = ctypes.PYFUNCTYPE if name.startswith("Cmd") else ctypes.CFUNCTYPE
        return kind(C_TYPES[result], *(C_TYPES[letter] for letter in parameters))(address)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in SIGNATURES:
            raise AttributeError(name)
        function, can_fail = self.unchecked(name), SIGNATURES[name].startswith("r")

        def call(*arguments: Any) -> Any:
            result = function(*[ctypes.byref(a) if isinstance(a, ctypes.Structure) else a for a in arguments])
            if can_fail and result < 0:
                raise error_for(name, result)
            return result

        setattr(self, name, call)
        return call


def output_of(command: Callable[..., Any], *arguments: Any) -> int:
    """Call a command that gives a handle or an address through its last parameter."""
    output = ctypes.c_uint64()
    command(*arguments, ctypes.byref(output))
    return output.value


def list_of(item_type: Any, command: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Call a command whose last parameters are a count and an array: first for the one, and then for the other."""
    count = ctypes.c_uint32()
    command(*arguments, ctypes.byref(count), None)
    items = (item_type * count.value)()
    command(*arguments, ctypes.byref(count), items)
    return list(items[: count.value])


def c_strings(*texts: str) -> Any:
    """Return a C array of C strings."""
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))
