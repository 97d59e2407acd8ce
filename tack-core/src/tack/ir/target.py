"""What a backend can compile, as plain data that needs no device."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tack.ir.grid import Grid
from tack.ir.nodes import Op
from tack.ir.table import OPS
from tack.ir.types import FLOATS, SCALARS, DType, u32, u64

#: The parts of the language that a target may go without, and what each lets a kernel do. With none, kernels are
#: elementwise: arithmetic and selection on elements whose addresses are linear in the parallel loop's indices.
FEATURES = {
    "reports": "print, or report an error while it runs",
    "workgroups": "use shared arrays, barriers and block reductions",
    "local_arrays": "keep a local array",
    "reductions": "reduce a variable across a parallel loop",
    "loops": "run a serial loop on the device",
    "branches": "take a branch on the device",
    "gathers": "reach an element whose index is not linear in the parallel loop's",
}
#: A grid that has `large_workgroups` allows groups of so many threads, with so many bytes of shared memory.
LARGE_GROUP_SIZE, LARGE_SHARED_BYTES = 1024, 32768
#: All that a target can declare.
CAPABILITIES = (*map(str, SCALARS), *reversed(FEATURES), "large_workgroups", "atomics", "wide_atomics")


@dataclass(frozen=True, eq=False)
class Target:
    """The machine that code is made for. The core's passes read nothing else about a backend."""

    #: The device type, which is the name of the backend's entry point.
    backend: str
    architecture: str
    #: The ops, besides the required ones, that the backend implements itself; the legalizer expands the rest.
    #: A row is a code ("exp"), or a code and a type ("exp:f32"). The type is the first operand's, or its elements'.
    #: A row for `atomic` may name the operator too ("atomic.add", "atomic.add:f32").
    native: frozenset[str] = frozenset()
    #: Rows, spelt the same way, that count as missing even if `native` or the op table says otherwise.
    #: "add.zero", "sub.zero", "mul.zero" and "div.zero" stand for those ops on floats with a constant zero.
    #: "fast_math" says that the compiler of a grid may regroup or fold float arithmetic, and cannot be told not to.
    faulty: frozenset[str] = frozenset()
    #: The types that kernels may use.
    dtypes: tuple[DType, ...] = SCALARS
    #: Those of bool and the 8- and 16-bit types that memory cannot hold. The backend sees u32 words in their place.
    packed: tuple[DType, ...] = ()
    #: The 8- and 16-bit types that the backend never sees at all: they are packed, and computed in 32 bits.
    promoted: tuple[DType, ...] = ()
    #: Whether 64-bit types that are not in `dtypes` run all the same: integers as pairs of words, and f64 as f32.
    narrow: bool = False
    #: For a device that runs groups of threads. Without one, `parallel` and `reduce` must be native.
    grid: Grid | None = None
    #: Whether the backend also compiles `main` and `check`. The core then launches `main` and nothing else.
    runs_main: bool = False
    #: Whether addresses are computed in 32 bits for arrays that are small enough.
    narrow_offsets: bool = False
    #: Whether every access is checked, even outside debug mode.
    always_checks_bounds: bool = False
    #: The backend's own settings, as JSON data. The core does not read them.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Those of `FEATURES` that it has. The core refuses a kernel that needs another, so the backend never sees one.
    #: A grid's own code has branches, loops and gathers, whatever the kernel.
    features: frozenset[str] = frozenset(FEATURES)
    #: The float types in whose arithmetic a denormal operand or result may count as zero.
    flushes_denormals: tuple[DType, ...] = ()

    def __post_init__(self) -> None:
        if unknown := self.features - FEATURES.keys():
            raise ValueError(f"{min(unknown)!r} is not one of the features: {', '.join(FEATURES)}")

    def __str__(self) -> str:
        return f"{self.backend}/{self.architecture}"

    def __repr__(self) -> str:
        return f"<Target {self}: {' '.join(map(str, self.dtypes))}>"

    @property
    def capabilities(self) -> frozenset[str]:
        """Those of `CAPABILITIES` that the fields add up to. Conformance holds a device to exactly these."""
        grid = self.grid
        has_room = not grid or (grid.max_group_size >= LARGE_GROUP_SIZE and grid.shared_bytes >= LARGE_SHARED_BYTES)
        derived = {
            "large_workgroups": "workgroups" in self.features and has_room,
            "atomics": self.has("atomic_cas", u32),
            "wide_atomics": self.has("atomic_cas", u64) and u64 in self.dtypes,
        }
        return self.features.union(map(str, self.dtypes), filter(derived.get, derived))

    def has(self, code: str, dtype: DType | None = None, operator: str | None = None) -> bool:
        """Tell whether the backend implements an op on a type."""
        names = (code, f"{code}.{operator}") if operator else (code,)
        rows = (*names, *(f"{name}:{dtype}" for name in names))
        return self.faulty.isdisjoint(rows) and (OPS[code].required or not self.native.isdisjoint(rows))

    def implements(self, op: Op) -> bool:
        """Tell whether the backend implements this very op."""
        typed = op.args[0] if op.args else op
        return self.has(op.code, typed.dtype if typed.type else None, op.attrs.get("operator"))

    def with_every_rewrite(self) -> Target:
        """Return this target with all the faults and gaps that the legalizer can make up for, bar missing types."""
        estimates = {"div": "reciprocal_estimate", "sqrt": "rsqrt_estimate"}
        rows = {code for code, spec in OPS.items() if spec.overloads and not spec.required} - {*estimates.values()}
        rows |= {"rem", "lt:i64", "le:i64", "add.zero", "sub.zero", "mul.zero", "div.zero"}
        for dtype in FLOATS:
            rows |= {f"{code}:{dtype}" for code in ("eq", "ne", "lt", "le", "atomic", "accumulate", "atomic_cas")}
            rows |= {f"{code}:{dtype}" for code, estimate in estimates.items() if self.has(estimate, dtype)}
        small = tuple(dtype for dtype in self.dtypes if dtype.bits < 32)
        integers = tuple(dtype for dtype in small if dtype.is_integer)
        return replace(self, faulty=self.faulty | rows, packed=small, promoted=integers)
