"""The dialect of C++ that has `__global__` functions and `threadIdx`, which several vendors' compilers share.

A backend adds the rows whose accuracy or width is its vendor's own: elementary functions and `shuffle_xor`.
"""

from __future__ import annotations

from tack.emit.dialect import Dialect
from tack.emit.spellings import COMMON_SPELLINGS, Spellings, compare_and_swap_rows, library_rows, rows
from tack.ir import FLOATS, f32, i8, i16, i32, i64, u8, u16, u32, u64

__all__ = ["SIMT"]

# Every width from 32 bits has these in unsigned form, which gives the right bits for signed values too.
_ON_BITS = {"add": "atomicAdd", "and": "atomicAnd", "or": "atomicOr", "xor": "atomicXor", "exchange": "atomicExch"}

_ATOMICS: Spellings = {
    **{
        f"atomic.{operator}:{dtype}": f"($T){function}(($U*)($a + $b), ($U)$c)"
        for operator, function in _ON_BITS.items()
        for dtype in (i32, u32, i64, u64)
    },
    **rows("atomic.min", (i32, u32, i64, u64), "atomicMin($a + $b, $c)"),
    **rows("atomic.max", (i32, u32, i64, u64), "atomicMax($a + $b, $c)"),
    **rows("atomic.add", FLOATS, "atomicAdd($a + $b, $c)"),
    **rows("atomic.exchange", (f32,), "atomicExch($a + $b, $c)"),
    **compare_and_swap_rows("atomicCAS", "atomicCAS"),
}

_BITS: Spellings = {
    **rows("popcount", (i8, u8, i16, u16, i32, u32), "__popc(($U)$a)"),
    **rows("popcount", (i64, u64), "__popcll(($U)$a)"),
    **rows("clz", (i32, u32), "__clz(($i32)$a)"),
    **rows("clz", (i64, u64), "__clzll(($i64)$a)"),
    "mul_hi:i32": "__mulhi($a, $b)",
    "mul_hi:u32": "__umulhi($a, $b)",
    "mul_hi:i64": "__mul64hi($a, $b)",
    "mul_hi:u64": "__umul64hi($a, $b)",
}

_GRID: Spellings = {
    "thread_id": "(int)threadIdx.$component",
    "group_id": "(int)blockIdx.$component",
    "group_count": "(int)gridDim.$component",
    "barrier": "__syncthreads()",
    "load_wide": "*(const $P*)($a + $b)",
    "store_wide": "*($P*)($a + $b) = $c",
    "pack": "make_$P($operands)",
    "lane": "$a.$component",
}

_EXACT_FUNCTIONS = "sqrt floor ceil trunc rint abs min max fma muladd copysign nextafter fmod remainder ldexp"

SIMT = Dialect(
    spellings={
        **COMMON_SPELLINGS,
        **_ATOMICS,
        **_BITS,
        **_GRID,
        **library_rows(_EXACT_FUNCTIONS, f32_suffix="f"),
        **library_rows("isnan isinf isfinite signbit"),
    },
    entry_header='extern "C" __global__ void __launch_bounds__($threads) $symbol($parameters)',
    pack_stems={
        "i8": "char",
        "u8": "uchar",
        "i16": "short",
        "u16": "ushort",
        "i32": "int",
        "u32": "uint",
        "i64": "longlong",
        "u64": "ulonglong",
        "f32": "float",
        "f64": "double",
    },
    shared_qualifier="__shared__ ",
    helper_qualifier="static __device__ inline ",
)
