"""The steps from a module of serial and parallel stages to one of grid stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tack.ir import Block, Function, Module, Op, Rewriter, Target, i64
from tack.passes.grid import loops
from tack.passes.grid.axes import Axes
from tack.passes.grid.coarsen import coarsen
from tack.passes.grid.spread import SpreadStage
from tack.passes.grid.stage import ParallelStage, take_apart
from tack.passes.grid.tiling import choose_tiling


def lower_to_grid(module: Module, target: Target) -> Module:
    """Turn every stage into grid stages, and have `main` size their grids and launch them."""
    stages: list[Function] = []
    spread: dict[str, SpreadStage] = {}
    for stage in module.stages:
        if parallel := take_apart(stage):
            spread[stage.name] = _lower_parallel(parallel, target)
            stages += spread[stage.name].functions
        else:
            stages.append(replace(stage, workgroup=(1, 1, 1)))
    return replace(module, stages=tuple(stages), main=_Launches(spread).run(module.main))


def _lower_parallel(stage: ParallelStage, target: Target) -> SpreadStage:
    stage = loops.confine_continue(stage)
    stage = loops.reduce_fixed_elements(stage)
    stage = loops.put_densest_axis_last(stage)
    axes = Axes(stage)
    tiling = choose_tiling(stage, axes, target)
    stage = coarsen(stage, axes, tiling)
    stage = loops.merge_outer_axes(stage)
    return SpreadStage(stage, target, tiling.group_size)


class _Launches(Rewriter):
    def __init__(self, spread: Mapping[str, SpreadStage]) -> None:
        super().__init__()
        self._spread = spread
        self._scratch: dict[str, list[Op]] = {}

    def run(self, function: Function) -> Function:
        self._scratch = {name: stage.declare_scratch(self.builder) for name, stage in self._spread.items()}
        declarations = self.builder.block
        body = self.region(function.body)
        return replace(function, body=Block(body.params, [declarations, body]).freeze())

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code != "launch":
            return self.copy(op, args)
        entry = op.attrs["entry"]
        if entry in self._spread:
            self._spread[entry].launch(self.builder, args, self._scratch[entry])
        else:
            one = self.builder.const(1, i64)
            self.builder.emit("launch_grid", one, one, one, *args, entry=entry)
        return None
