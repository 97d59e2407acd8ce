"""How ops are written in the Metal Shading Language 3.0. The core expands every op that has no row here."""

from __future__ import annotations

from tack.emit.spellings import COMMON_SPELLINGS, Helper, Spellings, library_rows, rows
from tack.ir import f32, i32, i64, u32, u64

_WORDS = (i32, u32)

# The specification's table of accuracy holds these within the op table's bounds. It allows more for tan, atan, atan2,
# tanh, atanh and pow, and defines fmod by a formula that rounds.
_PRECISE_FUNCTIONS = "sqrt exp exp2 log log2 log10 sin cos asin acos"
_FLOATS: Spellings = {
    **library_rows("floor ceil trunc rint abs min max fma muladd copysign isnan isinf isfinite signbit"),
    **{f"{code}:f32": f"precise::{code}($a)" for code in _PRECISE_FUNCTIONS.split()},
}

_BIT_FUNCTIONS = {
    "popcount": "popcount",
    "clz": "clz",
    "ctz": "ctz",
    "mul_hi": "mulhi",
    "add_sat": "addsat",
    "sub_sat": "subsat",
}
_BITS: Spellings = {
    **{f"{code}:{dtype}": f"{name}($operands)" for code, name in _BIT_FUNCTIONS.items() for dtype in _WORDS},
    "bitcast": "as_type<$R>($a)",
}

# The language has only the weak swap, which may fail although the element is as expected.
_COMPARE_AND_SWAP = Helper("""
    ${space}atomic_uint* word = (${space}atomic_uint*)(a + b);
    const uint expected = as_type<uint>(c);
    uint found = expected;
    while (!atomic_compare_exchange_weak_explicit(
        word, &found, as_type<uint>(d), memory_order_relaxed, memory_order_relaxed) && found == expected) {}
    return as_type<$T>(found);
""")

#: `atomic.add` on f32, where the hardware has none: in threadgroup memory, and on an older GPU.
ADD_BY_SWAPPING = Helper("""
    ${space}atomic_uint* word = (${space}atomic_uint*)(a + b);
    uint found = atomic_load_explicit(word, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(
        word, &found, as_type<uint>(as_type<float>(found) + c), memory_order_relaxed, memory_order_relaxed)) {}
    return as_type<float>(found);
""")

_ATOMIC_FUNCTIONS = {name: f"fetch_{name}" for name in ("add", "min", "max", "and", "or", "xor")}
_ATOMIC_FUNCTIONS["exchange"] = "exchange"
_ON_ELEMENT = "((${space}atomic_$T*)($a + $b), $c, memory_order_relaxed)"
# There is no atomic on fewer than 32 bits, nor one on 64 that gives the old value.
_ATOMICS: Spellings = {
    **{
        f"atomic.{operator}:{dtype}": f"atomic_{function}_explicit{_ON_ELEMENT}"
        for operator, function in _ATOMIC_FUNCTIONS.items()
        for dtype in _WORDS
    },
    "atomic.add:f32": f"atomic_fetch_add_explicit{_ON_ELEMENT}",
    **rows("atomic_cas", (*_WORDS, f32), _COMPARE_AND_SWAP),
}

#: The names of a thread's places, with the attributes that ask for them.
POSITIONS = {
    "tack_thread": "thread_position_in_threadgroup",
    "tack_group": "threadgroup_position_in_grid",
    "tack_groups": "threadgroups_per_grid",
}
_GRID: Spellings = {
    "thread_id": "(int)tack_thread.$component",
    "group_id": "(int)tack_group.$component",
    "group_count": "(int)tack_groups.$component",
    "barrier": "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)",
    # A shuffle takes no 64-bit integer, and the specification promises this one for no float.
    **rows("shuffle_xor", (*_WORDS, f32), "as_type<$T>(simd_shuffle_xor(as_type<uint>($a), (ushort)$mask))"),
    **rows("shuffle_xor", (i64, u64), "as_type<$T>(simd_shuffle_xor(as_type<uint2>($a), (ushort)$mask))"),
    "load_wide": "*(${space}const $P*)($a + $b)",
    "store_wide": "*($space$P*)($a + $b) = $c",
    "pack": "$P($operands)",
    "lane": "$a.$component",
}

# Coordinates in texels are defined only for textures of one or two axes. The reciprocals move out of a caller's loops.
_SAMPLE = Helper("""
    constexpr sampler trilinear(coord::normalized, address::clamp_to_edge, filter::linear);
    const float u = b * (1.0f / (float)a.get_width());
    const float v = c * (1.0f / (float)a.get_height());
    const float w = d * (1.0f / (float)a.get_depth());
    return a.sample(trilinear, float3(u, v, w)).x;
""")

SPELLINGS: Spellings = {**COMMON_SPELLINGS, **_FLOATS, **_BITS, **_ATOMICS, **_GRID, "sample": _SAMPLE}
