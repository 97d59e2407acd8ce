"""What the interpreter claims to implement, which tests can narrow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from tack.ir import FLOATS, OPS, SCALARS, Grid, Target, as_dtype, i64
from tack.ir.ops.host import HOST_OPS
from tack.ir.target import FEATURES

#: The options for which each architecture stands.
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "full": {},
    "minimal": {"expand": True},
    "grid": {"grid": True},
    "rewritten": {"grid": True, "every_rewrite": True},
    "narrow": {"grid": True, "narrow": True, "dtypes": [dtype.name for dtype in SCALARS if dtype.bits < 64]},
}

_NEVER_SEEN = {"check", "print", "extent", "group_place", "group_size", "group_reduce", *HOST_OPS}
_OF_LOOPS = {"parallel", "reduce", "threads", "barrier"}
_OF_EVERY_GRID = {"thread_id", "group_id", "group_count", "barrier"}
_OF_GRIDS = {*_OF_EVERY_GRID, "shuffle_xor", "load_wide", "store_wide", "pack", "lane"}
# Few threads are resident, so that small tests reach the loops with which threads stride over their work.
_GRID: dict[str, Any] = {
    "max_groups": (2**31 - 1, 65535, 65535),
    "max_group_size": 1024,
    "shared_bytes": 32768,
    "subgroup_size": 32,
    "resident_threads": 1024,
}


def make_target(
    expand: bool = False,
    grid: bool = False,
    without: Iterable[str] = (),
    dtypes: Iterable[Any] = SCALARS,
    packed: Iterable[Any] = (),
    promoted: Iterable[Any] = (),
    narrow: bool = False,
    every_rewrite: bool = False,
    estimate_ulps: int = 2,
    flush_denormals: bool = False,
    features: Iterable[str] = FEATURES,
    **limits: Any,
) -> Target:
    """Return the target for the options of `tack.device("interpreter", ...)`.

    With `expand`, it has only the ops that no expansion can replace. `without` lists rows that it lacks besides,
    and `dtypes` and `features` what it has. With `grid` it runs groups of threads on memory of its own, as a GPU does,
    and `limits` may set any field of `Grid`. `packed`, `promoted` and `narrow` set those fields of the target, and
    `every_rewrite` forces all the others. Its estimates are off by up to `estimate_ulps`, and with `flush_denormals`
    its float arithmetic reads and gives a denormal as zero.
    """
    unknown = set(limits) - {field.name for field in fields(Grid) if grid}
    if unknown:
        raise TypeError(f"the interpreter has no option {min(unknown)!r}")
    if expand:
        native = {"allocate", "atomic_cas", *(_OF_EVERY_GRID if grid else _OF_LOOPS)}
    else:
        of_this_kind = _OF_GRIDS if grid else {*_OF_LOOPS, "accumulate"}
        native = set(OPS) - _NEVER_SEEN - _OF_GRIDS - _OF_LOOPS - {"accumulate", "sample"} | of_this_kind
    types = tuple(map(as_dtype, dtypes))
    target = Target(
        "interpreter",
        "grid" if grid else "minimal" if expand else "full",
        native=frozenset(native),
        faulty=frozenset(without),
        dtypes=types,
        packed=tuple(map(as_dtype, packed)),
        promoted=tuple(map(as_dtype, promoted)),
        narrow=narrow,
        grid=Grid(**{**_GRID, **limits}) if grid else None,
        narrow_offsets=grid or i64 not in types,
        always_checks_bounds=not grid,
        options={"estimate_ulps": estimate_ulps, "flush_denormals": flush_denormals},
        features=frozenset(features),
        flushes_denormals=FLOATS if flush_denormals else (),
    )
    return target.with_every_rewrite() if every_rewrite else target
