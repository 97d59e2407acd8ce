"""Parameters, cells, control flow, and the ops that report to the user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.ir.ops.arithmetic import COMBINERS
from tack.ir.table import OPS, Attributes, Effect, TypeRule, declare, expect, is_integer
from tack.ir.types import CellType, DType, Type, boolean


def _parameter(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type | None:
    expect(not operands and asked is not None, "takes no operands and has a type")
    return asked


def _variable(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], DType), "takes one scalar")
    return CellType(operands[0])


def _get(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], CellType), "takes one cell")
    dtype: DType = operands[0].dtype
    return dtype


def _set(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    expect(len(operands) == 2 and operands[0] == CellType(operands[1]), "takes a cell and a value of its type")


def expect_combiner(combiner: str, dtype: DType) -> None:
    """Raise VerificationError unless values of a type can be combined by an op in any order."""
    expect(combiner in COMBINERS, f"'{combiner}' cannot combine values")
    OPS[combiner].rule((dtype, dtype), {}, None)


def _reduce(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    _set(operands, attrs, asked)
    expect_combiner(attrs["operator"], operands[1])


def _counts(most: int) -> TypeRule:
    def rule(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
        signed = all(is_integer(count) and count.is_signed for count in operands)
        expect(signed and 1 <= len(operands) <= most, f"takes from 1 to {most} signed integers")

    return rule


def takes(*wanted: Type, then_scalars: bool = False) -> TypeRule:
    """Make the type rule of an op that gives nothing and takes these types, and perhaps any scalars after them."""

    def rule(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
        expect(tuple(operands[: len(wanted)]) == wanted, f"starts with ({', '.join(map(str, wanted))})")
        rest = operands[len(wanted) :]
        expect(then_scalars or not rest, "has too many operands")
        expect(all(isinstance(operand, DType) for operand in rest), "takes scalars only")

    return rule


declare(
    "param",
    """A parameter of a function or the index of a loop, with the user's `name` for it.

    An integer may carry `low` and `high`, its known limits. An array of a stage or of `main` carries `written`, and
    `aligned` if it starts on 16 bytes. A parameter of `main` carries its `source` among the call's arguments.
    """,
    _parameter,
    Effect.DECLARES,
    attributes=("name",),
    required=True,
)
declare("var", "A new cell that holds the operand. It may have a `name`.", _variable, Effect.DECLARES, required=True)
declare("get", "What a cell holds.", _get, Effect.READS, required=True)
declare("set", "Put a value in a cell.", _set, Effect.WRITES, required=True)

declare("if", "Run the first region if true, else the second.", takes(boolean), Effect.NESTS, regions=2, required=True)
declare(
    "for",
    """Run the region for each index from 0 up to the operand, in order. A negative count runs nothing.

    It may carry `unroll`, a hint of how many trips a backend should write out.
    """,
    _counts(1),
    Effect.NESTS,
    regions=1,
    required=True,
)
declare("loop", "Repeat the region until it breaks.", takes(), Effect.NESTS, regions=1, required=True)
declare("break", "Leave the innermost `for` or `loop`.", takes(), Effect.JUMPS, required=True)
declare("continue", "End this iteration of the innermost loop of any kind.", takes(), Effect.JUMPS, required=True)
declare("result", "End a function, which gives the operands.", takes(then_scalars=True), Effect.WRITES, required=True)

declare(
    "parallel",
    """Run the region for each combination of indices below the operands, in any order or all at once.

    The last index is the one along which neighbours are expected to touch neighbouring elements. The region changes
    an outer cell through `reduce` alone. In a stage, no count is negative. If it is `scheduled`, its long rows have
    been divided among iterations already.
    """,
    _counts(32),
    Effect.NESTS,
    regions=1,
)
declare(
    "reduce",
    """Combine a value, by `operator`, into a cell that the enclosing `parallel` uses for nothing else.

    The cell starts as the operator's identity. The grouping is free, but repeats for one device and size.
    """,
    _reduce,
    Effect.WRITES,
    attributes=("operator",),
)

declare(
    "check",
    """Unless the first operand is true, have the call raise the built-in exception named `error`.

    Its message is `text`, formatted with the other operands. In a module, no stage holds these.
    """,
    takes(boolean, then_scalars=True),
    Effect.WRITES,
    attributes=("error", "text"),
)
declare(
    "print",
    "Write `text`, formatted with the operands, to standard output. No backend sees it.",
    takes(then_scalars=True),
    Effect.WRITES,
    attributes=("text",),
)
