"""The `Target` of a GPU, from its family and the options with which it is opened."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tack.ir import INTEGERS, SCALARS, Grid, Target, f32, f64
from tack.plugin.gpu import refuse_options
from tack_backend_metal.dialect import DIALECT, MetalDialect

#: Version 3.0 of the language needs macOS 13. The names are those of Metal's constants.
COMPILE_OPTIONS = {
    "language": "MTLLanguageVersion3_0",
    "math": "MTLMathModeSafe",
    "functions": "MTLMathFloatingPointFunctionsPrecise",
}

#: The architectures, best first, with the families of GPU that have them: Apple silicon, the later GPUs of Intel Macs,
#: and their earlier ones. A GPU of none of these, such as a virtual machine's, counts as the last.
FAMILIES = {"apple7": "MTLGPUFamilyApple7", "metal3": "MTLGPUFamilyMetal3", "mac2": "MTLGPUFamilyMac2"}
#: The width of a SIMD-group on Apple silicon. On other GPUs it varies by kernel, so they use no shuffles.
APPLE_SIMD_WIDTH = 32

_MOST_GROUP_SIZE = 1024
#: A thread's position in the grid must fit 32 bits.
_MOST_GROUPS = ((2**32 - 1) // _MOST_GROUP_SIZE, 65535, 65535)
#: Metal does not tell a GPU's size. This fills one of 64 cores.
_RESIDENT_THREADS = 1 << 17
#: The language leaves `%` undefined if an operand is negative, so the core takes these from the quotient.
_SIGNED_REMAINDERS = frozenset(f"rem:{dtype}" for dtype in INTEGERS if dtype.is_signed)


class Settings(NamedTuple):
    """The keywords of `tack.device`."""

    #: Whether f64 is computed as f32, with a warning, and not refused.
    narrow: bool = False
    #: See `MetalDialect.outlines_storing_loops`.
    noinline: bool = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Settings:
        """Return the settings that keywords ask for. Raise TypeError for a wrong one."""
        refuse_options("metal", options, *cls._fields)
        for name, value in options.items():
            if not isinstance(value, bool):
                raise TypeError(f"the option {name!r} of a metal device is True or False, not {value!r}")
        return cls(**options)


def make_target(
    architecture: str,
    settings: Settings,
    *,
    group_size: int = _MOST_GROUP_SIZE,
    shared_bytes: int = 32 * 1024,
    filters_floats: bool = True,
) -> Target:
    """Return the target of a GPU. The defaults are what every Mac with Apple silicon has."""
    is_apple = architecture == "apple7"
    options = {"noinline": settings.noinline, "metal3": architecture != "mac2"}
    lacking = {row for row, works in (("shuffle_xor", is_apple), ("sample", filters_floats)) if not works}
    grid = Grid(
        max_groups=_MOST_GROUPS,
        max_group_size=min(group_size, _MOST_GROUP_SIZE),
        shared_bytes=shared_bytes,
        subgroup_size=APPLE_SIMD_WIDTH if is_apple else 1,
        resident_threads=_RESIDENT_THREADS,
    )
    return Target(
        "metal",
        architecture,
        native=DIALECT.native,
        faulty=_SIGNED_REMAINDERS | lacking,
        dtypes=tuple(dtype for dtype in SCALARS if dtype is not f64),
        narrow=settings.narrow,
        grid=grid,
        narrow_offsets=True,
        flushes_denormals=(f32,),
        options=options,
    )


def named_target(architecture: str | None, settings: Settings) -> Target:
    """Return the target of an absent GPU."""
    if architecture is not None and architecture not in FAMILIES:
        raise ValueError(f"unknown metal architecture {architecture!r}; there are {', '.join(FAMILIES)}")
    return make_target(architecture or "apple7", settings)


def dialect_for(options: Mapping[str, Any]) -> MetalDialect:
    """Return the dialect that a target's options call for."""
    metal3 = options["metal3"]
    return replace(DIALECT, outlines_storing_loops=options["noinline"], has_float_atomics=metal3, has_addresses=metal3)
