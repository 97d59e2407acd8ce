"""The `Target` of an OpenCL device."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tack.emit.dialect import Dialect
from tack.ir import Target
from tack_backend_levelzero.abilities import Abilities
from tack_backend_levelzero.dialect import DIALECT, EXACT_DIVISION, INEXACT_DIVISION, NVIDIA_SPELLINGS

_ARCHITECTURE = "1.2"


def make_target(abilities: Abilities, *, takes_ptx: bool = False, is_pocl: bool = False) -> Target:
    """Return the target of a device. `takes_ptx` is whether it is an NVIDIA GPU with atomic addition of f64."""
    options = {"exact_division": abilities.exact_division, "takes_ptx": takes_ptx, "is_pocl": is_pocl}
    target = abilities.target("opencl", _ARCHITECTURE, dialect_for(options), options)
    assert target.grid
    # On PoCL, one barrier leaves its whole module unoptimized.
    return replace(target, grid=replace(target.grid, slow_barriers=is_pocl))


def dialect_for(options: Mapping[str, Any]) -> Dialect:
    """Return the dialect that a target's options call for."""
    spellings = dict(DIALECT.spellings)
    if options["takes_ptx"]:
        spellings.update(NVIDIA_SPELLINGS)
    if not options["exact_division"]:
        spellings.update(INEXACT_DIVISION)
    return replace(DIALECT, spellings=spellings, joins_at_barriers=options["is_pocl"])


def named_target(architecture: str | None) -> Target:
    """Return the target of an absent GPU with every type, and the least shared memory that OpenCL allows."""
    if architecture not in (None, _ARCHITECTURE):
        raise ValueError(f"unknown opencl architecture {architecture!r}; the only one is {_ARCHITECTURE!r}")
    return make_target(Abilities(group_size=256, shared_bytes=32 * 1024, resident_threads=1 << 18))


def build_options(target: Target, has_barrier: bool = False) -> list[str]:
    """Return the options of the driver's compiler, for a module with or without barriers."""
    options = ["-cl-std=CL1.2", "-w", *([EXACT_DIVISION] if target.options["exact_division"] else [])]
    # PoCL optimizes a thread's code before it cuts that at the barriers, and then often cuts it wrongly.
    return [*options, "-cl-opt-disable"] if has_barrier and target.options["is_pocl"] else options
