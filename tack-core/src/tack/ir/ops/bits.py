"""Ops on the bits of integers. A shift or rotation's amount has the type of its value."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tack.ir.table import declare_scalar
from tack.ir.table import uniform_overloads as over
from tack.ir.types import INTEGERS, NUMBERS, as_dtype, boolean


def _on_python_ints(function: Callable[..., int]) -> Callable[..., Any]:
    """Turn a function of a type and unbounded integers into one of NumPy integers, whose result wraps."""

    def meaning(*values: Any) -> Any:
        dtype = as_dtype(values[0].dtype)
        return dtype(function(dtype, *map(int, values)))

    return meaning


def _rotate_left(bits: int, value: int, amount: int) -> int:
    pattern, amount = value % (1 << bits), amount % bits
    return pattern << amount | pattern >> (bits - amount)


for _code, _meaning in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
    declare_scalar(_code, "Bit by bit.", over((boolean, *INTEGERS), 2), meaning=_meaning, required=True)
declare_scalar("not", "Invert each bit.", over((boolean, *INTEGERS), 1), meaning=operator.invert, required=True)
declare_scalar(
    "bitcast",
    "Read the same bits as another type.",
    [((a,), b) for a in NUMBERS for b in NUMBERS if a is not b and a.bits == b.bits],
    bind_meaning=lambda dtype, attrs: lambda value: value.view(dtype.numpy_dtype),
    required=True,
)

for _code, _meaning in {"shl": operator.lshift, "shr": operator.rshift}.items():
    declare_scalar(
        _code, "Shift. An amount outside the width gives 0 or the sign.", over(INTEGERS, 2), meaning=_meaning
    )
    declare_scalar(
        f"{_code}_unchecked",
        "Shift by an amount that is less than the width and not negative.",
        over(INTEGERS, 2),
        meaning=_meaning,
        domain=lambda dtype, value, amount: bool(0 <= amount < dtype.bits),
        required=True,
    )

_ON_INTEGERS: list[tuple[str, str, int, Callable[..., int]]] = [
    ("popcount", "Count the set bits.", 1, lambda t, a: (a % (1 << t.bits)).bit_count()),
    ("clz", "Count the leading zeros; 0 gives the width.", 1, lambda t, a: t.bits - (a % (1 << t.bits)).bit_length()),
    ("ctz", "Count the trailing zeros; 0 gives the width.", 1, lambda t, a: (a & -a).bit_length() - 1 if a else t.bits),
    ("rotl", "Rotate left, modulo the width.", 2, lambda t, a, b: _rotate_left(t.bits, a, b)),
    ("rotr", "Rotate right, modulo the width.", 2, lambda t, a, b: _rotate_left(t.bits, a, -b)),
    ("mul_hi", "The upper half of the full product.", 2, lambda t, a, b: a * b >> t.bits),
    ("add_sat", "Add, stopping at the type's limits.", 2, lambda t, a, b: min(max(a + b, t.min), t.max)),
    ("sub_sat", "Subtract, stopping at the type's limits.", 2, lambda t, a, b: min(max(a - b, t.min), t.max)),
]
for _code, _summary, _arity, _function in _ON_INTEGERS:
    declare_scalar(_code, _summary, over(INTEGERS, _arity), meaning=_on_python_ints(_function))
