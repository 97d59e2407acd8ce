"""How Tack's types are spelt in registers, in memory and in the words of a call."""

from __future__ import annotations

from tack.ir import ArrayType, DType, Op
from tack_backend_cpu.llvm_text import BIT, F32, F64, I8, I64, POINTER, Value


def memory_type(dtype: DType) -> str:
    """Spell an array's element. A bool is a byte."""
    if dtype.is_float:
        return F32 if dtype.bits == 32 else F64
    return f"i{dtype.bits}"


def register_type(dtype: DType) -> str:
    """Spell a scalar. A bool is a bit."""
    return BIT if dtype.is_bool else memory_type(dtype)


def type_of(value: Op) -> str:
    """Spell one lane of a scalar, of what a cell holds, or of an array's address."""
    return POINTER if isinstance(value.type, ArrayType) else register_type(value.dtype)


def to_memory(value: Value) -> Value:
    """Convert a value to what an array holds."""
    return value.convert("zext", I8) if value.element == BIT else value


def from_memory(value: Value, dtype: DType) -> Value:
    """Convert what an array holds to a value."""
    return value.differs(0) if dtype.is_bool else value


def to_word(value: Value, dtype: DType) -> Value:
    """Widen a scalar to 64 bits."""
    return value.convert("fpext", F64) if dtype.is_float else value.resize(I64, dtype.is_signed)


def from_word(address: Value, dtype: DType) -> Value:
    """Read a scalar that was widened to 64 bits."""
    if dtype.is_float:
        return address.load(F64).convert("fptrunc", register_type(dtype))
    return address.load(I64).resize(register_type(dtype))
