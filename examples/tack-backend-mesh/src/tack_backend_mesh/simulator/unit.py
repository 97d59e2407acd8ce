"""A unit running one task: it decodes the words in the task's code window, and runs each on all lanes at once."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tack_backend_mesh.encodings import SLOT, TYPES, UNIT
from tack_backend_mesh.simulator.arithmetic import OPERATIONS, fold
from tack_backend_mesh.simulator.memory import MeshError
from tack_backend_mesh.simulator.task import Task

Mask: TypeAlias = NDArray[np.bool_]
Dtype: TypeAlias = np.dtype[Any]


def run_task(task: Task) -> None:
    """Run a task's code to its end."""
    code = _decoded(task.bytes_at("code", 0, task.fields["code"]["length"]).tobytes())
    lanes, place = _Lanes(task), 0
    # An inactive lane computes too, on whatever its registers hold.
    with np.errstate(all="ignore"):
        while place < len(code):
            target = code[place](lanes)
            place = place + 1 if target is None else target


@functools.lru_cache(maxsize=64)
def _decoded(code: bytes) -> list[Callable[[_Lanes], int | None]]:
    steps: list[Callable[[_Lanes], int | None]] = []
    for name, operands in map(UNIT.decode, UNIT.from_bytes(code)):
        if "type" in operands:
            operands["type"] = TYPES[operands["type"]]
        if name in OPERATIONS:
            steps.append(functools.partial(_Lanes.compute, operation=OPERATIONS[name], **operands))
        elif hasattr(_Lanes, f"run_{name}"):
            steps.append(functools.partial(getattr(_Lanes, f"run_{name}"), **operands))
        else:
            raise MeshError(f"a unit cannot run the word '{name}'")
    return steps


class _Registers(dict[int, Any]):
    def __missing__(self, number: int) -> Any:
        raise MeshError(f"a task reads register {number} before it has written it")


@dataclass
class _Loop:
    """The lanes that have left a loop, and those that wait for its next trip."""

    left: Mask
    waiting: Mask


class _Lanes:
    """Each `run_` method is an instruction. It returns where to go on, unless that is the next word.

    A register holds a value for each lane, or a single one for all. None but a local array is changed in place.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._registers = _Registers()
        self._origins: dict[int, Any] = {}
        self._none: Mask = np.zeros(task.lanes, bool)
        self._active: Mask = ~self._none
        #: For each open `if`, the lanes that are on its other side.
        self._branches: list[Mask] = []
        self._loops: list[_Loop] = []

    def compute(self, operation: Callable[..., Any], type: Dtype, to: int, **sources: int) -> None:
        result = self._registers[to] = operation(*map(self._registers.__getitem__, sources.values()))
        if result.dtype != type:
            raise MeshError(f"an instruction that gives {type} was given operands that make {result.dtype}")

    def run_constant(self, type: Dtype, to: int, bits: int) -> None:
        self._registers[to] = np.frombuffer(bits.to_bytes(SLOT, "little"), type, 1)

    def run_argument(self, type: Dtype, to: int, slot: int) -> None:
        self._registers[to] = self._argument(slot, type)

    def _argument(self, slot: int, type: Dtype) -> Any:
        return self._task.bytes_at("arguments", slot * SLOT, type.itemsize).copy().view(type)

    def run_index(self, type: Dtype, to: int, axis: int) -> None:
        spans = self._task.spans
        steps = np.unravel_index(np.arange(self._task.lanes), [len(span) for span in spans])[axis]
        self._registers[to] = (spans[axis].start + steps).astype(type)

    def run_fold(self, operator: str, a: int, slot: int) -> None:
        total = fold(operator, self._of_active(a)).tobytes().ljust(SLOT, b"\0")
        self._task.bytes_at("results", slot * SLOT, SLOT, writes=True)[:] = np.frombuffer(total, np.uint8)

    def run_cast(self, type: Dtype, to: int, a: int) -> None:
        self._registers[to] = self._registers[a].astype(type)

    run_to_int_unchecked = run_cast

    def run_bitcast(self, type: Dtype, to: int, a: int) -> None:
        self._registers[to] = self._registers[a].view(type)

    def run_copy(self, type: Dtype, to: int, a: int) -> None:
        self._registers[to] = self._registers[a]

    def run_set(self, a: int, b: int) -> None:
        self._registers[a] = np.where(self._active, self._registers[b], self._registers[a])

    def _of_active(self, register: int) -> Any:
        value = self._registers[register]
        return (value if len(value) > 1 else value.repeat(self._task.lanes))[self._active]

    def _give_active(self, register: int, type: Dtype, values: Any) -> None:
        self._registers[register] = np.zeros(self._task.lanes, type)
        self._registers[register][self._active] = values

    def _elements(self, type: Dtype, slot: int, index: int, **how: bool) -> tuple[NDArray[Any], NDArray[np.int64]]:
        if slot not in self._origins:
            self._origins[slot] = self._argument(slot, TYPES["i64"])
        addresses = self._origins[slot] + self._of_active(index).astype(np.int64) * type.itemsize
        # Any byte but zero is true, so a bool is read as a byte.
        return self._task.elements_at(addresses, TYPES["u8"] if type.kind == "b" else type, **how)

    def run_load(self, type: Dtype, to: int, slot: int, a: int) -> None:
        memory, places = self._elements(type, slot, a)
        self._give_active(to, type, memory[places])

    def run_store(self, type: Dtype, slot: int, a: int, b: int) -> None:
        memory, places = self._elements(type, slot, a, writes=True)
        memory[places] = self._of_active(b)

    def run_atomic(self, operator: str, type: Dtype, to: int, slot: int, a: int, b: int) -> None:
        self._update_in_turn(OPERATIONS[operator], type, to, slot, a, b)

    def run_atomic_cas(self, type: Dtype, to: int, slot: int, a: int, b: int, c: int) -> None:
        def swap(old: Any, expected: Any, new: Any) -> Any:
            return new if old.tobytes() == expected.tobytes() else old

        self._update_in_turn(swap, type, to, slot, a, b, c)

    def _update_in_turn(self, change: Any, type: Dtype, to: int, slot: int, index: int, *sources: int) -> None:
        memory, places = self._elements(type, slot, index, writes=True, is_atomic=True)
        olds = []
        for place, *values in zip(places.tolist(), *map(self._of_active, sources), strict=True):
            olds.append(type.type(memory[place]))
            memory[place] = change(olds[-1], *values)
        self._give_active(to, type, np.array(olds, type))

    def run_allocate(self, type: Dtype, to: int, length: int) -> None:
        self._registers[to] = np.zeros((length, self._task.lanes), type)

    def _local_places(self, array: int, index: int) -> tuple[Any, Any]:
        rows = self._of_active(index)
        if ((rows < 0) | (rows >= len(self._registers[array]))).any():
            raise MeshError("a lane's index is outside its local array. Debug mode names the line.")
        return rows, np.flatnonzero(self._active)

    def run_load_local(self, type: Dtype, to: int, a: int, b: int) -> None:
        self._give_active(to, type, self._registers[a][self._local_places(a, b)])

    def run_store_local(self, a: int, b: int, c: int) -> None:
        self._registers[a][self._local_places(a, b)] = self._of_active(c)

    def _unless_active(self, target: int) -> int | None:
        return None if np.count_nonzero(self._active) else target

    def run_if(self, a: int, target: int) -> int | None:
        self._branches.append(self._active & ~self._registers[a])
        self._active = self._active & self._registers[a]
        return self._unless_active(target)

    def run_else(self, target: int) -> int | None:
        self._active, self._branches[-1] = self._branches[-1], self._active
        return self._unless_active(target)

    def run_end_if(self) -> None:
        self._active = self._active | self._branches.pop()

    def run_loop(self) -> None:
        self._loops.append(_Loop(self._none, self._none))

    def run_next(self, type: Dtype, to: int, a: int, b: int, target: int) -> int | None:
        registers, loop = self._registers, self._loops[-1]
        goes_on = registers[a] < registers[b]
        loop.left, self._active = loop.left | self._active & ~goes_on, self._active & goes_on
        registers[to], registers[a] = registers[a], registers[a] + type.type(1)
        return self._unless_active(target)

    def run_break(self) -> None:
        loop = self._loops[-1]
        loop.left, self._active = loop.left | self._active, self._none

    def run_continue(self) -> None:
        loop = self._loops[-1]
        loop.waiting, self._active = loop.waiting | self._active, self._none

    def run_repeat(self, target: int) -> int | None:
        loop = self._loops[-1]
        loop.waiting, self._active = self._none, self._active | loop.waiting
        if np.count_nonzero(self._active):
            return target
        self._active = self._loops.pop().left
        return None
