"""From a stage's Python source to the callable that launches it."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tack.emit.python.loading import load
from tack.interpreter.faults import ExecutionError, Site
from tack.interpreter.groups import Group, Meeting, places
from tack.interpreter.inexact import disturbed, flushed
from tack.interpreter.memory import CheckedMemory, Pointer, host_memory, new_array
from tack.interpreter.races import IN_GLOBAL_MEMORY, Clock, RaceDetector
from tack.interpreter.sums import PairwiseSum
from tack.ir import Grid, Target
from tack.plugin.hooks import Entry, Launcher, Parameter

_BINDINGS = {
    "Site": Site,
    "disturbed": disturbed,
    "flushed": flushed,
    "Meeting": Meeting,
    "PairwiseSum": PairwiseSum,
    "new_array": new_array,
    "product": itertools.product,
}
#: Python may switch threads inside an atomic update, so one launch runs at a time.
_TURN = threading.RLock()


def launcher(target: Target, source: str, entry: Entry) -> Launcher:
    """Load the stage that an entry names."""
    stage, names = load(source, _BINDINGS)["STAGES"][entry.name]

    def launch(*given: Any) -> None:
        counts, values = (given[:3], given[3:]) if entry.workgroup else ((), given)
        clock = Clock()
        with _TURN, np.errstate(all="ignore"):
            arguments = [_argument(*row, clock) for row in zip(names, entry.parameters, values, strict=True)]
            if target.grid and entry.workgroup:
                _run_grid(stage, target.grid, counts, entry.workgroup, clock, arguments)
            else:
                stage(clock, *arguments)

    return launch


def _argument(name: str, parameter: Parameter, value: Any, clock: Clock) -> Any:
    dtype = parameter.dtype
    if isinstance(value, Pointer):
        races = RaceDetector(repr(name), clock, IN_GLOBAL_MEMORY) if parameter.written else None
        return CheckedMemory(repr(name), value, dtype, races)
    if parameter.is_array:
        return host_memory(value, dtype)
    if not dtype.is_float and not (isinstance(value, int) and dtype.min <= value <= dtype.max):
        raise ExecutionError(f"a stage was launched with {value!r} for '{name}', which is a {dtype}")
    return dtype(value) if dtype.is_float else value


def _run_grid(
    stage: Callable[..., Any],
    grid: Grid,
    counts: Sequence[int],
    workgroup: Sequence[int],
    clock: Clock,
    arguments: Sequence[Any],
) -> None:
    if not all(1 <= count <= most for count, most in zip(counts, grid.max_groups, strict=True)):
        raise ExecutionError(f"a grid of {counts} groups is empty or larger than {grid.max_groups}")
    if math.prod(workgroup) > grid.max_group_size:
        raise ExecutionError(f"a group of {workgroup} has more than {grid.max_group_size} threads")
    threads = places(workgroup)
    for clock.group, place in enumerate(places(counts)):
        Group(place, counts, clock, grid.subgroup_size).run(stage, threads, arguments)
