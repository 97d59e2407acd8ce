"""Tack's `vulkan` device: SPIR-V straight from the IR, launched through a ctypes binding of the loader.

Each hook imports what it needs, so that a target needs no driver, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the devices of every Vulkan driver, GPUs first."""
    from tack_backend_vulkan.device import find_devices

    return find_devices(options)


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of an absent GPU. Unless one is named, that is Vulkan 1.2 with every scalar type."""
    from tack_backend_vulkan.target import named_target

    return named_target(architecture, options)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return nothing of note: a binary depends only on the target and on this package, which the core keys on."""
    return {}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return SPIR-V assembly."""
    from tack_backend_vulkan.spirv.generator import generate

    return generate(module, target)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return a SPIR-V module. The driver compiles it further when it is loaded, and keeps a cache of its own."""
    from tack_backend_vulkan.spirv.assembler import assemble

    return assemble(source)


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_vulkan.device import VulkanDevice
    from tack_backend_vulkan.launcher import make_launcher

    assert isinstance(device, VulkanDevice)
    return make_launcher(device, binary, entry)
