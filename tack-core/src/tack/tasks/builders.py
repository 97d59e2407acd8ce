"""The builders that compose plans. Each gives a `Graph`."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

from tack.plugin import Device
from tack.tasks.graph import CallNode, Graph, Skipped, Stage, Task
from tack.tasks.levels import Body, Repeat, walk
from tack.tasks.program import Program

Plan: TypeAlias = Graph | Task


def body_of(plan: Plan, taker: str) -> Body:
    """Return the nodes of a plan, or raise TypeError naming the function that was given something else."""
    if isinstance(plan, Graph | Task):
        return plan.body if isinstance(plan, Graph) else (plan,)
    if isinstance(plan, Program):
        raise TypeError(f"{taker}() takes a plan; a program holds no arrays, so write run(plan, program=program)")
    raise TypeError(f"{taker}() takes what spread, gather, chain or iterate gave, or a tasks.Task, not {plan!r}")


def _count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def spread(kernel: Any, /, *args: Any, pieces: int, on: Any = None, **kwargs: Any) -> Graph:
    """Plan the call `kernel(*args, **kwargs)`, with each parallel loop cut into up to `pieces` tasks.

    `on` pins them to a unit, by its number, name or device, or shares them out in order among a list of such.
    Raises PlanError, with the line and the reason, if the kernel cannot be cut.
    """
    return _call(kernel, args, kwargs, pieces, on, returns=False)


def gather(kernel: Any, /, *args: Any, pieces: int, on: Any = None, **kwargs: Any) -> Graph:
    """Like `spread`, and `run` gives what the kernel returns. The pieces' reductions combine in a fixed tree."""
    return _call(kernel, args, kwargs, pieces, on, returns=True)


def _call(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], pieces: int, on: Any, returns: bool) -> Graph:
    # This imports the compiler, for which a backend that plans tasks of its own need not wait.
    from tack.tasks.kernels.calls import Expander, Request, bound_arguments

    pins = tuple(map(_pin, on if isinstance(on, list | tuple) and on else [on]))
    request = Request(*bound_arguments(kernel, args, kwargs), _count(pieces, "pieces", 1), pins, returns)
    return Graph((Expander(request).expand(),))


def _pin(unit: Any) -> int | str | None:
    if isinstance(unit, Device):
        return repr(unit)
    if unit is None or type(unit) in (int, str):
        return cast("int | str | None", unit)
    raise TypeError(f"on= takes a unit's number, name or device, or a list of them, not {unit!r}")


def chain(*plans: Plan) -> Graph:
    """Order plans. Tasks still run at once wherever their regions show that it makes no difference."""
    return Graph(tuple(node for plan in plans for node in body_of(plan, "chain")))


def iterate(count: int, plan: Plan) -> Graph:
    """Repeat a plan. It is planned once, and its data stays on the units from one trip to the next."""
    count, body = _count(count, "the count of iterate()", 0), body_of(plan, "iterate")
    if count:
        return Graph((Repeat(body, count),))
    values = sum(len(call.values()) for call in walk(body, CallNode))
    return Graph((Skipped((), values),) if values else ())


def stage(tasks: Iterable[Task]) -> Graph:
    """Promise that some tasks write apart and give the same result in any order, as the pieces of a loop do."""
    return Graph((Stage(tuple(tasks)),))
