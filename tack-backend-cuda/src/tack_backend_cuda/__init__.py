"""Tack's `cuda` device: CUDA C++ from the common emitter, compiled by NVRTC and launched through the driver.

Each hook imports what it needs, so that listing targets loads no driver, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.plugin.gpu import refuse_options
from tack_backend_cuda.target import DIALECT, named_target

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the NVIDIA GPUs that this process may use."""
    from tack_backend_cuda.device import find_devices

    refuse_options("cuda", options)
    return find_devices()


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target for an architecture such as "sm_90"."""
    refuse_options("cuda", options)
    return named_target(architecture)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return NVRTC's version and options."""
    from tack_backend_cuda import compiler

    return {"nvrtc": compiler.version(), "options": compiler.options(target)}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return CUDA C++."""
    from tack.emit.c_family import emit_module

    return emit_module(module, DIALECT)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return a cubin, or PTX for a GPU that is newer than NVRTC."""
    from tack_backend_cuda import compiler

    return compiler.binary(target, source)


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_cuda.device import CudaDevice
    from tack_backend_cuda.launcher import make_launcher

    assert isinstance(device, CudaDevice)
    return make_launcher(device, binary, entry)


@hookimpl
def tack_optimized(target: Target, source: str) -> str:
    """Return PTX."""
    from tack_backend_cuda import compiler

    return compiler.assembly(target, source)
