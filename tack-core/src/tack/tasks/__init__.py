"""Task graphs: one kernel over several devices, a Dask cluster, or an accelerator of many units.

    step = tasks.chain(tasks.spread(smooth, u, v, pieces=4), tasks.spread(smooth, v, u, pieces=4))
    tasks.run(tasks.iterate(100, step), on=["cuda:0", "cuda:1"])

The builders make a `Graph`, the planner turns it into a `Program` for a `Machine`, and a driver executes that.
"""

from tack.tasks.arrays import data
from tack.tasks.builders import chain, gather, iterate, spread, stage
from tack.tasks.graph import Data, Graph, Region, Task
from tack.tasks.levels import PlanError, Repeat
from tack.tasks.machine import HOME, Machine, Unit
from tack.tasks.program import Copy, Launch, Program, Round, Wait
from tack.tasks.running import plan, run
from tack.tasks.window import Window

__all__ = [
    "HOME",
    "Copy",
    "Data",
    "Graph",
    "Launch",
    "Machine",
    "PlanError",
    "Program",
    "Region",
    "Repeat",
    "Round",
    "Task",
    "Unit",
    "Wait",
    "Window",
    "chain",
    "data",
    "gather",
    "iterate",
    "plan",
    "run",
    "spread",
    "stage",
]
