"""The ops of a `parallel` whose iterations work in groups, which has the attribute `workgroup`: their size.

From the frontend, each iteration is a thread, which may use `group_place`, `group_size`, `group_reduce`, `barrier` and
shared arrays. No backend sees that form. In a stage the loop has one count, and each iteration is a whole *group*:

- The body's own ops have one value for the group. A device may run them once, or in every thread.
- `threads` holds what each live thread does. It never holds a `barrier`.
- A `barrier` stands wherever threads must see what others have written. With one `threads` after another, as on a CPU,
  there is nothing for it to do.
- A cell of the body that `threads` reduces has the total of the group once that op has ended.
- On a target with a grid, the body's local arrays and its cells marked `per_thread` are each thread's own, and only
  `threads` uses them. On other targets they have become shared arrays, indexed by the thread.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.ir.nodes import Op, space_of
from tack.ir.ops.control import expect_combiner, takes
from tack.ir.table import Attributes, Effect, declare, expect
from tack.ir.types import DType, Type, i32, i64

DEFAULT_WORKGROUP = 256
MOST_WORKGROUP = 1024


def needs_workgroup(op: Op) -> bool:
    """Tell whether an op from the frontend makes its loop work in groups."""
    is_shared = bool(op.args) and space_of(op.args[0]) == "shared"
    return is_shared or op.code in ("group_place", "group_size", "group_reduce", "barrier")


def _of_group(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(not operands, "takes no operands")
    return i64


def _group_reduce(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], DType), "takes one scalar")
    dtype: DType = operands[0]
    expect_combiner(attrs["operator"], dtype)
    return dtype


declare("group_place", "This iteration's place in its group, below `size`.", _of_group, attributes=("size",))
declare("group_size", "The number of live iterations in this group, up to `size`.", _of_group, attributes=("size",))
declare(
    "group_reduce",
    "Combine a value from each live iteration of the group by `operator`. Each gets the result. It is a barrier too.",
    _group_reduce,
    Effect.WRITES,
    attributes=("operator",),
)
declare(
    "threads",
    """Run the region for each of the group's live threads, which the operand counts, in any order or all at once.

    It has no jump of its own, and changes the group's cells through `reduce` alone.
    """,
    takes(i32),
    Effect.NESTS,
    regions=1,
)
