"""Tack's `metal` device: the Metal Shading Language from the common emitter, built and launched through PyObjC.

Each hook imports what it needs, so that a target needs no Mac, and a cached kernel no generator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack_backend_metal.target import COMPILE_OPTIONS, Settings, dialect_for, named_target

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the Mac's GPUs, a low-power one last."""
    settings = Settings.of(options)
    from tack_backend_metal.device import find_devices

    return find_devices(settings)


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of an absent GPU. Unless one is named, that is Apple silicon."""
    return named_target(architecture, Settings.of(options))


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return the compiler's options. Its version does not matter, since the cache keeps source."""
    return COMPILE_OPTIONS


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return source in the Metal Shading Language."""
    from tack.emit.c_family import emit_module

    return emit_module(module, dialect_for(target.options))


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the source itself: Metal gives no bytes for a library that it compiles, but keeps a cache of its own."""
    return source.encode()


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that queues an entry."""
    from tack_backend_metal.device import MetalDevice
    from tack_backend_metal.launcher import make_launcher

    assert isinstance(device, MetalDevice)
    return make_launcher(device, binary, entry)
