"""A parallel stage, taken apart so that each step can replace a piece of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tack.analysis.ranges import value_ranges

from tack.ir import Function, Op, Region, is_pure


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

    @property
    def indices(self) -> tuple[Op, ...]:
        """The loop's index for each count."""
        return self.body.params

    def find(self, code: str) -> Iterator[Op]:
        """Yield the body's ops of one kind, at any depth."""
        return (op for op in self.body.walk() if op.code == code)

    def ops_behind(self, values: Sequence[Op]) -> list[Op]:
        """Return, in order, the ops that compute some values from the parameters."""
        needed = set(values)
        for op in reversed(self.before):
            if op in needed:
                assert is_pure(op), f"a count of '{self.name}' depends on '{op.code}', which the host cannot run"
                needed.update(op.args)
        return [op for op in self.before if op in needed]


def take_apart(stage: Function) -> ParallelStage | None:
    """Return the parts of a parallel stage, and None for a serial one."""
    ops = stage.body.ops
    for place, op in enumerate(ops):
        if op.code == "parallel":
            ranges = value_ranges(stage)
            limits = tuple(int(ranges[count].high) for count in op.args)
            return ParallelStage(
                stage.name, stage.params, ops[:place], op.args, limits, op.regions[0], ops[place + 1 :]
            )
    return None
