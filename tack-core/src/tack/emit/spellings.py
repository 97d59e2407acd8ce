"""How ops are written in every language of the C family, and the means to add rows for one of them.

A table of spellings maps rows, spelt as in `Target.native`, to templates; the most specific row wins. The operator
`exact` picks the row for arithmetic that is proved not to wrap. A template may use these fields:

    $a $b $c $d     the operands, each a name or a literal
    $T $U $W        the first operand's type; the unsigned type of its width; the same, but at least 32 bits wide
    $R              the result's type
    $i32 $u64 ...   any scalar type
    $P              the type of the pack that the op takes or gives
    $space          the qualifier of a pointer into the first operand's memory
    $memory         the name of that memory: global, shared or local
    $operands       all the operands, with commas between them
    $axis $mask     any integer attribute of the op
    $component      x, y, z or w, for the op's `axis` or `lane`
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from tack.ir import FLOATS, INTEGERS, DType, boolean, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

__all__ = [
    "COMMON_SPELLINGS",
    "Helper",
    "Spellings",
    "compare_and_swap_rows",
    "library_rows",
    "rows",
]


class Helper(NamedTuple):
    """A spelling that needs statements: the body of a function of `a`, `b`, `c` and `d`, written only where used."""

    body: str


Spellings: TypeAlias = Mapping[str, str | Helper]


def rows(code: str, dtypes: Iterable[DType], spelling: str | Helper) -> Spellings:
    """Give an op one spelling for several types."""
    return {f"{code}:{dtype}": spelling for dtype in dtypes}


_C_NAMES = {"abs": "fabs", "min": "fmin", "max": "fmax", "muladd": "fma", "gamma": "tgamma"}


def library_rows(codes: str, f32_suffix: str = "") -> Spellings:
    """Spell ops on floats, whose codes are given with spaces between them, as the functions of C's math library."""
    return {
        f"{code}:{dtype}": f"{_C_NAMES.get(code, code)}{suffix}($operands)"
        for code in codes.split()
        for dtype, suffix in ((f32, f32_suffix), (f64, ""))
    }


_CAS_OF_BITS = """
union {{ $T value; $U bits; }} expected, desired, old;
expected.value = c;
desired.value = d;
old.bits = {function}(($space$U*)(a + b), expected.bits, desired.bits);
return old.value;
"""

# Hardware swaps whole words, so swap the one around the element, again whenever only its neighbours have changed.
_CAS_WITHIN_WORD = """
const $u32 skew = (size_t)(a + b) & 3, shift = 8 * skew, mask = ($u32)($U)-1 << shift;
$space$u32* word = ($space$u32*)(($space$u8*)(a + b) - skew);
$u32 seen = {function}(word, 0u, 0u);
for (;;) {{
    const $T old = ($T)($U)(seen >> shift);
    if (old != c) return old;
    const $u32 found = {function}(word, seen, (seen & ~mask) | (($u32)($U)d << shift));
    if (found == seen) return old;
    seen = found;
}}
"""


def compare_and_swap_rows(on_u32: str, on_u64: str) -> Spellings:
    """Spell `atomic_cas` for every type, given the names of two functions of (address, expected, desired).

    Memory must be allocated in whole 32-bit words.
    """
    return {
        **rows("atomic_cas", (boolean, i8, u8, i16, u16), Helper(_CAS_WITHIN_WORD.format(function=on_u32))),
        **rows("atomic_cas", (i32, u32, f32), Helper(_CAS_OF_BITS.format(function=on_u32))),
        **rows("atomic_cas", (i64, u64, f64), Helper(_CAS_OF_BITS.format(function=on_u64))),
    }


def _arithmetic(code: str, plain: str, wrapping: str) -> Spellings:
    """Compute in unsigned, because signed overflow is undefined and small unsigned types are promoted to int."""
    return {code: wrapping, **rows(code, (u32, u64, *FLOATS), plain), **rows(f"{code}.exact", (i32, i64), plain)}


#: The ops that need nothing but the language's operators.
COMMON_SPELLINGS: Spellings = {
    **_arithmetic("add", "$a + $b", "($T)(($W)$a + ($W)$b)"),
    **_arithmetic("sub", "$a - $b", "($T)(($W)$a - ($W)$b)"),
    **_arithmetic("mul", "$a * $b", "($T)(($W)$a * ($W)$b)"),
    **_arithmetic("neg", "-$a", "($T)-($W)$a"),
    "div": "$a / $b",
    "quot": "$a / $b",
    "rem": "$a % $b",
    "eq": "$a == $b",
    "ne": "$a != $b",
    "lt": "$a < $b",
    "le": "$a <= $b",
    "and": "$a & $b",
    "or": "$a | $b",
    "xor": "$a ^ $b",
    "not": "($T)~$a",
    "not:bool": "!$a",
    "shl_unchecked": "($T)(($W)$a << $b)",
    "shr_unchecked": "$a >> $b",
    "select": "$a ? $b : $c",
    **rows("min", INTEGERS, "$a < $b ? $a : $b"),
    **rows("max", INTEGERS, "$a < $b ? $b : $a"),
    **rows("abs", (i8, i16, i32, i64), "$a < 0 ? ($T)-($W)$a : $a"),
    "cast": "($R)$a",
    "to_int_unchecked": "($R)$a",
    "bitcast": Helper("union { $T from; $R to; } bits;\nbits.from = a;\nreturn bits.to;"),
    "get": "$a",
    "set": "$a = $b",
    "load": "$a[$b]",
    "load:bool": "$a[$b] != 0",
    "store": "$a[$b] = $c",
    "break": "break",
    "continue": "continue",
}
