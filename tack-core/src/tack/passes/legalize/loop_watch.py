"""Catching a driver that stops loops early, as old releases of lavapipe do with no word of it.

Such a driver gives each few threads one budget of iterations for all their loops. Once that is spent, every loop ends
after one pass. No thread can count for its neighbours, so each instead ends with a loop of two passes, and reports if
that one was cut short too. `main` waits for each such launch, and raises.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from tack.ir import ArrayType, Builder, Function, Module, Op, Region, Rewriter, Target, i32, parameter

_PASSES = 2


def watch_loops(module: Module, target: Target) -> Module:
    """Return a legal module whose call raises RuntimeError if a thread spends the grid's `loop_budget`."""
    assert target.grid
    watched = {stage.name for stage in module.stages if any(op.code in ("for", "loop") for op in stage.walk())}
    if not watched:
        return module
    complaint = (
        f"the kernel '{module.name}' did not finish, and the arrays that it writes are now invalid: the driver of "
        f"{target} stops a thread's loops after {target.grid.loop_budget:,} iterations in all. Use a later driver or "
        f"another device, or give each iteration of the parallel loop less to do."
    )
    stages = tuple(_with_watch(stage) if stage.name in watched else stage for stage in module.stages)
    return replace(module, stages=stages, main=_WatchedLaunches(watched, complaint).run(module.main))


def _with_watch(stage: Function) -> Function:
    watch = parameter("loop_watch", ArrayType(i32), written=True)
    # The passes are an argument so that no compiler can count them.
    alarm, passes = parameter("loop_alarm", i32), parameter("loop_passes", i32)
    builder = Builder()
    trail = builder.emit("var", builder.const(1, i32))
    with builder.counted(passes):
        builder.emit("set", trail, builder.binary("mul", builder.emit("get", trail), 3))
    with builder.when(builder.binary("ne", builder.emit("get", trail), 3**_PASSES)):
        builder.emit("store", watch, builder.const(0, i32), alarm)
    ops = (*stage.body.ops, *builder.block.freeze().ops)
    return replace(stage, body=Region(ops, (*stage.params, watch, alarm, passes)))


class _WatchedLaunches(Rewriter):
    def __init__(self, watched: Collection[str], complaint: str) -> None:
        super().__init__()
        self._watched = watched
        self._complaint = complaint
        self._watch = self.builder.emit("scratch", type=ArrayType(i32), size=1)
        # The alarm is whatever the watch does not hold as the call begins, so nothing has to clear it.
        self._quiet = self._read_watch()
        self._alarm = self.builder.emit("not", self._quiet)

    def run(self, function: Function) -> Function:
        self.inline(function.body.ops)
        return replace(function, body=replace(self.builder.block.freeze(), params=function.params))

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.attrs.get("entry") not in self._watched:
            return self.copy(op, args)
        builder = self.builder
        self.copy(op, [*args, self._watch, self._alarm, builder.const(_PASSES, i32)])
        is_quiet = builder.emit("eq", self._read_watch(), self._quiet)
        builder.emit("check", is_quiet, error="RuntimeError", text=self._complaint)
        return None

    def _read_watch(self) -> Op:
        return self.builder.emit("fetch", self._watch, self.builder.const(0, i32))
