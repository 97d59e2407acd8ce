"""`@tack.graph`: NumPy functions, fused into a few ordinary kernels.

    a new kind of call:  tracing -> nodes -> fusion -> groups -> writing -> kernel source -> program
    a warm call:         the trace's guards -> program

A trace has real lengths, so it serves one set of shapes. Its kernels take lengths as arguments, and serve them all.
"""

from tack.graphs.decorator import Graph, graph
from tack.graphs.plan import Plan

__all__ = ["Graph", "Plan", "graph"]
