"""The instructions for ops on scalars."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tack.ir import DType, Op, integer_type, u32
from tack_backend_vulkan.spirv.declarations import Body
from tack_backend_vulkan.spirv.spellings import INSTRUCTIONS


def write_scalar_op(body: Body, op: Op, operands: Sequence[str]) -> str:
    """Add the instructions of an op on scalars, and return its value."""
    if op.code in _LONGER:
        return _LONGER[op.code](body, op, *operands)
    instruction = INSTRUCTIONS[f"{op.code}:{op.args[0].dtype}"]
    result = body.value(instruction, body.module.scalar(op.dtype), *operands)
    if op.args[0].dtype.is_float:
        body.decorate(result, "NoContraction")
    elif op.attrs.get("exact") and op.dtype.is_signed and op.dtype.bits >= 32:
        # It lets a driver fold a constant part of an index into the address.
        body.decorate(result, "NoSignedWrap")
    return result


def convert(body: Body, value: str, source: DType, wanted: DType) -> str:
    """Convert a value as `cast` does, or as `to_int_unchecked` does from a float to an integer."""
    module = body.module
    type = module.scalar(wanted)
    if type == module.scalar(source):
        return value
    if source.is_bool:
        return body.value("OpSelect", type, value, module.constant(1, wanted), module.constant(0, wanted))
    if wanted.is_bool:
        return body.value(INSTRUCTIONS[f"ne:{source}"], type, value, module.constant(0, source))
    return body.value(_conversion(source, wanted), type, value)


def _conversion(source: DType, wanted: DType) -> str:
    if source.is_float:
        return "OpFConvert" if wanted.is_float else "OpConvertFToS" if wanted.is_signed else "OpConvertFToU"
    sign = "S" if source.is_signed else "U"
    return f"OpConvert{sign}ToF" if wanted.is_float else f"Op{sign}Convert"


def _cast(body: Body, op: Op, value: str) -> str:
    return convert(body, value, op.args[0].dtype, op.dtype)


def _bitcast(body: Body, op: Op, value: str) -> str:
    if op.dtype.is_integer and op.args[0].dtype.is_integer:
        return value
    return body.value("OpBitcast", body.module.scalar(op.dtype), value)


def _select(body: Body, op: Op, *operands: str) -> str:
    return body.value("OpSelect", body.module.scalar(op.dtype), *operands)


def _reciprocal_estimate(body: Body, op: Op, value: str) -> str:
    result = body.value("OpFDiv", body.module.scalar(op.dtype), body.module.constant(1, op.dtype), value)
    body.decorate(result, "NoContraction")
    return result


def _leading_zeros(body: Body, op: Op, value: str) -> str:
    # The highest set bit of 0 is -1.
    word = body.module.scalar(u32)
    return body.value("OpISub", word, body.module.constant(31), body.value("FindUMsb", word, value))


def _upper_product(body: Body, op: Op, *factors: str) -> str:
    product = body.value("OpSMulExtended" if op.dtype.is_signed else "OpUMulExtended", body.module.pair(), *factors)
    return body.value("OpCompositeExtract", body.module.scalar(u32), product, 1)


def _table(body: Body, op: Op, index: str) -> str:
    module, values = body.module, op.attrs["values"]
    element = module.scalar(op.dtype)
    type = module.array(element, len(values))
    entries = " ".join(module.constant(value, op.dtype) for value in values)
    contents = module.named_for(f"OpConstantComposite {type} {entries}")
    variable = body.global_variable(f"{contents}_table", "Private", type, "NonWritable", initial=contents)
    # As an unsigned number, a negative index is past the end too.
    unsigned = integer_type(max(op.args[0].dtype.bits, 32), signed=False)
    index = convert(body, index, op.args[0].dtype, unsigned)
    index = body.value("UMin", module.scalar(unsigned), index, module.constant(len(values) - 1, unsigned))
    entry = body.value(
        "OpAccessChain", module.pointer("Private", element), variable, convert(body, index, unsigned, u32)
    )
    return body.value("OpLoad", element, entry)


_LONGER: dict[str, Callable[..., str]] = {
    "cast": _cast,
    "to_int_unchecked": _cast,
    "bitcast": _bitcast,
    "select": _select,
    "reciprocal_estimate": _reciprocal_estimate,
    "clz": _leading_zeros,
    "mul_hi": _upper_product,
    "table": _table,
}
