"""The reference backend: it runs the IR in Python, on the op table's meanings, and checks what others assume.

Its options, which `make_target` lists, let tests take the roads of other devices with no hardware.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tack.interpreter.device import InterpreterDevice
from tack.interpreter.faults import ExecutionError
from tack.interpreter.launching import launcher
from tack.interpreter.target import ARCHITECTURES, make_target
from tack.ir import Module, Target
from tack.plugin.device import Device
from tack.plugin.hooks import Entry, Launcher, hookimpl

__all__ = ["ExecutionError", "make_target"]

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the one device, which is always present."""
    return [InterpreterDevice(make_target(**options))]


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of an architecture, which is a shorthand for some options."""
    if architecture is not None and architecture not in ARCHITECTURES:
        raise ValueError(f"the interpreter has no architecture {architecture!r}; it has {', '.join(ARCHITECTURES)}")
    return make_target(**{**ARCHITECTURES[architecture or "full"], **options})


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return the version of NumPy, whose scalars the source computes with."""
    return {"numpy": np.__version__}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Write the stages as Python functions."""
    from tack.interpreter.stages import stage_source

    return stage_source(module, **target.options)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the source itself, which unlike bytecode suits every version of Python."""
    return source.encode()


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Load a stage."""
    return launcher(device.target, binary.decode(), entry)
