"""Tack's `webgpu` device: WGSL, run through the `wgpu` package. It uses the public plugin API alone.

Each hook imports what it needs, so that a target needs no driver, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack_backend_webgpu.target import Adapter, make_target

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return a device for each adapter, GPUs first."""
    from tack_backend_webgpu.device import find_devices

    return find_devices(options)


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of an absent adapter, which has every feature and WebGPU's default limits."""
    if architecture not in (None, "generic"):
        raise ValueError(f"unknown webgpu architecture {architecture!r}; the only one is 'generic'")
    return make_target(Adapter(), options)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return nothing of note: the cache holds WGSL, which depends only on the target and on this package."""
    return {}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return WGSL, with an entry point for each stage."""
    from tack_backend_webgpu.wgsl import generate

    return generate(module, target)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the source itself, since WebGPU has no compiled form to keep."""
    return source.encode()


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_webgpu.device import WebGPUDevice
    from tack_backend_webgpu.launcher import Pipeline

    assert isinstance(device, WebGPUDevice)
    return Pipeline(device, binary, entry).launch
