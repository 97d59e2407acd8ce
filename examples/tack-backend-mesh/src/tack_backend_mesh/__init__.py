"""Tack's `mesh` device: a simulated accelerator of vector units on a 2D mesh. No such hardware exists.

`compiler` turns stages into words, `driver` cuts each launch into tasks and has `tack.tasks` plan them, and `simulator`
executes the words.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tack.ir import Module, Target
from tack.plugin import Device, Entry, Launcher, hookimpl
from tack_backend_mesh.design import Design
from tack_backend_mesh.target import TARGET

__all__: list[str] = []

TACK_API_VERSION = 1


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return one simulated mesh. The options are the fields of its `Design`."""
    from tack_backend_mesh.device import MeshDevice

    return [MeshDevice(Design(**options))]


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the one target: code does not depend on the size of the mesh."""
    if architecture not in (None, TARGET.architecture):
        raise ValueError(f"unknown mesh architecture {architecture!r}; the only one is {TARGET.architecture!r}")
    Design(**options)
    return TARGET


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Return nothing of note: a binary depends only on the target and on this package, which the core keys on."""
    return {}


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return the units' assembly."""
    from tack_backend_mesh.compiler import generate

    return generate(module)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the encoded words."""
    from tack_backend_mesh.encodings import UNIT

    return UNIT.to_bytes(UNIT.assemble(source))


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return a callable that runs a stage to its end."""
    from tack_backend_mesh.device import MeshDevice
    from tack_backend_mesh.driver.launcher import Stage

    assert isinstance(device, MeshDevice)
    return Stage(device, binary, entry).launch
