"""How wide a gang is, and what becomes of the iterations that do not fill one."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Literal, NamedTuple

from tack.ir import DType, Op, Region, is_access
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import ONE_LANE, Lanes
from tack_backend_cpu.planning.costs import cycles
from tack_backend_cpu.planning.interior import find_interior
from tack_backend_cpu.planning.structure import size_of

_WIDEST = 64
#: A body of at most this many ops has a scalar tail, which is quick to compile and needs no masked store.
_LIGHT_BODY = 40
#: A body of more ops than this is written only once, to save compile time.
_HUGE_BODY = 400
#: The most stack that a gang's local arrays may take.
_LOCAL_BYTES = 1 << 17
#: A loop of at most this many ops that accumulates would wait on its own results in a narrower gang.
_LIGHT_LOOP = 12
#: The share of gangs that is taken to touch an edge.
_AT_EDGES = 0.15


class Schedule(NamedTuple):
    """One way to run a loop."""

    width: int = 1
    #: The width of a mask's lanes.
    mask_bits: int = 1
    #: The last iterations of a row run one by one, or in a masked copy of the body, or the only copy is masked.
    tail: Literal["scalar", "masked", "merged"] = "scalar"


class Choice(NamedTuple):
    """A schedule, and about how many cycles an iteration takes with it."""

    cost: float
    schedule: Schedule


def in_one_lane(machine: Machine, body: Region) -> Choice:
    """Weigh running a body as scalar code."""
    return Choice(cycles(machine, body, ONE_LANE).fixed, Schedule())


def in_lanes(machine: Machine, body: Region, count: Op) -> Choice:
    """Weigh running consecutive values of a body's last index side by side."""
    if not machine.vectors:
        return Choice(math.inf, Schedule())
    lanes = Lanes.of(body, _WIDEST)
    bits = _usual_bits(body, lanes)
    width = min(_registers_per_value(machine, body, lanes) * machine.register_bits // bits, _WIDEST)
    local_bytes = sum(math.prod(op.attrs["shape"]) * op.dtype.itemsize for op in body.walk() if op.code == "allocate")
    while width > 1 and (width * local_bytes > _LOCAL_BYTES or width > (count.constant or width)):
        width //= 2
    if width == 1:
        return Choice(math.inf, Schedule())
    cost = _cycles(machine, body, replace(lanes, width=width))
    return Choice(cost, Schedule(width, 1 if machine.has_mask_registers else bits, _tail(machine, body, lanes)))


def _cycles(machine: Machine, body: Region, lanes: Lanes) -> float:
    general, interior = cycles(machine, body, lanes).fixed, find_interior(body, lanes)
    if interior is None:
        return general
    return _AT_EDGES * general + (1 - _AT_EDGES) * cycles(machine, interior.alone, interior.lanes).fixed


def _usual_bits(body: Region, lanes: Lanes) -> int:
    """Return the width that most of the varying values have, or less."""
    widths: Counter[int] = Counter()
    for op in body.walk():
        value = op.args[2] if op.code == "store" else op
        varies = op.code == "store" or lanes.uniformity.of(op).kind == "varying"
        if varies and isinstance(value.type, DType) and (not value.type.is_bool or op.code in ("load", "store")):
            widths[value.type.bits] += 1
    seen = 0
    for bits in sorted(widths):
        seen += widths[bits]
        if 2 * seen > widths.total():
            return bits
    return 32


def _registers_per_value(machine: Machine, body: Region, lanes: Lanes) -> int:
    """More registers for each value hide more latency, until they spill or the code grows too large."""
    least = 2 if machine.register_bits == 128 else 1
    if size_of(body) > _HUGE_BODY or any(_goes_lane_by_lane(op, lanes) for op in body.walk()):
        return least
    loops = [op.regions[0] for op in body.walk() if op.code in ("for", "loop")]
    accumulating = loops or [body] * any(op.code == "reduce" for op in body.ops)
    waits = accumulating and all(size_of(loop) <= _LIGHT_LOOP for loop in accumulating) and not lanes.tiled
    return 4 if machine.is_arm or (waits and not machine.has_mask_registers) else 2


def _goes_lane_by_lane(op: Op, lanes: Lanes) -> bool:
    return not op.regions and is_access(op) and not lanes.is_vector_wise(op)


def _tail(machine: Machine, body: Region, lanes: Lanes) -> Literal["scalar", "masked", "merged"]:
    size = size_of(body)
    if size > _HUGE_BODY:
        return "merged"
    if size > _LIGHT_BODY or any(op.code in ("for", "loop") for op in body.walk()):
        return "masked"
    free_masks = machine.has_mask_registers and not any(_goes_lane_by_lane(op, lanes) for op in body.walk())
    return "masked" if free_masks else "scalar"
