"""Short runs of ops that several passes emit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tack.ir import OPS, ArrayType, Builder, Op, i64, integer_type, is_pure


def joined(builder: Builder, code: str, values: Sequence[Op]) -> Op:
    """Combine one or more values by an op."""
    return reduce(lambda left, right: builder.emit(code, left, right), values)


def extents_of(builder: Builder, array: Op, flat: bool) -> list[Op]:
    """Compute the length of each axis of an array, or if it is taken as flat, its size."""
    assert isinstance(array.type, ArrayType)
    if array.code == "allocate":
        extents = [builder.const(length, i64) for length in array.attrs["shape"]]
    else:
        extents = [builder.emit("extent", array, axis=axis) for axis in range(array.type.rank)]
    return [joined(builder, "mul", extents or [builder.const(1, i64)])] if flat else extents


def are_inside(builder: Builder, indices: Sequence[Op], extents: Sequence[Op]) -> list[Op]:
    """Compute, for each index, whether it is within its extent."""
    # A u64 that is too large for this cast turns negative, and is out of bounds either way.
    wide = [builder.cast(index, i64) for index in indices]
    return [
        builder.emit("and", builder.emit("le", builder.const(0, i64), index), builder.emit("lt", index, extent))
        for index, extent in zip(wide, extents, strict=True)
    ]


def as_bits(builder: Builder, value: Op, signed: bool = False) -> Op:
    """Return a float as the integer that has its bits, and any other scalar as it is."""
    if not value.dtype.is_float:
        return value
    return builder.emit("bitcast", value, type=integer_type(value.dtype.bits, signed))


def same_bits(builder: Builder, first: Op, second: Op, signed: bool = False) -> Op:
    """Compare by bits, so that a NaN equals itself and the two zeros differ."""
    return builder.emit("eq", as_bits(builder, first, signed), as_bits(builder, second, signed))


def runs_anywhere(op: Op) -> bool:
    """Tell whether an op is pure and always defined, as a shift or division by a small constant is."""
    return is_pure(op) and (not OPS[op.code].domain or op.args[-1].constant in range(1, op.dtype.bits))
