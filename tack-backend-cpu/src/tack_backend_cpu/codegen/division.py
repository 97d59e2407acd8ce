"""Integer division, which no vector unit has.

LLVM turns a constant divisor into a multiplier. For any other, a double holds every 32-bit quotient exactly enough.
"""

from __future__ import annotations

from tack.ir import DType, Op, i32
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import F64, I32, Value, Variable

# A reciprocal that errs upwards by more than two roundings makes an exact quotient come out no less than it is. Any
# other quotient is at least 1 / divisor from a whole number, which is far more than this adds to it.
_JUST_OVER_ONE = 1 + 2.0**-50


def divide(op: Op, values: Values, gang: Gang) -> Value:
    """Write a `quot` or a `rem`."""
    if gang.uniformity.is_uniform(op):
        return _instruction(op, op.dtype, *map(values.scalar, op.args))
    dividend, divisor = (values.vector(arg, gang.width) for arg in op.args)
    constant = op.args[1].constant
    if op.dtype.bits < 64:
        return _narrow(op, op.dtype, dividend, divisor, values, gang)
    if constant is not None and constant > 0 and (constant.bit_count() == 1 or constant > i32.max):
        return _instruction(op, op.dtype, dividend, divisor)
    result = Variable(gang.code, dividend.type)
    for fits in gang.code.branches(gang.everywhere((dividend | divisor).apply("lshr", 31).equals(0))):
        if fits:
            narrow = _narrow(op, i32, dividend.resize(I32), divisor.resize(I32), values, gang)
            result.set(narrow.resize(dividend.element, signed=False))
        else:
            safe_divisor = divisor if _is_harmless(constant) else gang.blend(divisor, 1)
            result.set(_instruction(op, op.dtype, dividend, safe_divisor))
    return result.get()


def _is_harmless(divisor: int | None) -> bool:
    return divisor not in (None, 0, -1)


def _instruction(op: Op, dtype: DType, dividend: Value, divisor: Value) -> Value:
    return dividend.apply(("s" if dtype.is_signed else "u") + ("div" if op.code == "quot" else "rem"), divisor)


def _narrow(op: Op, dtype: DType, dividend: Value, divisor: Value, values: Values, gang: Gang) -> Value:
    by = op.args[1]
    if _is_harmless(by.constant) and dtype.min <= by.constant <= dtype.max:
        return _instruction(op, dtype, dividend, divisor.like(by.constant))
    if gang.uniformity.is_uniform(by):
        ratio = _double(dividend, dtype) * values.derive(by, "reciprocal", lambda: _reciprocal(by, values)).splat(
            gang.width
        )
    else:
        ratio = _double(dividend, dtype) / _double(divisor, dtype)
    unsigned = dtype.bits == 32 and not dtype.is_signed
    quotient = ratio.convert("fptoui" if unsigned else "fptosi", I32).freeze().resize(dividend.element)
    return quotient if op.code == "quot" else dividend - quotient * divisor


def _reciprocal(divisor: Op, values: Values) -> Value:
    exact = _double(values.scalar(divisor), divisor.dtype)
    return exact.like(_JUST_OVER_ONE) / exact


def _double(value: Value, dtype: DType) -> Value:
    return value.convert("sitofp" if dtype.is_signed else "uitofp", F64)
