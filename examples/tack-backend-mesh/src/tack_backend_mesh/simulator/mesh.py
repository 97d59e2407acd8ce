"""The mesh's controller, which carries out one round of commands at a time.

A copy or a task only joins a queue. It happens when a `wait` needs it, which is as late as hardware could make it.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tack.isa import EncodingError
from tack_backend_mesh.design import HOME_PLACE, Design, Place
from tack_backend_mesh.encodings import COMMAND
from tack_backend_mesh.simulator.memory import Bytes, Home, MeshError, part_of
from tack_backend_mesh.simulator.network import Activity
from tack_backend_mesh.simulator.task import Task
from tack_backend_mesh.simulator.unit import run_task


class Mesh:
    """The home memory and the units, whose own memories keep their contents between rounds."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.home = Home()
        self.memories: dict[Place, Bytes] = {place: np.zeros(design.memory, np.uint8) for place in design.places}
        self.activity = Activity()

    def run_round(self, staging: bytes, commands: bytes) -> None:
        """Fill the staging area afresh, and run the commands. Raise MeshError if they break a limit or a rule."""
        if len(staging) > self.design.staging:
            raise MeshError(f"a round has {len(staging)} bytes of staging, and the mesh has {self.design.staging}")
        state = _Round(self, np.frombuffer(staging, np.uint8))
        try:
            for name, operands in map(COMMAND.decode, COMMAND.from_bytes(commands)):
                getattr(state, name)(**operands)
        except EncodingError as error:
            raise MeshError(str(error)) from None
        state.end()
        self.activity.rounds += 1


class _Descriptor(NamedTuple):
    place: Place
    bytes: Bytes


class _Round:
    """Each public method but `end` is a command."""

    def __init__(self, mesh: Mesh, staging: Bytes) -> None:
        self._mesh = mesh
        self._staging = staging
        self._descriptors: dict[int, _Descriptor] = {}
        self._credits_taken: Counter[Place] = Counter()
        #: By place and counter, the work that has been issued and not done, and how much is done.
        self._queues: defaultdict[tuple[Place, str], deque[Callable[[], None]]] = defaultdict(deque)
        self._counters: Counter[tuple[Place, str]] = Counter()

    def _memory_of(self, place: Place) -> Bytes:
        if place not in self._mesh.memories:
            raise MeshError(f"there is no unit at {place}")
        return self._mesh.memories[place]

    def _require_done(self, place: Place, counter: str, event: str) -> None:
        if waiting := len(self._queues[place, counter]):
            raise MeshError(f"{event} with no wait for {waiting} more to be {counter} at {place}")

    def describe(self, descriptor: int, x: int, y: int, address: int, length: int) -> None:
        if (x, y) == HOME_PLACE:
            held = self._mesh.home.part(address, length)
        else:
            held = part_of(self._memory_of((x, y)), address, length, f"the unit at {x, y}")
        self._descriptors[descriptor] = _Descriptor((x, y), held)

    def copy(self, receivers: int) -> None:
        if not self._descriptors.keys() >= set(range(receivers + 1)):
            raise MeshError("a copy uses a descriptor that this round has not set")
        source, *targets = (self._descriptors[number] for number in range(receivers + 1))
        self._require_done(source.place, "finished", "a copy reads a unit")
        for target in targets:
            if len(target.bytes) != len(source.bytes):
                raise MeshError(f"a copy reads {len(source.bytes)} bytes, and delivers {len(target.bytes)}")
            self._require_done(target.place, "finished", "a copy writes a unit")
            self._queues[target.place, "copied"].append(functools.partial(np.copyto, target.bytes, source.bytes))
        self._mesh.activity.count_copy(source.place, (target.place for target in targets), len(source.bytes))

    def start(self, x: int, y: int, address: int, length: int) -> None:
        mesh, place = self._mesh, (x, y)
        record = part_of(self._staging, address, length, "the round's staging").tobytes()
        task = Task(record, self._memory_of(place), mesh.home, mesh.activity.count_far)
        if task.lanes > mesh.design.lanes:
            raise MeshError(f"a task has {task.lanes} iterations, and a unit has {mesh.design.lanes} lanes")
        self._credits_taken[place] += len(task.windows)
        if (taken := self._credits_taken[place]) > mesh.design.credits:
            raise MeshError(f"a round takes {taken} credits of the unit at {place}, which has {mesh.design.credits}")
        self._require_done(place, "copied", "a task starts")
        self._queues[place, "finished"].append(functools.partial(run_task, task))
        mesh.activity.tasks[place] += 1

    def wait(self, x: int, y: int, counter: str, count: int) -> None:
        key = (x, y), counter
        while self._counters[key] < count:
            if not self._queues[key]:
                raise MeshError(
                    f"a wait for {count} {counter} at {x, y} would never end: {self._counters[key]} will be"
                )
            self._queues[key].popleft()()
            self._counters[key] += 1

    def end(self) -> None:
        for place, counter in list(self._queues):
            self._require_done(place, counter, "a round ends")
