"""What HIP can compile: its dialect, and the `Target` of each processor."""

from __future__ import annotations

from dataclasses import replace

from tack.emit.simt import SIMT
from tack.emit.spellings import Helper, library_rows
from tack.ir import Grid, Target

# AMD's math library, OCML, documents each of these to be within the op table's bound. The others that it has are not:
# `tan`, `atan`, `atan2`, `tanh`, `atanh`, `pow`, and `lgamma` below zero.
_ACCURATE_FUNCTIONS = (
    "exp exp2 expm1 log log2 log10 log1p cbrt hypot sin cos asin acos sinh cosh asinh acosh erf erfc gamma"
)

# The hardware moves 32 bits at a time, from the lane whose number it is given in bytes. `__shfl_xor` does the same,
# after a check for a lane outside the wavefront, which no mask of Tack's can name.
_SHUFFLE = """
const int lane = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
int words[(sizeof a + 3) / 4] = {};
__builtin_memcpy(words, &a, sizeof a);
for (int& word : words) word = __builtin_amdgcn_ds_bpermute(4 * (lane ^ $mask), word);
__builtin_memcpy(&a, words, sizeof a);
return a;
"""

DIALECT = replace(
    SIMT,
    spellings={
        **SIMT.spellings,
        **library_rows(_ACCURATE_FUNCTIONS, f32_suffix="f"),
        "mul_hi:i64": "($T)((__int128)$a * $b >> 64)",
        "mul_hi:u64": "($T)((unsigned __int128)$a * $b >> 64)",
        "sample": "tex3D<float>($operands)",
        "shuffle_xor": Helper(_SHUFFLE),
    },
    image_type="hipTextureObject_t",
)

#: The processors that can be named with no device. A GPU that is present may be newer.
PROCESSORS = (
    *("gfx900", "gfx906", "gfx908", "gfx90a", "gfx90c", "gfx942", "gfx950"),
    *(f"gfx{number}" for number in (*range(1010, 1013), *range(1030, 1037))),
    *(f"gfx{number}" for number in (*range(1100, 1104), *range(1150, 1154), 1200, 1201)),
)
_DEFAULT_PROCESSOR = "gfx942"
THREADS_OF_COMPUTE_UNIT = 2048
#: An MI300X's.
_DEFAULT_COMPUTE_UNITS = 304
_MOST_THREADS_IN_GROUP = 1024


def _generation(processor: str) -> int:
    return int(processor[3:-2])


def _has_sampler(processor: str) -> bool:
    """Tell whether it filters 3D textures. Radeon's do. Of Instinct's, gfx90a cannot, and later ones have no images."""
    return 10 <= _generation(processor) <= 12 and not processor.startswith("gfx125")


def make_target(
    target_id: str,
    resident_threads: int = _DEFAULT_COMPUTE_UNITS * THREADS_OF_COMPUTE_UNIT,
    shared_bytes: int = 64 * 1024,
) -> Target:
    """Return the target for a processor and any modes that it is in, such as "gfx90a:sramecc+:xnack-"."""
    processor = target_id.partition(":")[0]
    grid = Grid(
        # A launch counts threads, not groups, and in 32 bits along each axis.
        max_groups=((2**32 - 1) // _MOST_THREADS_IN_GROUP, 65535, 65535),
        max_group_size=_MOST_THREADS_IN_GROUP,
        shared_bytes=shared_bytes,
        # HIP compiles for one width of wavefront on each processor, though Radeon's hardware has both.
        subgroup_size=64 if _generation(processor) < 10 else 32,
        resident_threads=resident_threads,
    )
    native = DIALECT.native if _has_sampler(processor) else DIALECT.native - {"sample"}
    return Target("hip", processor, native=native, grid=grid, narrow_offsets=True, options={"target_id": target_id})


def named_target(architecture: str | None) -> Target:
    """Return the target for one of `PROCESSORS`, or raise ValueError."""
    if architecture is not None and architecture not in PROCESSORS:
        raise ValueError(f"unknown hip architecture {architecture!r}; the known ones are {', '.join(PROCESSORS)}")
    return make_target(architecture or _DEFAULT_PROCESSOR)
