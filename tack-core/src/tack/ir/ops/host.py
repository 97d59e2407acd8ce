"""The ops by which a module's `main` function drives the device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.ir.ops.memory import accessed_type
from tack.ir.table import Attributes, Effect, declare, expect
from tack.ir.types import ArrayType, DType, Type, i64

#: The ops that `main` alone may hold.
HOST_OPS = frozenset({"scratch", "launch", "launch_grid", "fetch"})


def _scratch(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type | None:
    expect(not operands and attrs["size"] > 0, "takes no operands, and has at least one element")
    expect(isinstance(asked, ArrayType) and asked == ArrayType(asked.dtype), "gives a global array with one axis")
    return asked


def _launch(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    expect(all(isinstance(operand, DType | ArrayType) for operand in operands), "takes scalars and arrays")


def _launch_grid(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    expect(tuple(operands[:3]) == (i64, i64, i64), "takes three i64 counts of groups first")
    _launch(operands[3:], attrs, asked)


declare(
    "scratch",
    "Device memory of `size` elements for one call, with undefined contents. It is declared at the top of `main`.",
    _scratch,
    Effect.DECLARES,
    attributes=("size",),
)
declare(
    "launch",
    "Run the serial or parallel stage named `entry` on the operands, after all earlier launches.",
    _launch,
    Effect.WRITES,
    attributes=("entry",),
)
declare(
    "launch_grid",
    "Like `launch`, for a grid stage. The first three operands count groups, and each is at least 1.",
    _launch_grid,
    Effect.WRITES,
    attributes=("entry",),
)
declare(
    "fetch",
    "Wait for the launches so far, and read an element of scratch memory.",
    lambda operands, attrs, asked: accessed_type(operands, attrs, 0),
    Effect.READS,
    after_indices=0,
)
