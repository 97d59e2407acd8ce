"""Tack's `hip` device: HIP C++ from the common emitter, compiled by hipRTC and launched through AMD's runtime.

Each hook imports what it needs, so that a target and its source need no ROCm, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.plugin.gpu import refuse_options
from tack_backend_hip.target import DIALECT, named_target

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the AMD GPUs that this process may use."""
    refuse_options("hip", options)
    from tack_backend_hip.device import find_devices

    return find_devices()


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target for a processor such as "gfx942"."""
    refuse_options("hip", options)
    return named_target(architecture)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return hipRTC's options, and the build of ROCm: hipRTC's own version number never changes."""
    from tack_backend_hip import compiler, driver

    return {"rocm": driver.version(), **compiler.settings(target)}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return HIP C++."""
    from tack.emit.c_family import emit_module

    return emit_module(module, DIALECT)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return a code object."""
    from tack_backend_hip import compiler

    return compiler.code_object(target, source)


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_hip.device import HipDevice
    from tack_backend_hip.launcher import make_launcher

    assert isinstance(device, HipDevice)
    return make_launcher(device, binary, entry)


@hookimpl
def tack_optimized(target: Target, source: str) -> str:
    """Return the GPU's instructions."""
    from tack_backend_hip import comgr, compiler

    return comgr.disassemble(target.architecture, compiler.code_object(target, source))
