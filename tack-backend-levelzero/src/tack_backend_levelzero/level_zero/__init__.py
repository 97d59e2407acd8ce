"""Tack's `level_zero` device: OpenCL C from the common emitter, SPIR-V from libocloc, and Intel's driver by ctypes.

Each hook imports what it needs, so that a target needs no driver, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.plugin.gpu import refuse_options
from tack_backend_levelzero.level_zero.target import dialect_for, named_target

__all__: list[str] = []

TACK_API_VERSION = 1


def _is_narrow(options: Mapping[str, Any]) -> bool:
    refuse_options("level_zero", options, "narrow")
    return bool(options.get("narrow"))


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the Intel GPUs that this process may use. With `narrow=True`, they compute f64 as f32."""
    from tack_backend_levelzero.level_zero.device import find_devices

    return find_devices(_is_narrow(options))


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target for an architecture such as "pvc"."""
    return named_target(architecture, _is_narrow(options))


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return libocloc's version and options."""
    from tack_backend_levelzero.level_zero import compiler

    return {"ocloc": compiler.version(), "options": compiler.options(target)}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return OpenCL C."""
    from tack.emit.c_family import emit_module
    from tack_backend_levelzero.arguments import refuse_large_arguments

    refuse_large_arguments(target, module, target.options["argument_bytes"])
    return emit_module(module, dialect_for(target.options))


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return SPIR-V. The driver makes machine code of it, and keeps that in a cache of its own."""
    from tack_backend_levelzero.level_zero import compiler

    return compiler.spirv(target, source)


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_levelzero.level_zero.device import LevelZeroDevice
    from tack_backend_levelzero.level_zero.launcher import make_launcher

    assert isinstance(device, LevelZeroDevice)
    return make_launcher(device, binary, entry)
