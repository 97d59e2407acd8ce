"""Python expressions for the commonest scalar ops. Every other op calls its meaning in the op table, more slowly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tack.ir import DType, Op

_ON_ANY_TYPE = {
    "select": "{1} if {0} else {2}",
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
}
_ARITHMETIC = {"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "neg": "-{0}", "abs": "abs({0})"}
_ON_FLOATS = {**_ARITHMETIC, "div": "{0} / {1}", "muladd": "{0} * {1} + {2}"}
_ON_INTEGERS = {
    "min": "{0} if {0} < {1} else {1}",
    "max": "{1} if {0} < {1} else {0}",
    "quot": "{0} // {1} if ({0} < 0) == ({1} < 0) else -(-{0} // {1})",
    "rem": "{0} % abs({1}) if {0} >= 0 else -(-{0} % abs({1}))",
    "mod": "{0} % {1} if {1} else 0",
    "shr_unchecked": "{0} >> {1}",
    "clz": "{bits} - ({0}).bit_length() if {0} >= 0 else 0",
}
#: These can leave their type's range.
_WRAPPING = {**_ARITHMETIC, "not": "~{0}", "shl_unchecked": "{0} << {1}", "floordiv": "{0} // {1} if {1} else 0"}


def literal(value: Any) -> str:
    """Spell a Python number so that it can be the operand of any operator."""
    if isinstance(value, float) and math.isnan(value):
        return "nan" if math.copysign(1, value) > 0 else "(-nan)"
    text = repr(value)
    return f"({text})" if text.startswith("-") else text


def expression(op: Op, operands: Sequence[str]) -> str | None:
    """Spell an op on names or literals, or return None if Python has no short way to say it."""
    if not op.args or not isinstance(op.args[0].type, DType):
        return None
    source = op.args[0].dtype
    if op.code in ("cast", "bitcast"):
        return _conversion(op, operands[0])
    if op.code in _ON_ANY_TYPE:
        text = _ON_ANY_TYPE[op.code].format(*operands)
        return f"bool({text})" if source.is_float else text
    if source.is_bool:
        return f"not {operands[0]}" if op.code == "not" else None
    if source.is_integer and op.code in _WRAPPING:
        text = _WRAPPING[op.code].format(*operands)
        return text if op.attrs.get("exact") else _wrapped(f"({text})", source)
    template = (_ON_FLOATS if source.is_float else _ON_INTEGERS).get(op.code)
    return template and template.format(*operands, bits=source.bits)


def _conversion(op: Op, operand: str) -> str | None:
    source, result = op.args[0].dtype, op.dtype
    if result.is_bool:
        return f"bool({operand})"
    if source.is_float or result.is_float:
        # NumPy takes a Python int through f64, which would round a 64-bit one twice.
        rounds_once = source.is_float or source.bits < 64 or result.bits == 64
        return f"{result}({operand})" if op.code == "cast" and rounds_once else None
    if source.is_bool:
        return f"int({operand})"
    fits = op.attrs.get("exact") or (result.min <= source.min and source.max <= result.max)
    return operand if fits else _wrapped(operand, result)


def _wrapped(operand: str, dtype: DType) -> str:
    mask = hex((1 << dtype.bits) - 1)
    return f"({operand} + {-dtype.min:#x} & {mask}) - {-dtype.min:#x}" if dtype.is_signed else f"{operand} & {mask}"
