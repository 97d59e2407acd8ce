"""How WGSL writes each op. Rows are spelt as in `Target.native`, and a row with a type wins over one without.

In a template, `$a` to `$d` are the operands, `$T` is the first one's type and `$R` the result's. `$W` is `$T`, widened
if `$R` is a 64-bit integer. For an access, `$element` is the element. An op's attributes are fields too. WGSL calls its
types as Tack does.
"""

from __future__ import annotations

from tack.emit.spellings import rows
from tack.ir import FLOATS, f32, i32, i64, u32, u64

_INTEGERS = (i32, u32, i64, u64)
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "quot": "/",
    "rem": "%",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "and": "&",
    "or": "|",
    "xor": "^",
}
_ATOMICS = {
    f"atomic.{operator}:{dtype}": f"atomic{operator.title()}(&$element, $c)"
    for operator in ("add", "min", "max", "and", "or", "xor", "exchange")
    for dtype in _INTEGERS
}

SPELLINGS = {
    **{code: f"$a {symbol} $b" for code, symbol in _OPERATORS.items()},
    **rows("ne", FLOATS, "!($a == $b)"),  # wgpu's != is false for a NaN.
    "neg": "-$a",
    **rows("neg", (u32, u64), "$T(0) - $a"),
    "not": "~$a",
    "not:bool": "!$a",
    "xor:bool": "$a != $b",
    "shl_unchecked": "$a << u32($b)",
    "shr_unchecked": "$a >> u32($b)",
    "select": "select($c, $b, $a)",
    "cast": "$R($a)",
    # wgpu widens by the sign of the result, so widen first and change the sign afterwards.
    **rows("cast", (i32, u32), "$R($W($a))"),
    "to_int_unchecked": "$R($a)",
    "bitcast": "bitcast<$R>($a)",
    **rows("min", _INTEGERS, "min($a, $b)"),
    **rows("max", _INTEGERS, "max($a, $b)"),
    **rows("popcount", (i32, u32), "countOneBits($a)"),
    **rows("clz", (u32,), "countLeadingZeros($a)"),
    "floor": "floor($a)",
    "sqrt": "sqrt($a)",
    **rows("reciprocal_estimate", FLOATS, "$T(1) / $a"),
    **rows("rsqrt_estimate", FLOATS, "inverseSqrt($a)"),
    "get": "$a",
    "set": "$a = $b",
    "load": "$element",
    "store": "$element = $c",
    "break": "break",
    "continue": "continue",
    "thread_id": "i32(thread[$axis])",
    "group_id": "i32(group[$axis])",
    "group_count": "i32(groups[$axis])",
    "barrier": "storageBarrier(); workgroupBarrier()",
    **rows("shuffle_xor", (i32, u32, f32), "subgroupShuffleXor($a, ${mask}u)"),
    **_ATOMICS,
    **rows("atomic_cas", _INTEGERS, "atomicCompareExchangeWeak(&$element, $c, $d)"),
}

#: An array that any atomic touches has atomic elements, and every access to those must say so.
ON_ATOMIC_ELEMENTS = {"load": "atomicLoad(&$element)", "store": "atomicStore(&$element, $c)"}
