"""The process's Vulkan instance. With TACK_VULKAN_VALIDATE=1 it runs under the Khronos validation layer."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from tack.plugin import DriverMissing
from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.commands import GUARD, Commands, VulkanError, c_strings, list_of, output_of

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p)
#: Without it, the loader hides a driver that is layered on another API, such as MoltenVK.
_PORTABILITY = "VK_KHR_portability_enumeration"
_ADVICE = {
    constants.ERROR_INCOMPATIBLE_DRIVER: (
        "the Vulkan loader found no driver. Install your GPU vendor's (on Debian and Ubuntu: apt install "
        "mesa-vulkan-drivers for AMD, Intel or the CPU)."
    ),
    constants.ERROR_LAYER_NOT_PRESENT: (
        "TACK_VULKAN_VALIDATE is set, but the validation layer was not found (on Debian and Ubuntu: apt install "
        "vulkan-validationlayers)."
    ),
}


def _extensions() -> set[str]:
    try:
        listed = list_of(structures.ExtensionProperties, Commands().EnumerateInstanceExtensionProperties, None)
    except VulkanError:
        return set()  # Creating the instance will say what is wrong.
    return {extension.extensionName.decode() for extension in listed}


class Instance:
    """The connection to the loader, which lasts as long as the process."""

    def __init__(self, validates: bool) -> None:
        #: What the validation layer has objected to since `raise_complaints` last ran.
        self.complaints: list[str] = []
        layers = c_strings(*["VK_LAYER_KHRONOS_validation"] * validates)
        is_portable = _PORTABILITY in _extensions()
        extensions = c_strings(*["VK_EXT_debug_utils"] * validates, *[_PORTABILITY] * is_portable)
        request = structures.InstanceCreateInfo(
            flags=constants.INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR * is_portable,
            pApplicationInfo=structures.ApplicationInfo(
                pEngineName=ctypes.create_string_buffer(b"Tack"), apiVersion=constants.API_VERSION_1_2
            ),
            enabledLayerCount=len(layers),
            ppEnabledLayerNames=layers,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=extensions,
        )
        try:
            self.handle = output_of(Commands().CreateInstance, request, None)
        except VulkanError as error:
            raise DriverMissing(_ADVICE.get(error.code, str(error))) from None
        self.vk = Commands(self.handle)
        if validates:
            self._listen()

    def _listen(self) -> None:
        self._callback = _CALLBACK(self._note)
        request = structures.DebugUtilsMessengerCreateInfoEXT(
            messageSeverity=constants.DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
            | constants.DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            messageType=constants.DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            pfnUserCallback=ctypes.cast(self._callback, ctypes.c_void_p).value,
        )
        output_of(self.vk.CreateDebugUtilsMessengerEXT, self.handle, request, None)

    def _note(self, severity: int, kind: int, address: int, unused: Any) -> int:
        report = structures.DebugUtilsMessengerCallbackDataEXT.from_address(address)
        self.complaints.append(ctypes.string_at(report.pMessage).decode(errors="replace"))
        return 0

    def raise_complaints(self) -> None:
        """Raise RuntimeError if the validation layer has objected to anything."""
        if self.complaints:
            complaints, self.complaints = self.complaints, []
            raise RuntimeError("\n".join(["the Vulkan validation layer reports:", *dict.fromkeys(complaints)]))


@functools.cache
def open_instance() -> Instance:
    """Return the one instance. Raise DriverMissing if there is no loader or no driver."""
    instance = Instance(validates=os.environ.get("TACK_VULKAN_VALIDATE", "0") not in ("", "0"))
    GUARD.start()
    return instance
