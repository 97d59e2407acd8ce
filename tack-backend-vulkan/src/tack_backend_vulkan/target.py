"""The `Target` of a device: from the features that it reports, and from what its driver is known to get right."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from tack.ir import (
    FLOATS,
    INTEGERS,
    SCALARS,
    DType,
    Grid,
    Target,
    boolean,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from tack_backend_vulkan.driver import constants
from tack_backend_vulkan.spirv.spellings import ATOMICS, rows

_LONG_ATOMICS = frozenset(["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"])
_FLOAT_ATOMICS = {
    dtype: frozenset(f"shader{space}Float{dtype.bits}AtomicAdd" for space in ("Buffer", "Shared")) for dtype in FLOATS
}
_FEATURES_OF_64_BITS = {"shaderInt64", "shaderFloat64", *_LONG_ATOMICS, *_FLOAT_ATOMICS[f64]}
_FEATURES_OF_SMALL_TYPES = {"shaderInt8", "shaderInt16", "storageBuffer8BitAccess", "storageBuffer16BitAccess"}
_FLOAT_CONTROLS = {
    f"shader{mode}Float{dtype.bits}" for mode in ("SignedZeroInfNanPreserve", "RoundingModeRTE") for dtype in FLOATS
}
#: Every feature and property that makes a difference to a target.
FEATURES = frozenset().union(
    _FEATURES_OF_64_BITS,
    _FEATURES_OF_SMALL_TYPES,
    _FLOAT_CONTROLS,
    _FLOAT_ATOMICS[f32],
    ["shaderSubgroupExtendedTypes"],
)

_SIGNED = (i8, i16, i32, i64)
_INEXACT_DIVISION = rows("div sqrt", FLOATS)
_SIGNED_REMAINDERS = rows("rem", _SIGNED)
_WIDE_ORDER = rows("lt le", (i64,))
_FOLDED_ZEROS = {"add.zero", "sub.zero", "mul.zero", "div.zero"}
_MOST_GROUP_SIZE = 1024

#: What Vulkan defines as Tack does.
_WELL_DEFINED = {
    *("thread_id", "group_id", "group_count", "barrier", "allocate", "load_wide", "store_wide", "pack", "lane"),
    *("table", "muladd", "reciprocal_estimate", "rsqrt_estimate"),
    *rows("min max", INTEGERS),
    *rows("abs", _SIGNED),
    *rows("popcount clz mul_hi", (i32, u32)),
}


@dataclass(frozen=True)
class Traits:
    """What is known of a driver. The defaults trust it with nothing that Vulkan leaves open or another gets wrong."""

    name: str = "1.2"
    #: Rows that it has been seen to get right, beyond those that Vulkan guarantees.
    trusted: frozenset[str] = frozenset()
    faulty: frozenset[str] = frozenset(_INEXACT_DIVISION | _SIGNED_REMAINDERS | _FOLDED_ZEROS | _WIDE_ORDER)
    #: Whether a sub-group is always its stated number of consecutive threads.
    has_fixed_subgroups: bool = False
    loop_budget: int | None = None
    misfolds_integers: bool = False


NVIDIA = Traits(
    "nvidia",
    trusted=frozenset(rows("fma abs min max ceil trunc rint", FLOATS)),
    faulty=(Traits.faulty - _WIDE_ORDER) | rows("abs", _SIGNED) | rows("quot rem", (i64, u64)),
    has_fixed_subgroups=True,
    misfolds_integers=True,
)
_LAVAPIPE_ROWS = frozenset(rows("abs ceil isnan isinf", FLOATS) | rows("trunc rint", (f32,)))
#: The first release of Mesa that is known neither to limit loops nor to misjudge the order of an i64.
_SOUND_MESA = (26, 2)


def traits_of(driver_id: int, release: str) -> Traits:
    """Return what is known of a driver, given its `VkDriverId` and its own account of its release."""
    if driver_id == constants.DRIVER_ID_NVIDIA_PROPRIETARY:
        return NVIDIA
    if driver_id != constants.DRIVER_ID_MESA_LLVMPIPE:
        return Traits()
    match = re.search(r"Mesa (\d+)\.(\d+)", release)
    is_recent = match and (int(match[1]), int(match[2])) >= _SOUND_MESA
    budget = None if is_recent else 65_535
    faulty = _FOLDED_ZEROS if is_recent else _FOLDED_ZEROS | _WIDE_ORDER
    return Traits("lavapipe", _LAVAPIPE_ROWS, frozenset(faulty), has_fixed_subgroups=True, loop_budget=budget)


@dataclass(frozen=True)
class Hardware:
    """What a device reports. The defaults are the least of Vulkan 1.2's GPUs that have every scalar type."""

    features: frozenset[str] = FEATURES - _FLOAT_ATOMICS[f32] - _FLOAT_ATOMICS[f64]
    traits: Traits = Traits()
    push_bytes: int = 128
    max_groups: tuple[int, int, int] = (65535, 65535, 65535)
    max_group_size: int = 256
    shared_bytes: int = 16384
    subgroup_size: int = 1
    resident_threads: int = 1 << 17
    samples_images: bool = True


@dataclass(frozen=True)
class Options:
    """The keywords of `tack.device`. The README describes them."""

    narrow: bool = False
    every_rewrite: bool = False
    without: Collection[str] = ()

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Options:
        """Check a user's keywords."""
        known = [field.name for field in fields(cls)]
        if unknown := keywords.keys() - known:
            raise TypeError(f"a vulkan device takes the options {', '.join(known)}, not {', '.join(sorted(unknown))}")
        options = cls(**keywords)
        if isinstance(options.without, str) or not FEATURES.issuperset(options.without):
            raise ValueError(f"'without' takes a tuple of these features: {', '.join(sorted(FEATURES))}")
        return options

    def features_of(self, hardware: Hardware) -> frozenset[str]:
        """Return the features to use."""
        features = (hardware.features & FEATURES).difference(self.without)
        if self.narrow:
            features -= _FEATURES_OF_64_BITS
        if self.every_rewrite:
            features -= _FEATURES_OF_SMALL_TYPES | _FLOAT_ATOMICS[f32] | _FLOAT_ATOMICS[f64]
        return features


def make_target(hardware: Hardware, options: Options) -> Target:
    """Return the target of a device."""
    features, traits = options.features_of(hardware), hardware.traits
    shuffles = _shuffle_rows(hardware, features)
    native = _WELL_DEFINED | traits.trusted | _atomic_rows(features) | shuffles
    lacking = _lacking(features, shaderInt64=(i64, u64), shaderFloat64=(f64,))
    bytes_in_memory = "storageBuffer8BitAccess" in features and "shaderInt8" in features
    x, y, z = (min(most, i32.max) for most in hardware.max_groups)
    grid = Grid(
        max_groups=(x, y, z),
        max_group_size=min(hardware.max_group_size, _MOST_GROUP_SIZE),
        shared_bytes=hardware.shared_bytes,
        subgroup_size=hardware.subgroup_size if shuffles else 1,
        resident_threads=hardware.resident_threads,
        loop_budget=traits.loop_budget,
    )
    target = Target(
        "vulkan",
        traits.name,
        native=frozenset(native | ({"sample"} if hardware.samples_images else set())),
        faulty=traits.faulty,
        dtypes=tuple(dtype for dtype in SCALARS if dtype not in lacking),
        packed=(() if bytes_in_memory else (boolean, i8, u8)) + _lacking(features, storageBuffer16BitAccess=(i16, u16)),
        promoted=_lacking(features, shaderInt8=(i8, u8), shaderInt16=(i16, u16)),
        narrow=options.narrow,
        grid=grid,
        narrow_offsets=True,
        flushes_denormals=FLOATS,
        options={
            "features": sorted(features),
            "push_bytes": hardware.push_bytes,
            "misfolds_integers": traits.misfolds_integers,
        },
    )
    return target.with_every_rewrite() if options.every_rewrite else target


def _lacking(features: Collection[str], **needs: tuple[DType, ...]) -> tuple[DType, ...]:
    return tuple(dtype for feature, dtypes in needs.items() if feature not in features for dtype in dtypes)


def _atomic_rows(features: frozenset[str]) -> set[str]:
    integers = (i32, u32, i64, u64) if features >= _LONG_ATOMICS else (i32, u32)
    dtypes = [*integers, *(dtype for dtype in FLOATS if features >= _FLOAT_ATOMICS[dtype])]
    names = tuple(f":{dtype}" for dtype in dtypes)
    return rows("atomic_cas", integers) | {f"atomic.{row}" for row in ATOMICS if row.endswith(names)}


def _shuffle_rows(hardware: Hardware, features: frozenset[str]) -> set[str]:
    if hardware.subgroup_size == 1 or not hardware.traits.has_fixed_subgroups:
        return set()
    return rows("shuffle_xor", (i32, u32, f32, f64, *((i64, u64) if "shaderSubgroupExtendedTypes" in features else ())))


_NAMED = {
    "1.2": Hardware(),
    "nvidia": Hardware(FEATURES, NVIDIA, 256, (i32.max, 65535, 65535), 1024, 48 * 1024, 32, 132 * 2048),
}


def named_target(architecture: str | None, keywords: Mapping[str, Any]) -> Target:
    """Return the target of an absent device."""
    if (architecture or "1.2") not in _NAMED:
        raise ValueError(f"unknown vulkan architecture {architecture!r}; the known ones are {', '.join(_NAMED)}")
    return make_target(_NAMED[architecture or "1.2"], Options.from_keywords(keywords))
