"""The ops that are one instruction. Rows are spelt as in `Target.native`.

Signed and unsigned integers share one type in the module, so it is the instruction that tells them apart. A name
that does not start with `Op` is of the set GLSL.std.450.
"""

from __future__ import annotations

from collections.abc import Iterable

from tack.ir import FLOATS, INTEGERS, DType, boolean, i32, u32

_SIGNED = tuple(dtype for dtype in INTEGERS if dtype.is_signed)
_UNSIGNED = tuple(dtype for dtype in INTEGERS if not dtype.is_signed)

# The columns are the op, and its instruction for signed integers, unsigned integers, floats and bools.
_TABLE = """
    add                  OpIAdd                  OpIAdd               OpFAdd               -
    sub                  OpISub                  OpISub               OpFSub               -
    mul                  OpIMul                  OpIMul               OpFMul               -
    neg                  OpSNegate               OpSNegate            OpFNegate            -
    div                  -                       -                    OpFDiv               -
    quot                 OpSDiv                  OpUDiv               -                    -
    rem                  OpSRem                  OpUMod               -                    -
    eq                   OpIEqual                OpIEqual             OpFOrdEqual          OpLogicalEqual
    ne                   OpINotEqual             OpINotEqual          OpFUnordNotEqual     OpLogicalNotEqual
    lt                   OpSLessThan             OpULessThan          OpFOrdLessThan       -
    le                   OpSLessThanEqual        OpULessThanEqual     OpFOrdLessThanEqual  -
    and                  OpBitwiseAnd            OpBitwiseAnd         -                    OpLogicalAnd
    or                   OpBitwiseOr             OpBitwiseOr          -                    OpLogicalOr
    xor                  OpBitwiseXor            OpBitwiseXor         -                    OpLogicalNotEqual
    not                  OpNot                   OpNot                -                    OpLogicalNot
    shl_unchecked        OpShiftLeftLogical      OpShiftLeftLogical   -                    -
    shr_unchecked        OpShiftRightArithmetic  OpShiftRightLogical  -                    -
    abs                  SAbs                    -                    FAbs                 -
    min                  SMin                    UMin                 NMin                 -
    max                  SMax                    UMax                 NMax                 -
    muladd               -                       -                    Fma                  -
    fma                  -                       -                    Fma                  -
    sqrt                 -                       -                    Sqrt                 -
    rsqrt_estimate       -                       -                    InverseSqrt          -
    floor                -                       -                    Floor                -
    ceil                 -                       -                    Ceil                 -
    trunc                -                       -                    Trunc                -
    rint                 -                       -                    RoundEven            -
    isnan                -                       -                    OpIsNan              -
    isinf                -                       -                    OpIsInf              -
"""

_ATOMIC_TABLE = """
    add       OpAtomicIAdd      OpAtomicIAdd      OpAtomicFAddEXT  -
    min       OpAtomicSMin      OpAtomicUMin      -                -
    max       OpAtomicSMax      OpAtomicUMax      -                -
    and       OpAtomicAnd       OpAtomicAnd       -                -
    or        OpAtomicOr        OpAtomicOr        -                -
    xor       OpAtomicXor       OpAtomicXor       -                -
    exchange  OpAtomicExchange  OpAtomicExchange  -                -
"""


def rows(codes: str, dtypes: Iterable[DType]) -> set[str]:
    """Return the rows of some ops, whose codes have spaces between them, for some types."""
    return {f"{code}:{dtype}" for dtype in dtypes for code in codes.split()}


def _read(table: str) -> dict[str, str]:
    return {
        f"{code}:{dtype}": name
        for code, *names in map(str.split, table.strip().splitlines())
        for name, dtypes in zip(names, (_SIGNED, _UNSIGNED, FLOATS, (boolean,)), strict=True)
        for dtype in dtypes
        if name != "-"
    }


# Vulkan counts bits in 32-bit integers only.
INSTRUCTIONS = _read(_TABLE) | dict.fromkeys(rows("popcount", (i32, u32)), "OpBitCount")
#: By operator and type.
ATOMICS = _read(_ATOMIC_TABLE)
