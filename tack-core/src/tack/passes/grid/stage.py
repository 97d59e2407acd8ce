"""A parallel stage, taken apart so that each step can replace a piece of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tack.analysis.ranges import value_ranges
from tack.ir import Builder, Function, Location, Op, Region, Rewriter, is_pure
from tack.ir.nodes import space_of


@dataclass(frozen=True)
class ParallelStage:
    """The ops `before` a `parallel`, its `counts` and `body`, and the ops `after` it.

    No count exceeds its entry in `limits`. The counts depend on the parameters alone.
    """

    name: str
    params: tuple[Op, ...]
    before: tuple[Op, ...]
    counts: tuple[Op, ...]
    limits: tuple[int, ...]
    body: Region
    after: tuple[Op, ...]
    location: Location | None
    #: For a loop whose iterations are whole groups, their number of threads.
    workgroup: int | None
    #: Whether its long rows have been divided among iterations already.
    is_scheduled: bool
    #: The hint of that name for its grid stage, if its threads fetch tiles ahead.
    groups_per_core: int | None = None

    @property
    def indices(self) -> tuple[Op, ...]:
        """The loop's index for each count."""
        return self.body.params

    @property
    def reductions(self) -> dict[Op, str]:
        """The operator for each cell that the whole loop reduces."""
        cells = set(self.before)
        return {op.args[0]: op.attrs["operator"] for op in self.find("reduce") if op.args[0] in cells}

    @property
    def shared_arrays(self) -> list[Op]:
        """The user's shared arrays."""
        return [op for op in self.find("allocate") if space_of(op) == "shared"]

    def find(self, code: str) -> Iterator[Op]:
        """Yield the body's ops of one kind, at any depth."""
        return (op for op in self.body.walk() if op.code == code)

    def on_host(self, builder: Builder, args: Sequence[Op], values: Sequence[Op]) -> list[Op]:
        """In `main`, compute values that depend on the parameters alone, given a launch's arguments."""
        needed = set(values)
        for op in reversed(self.before):
            if op in needed:
                assert is_pure(op), f"a count of '{self.name}' depends on '{op.code}', which the host cannot run"
                needed.update(op.args)
        host = Rewriter(builder)
        host.values.update(zip(self.params, args, strict=True))
        host.inline(op for op in self.before if op in needed)
        return [host.values[value] for value in values]


class SecondForm(NamedTuple):
    """A stage that stands in for another at each launch where `applies`, an op before its loop, is true."""

    stage: ParallelStage
    applies: Op


def take_apart(stage: Function) -> ParallelStage | None:
    """Return the parts of a parallel stage, and None for a serial one."""
    ops = stage.body.ops
    for place, op in enumerate(ops):
        if op.code == "parallel":
            ranges = value_ranges(stage)
            limits = tuple(int(ranges[count].high) for count in op.args)
            return ParallelStage(
                stage.name,
                stage.params,
                ops[:place],
                op.args,
                limits,
                op.regions[0],
                ops[place + 1 :],
                op.loc,
                op.attrs.get("workgroup"),
                bool(op.attrs.get("scheduled")),
            )
    return None
