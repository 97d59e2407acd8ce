"""The `Target` of an OpenCL device, from what its driver reports."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from tack.emit.dialect import Dialect
from tack.ir import SCALARS, Grid, Target, f64
from tack_backend_levelzero.dialect import DIALECT, LONG_ATOMICS, NVIDIA_SPELLINGS, THROUGH_F64

_ARCHITECTURE = "1.2"
_MOST_GROUP_SIZE = 1024
#: Some drivers count the threads along an axis in 32 bits, and NVIDIA's allows 65,535 groups along y and z.
_MOST_GROUPS = ((2**32 - 1) // _MOST_GROUP_SIZE, 65535, 65535)


def make_target(
    *,
    extensions: Collection[str],
    exact_division: bool,
    group_size: int,
    shared_bytes: int,
    resident_threads: int,
    has_images: bool = True,
    takes_ptx: bool = False,
    is_pocl: bool = False,
) -> Target:
    """Return the target of a device.

    `exact_division` is whether it can round f32 division and square roots, and `takes_ptx` whether it is an NVIDIA GPU
    with atomic addition of f64.
    """
    options = {"exact_division": exact_division, "takes_ptx": takes_ptx, "is_pocl": is_pocl}
    has_f64 = "cl_khr_fp64" in extensions
    faulty = set() if exact_division or has_f64 else {"div:f32", "sqrt:f32"}
    if not has_images:
        faulty.add("sample")
    if not all(extension in extensions for extension in LONG_ATOMICS):
        faulty |= {f"{code}:{dtype}" for code in ("atomic", "atomic_cas") for dtype in SCALARS if dtype.bits == 64}
    grid = Grid(
        max_groups=_MOST_GROUPS,
        max_group_size=min(group_size, _MOST_GROUP_SIZE),
        shared_bytes=shared_bytes,
        resident_threads=resident_threads,
    )
    return Target(
        "opencl",
        _ARCHITECTURE,
        native=dialect_for(options).native,
        faulty=frozenset(faulty),
        dtypes=tuple(dtype for dtype in SCALARS if dtype is not f64 or has_f64),
        grid=grid,
        narrow_offsets=True,
        options=options,
    )


def dialect_for(options: Mapping[str, Any]) -> Dialect:
    """Return the dialect that a target's options call for."""
    spellings = dict(DIALECT.spellings)
    if options["takes_ptx"]:
        spellings.update(NVIDIA_SPELLINGS)
    if not options["exact_division"]:
        spellings.update(THROUGH_F64)
    return replace(DIALECT, spellings=spellings, joins_at_barriers=options["is_pocl"])


def named_target(architecture: str | None) -> Target:
    """Return the target of an absent GPU with every type, and the least shared memory that OpenCL allows."""
    if architecture not in (None, _ARCHITECTURE):
        raise ValueError(f"unknown opencl architecture {architecture!r}; the only one is {_ARCHITECTURE!r}")
    return make_target(
        extensions=("cl_khr_fp64", *LONG_ATOMICS),
        exact_division=True,
        group_size=256,
        shared_bytes=32 * 1024,
        resident_threads=1 << 18,
    )


def build_options(target: Target) -> list[str]:
    """Return the options of the driver's compiler."""
    exact = ["-cl-fp32-correctly-rounded-divide-sqrt"] if target.options["exact_division"] else []
    return ["-cl-std=CL1.2", "-w", *exact]
