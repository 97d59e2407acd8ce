"""What a device that runs OpenCL C can do, and the `Target` that follows from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tack.emit.dialect import Dialect
from tack.ir import SCALARS, Grid, Target, f32, f64

_MOST_GROUP_SIZE = 1024
#: More would leave room for few groups at once.
_MOST_SHARED_BYTES = 64 * 1024
#: Some drivers count the threads along an axis in 32 bits, and NVIDIA's allows 65,535 groups along y and z.
_MOST_GROUPS = ((2**32 - 1) // _MOST_GROUP_SIZE, 65535, 65535)


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What a driver reports of a device. The defaults are those of a GPU that lacks nothing."""

    group_size: int
    shared_bytes: int
    resident_threads: int
    max_groups: tuple[int, int, int] = _MOST_GROUPS
    has_f64: bool = True
    has_long_atomics: bool = True
    has_images: bool = True
    #: Whether it can round f32 division and square roots.
    exact_division: bool = True
    keeps_f32_denormals: bool = True

    def target(self, backend: str, architecture: str, dialect: Dialect, options: Mapping[str, Any]) -> Target:
        """Return the target. Without exact division, the dialect must have the rows of `INEXACT_DIVISION`."""
        x, y, z = map(min, self.max_groups, _MOST_GROUPS)
        grid = Grid(
            max_groups=(x, y, z),
            max_group_size=min(self.group_size, _MOST_GROUP_SIZE),
            shared_bytes=min(self.shared_bytes, _MOST_SHARED_BYTES),
            resident_threads=self.resident_threads,
        )
        return Target(
            backend,
            architecture,
            native=dialect.native,
            faulty=self._missing_rows(),
            dtypes=tuple(dtype for dtype in SCALARS if dtype is not f64 or self.has_f64),
            grid=grid,
            narrow_offsets=True,
            flushes_denormals=() if self.keeps_f32_denormals else (f32,),
            options=options,
        )

    def _missing_rows(self) -> frozenset[str]:
        missing = set() if self.exact_division or self.has_f64 else {"div:f32", "sqrt:f32"}
        if not self.has_images:
            missing.add("sample")
        if not self.has_long_atomics:
            wide = [dtype for dtype in SCALARS if dtype.bits == 64]
            missing |= {f"{code}:{dtype}" for code in ("atomic", "atomic_cas") for dtype in wide}
        return frozenset(missing)
