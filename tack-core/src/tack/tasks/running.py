"""Where the builders, the planner and the drivers meet."""

from __future__ import annotations

from tack.tasks.builders import Plan, body_of
from tack.tasks.graph import Graph
from tack.tasks.levels import Observer
from tack.tasks.machine import Machine
from tack.tasks.planner import make_program
from tack.tasks.program import Program


def plan(graph: Plan, on: Machine, *, see: Observer | None = None) -> Program:
    """Plan a graph for a machine. `see` is called with the name and the result of each pass."""
    return make_program(Graph(body_of(graph, "plan")), on, see)
