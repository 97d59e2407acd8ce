"""OpenCL C 1.2, as a dialect of the common emitter."""

from __future__ import annotations

from tack.emit.dialect import Dialect
from tack.emit.spellings import (
    COMMON_SPELLINGS,
    Helper,
    Spellings,
    compare_and_swap_rows,
    library_rows,
    rows,
)
from tack.ir import INTEGERS, f32, i32, i64, u32, u64

#: The extensions that `atom_` functions on 64 bits need.
LONG_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")

_EXTENSIONS = ("cl_khr_fp64", *LONG_ATOMICS)
_PRELUDE = "\n".join(
    [
        "#pragma OPENCL FP_CONTRACT OFF",
        *(f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif" for name in _EXTENSIONS),
        "#ifdef __IMAGE_SUPPORT__",
        "__constant sampler_t tack_sampler =",
        "    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;",
        "#endif",
    ]
)

_TYPES = {
    "bool": "bool",
    "i8": "char",
    "u8": "uchar",
    "i16": "short",
    "u16": "ushort",
    "i32": "int",
    "u32": "uint",
    "i64": "long",
    "u64": "ulong",
    "f32": "float",
    "f64": "double",
}

_EXACT_FUNCTIONS = (
    "sqrt floor ceil trunc rint abs min max fma muladd copysign nextafter fmod remainder ldexp "
    "isnan isinf isfinite signbit"
)
# The specification holds these within the op table's bounds. It allows more for tan, atan, atan2, tanh, atanh, pow and
# lgamma, so those are Tack's own.
_ACCURATE_FUNCTIONS = "exp2 expm1 log log2 log10 log1p cbrt hypot sin cos asin acos asinh acosh erf erfc"
# These should be within the bounds too, but PoCL's overflow early in f64, and its gamma loses the sign of a zero.
_DOUBTFUL_FUNCTIONS = "exp sinh cosh gamma"

_ATOMIC_NAMES = {"add": "add", "min": "min", "max": "max", "and": "and", "or": "or", "xor": "xor", "exchange": "xchg"}
_ATOMICS: Spellings = {
    **{
        f"atomic.{operator}:{dtype}": f"{'atom' if dtype.bits == 64 else 'atomic'}_{name}($a + $b, $c)"
        for operator, name in _ATOMIC_NAMES.items()
        for dtype in (i32, u32, i64, u64)
    },
    **rows("atomic.exchange", (f32,), "atomic_xchg($a + $b, $c)"),
    **compare_and_swap_rows("atomic_cmpxchg", "atom_cmpxchg"),
}

_BITS: Spellings = {
    **{
        f"{code}:{dtype}": f"{code}($operands)"
        for code in ("popcount", "clz", "mul_hi", "add_sat", "sub_sat")
        for dtype in INTEGERS
    },
    "bitcast": "as_$R($a)",
}

_GRID: Spellings = {
    "thread_id": "(int)get_local_id($axis)",
    "group_id": "(int)get_group_id($axis)",
    "group_count": "(int)get_num_groups($axis)",
    "barrier": "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    "load_wide": "*(${space}const $P*)($a + $b)",
    "store_wide": "*($space$P*)($a + $b) = $c",
    "pack": "($P)($operands)",
    "lane": "$a.$component",
}

DIALECT = Dialect(
    spellings={
        **COMMON_SPELLINGS,
        **_ATOMICS,
        **_BITS,
        **_GRID,
        **library_rows(_EXACT_FUNCTIONS),
        **library_rows(_ACCURATE_FUNCTIONS),
        **{f"{code}:f32": f"{code}($a)" for code in ("exp", "sinh", "cosh")},
        "sample": "read_imagef($a, tack_sampler, (float4)($b, $c, $d, 0.0f)).x",
    },
    entry_header="__kernel __attribute__((reqd_work_group_size($x, $y, $z))) void $symbol($parameters)",
    prelude=_PRELUDE,
    type_names=_TYPES,
    pack_stems=_TYPES,
    long_suffix="L",
    pointer_qualifiers={"global": "__global ", "shared": "__local "},
    image_type="__read_only image3d_t",
    shared_qualifier="__local ",
    table_qualifier="__constant ",
    restrict="restrict ",
    bundles_arguments=True,
)


def _ptx_atomic_add(dtype: str, register: str) -> Helper:
    operands = f'"={register}"(old) : "l"(a + b), "{register}"(c)'
    instruction = f"atom.$memory.add.{dtype} %0, [%1], %2;"
    return Helper(f'$T old;\nasm volatile("{instruction}" : {operands} : "memory");\nreturn old;')


#: What to add for NVIDIA's driver.
NVIDIA_SPELLINGS: Spellings = {
    **library_rows(_DOUBTFUL_FUNCTIONS),
    # OpenCL has no atomic addition of floats, and a loop of swaps is 40 times slower than the instruction.
    "atomic.add:f32": _ptx_atomic_add("f32", "f"),
    "atomic.add:f64": _ptx_atomic_add("f64", "d"),
}

#: For a device that only approximates division and square roots in f32.
INEXACT_DIVISION: Spellings = {
    # In f64 they are exact, and rounding that again does no harm.
    "div:f32": "(float)((double)$a / (double)$b)",
    "sqrt:f32": "(float)sqrt((double)$a)",
    # Without f64, the core corrects these instead.
    "reciprocal_estimate:f32": "1.0f / $a",
    "rsqrt_estimate:f32": "rsqrt($a)",
}

#: The build option that makes them exact on a device that can.
EXACT_DIVISION = "-cl-fp32-correctly-rounded-divide-sqrt"
