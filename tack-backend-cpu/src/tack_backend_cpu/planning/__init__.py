"""Deciding how a stage runs: which loop's iterations are the lanes, how many there are, and what is left in the loop.

The result is the stage again. Its `parallel` op has gained these attributes:

- `schedule`: the `Schedule` of its last axis;
- `row_ops`: how many of its first ops do not depend on that axis;
- `cycles` and `updates`: the `Work` of one iteration, and how many `accumulate` ops it runs.

In scalar code, a `for` may have become a `LANES` op, which has a `schedule` too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tack.ir import Function, Op, Region
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import Lanes
from tack_backend_cpu.planning.costs import cycles, occurrences
from tack_backend_cpu.planning.hoisting import hoist, hoist_to_rows
from tack_backend_cpu.planning.inner_loops import vectorize_inner_loops
from tack_backend_cpu.planning.schedule import Choice, in_lanes, in_one_lane
from tack_backend_cpu.planning.structure import defined_values, free_values
from tack_backend_cpu.planning.unrolling import unroll

#: Another axis than the last must promise this much, since the last is usually the one that caches like.
_LEAST_GAIN_FROM_REORDERING = 1.5


def plan_stage(machine: Machine, stage: Function) -> Function:
    """Return a stage with its loops scheduled."""
    body = vectorize_inner_loops(machine, hoist(unroll(stage).body))
    ops = tuple(_plan_parallel(machine, op) if op.code == "parallel" else op for op in body.ops)
    return replace(stage, body=Region(ops, body.params))


def _plan_parallel(machine: Machine, loop: Op) -> Op:
    (_, schedule), counts, body, row_ops = min(_candidates(machine, loop), key=lambda candidate: candidate[0].cost)
    inner = Region(body.ops[row_ops:], body.params)
    known = set(free_values(inner)) - defined_values(body)
    attrs = {
        "schedule": schedule,
        "row_ops": row_ops,
        "cycles": cycles(machine, inner, Lanes.of(inner, schedule.width), known),
        "updates": occurrences(inner, lambda op: op.code == "accumulate", known),
    }
    return Op(loop.code, counts, attrs, (body,), None, loop.loc)


def _candidates(machine: Machine, loop: Op) -> Iterator[tuple[Choice, tuple[Op, ...], Region, int]]:
    """Yield scalar code and vector code for the last axis, and vector code for each other axis in the last place."""
    axes = range(len(loop.args))
    for last in reversed(axes):
        order = [*(axis for axis in axes if axis != last), last]
        counts = tuple(loop.args[axis] for axis in order)
        indices = tuple(loop.regions[0].params[axis] for axis in order)
        body, row_ops = hoist_to_rows(Region(loop.regions[0].ops, indices))
        inner = Region(body.ops[row_ops:], indices)
        choice = in_lanes(machine, inner, counts[-1])
        if last != axes[-1]:
            yield choice._replace(cost=choice.cost * _LEAST_GAIN_FROM_REORDERING), counts, body, row_ops
            continue
        yield choice, counts, body, row_ops
        inner = vectorize_inner_loops(machine, inner)
        yield in_one_lane(machine, inner), counts, Region(body.ops[:row_ops] + inner.ops, indices), row_ops
