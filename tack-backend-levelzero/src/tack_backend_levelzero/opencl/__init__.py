"""Tack's `opencl` device: OpenCL C from the common emitter, built and launched through pyopencl.

Each hook imports what it needs, so that a target needs no driver, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.plugin.gpu import refuse_options
from tack_backend_levelzero.opencl.target import build_options, dialect_for, named_target

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the devices of every OpenCL platform, GPUs first."""
    from tack_backend_levelzero.opencl.device import find_devices

    refuse_options("opencl", options)
    return find_devices()


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of a GPU that has every type."""
    refuse_options("opencl", options)
    return named_target(architecture)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return the driver's build options."""
    return {"options": [build_options(target, has_barrier) for has_barrier in (False, True)]}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return OpenCL C."""
    from tack.emit.c_family import emit_module

    return emit_module(module, dialect_for(target.options))


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the source itself: OpenCL builds only for a device at hand, and the driver or pyopencl caches that."""
    return source.encode()


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_levelzero.opencl.device import OpenCLDevice
    from tack_backend_levelzero.opencl.launcher import make_launcher

    assert isinstance(device, OpenCLDevice)
    return make_launcher(device, binary, entry)
