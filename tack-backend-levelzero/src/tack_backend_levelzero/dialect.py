"""OpenCL C 1.2, as a dialect of the common emitter."""

from __future__ import annotations

from tack.emit.dialect import Dialect
from tack.emit.spellings import COMMON_SPELLINGS, Spellings, compare_and_swap_rows, library_rows, rows
from tack.ir import INTEGERS, f32, i32, i64, u32, u64

#: The extensions that `atom_` functions on 64 bits need.
LONG_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")

_PRELUDE = "#pragma OPENCL FP_CONTRACT OFF\n" + "".join(
    f"#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable\n#endif\n"
    for extension in ("cl_khr_fp64", *LONG_ATOMICS)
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
_ACCURATE_FUNCTIONS = (
    "exp exp2 expm1 log log2 log10 log1p cbrt hypot sin cos asin acos sinh cosh asinh acosh erf erfc gamma"
)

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
    },
    entry_header="__kernel __attribute__((reqd_work_group_size($x, $y, $z))) void $symbol($parameters)",
    prelude=_PRELUDE,
    type_names=_TYPES,
    pack_stems=_TYPES,
    long_suffix="L",
    pointer_qualifiers={"global": "__global ", "shared": "__local "},
    shared_qualifier="__local ",
    table_qualifier="__constant ",
    restrict="restrict ",
    bundles_arguments=True,
)
