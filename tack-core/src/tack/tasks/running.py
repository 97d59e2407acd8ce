"""Where the builders, the planner and the drivers meet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.plugin import Device
from tack.runtime.array import Array
from tack.runtime.devices import device_or_default
from tack.runtime.interop import is_a
from tack.tasks.arrays import homes_of, is_distributed
from tack.tasks.builders import Plan, body_of
from tack.tasks.drivers import cluster, local
from tack.tasks.graph import CallNode, Graph
from tack.tasks.levels import Observer, PlanError, json_of
from tack.tasks.machine import Machine, Unit
from tack.tasks.planner import make_program
from tack.tasks.program import Launch, Program
from tack.tasks.progress import Progress, reporting

#: The share of a device's own memory that a run counts on.
_USABLE = 0.8


def plan(graph: Plan, on: Any = None, *, see: Observer | None = None) -> Program:
    """Return the program that `run` would execute. `on` is as for `run`, but a `Machine` may describe anything.

    `see` is called with the name and the result of each pass.
    """
    graph = Graph(body_of(graph, "plan")).current()
    if not isinstance(on, Machine):
        on = _cluster_machine(_workers(on)) if _is_client(on) else _local_machine(_devices(on, graph))
    return make_program(graph, on, see)


def run(graph: Plan, on: Any = None, *, program: Program | None = None, progress: Progress = None) -> Any:
    """Run a plan, after which its arrays hold the results. Return its `gather`'s value, or a tuple if it has several.

    `on` is a device, a list of devices, a `Machine` whose units are named after devices, or a Dask client. Without
    it, the plan runs where its device arrays are, or else on the default device. A `program` saves planning again.

    A run that takes long shows a bar on a terminal. `progress` is True or False to decide that, or a function that
    takes the rounds done and their total.
    """
    graph = Graph(body_of(graph, "run")).current()
    if program is not None:
        _require_match(program, graph)
        on = program.machine if on is None else on
    is_remote = _is_client(on)
    places: list[Any] = _workers(on) if is_remote else _devices(on, graph)
    if program is None:
        machine = on if isinstance(on, Machine) else _cluster_machine(places) if is_remote else _local_machine(places)
        program = make_program(graph, machine)
    if len(places) < len(program.machine.units):
        raise PlanError(f"the program is for {len(program.machine.units)} units, and there are only {len(places)}")
    places, homes = places[: len(program.machine.units)], homes_of(graph)
    for array in graph.arrays:
        if is_distributed(array.value) and not is_remote:
            raise TypeError(f"'{array.name}' is a Dask array, so run on a Dask client, or pass its .compute()")
    runners = [task.runner for task in graph.tasks]
    with reporting(progress, program.round_count) as report:
        if is_remote:
            cluster.execute(program, homes, runners, on, places, report)
        else:
            local.execute(program, homes, runners, places, report)
    values = [value for call in graph.walk(CallNode) for value in call.values()]
    return tuple(values) if len(values) > 1 else values[0] if values else None


def _require_match(program: Program, graph: Graph) -> None:
    """Require that a program, which may come from a file, gives this graph's tasks the windows that they expect."""
    if not isinstance(program, Program):
        raise TypeError(f"program= takes what tasks.plan() or tasks.Program.load() gave, not {program!r}")
    arrays = [(array.dtype, array.shape) for array in graph.arrays]
    if program.digest != graph.digest or arrays != [entry[1:] for entry in program.arrays]:
        raise PlanError("the program was made for other kernels, shapes, pieces or counts than this plan's; plan again")
    for launch in program.walk(Launch):
        task = graph.tasks[launch.task] if launch.task < len(graph.tasks) else None
        windows = [(graph.arrays[program.buffers[buffer].array], box) for buffer, box, _ in launch.operands]
        if task is None or windows != list(task.windows) or json_of(launch.encoding) != json_of(task.encode()):
            raise PlanError(f"the program has been changed: '{launch.line(program)}' is not a task of this plan")


def _is_client(on: object) -> bool:
    return is_a(on, "distributed", "Client")


def _devices(on: Any, graph: Graph) -> list[Device]:
    if on is None:
        on = list(dict.fromkeys(each.value.device for each in graph.arrays if isinstance(each.value, Array))) or None
    elif isinstance(on, Machine):
        on = [unit.name for unit in on.units]
    names = on if isinstance(on, list | tuple) else [on]
    if not names:
        raise ValueError("on= lists no device")
    if not all(name is None or isinstance(name, str | Device) for name in names):
        raise TypeError(f"on= takes a device, a list of devices, a tasks.Machine or a Dask client, not {on!r}")
    return list(map(device_or_default, names))


def _local_machine(devices: Sequence[Device]) -> Machine:
    def unit(device: Device) -> Unit:
        aliases = (repr(device), device.type) if device.index == 0 else (repr(device),)
        usable = 0 if device.uses_host_memory else int((device.memory_bytes or 0) * _USABLE / devices.count(device))
        return Unit(str(device), memory=usable or None, aliases=aliases)

    return Machine(tuple(map(unit, devices)))


def _workers(client: Any) -> list[str]:
    if client.asynchronous:
        raise TypeError("tasks.run() waits for its result, so it needs a Dask client that is not asynchronous")
    workers = sorted(client.nthreads())
    if not workers:
        raise PlanError("the Dask cluster has no workers; wait for them with client.wait_for_workers()")
    return workers


def _cluster_machine(workers: Sequence[str]) -> Machine:
    return Machine(tuple(map(Unit, workers)))
