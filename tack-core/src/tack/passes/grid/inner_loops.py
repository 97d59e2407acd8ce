"""Wide accesses along inner loops: a thread that walks a row element by element moves several at a time instead.

The loop is unrolled by the lanes of an access, and its trips keep their order. What is left over, or all of it if the
rows turn out not to be aligned, runs in a second loop as it was written.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tack.analysis.effects import can_move_accesses
from tack.analysis.polynomials import Polynomial
from tack.ir import Effect, Op, Region, Rewriter, Target, effect
from tack.passes.grid.costs import CODE_BUDGET, is_long_loop, weight, wide_lanes
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.stage import ParallelStage

#: The backend's compiler unrolls a light loop further, up to this `weight`.
UNROLLED_WEIGHT = 256


def widen_inner_loops(stage: ParallelStage, target: Target, most_unrolling: int) -> ParallelStage:
    """Unroll each innermost counted loop that has accesses to widen."""
    if not any(map(is_long_loop, stage.find("for"))):
        return stage
    return replace(stage, body=_Widener(stage, target, most_unrolling).region(stage.body).freeze())


class _Widener(Rewriter):
    def __init__(self, stage: ParallelStage, target: Target, most_unrolling: int) -> None:
        super().__init__()
        self._most_unrolling = most_unrolling
        self._target = target
        self._offsets = Offsets(stage)
        self._params = frozenset(stage.params)
        self._budget = CODE_BUDGET

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        starts = self._walks(op.regions[0]) if op.code == "for" and is_long_loop(op) else {}
        if starts:
            lanes = min(wide_lanes(access.args[0].dtype, self._target) for access in starts)
            strides = {access: self._strides_to_align(start, lanes) for access, start in starts.items()}
            wide = {access: needed for access, needed in strides.items() if needed is not None}
            growth = lanes * weight(op.regions[0].ops, self._target)
            if wide and growth <= self._budget:
                self._budget -= growth
                self._unroll(op.regions[0], Integer(self.builder, args[0]), lanes, wide)
                return None
        return self.copy(op, args)

    def _walks(self, body: Region) -> dict[Op, Polynomial]:
        """Return where each access starts that every trip runs, one element further on, and that may be moved."""
        inside = {*body.params, *body.walk()}
        if len(inside) > self._budget or any(is_long_loop(op) or effect(op) is Effect.JUMPS for op in inside):
            return {}
        starts = {}
        for op in body.ops:
            is_aligned = op.code in ("load", "store") and op.args[0].attrs.get("aligned")
            if is_aligned and can_move_accesses(op.args[0], body, self._offsets.__getitem__):
                start = self._offsets[op.args[1]] - self._offsets[body.params[0]]
                if inside.isdisjoint(self._offsets.atoms(start)) and wide_lanes(op.args[0].dtype, self._target) > 1:
                    starts[op] = start
        return starts

    def _strides_to_align(self, start: Polynomial, lanes: int) -> list[Op] | None:
        """Return parameters that align an offset if they are multiples of the lanes, or None if none do."""
        strides = []
        for monomial, factor in start:
            if factor % lanes:
                params = [atom for atom in map(self._offsets.atom, monomial) if atom in self._params]
                if not params:
                    return None
                strides.append(params[-1])
        return strides

    def _unroll(self, body: Region, count: Integer, lanes: int, wide: dict[Op, list[Op]]) -> None:
        count = count.max(0)
        runs = count >> log2(lanes)
        strides = dict.fromkeys(stride for needed in wide.values() for stride in needed)
        for stride in strides:
            runs = runs.where((Integer(self.builder, stride) & (lanes - 1)) < 1, 0)

        (index,) = body.params
        room = floor_power_of_two(UNROLLED_WEIGHT // (lanes * weight(body.ops, self._target)))
        unroll = min(room, self._most_unrolling)
        with counted(runs, "run", unroll) as run:
            gathered: dict[Op, list[Op]] = {op: [] for op in wide}
            for lane in range(lanes):
                self.values[index] = (run * lanes + lane).op
                for op in body.ops:
                    if op in wide:
                        self._lane_of(op, lane, lanes, gathered[op])
                    else:
                        self.inline([op])

        done = runs * lanes
        with counted(count - done, index.attrs["name"], max(lanes, unroll) if strides else 1) as trip:
            self.values[index] = (done + trip).op
            self.inline(body.ops)

    def _lane_of(self, access: Op, lane: int, lanes: int, gathered: list[Op]) -> None:
        """Emit one trip's part of a wide access. `gathered` keeps a load's pack, or a store's offset and values."""
        emit = self.builder.emit
        array, offset, *stored = (self.values.get(arg, arg) for arg in access.args)
        if lane == 0:
            gathered.append(offset if stored else emit("load_wide", array, offset, lanes=lanes))
        gathered += stored
        if not stored:
            self.values[access] = emit("lane", gathered[0], lane=lane)
        elif lane == lanes - 1:
            emit("store_wide", array, gathered[0], emit("pack", *gathered[1:]))
