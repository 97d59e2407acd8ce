"""The planner's passes in order, from a graph to a program. It runs nothing, and knows no driver.

dependences  each task becomes a step of a `schedule`, and lists those that it must follow
placement    each step gets a unit
rounds       steps that may run at once, and that fit, are packed together
buffers      each window gets a place in its unit's memory
coalescing   each round gets its copies
emission     the rounds become launches and waits
"""

from __future__ import annotations

from tack.runtime.settings import is_on
from tack.tasks.graph import Graph
from tack.tasks.levels import Level, Observer, run_passes
from tack.tasks.machine import Machine
from tack.tasks.planner.buffers import assign_buffers
from tack.tasks.planner.coalescing import coalesce_copies
from tack.tasks.planner.dependences import find_dependences
from tack.tasks.planner.emission import emit_program
from tack.tasks.planner.placement import place_tasks
from tack.tasks.planner.rounds import pack_rounds
from tack.tasks.program import Program


def make_program(graph: Graph, machine: Machine, see: Observer | None = None) -> Program:
    """Plan a graph for a machine. With `TACK_VERIFY=1`, what each pass makes is verified."""

    def infer_dependences(graph: Graph) -> Level:
        return find_dependences(graph, machine)

    passes = infer_dependences, place_tasks, pack_rounds, assign_buffers, coalesce_copies, emit_program
    program: Program = run_passes(graph, passes, is_on("TACK_VERIFY"), see)
    return program
