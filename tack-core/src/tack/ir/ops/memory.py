"""Arrays and the accesses to them.

An access takes an array and an integer for each axis; with `flat=True`, one index in C order instead. Once addresses
are computed, every array has one axis and every index is an i32 or i64 offset.
Atomics impose no order on other accesses.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.ir.ops.control import expect_combiner, takes
from tack.ir.table import Attributes, Effect, declare, expect, is_integer
from tack.ir.types import ArrayType, DType, Type, f32, i64


def accessed_type(operands: Sequence[Any], attrs: Attributes, values: int) -> DType:
    """Check that the operands are an array, its indices and some values of its element type, and return that type."""
    expect(bool(operands) and isinstance(operands[0], ArrayType), "takes an array first")
    array: ArrayType = operands[0]
    rank = 1 if attrs.get("flat") else array.rank
    expect(len(operands) == 1 + rank + values, f"takes {rank} indices and {values} values after the array")
    expect(all(map(is_integer, operands[1 : 1 + rank])), "takes integer indices")
    expect(all(value is array.dtype for value in operands[1 + rank :]), f"takes values of type {array.dtype}")
    return array.dtype


def _store(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    accessed_type(operands, attrs, 1)


def _atomic(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    dtype = accessed_type(operands, attrs, 1)
    if attrs["operator"] != "exchange":
        expect_combiner(attrs["operator"], dtype)
    return dtype


def _accumulate(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    expect_combiner(attrs["operator"], accessed_type(operands[:-1], attrs, 1))
    expect(is_integer(operands[-1]), "takes the array's size last")


def _extent(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], ArrayType), "takes one array")
    expect(0 <= attrs["axis"] < operands[0].rank, "needs an axis of the array")
    return i64


def _allocate(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type | None:
    expect(not operands and isinstance(asked, ArrayType) and asked.space != "global", "gives a local or shared array")
    assert isinstance(asked, ArrayType)
    expect(len(attrs["shape"]) == asked.rank and min(attrs["shape"], default=1) > 0, "needs a length for each axis")
    return asked


def _sample(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(tuple(operands) == (IMAGE, f32, f32, f32), "takes an image and three f32 coordinates")
    return f32


#: The accesses that change an element in one step.
ATOMIC_OPS = frozenset({"atomic", "atomic_cas", "accumulate"})
#: The type of a texture that hardware samples.
IMAGE = ArrayType(f32, 1, "image")

declare(
    "sample",
    "Interpolate an image trilinearly at x, y and z. Texel k has its centre at k + 0.5, and the edges extend outwards.",
    _sample,
    Effect.READS,
)
declare(
    "in_slice",
    "An index and a length, of a slice of the array `name`, for the launch's bounds check. No backend sees it.",
    takes(i64, i64),
    Effect.WRITES,
    attributes=("name",),
)
declare("extent", "The length of an array's `axis`. No backend sees it.", _extent, attributes=("axis",))
declare(
    "allocate",
    "A new array of constant `shape`, with undefined contents. A shared one stands at the top of its group's code.",
    _allocate,
    Effect.DECLARES,
    attributes=("shape",),
)
declare(
    "load",
    "Read an element.",
    lambda operands, attrs, asked: accessed_type(operands, attrs, 0),
    Effect.READS,
    after_indices=0,
    required=True,
)
declare("store", "Write an element.", _store, Effect.WRITES, after_indices=1, required=True)
declare(
    "atomic",
    "In one step, combine a value into an element by `operator`, or `exchange` them. Gives the old element.",
    _atomic,
    Effect.WRITES,
    attributes=("operator",),
    after_indices=1,
)
declare(
    "atomic_cas",
    "In one step, write the second value if the element has the bits of the first. Gives the old element.",
    lambda operands, attrs, asked: accessed_type(operands, attrs, 2),
    Effect.WRITES,
    after_indices=2,
)
declare(
    "accumulate",
    """An `atomic` that gives nothing, on a contiguous array that the enclosing `parallel` uses in no other way.

    So each thread or group may combine into a private copy, and merge it afterwards. All of them on one array have
    one `operator`. The last operand is the array's size, and is computed before the `parallel`.
    """,
    _accumulate,
    Effect.WRITES,
    attributes=("operator",),
    after_indices=2,
)
