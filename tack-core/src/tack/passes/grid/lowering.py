"""The steps from a module of serial and parallel stages to one of grid stages."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tack.ir import Block, Builder, Function, Module, Op, Rewriter, Target, i64
from tack.passes.grid import loops
from tack.passes.grid.axes import Axes
from tack.passes.grid.coarsen import coarsen
from tack.passes.grid.flatten import flatten
from tack.passes.grid.geometry import Shape
from tack.passes.grid.groups import Group, fit_group, require_group
from tack.passes.grid.inner_loops import widen_inner_loops
from tack.passes.grid.loads_ahead import load_ahead
from tack.passes.grid.ragged_rows import share_ragged_rows
from tack.passes.grid.shared_panels import share_panels
from tack.passes.grid.shared_rows import share_rows
from tack.passes.grid.spread import SpreadStage
from tack.passes.grid.stage import ParallelStage, SecondForm, take_apart
from tack.passes.grid.tiling import choose_tiling

#: Adds to `main` what replaces one `launch`, given its arguments.
Launch = Callable[[Builder, Sequence[Op]], None]


class _Lowered(NamedTuple):
    functions: list[Function]
    launch: Launch


def lower_to_grid(module: Module, target: Target) -> Module:
    """Turn every stage into grid stages, and have `main` size their grids and launch them."""
    scratch = Builder()
    lowered = {stage.name: _lower_stage(stage, target, scratch) for stage in module.stages}
    body = _Launches(lowered).region(module.main.body)
    return replace(
        module,
        stages=tuple(function for stage in lowered.values() for function in stage.functions),
        main=replace(module.main, body=Block(body.params, [scratch.block, body]).freeze()),
    )


def _lower_stage(function: Function, target: Target, scratch: Builder) -> _Lowered:
    stage = take_apart(function)
    if stage is None:
        return _Lowered([replace(function, workgroup=(1, 1, 1))], partial(_launch_one_thread, function.name))
    stage = loops.confine_continue(stage)
    stage = loops.reduce_fixed_elements(stage)
    if stage.workgroup:
        return _spread_groups(stage, target, scratch)
    stage = loops.order_axes_by_density(stage)
    ragged = share_ragged_rows(stage, target)
    lowered = _spread_groups(ragged, target, scratch) if ragged else _spread_threads(stage, target, scratch)
    for form in reversed(_second_forms(stage, target)):
        second = (_spread_groups if form.stage.workgroup else _spread_threads)(form.stage, target, scratch)
        lowered = _Lowered(lowered.functions + second.functions, partial(_launch_either, form, second, lowered))
    return lowered


def _second_forms(stage: ParallelStage, target: Target) -> list[SecondForm]:
    """Return the stages that stand in for one where they apply, best first."""
    form = flatten(stage) or share_rows(stage, target)
    return [form] if form else share_panels(stage, target)


def _spread_groups(stage: ParallelStage, target: Target, scratch: Builder) -> _Lowered:
    assert stage.workgroup
    group = require_group(stage, target, stage.workgroup)
    return _spread(loops.merge_outer_axes(stage), target, group, Shape(1), scratch)


def _spread_threads(stage: ParallelStage, target: Target, scratch: Builder) -> _Lowered:
    axes = Axes(stage)
    tiling = choose_tiling(stage, axes, target)
    stage = coarsen(stage, axes, tiling)
    stage = widen_inner_loops(stage, target, tiling.unrolling)
    stage = load_ahead(stage, target) if tiling.walks else stage
    stage = loops.merge_outer_axes(stage)
    return _spread(stage, target, fit_group(stage, target, tiling.group_size), tiling.shape, scratch)


def _spread(stage: ParallelStage, target: Target, group: Group, shape: Shape, scratch: Builder) -> _Lowered:
    assert target.grid
    spread = SpreadStage(stage, target.grid, group, shape, scratch)
    return _Lowered(spread.functions, spread.launch)


def _launch_one_thread(entry: str, builder: Builder, args: Sequence[Op]) -> None:
    one = builder.const(1, i64)
    builder.emit("launch_grid", one, one, one, *args, entry=entry)


def _launch_either(form: SecondForm, second: _Lowered, general: _Lowered, builder: Builder, args: Sequence[Op]) -> None:
    (applies,) = form.stage.on_host(builder, args, [form.applies])
    for block, lowered in zip(builder.branches(applies), (second, general), strict=True):
        with builder.into(block):
            lowered.launch(builder, args)


class _Launches(Rewriter):
    def __init__(self, lowered: Mapping[str, _Lowered]) -> None:
        super().__init__()
        self._lowered = lowered

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code != "launch":
            return self.copy(op, args)
        self._lowered[op.attrs["entry"]].launch(self.builder, args)
        return None
