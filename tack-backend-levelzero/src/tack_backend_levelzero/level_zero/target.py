"""What Intel's GPUs can compile: their additions to the dialect, and the `Target` of each architecture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tack.emit.dialect import Dialect
from tack.ir import Target
from tack_backend_levelzero.abilities import Abilities
from tack_backend_levelzero.dialect import DIALECT, EXACT_DIVISION, INEXACT_DIVISION

# OpenCL C 1.2 has no atomic addition of floats, but libocloc turns a call of this name into SPIR-V's instruction.
_FLOAT_ADD = "__spirv_AtomicFAddEXT"
_DEVICE_SCOPE, _RELAXED = 1, 0


@dataclass(frozen=True, kw_only=True)
class Gpu(Abilities):
    """What Level Zero reports of a GPU."""

    #: The float types that it adds atomically, in both global and shared memory.
    adds_atomically: tuple[str, ...] = ()
    #: The most that a kernel's arguments may take.
    argument_bytes: int = 2048


_ARCHITECTURES = {
    # Data Center GPU Max, which has no samplers.
    "pvc": Gpu(
        group_size=1024,
        shared_bytes=128 * 1024,
        resident_threads=512 * 8 * 32,
        has_images=False,
        adds_atomically=("f32", "f64"),
    ),
    # Arc A-series.
    "dg2": Gpu(
        group_size=1024,
        shared_bytes=64 * 1024,
        resident_threads=512 * 8 * 16,
        has_f64=False,
        exact_division=False,
        adds_atomically=("f32",),
    ),
    # Iris Xe.
    "tgllp": Gpu(
        group_size=512,
        shared_bytes=64 * 1024,
        resident_threads=96 * 7 * 16,
        has_f64=False,
        has_long_atomics=False,
        exact_division=False,
    ),
}


def make_target(architecture: str, gpu: Gpu, narrow: bool) -> Target:
    """Return the target of a GPU. `architecture` is what libocloc calls it: a name, or its PCI device number."""
    if narrow:
        gpu = replace(gpu, has_f64=False)
    options = {
        "argument_bytes": gpu.argument_bytes,
        "exact_division": gpu.exact_division,
        "adds_atomically": [name for name in gpu.adds_atomically if name != "f64" or gpu.has_f64],
    }
    return replace(gpu.target("level_zero", architecture, dialect_for(options), options), narrow=narrow)


def named_target(architecture: str | None, narrow: bool) -> Target:
    """Return the target of an absent GPU, or raise ValueError."""
    name = architecture or "pvc"
    if name not in _ARCHITECTURES:
        raise ValueError(f"unknown level_zero architecture {name!r}; the known ones are {', '.join(_ARCHITECTURES)}")
    return make_target(name, _ARCHITECTURES[name], narrow)


def dialect_for(options: Mapping[str, Any]) -> Dialect:
    """Return the dialect that a target's options call for.

    It has no shuffles. Nothing promises that a sub-group's threads are consecutive, as the core's reductions need.
    """
    spellings, prelude = dict(DIALECT.spellings), [DIALECT.prelude]
    if not options["exact_division"]:
        spellings.update(INEXACT_DIVISION)
    for dtype in options["adds_atomically"]:
        spellings[f"atomic.add:{dtype}"] = f"{_FLOAT_ADD}($a + $b, {_DEVICE_SCOPE}, {_RELAXED}, $c)"
        name = DIALECT.type_names[dtype]
        for space in DIALECT.pointer_qualifiers.values():
            prelude.append(f"__attribute__((overloadable)) {name} {_FLOAT_ADD}({space}{name}*, int, int, {name});")
    return replace(DIALECT, spellings=spellings, prelude="\n".join(prelude))


def division_options(target: Target) -> list[str]:
    """Return what both halves of the compiler must be told, so that f32 division and square roots are exact."""
    return [EXACT_DIVISION] if target.options["exact_division"] else []


def module_flags(target: Target) -> str:
    """Return the options with which the driver makes machine code of SPIR-V."""
    # Without the first, some GPUs compute an array's offsets in 32 bits.
    return " ".join(["-ze-opt-greater-than-4GB-buffer-required", *division_options(target)])
