"""Deciding how a stage runs: which loop's iterations are the lanes, how many there are, and what is left in the loop.

The result is the stage again. Its `parallel` op has gained these attributes:

- `schedule`: the `Schedule` of its last axis;
- `row_ops`: how many of its first ops do not depend on that axis;
- `cycles` and `updates`: the `Work` of one iteration, and how many `accumulate` ops it runs;
- `open_ended`: whether those are mere guesses.

In scalar code, a `for` may have become a `LANES` op, which has a `schedule` too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tack.ir import Function, Op, Region
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import Lanes
from tack_backend_cpu.planning.axes import with_last
from tack_backend_cpu.planning.blocking import BLOCK_ROWS, in_blocks_of_rows, rows_in_step
from tack_backend_cpu.planning.costs import cycles, is_open_ended, occurrences
from tack_backend_cpu.planning.hoisting import hoist, hoist_to_rows
from tack_backend_cpu.planning.inner_loops import vectorize_inner_loops
from tack_backend_cpu.planning.schedule import Choice, in_lanes, in_one_lane
from tack_backend_cpu.planning.selects import flatten_branches
from tack_backend_cpu.planning.short_integers import shorten
from tack_backend_cpu.planning.structure import LANES, inputs_of, rebuilt
from tack_backend_cpu.planning.totals import has_unordered_sum

# Each plan's cost is weighed for what the model does not see, against lanes along the last axis.
_SCALAR = 0.85  #: It is quicker to compile.
_INNER_LANES = 1.2  #: The inner loop may turn out to be short.
_OTHER_AXIS = 1.5  #: The last axis is usually the one that caches like.
_ROWS_IN_STEP = 0.7  #: Shared loads mostly come from a nearer cache.


class _Plan(NamedTuple):
    choice: Choice
    #: What must run before the loop.
    setup: tuple[Op, ...]
    loop: Op
    row_ops: int


def plan_stage(machine: Machine, stage: Function) -> Function:
    """Return a stage with its loops scheduled."""
    stage = shorten(stage) if machine.vectors else stage
    body = vectorize_inner_loops(machine, hoist(flatten_branches(stage.body)))
    ops = (planned for op in body.ops for planned in (_plan_parallel(machine, op) if op.code == "parallel" else [op]))
    return replace(stage, body=Region(tuple(ops), body.params))


def _plan_parallel(machine: Machine, original: Op) -> tuple[Op, ...]:
    (_, schedule), setup, loop, row_ops = min(_plans(machine, original), key=lambda plan: plan.choice.cost)
    (body,) = loop.regions
    inner = Region(body.ops[row_ops:], body.params)
    known = set(inputs_of(body))
    estimates = {
        "cycles": cycles(machine, inner, Lanes.of(inner, schedule.width), known),
        "updates": occurrences(inner, lambda op: op.code == "accumulate", known),
        "open_ended": is_open_ended(inner, known),
    }
    return *setup, rebuilt(loop, [body], schedule=schedule, row_ops=row_ops, **estimates)


def _plans(machine: Machine, loop: Op) -> Iterator[_Plan]:
    """Yield the ways to run a loop: as scalar code, in lanes along each axis, and in lanes by blocks of rows."""
    body, row_ops = hoist_to_rows(loop.regions[0])
    scalar = vectorize_inner_loops(machine, Region(body.ops[row_ops:], body.params))
    scalar_loop = rebuilt(loop, [Region(body.ops[:row_ops] + scalar.ops, body.params)])
    has_lanes = any(op.code == LANES for op in scalar.walk())
    yield _weighed(
        _Plan(in_one_lane(machine, scalar), (), scalar_loop, row_ops), _INNER_LANES if has_lanes else _SCALAR
    )
    if "workgroup" in loop.attrs or not machine.vectors:
        return
    if any(op.code == LANES and has_unordered_sum(op.regions[0]) for op in scalar.walk()):
        return
    plain = _along_last_axis(machine, loop)
    yield plain
    if len(loop.args) == 1:
        return
    lanes = Lanes.of(body, plain.choice.schedule.width)
    strays = lanes.width == 1 or not all(lanes.is_vector_wise(op) for op in body.walk() if op.code in ("load", "store"))
    for axis in range(len(loop.args) - 1) if strays else ():
        yield _weighed(_along_last_axis(machine, with_last(loop, axis)), _OTHER_AXIS)
    in_step = rows_in_step(body)
    if in_step or strays:
        *setup, blocked = hoist(in_blocks_of_rows(loop, max(in_step, 1))).ops
        plan = _along_last_axis(machine, blocked)._replace(setup=tuple(setup))
        if in_step:
            yield plan._replace(choice=plan.choice._replace(cost=plain.choice.cost * _ROWS_IN_STEP))
        elif Lanes.of(plan.loop.regions[0], plan.choice.schedule.width).tiled:
            yield _weighed(plan, 1 / BLOCK_ROWS)


def _along_last_axis(machine: Machine, loop: Op) -> _Plan:
    body, row_ops = hoist_to_rows(loop.regions[0])
    choice = in_lanes(machine, Region(body.ops[row_ops:], body.params), loop.args[-1])
    return _Plan(choice, (), rebuilt(loop, [body]), row_ops)


def _weighed(plan: _Plan, factor: float) -> _Plan:
    return plan._replace(choice=plan.choice._replace(cost=plan.choice.cost * factor))
