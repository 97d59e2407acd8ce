"""Conversions between scalar types."""

from __future__ import annotations

from tack.ir import DType, Op, i32
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.types import register_type
from tack_backend_cpu.llvm_text import I32, Value, Variable, vector_of
from tack_backend_cpu.machine import Machine

CONVERSIONS = frozenset({"cast", "bitcast", "to_int", "to_int_unchecked"})


def convert(op: Op, value: Value, gang: Gang, machine: Machine, then: DType | None = None) -> Value:
    """Write one of `CONVERSIONS`, and `then` perhaps a cast of its result from one integer type to another."""
    source, result, final = op.args[0].dtype, op.dtype, then or op.dtype

    def in_full() -> Value:
        converted = _convert(op.code, value, source, result, machine)
        return _cast(converted, result, then) if then else converted

    if op.code == "bitcast":
        return value.convert("bitcast", register_type(result))
    whole = result if source.is_float else source
    mixed = source.is_float != result.is_float and whole.is_integer
    if not (mixed and whole.bits == 64 and value.lanes > 1 and not machine.converts_wide_integers):
        return in_full()
    # The processor would go lane by lane. A Python int has 64 bits, but its value nearly always fits 32.
    converted = Variable(gang.code, vector_of(register_type(final), value.lanes))
    for fits in gang.code.branches(gang.everywhere(_fits_32_bits(value, source, whole.is_signed)), usually=True):
        if not fits:
            converted.set(in_full())
        elif source.is_float:
            converted.set(_truncate(value, i32).resize(register_type(final)))
        else:
            converted.set(_cast(value.resize(I32), i32, result))
    return converted.get()


def _fits_32_bits(value: Value, dtype: DType, signed: bool) -> Value:
    if dtype.is_float:
        return value.intrinsic("fabs") < 2.0**31 if signed else (value > -1.0) & (value < 2.0**31)
    return (value + 2**31).apply("lshr", 32).equals(0) if signed else value.apply("lshr", 31).equals(0)


def _convert(code: str, value: Value, source: DType, result: DType, machine: Machine) -> Value:
    if code == "cast":
        return _cast(value, source, result)
    if code == "to_int_unchecked":
        return _truncate(value, result)
    if machine.is_x86 and value.lanes > 1:
        return _saturate(value, result)
    name = "llvm.fptosi.sat" if result.is_signed else "llvm.fptoui.sat"
    return value.code.call(vector_of(register_type(result), value.lanes), name, value)


def _cast(value: Value, source: DType, result: DType) -> Value:
    element = register_type(result)
    if result.is_bool:
        return value.differs(0)
    if result.is_integer:
        return value.resize(element, source.is_signed)
    if source.is_float:
        return value.convert("fpext" if result.bits > source.bits else "fptrunc", element)
    return value.convert("sitofp" if source.is_signed else "uitofp", element)


def _truncate(value: Value, result: DType) -> Value:
    if result.bits < 32:
        return _truncate(value, i32).resize(register_type(result))
    return value.convert("fptosi" if result.is_signed else "fptoui", register_type(result)).freeze()


def _saturate(value: Value, result: DType) -> Value:
    """Truncate and saturate a vector, which LLVM's own intrinsic does lane by lane on x86."""
    if result.is_signed:
        value = value.equals(value).select(value, 0.0)
    value = (value > float(result.min)).select(value, float(result.min))
    if result.bits < 32:
        return _truncate((value < float(result.max)).select(value, float(result.max)), result)
    return (value < float(result.max + 1)).select(_truncate(value, result), result.max)
