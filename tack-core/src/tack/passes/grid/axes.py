"""How the body of a parallel loop changes from one iteration to the next, along each axis."""

from __future__ import annotations

from collections.abc import Iterable

from tack.analysis.uniformity import CONSECUTIVE, Variation, analyze_uniformity
from tack.ir import Effect, Op, effect
from tack.passes.grid.stage import ParallelStage


class Axes:
    """The uniformity of a loop's body along each of its axes, which their indices name."""

    def __init__(self, stage: ParallelStage) -> None:
        self._along = {index: analyze_uniformity(stage.body, {index: CONSECUTIVE}) for index in stage.indices}
        self._own = {index: frozenset([index]) for index in stage.indices}
        self._control: dict[Op, frozenset[Op]] = {}
        self._visit(stage.body.ops, frozenset())

    def of(self, op: Op) -> frozenset[Op]:
        """Return the indices on which an op depends. Iterations that agree on those can share it.

        An op with regions depends on an index if the path through it does. A side effect depends on every index.
        """
        return self._own.get(op, frozenset())

    def control(self, op: Op) -> frozenset[Op]:
        """Return the indices that decide whether, and how often, an op of the body runs."""
        return self._control[op]

    def offset(self, access: Op, index: Op) -> Variation:
        """Return how the offset of an access changes along an axis."""
        return self._along[index].of(access.args[1])

    def _visit(self, ops: Iterable[Op], control: frozenset[Op]) -> None:
        for op in ops:
            self._control[op] = control
            self._own[op] = frozenset(index for index in self._along if self._depends(op, index))
            for region in op.regions:
                self._visit(region.ops, control | self._own[op])

    def _depends(self, op: Op, index: Op) -> bool:
        along = self._along[index]
        if op.regions:
            return op in along.divergent or op in along.skipping
        if op.code == "set":
            return not along.is_uniform(op.args[0])
        return effect(op) is Effect.WRITES or not along.is_uniform(op)
