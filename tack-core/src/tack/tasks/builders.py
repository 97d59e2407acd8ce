"""The builders that compose plans. Each gives a `Graph`."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

from tack.tasks.graph import Graph, Stage, Task
from tack.tasks.levels import Body, Repeat

Plan: TypeAlias = Graph | Task


def body_of(plan: Plan, taker: str) -> Body:
    """Return the nodes of a plan, or raise TypeError naming the function that was given something else."""
    if isinstance(plan, Graph | Task):
        return plan.body if isinstance(plan, Graph) else (plan,)
    raise TypeError(f"{taker}() takes what spread, gather, chain or iterate gave, or a tasks.Task, not {plan!r}")


def _count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def chain(*plans: Plan) -> Graph:
    """Order plans. Tasks still run at once wherever their regions show that it makes no difference."""
    return Graph(tuple(node for plan in plans for node in body_of(plan, "chain")))


def iterate(count: int, plan: Plan) -> Graph:
    """Repeat a plan. It is planned once, and its data stays on the units from one trip to the next."""
    count, body = _count(count, "the count of iterate()", 0), body_of(plan, "iterate")
    return Graph((Repeat(body, count),) if count else ())


def stage(tasks: Iterable[Task]) -> Graph:
    """Promise that some tasks write apart and give the same result in any order, as the pieces of a loop do."""
    return Graph((Stage(tuple(tasks)),))
