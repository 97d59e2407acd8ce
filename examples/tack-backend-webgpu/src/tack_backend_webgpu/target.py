"""The `Target` of an adapter: what WGSL has and gets right there. The core's legalizer supplies all the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tack.ir import FLOATS, SCALARS, Grid, Target, boolean, f64, i8, i16, i64, u8, u16, u64
from tack.plugin.gpu import refuse_options
from tack_backend_webgpu.spellings import SPELLINGS

INT64, FLOAT64, ATOMIC64, SUBGROUP = "shader-int64", "shader-f64", "shader-int64-atomic-all-ops", "subgroup"
#: The features that a target uses, by wgpu's names. Only sub-groups are standard WebGPU.
FEATURES = frozenset([INT64, FLOAT64, ATOMIC64, SUBGROUP])

#: What every WebGPU adapter has at least.
_DEFAULT_LIMITS = {
    "max-compute-workgroups-per-dimension": 65535,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-storage-size": 16384,
    "max-storage-buffers-per-shader-stage": 8,
}
#: WebGPU's least size. wgpu does not tell an adapter's own, and a shuffle within 4 threads is right in any larger one.
_SUBGROUP_SIZE = 4
_SMALL_INTEGERS = (i8, u8, i16, u16)
_INEXACT_DIVISION = {f"{code}:{dtype}" for code in ("div", "sqrt") for dtype in FLOATS}
#: WGSL lets a compiler assume that no float is NaN.
_FLOAT_COMPARISONS = {f"{code}:{dtype}" for code in ("eq", "ne", "lt", "le") for dtype in FLOATS}


@dataclass(frozen=True)
class Adapter:
    """What an adapter reports, and what is known of its driver."""

    features: frozenset[str] = FEATURES
    limits: Mapping[str, int] = field(default_factory=_DEFAULT_LIMITS.copy)
    #: Lavapipe has been seen to divide and compare exactly, which WGSL does not promise.
    is_lavapipe: bool = False
    loop_budget: int | None = None


def make_target(adapter: Adapter, options: Mapping[str, Any]) -> Target:
    """Return an adapter's target, given the keywords of `tack.device`."""
    refuse_options("webgpu", options, "narrow", "without", "distrust")
    without, narrow = options.get("without", ()), bool(options.get("narrow"))
    if isinstance(without, str) or not FEATURES.issuperset(without):
        raise ValueError(f"'without' takes a tuple of these features: {', '.join(sorted(FEATURES))}")
    features = (adapter.features & FEATURES).difference(without)
    if narrow or INT64 not in features:
        features &= {SUBGROUP}  # Exact f64 arithmetic reads bits as a u64.

    missing = {i64: INT64, u64: INT64, f64: FLOAT64}
    faulty = {"fast_math", "rem:i32", "rem:i64", "lt:i64", "le:i64"}
    if options.get("distrust") or not adapter.is_lavapipe:
        faulty |= _INEXACT_DIVISION | _FLOAT_COMPARISONS
    return Target(
        "webgpu",
        "lavapipe" if adapter.is_lavapipe else "generic",
        native=frozenset({"table", "allocate", *(row for row in SPELLINGS if _is_enabled(row, features))}),
        faulty=frozenset(faulty),
        dtypes=tuple(dtype for dtype in SCALARS if dtype not in missing or missing[dtype] in features),
        packed=(boolean, *_SMALL_INTEGERS),
        promoted=_SMALL_INTEGERS,
        narrow=narrow,
        grid=_grid(adapter, features),
        narrow_offsets=True,
        flushes_denormals=FLOATS,
        options={"features": sorted(features), "most_bindings": adapter.limits["max-storage-buffers-per-shader-stage"]},
    )


def _is_enabled(row: str, features: frozenset[str]) -> bool:
    if row.startswith("atomic") and row.endswith("64"):
        return ATOMIC64 in features
    return SUBGROUP in features or not row.startswith("shuffle_xor")


def _grid(adapter: Adapter, features: frozenset[str]) -> Grid:
    limits = adapter.limits
    groups = min(limits["max-compute-workgroups-per-dimension"], 2**31 - 1)
    return Grid(
        max_groups=(groups, groups, groups),
        max_group_size=min(limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"]),
        shared_bytes=limits["max-compute-workgroup-storage-size"],
        subgroup_size=_SUBGROUP_SIZE if SUBGROUP in features else 1,
        # A CPU needs only enough groups to balance its load.
        resident_threads=1 << 14 if adapter.is_lavapipe else Grid.resident_threads,
        loop_budget=adapter.loop_budget,
    )
