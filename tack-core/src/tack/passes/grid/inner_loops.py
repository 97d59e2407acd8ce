"""Wide loads along inner loops: a thread that reads a row element by element fetches several at a time instead.

The loop is unrolled by the lanes of a load, and its trips keep their order. What is left over, or all of it if the
rows turn out not to be aligned, runs in a second loop as it was written.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tack.ir import Effect, Op, Rewriter, Target, effect
from tack.passes.grid.costs import CODE_BUDGET, is_long_loop, weight, wide_lanes
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.stage import ParallelStage

#: The backend's compiler unrolls a light loop further, to this `weight` but no more than this many times.
UNROLLED_WEIGHT, MOST_UNROLLING = 256, 4


def widen_inner_loops(stage: ParallelStage, target: Target) -> ParallelStage:
    """Unroll each innermost counted loop that has loads to widen."""
    if not any(map(is_long_loop, stage.find("for"))):
        return stage
    return replace(stage, body=_Widener(stage, target).region(stage.body).freeze())


class _Widener(Rewriter):
    def __init__(self, stage: ParallelStage, target: Target) -> None:
        super().__init__()
        self._target = target
        self._offsets = Offsets(stage)
        self._params = frozenset(stage.params)
        self._written = {op.args[0] for op in stage.body.walk() if effect(op) is Effect.WRITES and op.args}
        self._budget = CODE_BUDGET

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        loads = self._candidates(op) if op.code == "for" and is_long_loop(op) else []
        if loads:
            lanes = min(wide_lanes(load.dtype, self._target) for load in loads)
            strides = {load: self._strides_to_align(load, op, lanes) for load in loads}
            wide = {load: needed for load, needed in strides.items() if needed is not None}
            growth = lanes * weight(op.regions[0].ops, self._target)
            if wide and growth <= self._budget:
                self._budget -= growth
                self._unroll(op, Integer(self.builder, args[0]), lanes, wide)
                return None
        return self.copy(op, args)

    def _candidates(self, loop: Op) -> list[Op]:
        """Return the loads that every trip runs, that nothing can change, and that move on by one element a trip."""
        body = loop.regions[0]
        inside = {*body.params, *body.walk()}
        if any(is_long_loop(op) or effect(op) is Effect.JUMPS for op in inside):
            return []
        offsets = self._offsets
        return [
            op
            for op in body.ops
            if op.code == "load"
            and op.args[0].attrs.get("aligned")
            and op.args[0] not in self._written
            and wide_lanes(op.dtype, self._target) > 1
            and inside.isdisjoint(offsets.atoms(offsets[op.args[1]] - offsets[body.params[0]]))
        ]

    def _strides_to_align(self, load: Op, loop: Op, lanes: int) -> list[Op] | None:
        """Return parameters that align a load's first trip if they are multiples of the lanes, or None if none do."""
        strides = []
        for monomial, factor in self._offsets[load.args[1]] - self._offsets[loop.regions[0].params[0]]:
            if factor % lanes:
                params = [atom for atom in map(self._offsets.atom, monomial) if atom in self._params]
                if not params:
                    return None
                strides.append(params[-1])
        return strides

    def _unroll(self, loop: Op, count: Integer, lanes: int, wide: dict[Op, list[Op]]) -> None:
        builder, body = self.builder, loop.regions[0]
        unroll = min(floor_power_of_two(UNROLLED_WEIGHT // (lanes * weight(body.ops, self._target))), MOST_UNROLLING)
        count = count.max(0)
        runs = count >> log2(lanes)
        strides = dict.fromkeys(stride for needed in wide.values() for stride in needed)
        for stride in strides:
            runs = runs.where((Integer(builder, stride) & (lanes - 1)) < 1, 0)

        with counted(runs, "run", unroll) as run:
            packs = {}
            for lane in range(lanes):
                self.values[body.params[0]] = (run * lanes + lane).op
                for op in body.ops:
                    if op not in wide:
                        self.inline([op])
                        continue
                    if lane == 0:
                        packs[op] = builder.emit("load_wide", op.args[0], self.values[op.args[1]], lanes=lanes)
                    self.values[op] = builder.emit("lane", packs[op], lane=lane)

        done = runs * lanes
        with counted(count - done, body.params[0].attrs["name"], lanes if strides else 1) as trip:
            self.values[body.params[0]] = (done + trip).op
            self.inline(body.ops)
