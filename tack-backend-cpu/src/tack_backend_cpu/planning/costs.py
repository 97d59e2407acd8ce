"""Rough costs, in cycles of a recent core. They choose between ways to run a loop, and size its chunks."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import NamedTuple

from tack.ir import DType, Op, Region, is_access
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import ONE_LANE, Lanes, piece_length
from tack_backend_cpu.planning.structure import LANES, has_common_trips

#: What a loop is taken to run when its count is unknown.
_GUESSED_TRIPS = 64
#: A gang stays in a divergent loop for as long as its slowest lane.
_DIVERGENCE = 1.5
#: An iteration that needs the float of the one before waits this long for it.
_FLOAT_LATENCY = 3.5

_PLAIN = 0.45
_FREE = frozenset({"const", "var", "get", "bitcast", "allocate", "barrier", "break", "continue"})
#: For one scalar, or one register of lanes.
_ARITHMETIC = {"div": 3.5, "sqrt": 5.5, "quot": 4.0, "rem": 4.5, "to_int": 3.0, "min": 0.7, "max": 0.7}
_SCALAR_MEMORY = {"load": 0.5, "table": 1.0, "store": 0.8, "accumulate": 2.5, "atomic": 12.0, "atomic_cas": 12.0}
#: What each lane adds to a scalar access, for moving its value, and again for moving its offset.
_LANE_MOVE = 0.5


class Work(NamedTuple):
    """An amount: `fixed`, and more for each trip of some loops whose counts only the run knows."""

    fixed: float
    loops: tuple[tuple[Op, Work], ...] = ()

    def plus(self, other: Work) -> Work:
        """Add another amount."""
        return Work(self.fixed + other.fixed, self.loops + other.loops)

    def times(self, factor: float) -> Work:
        """Scale this amount."""
        return Work(self.fixed * factor, tuple((count, inner.times(factor)) for count, inner in self.loops))


def cycles(machine: Machine, body: Region, lanes: Lanes = ONE_LANE, known: Container[Op] = ()) -> Work:
    """Estimate one iteration of a loop's body. Counts that are not constant or `known` are guessed."""
    return _Model(machine, lanes, known).body(body).times(1 / lanes.width)


def occurrences(body: Region, matches: Callable[[Op], bool], known: Container[Op]) -> Work:
    """Estimate how often one iteration of a loop's body runs some kind of op."""
    work = Work(0)
    for op in body.ops:
        work = work.plus(Work(matches(op)))
        for region in op.regions:
            inner = occurrences(region, matches, known)
            if inner != Work(0):
                work = work.plus(inner if op.code == "if" else _repeated(op, inner, known))
    return work


def is_open_ended(body: Region, known: Container[Op]) -> bool:
    """Tell whether an estimate rests on a mere guess at how long some loop runs."""
    counts = (op.args[0] if op.args else None for op in body.walk() if op.regions and op.code != "if")
    return any(count is None or not (count in known or _limit(count) is not None) for count in counts)


def _repeated(loop: Op, work: Work, known: Container[Op]) -> Work:
    count = loop.args[0] if loop.args else None
    if count is not None and count.constant is not None:
        return work.times(max(count.constant, 0))
    if count is not None and count in known:
        return Work(0, ((count, work),))
    return work.times(min(_limit(count) or _GUESSED_TRIPS, _GUESSED_TRIPS))


def _limit(count: Op | None) -> int | None:
    """Return a constant that a count cannot exceed, if one is plain to see."""
    candidates = () if count is None else count.args if count.code == "min" else (count,)
    return min((value.constant for value in candidates if value.code == "const"), default=None)


def _is_own_atomic(op: Op) -> bool:
    return op.code == "atomic" and op.args[0].code == "allocate"


class _Model:
    def __init__(self, machine: Machine, lanes: Lanes, known: Container[Op]) -> None:
        self._machine = machine
        self._lanes = lanes
        self._uniformity = lanes.uniformity
        self._known = known

    def body(self, region: Region) -> Work:
        """Estimate one trip of a loop, for the whole gang."""
        work = self._region(region).plus(Work(1))
        carries = any(op.code in ("set", "reduce") and op.args[0].dtype.is_float for op in region.ops)
        return work._replace(fixed=max(work.fixed, _FLOAT_LATENCY)) if carries else work

    def _region(self, region: Region) -> Work:
        work = Work(sum(self._op(op) for op in region.ops if not op.regions))
        for op in region.ops:
            if op.regions:
                work = work.plus(self._nest(op))
        return work

    def _nest(self, op: Op) -> Work:
        divergent = op in self._uniformity.divergent
        if op.code == "if":
            # A gang mostly runs both branches. Scalar code runs one, but may mispredict which.
            both = self._region(op.regions[0]).plus(self._region(op.regions[1]))
            return both.times(0.9 if divergent else 0.6).plus(Work(2))
        if op.code == LANES:
            trip = cycles(
                self._machine, op.regions[0], Lanes.of(op.regions[0], op.attrs["schedule"].width), self._known
            )
            return _repeated(op, trip, self._known).plus(Work(10))
        waits = divergent and not has_common_trips(op, self._uniformity)
        return _repeated(op, self.body(op.regions[0]).times(_DIVERGENCE if waits else 1), self._known)

    def _op(self, op: Op) -> float:
        if op.code in _FREE:
            return 0
        if is_access(op):
            return self._access(op)
        subject = op.args[0] if op.code == "set" else op
        varies = self._uniformity.of(subject).kind == "varying" or (op.code == "reduce" and self._lanes.width > 1)
        if op.code == "set" and op not in self._uniformity.partial_sets:
            return 0
        cost = _SCALAR_MEMORY.get(op.code) or _ARITHMETIC.get(op.code, _PLAIN)
        if not varies:
            return cost
        if op.code == "table":
            return self._lanes.width * (cost + _LANE_MOVE)
        dtypes = [value.dtype for value in (op, *op.args) if isinstance(value.type, DType)]
        wide_integers = any(dtype.is_integer and dtype.bits == 64 for dtype in dtypes)
        if wide_integers and op.code in ("mul", "mul_hi", "min", "max", "quot", "rem"):
            cost *= 3
        return cost * self._registers(max(dtype.bits for dtype in dtypes))

    def _access(self, op: Op) -> float:
        scalar, width = _SCALAR_MEMORY["accumulate" if _is_own_atomic(op) else op.code], self._lanes.width
        kind, stride = self._lanes.pattern(op)
        if width == 1 or (kind == "uniform" and not op.code.startswith("atomic")):
            return scalar
        masking = _LANE_MOVE * (op in self._uniformity.masked and op.code != "load")
        vector_wise = op.code in ("load", "store") and self._lanes.is_vector_wise(op)
        if not vector_wise and (op.code, kind, stride) != ("accumulate", "strided", 1):
            moves = 1 + (kind == "scattered") + (op.code in ("store", "accumulate"))
            return width * (scalar + _LANE_MOVE * moves + masking)
        if (group := self._lanes.groups.get(op)) and not self._lanes.is_packed(group):
            piece = piece_length(len(group), op.args[0].dtype.bits)
            return width * (scalar + _LANE_MOVE) * -(-len(group) // piece) / len(group) + piece * _PLAIN
        if op in self._lanes.tiled:
            return 1 + 3 * self._registers(max(op.args[0].dtype.bits, 32))
        checking = 2 + self._registers(op.args[1].dtype.bits) if kind == "guessed" else 0
        return checking + scalar * self._registers(op.args[0].dtype.bits) * (2 * abs(stride or 1) - 1)

    def _registers(self, bits: int) -> float:
        return max(1, self._lanes.width * bits / self._machine.register_bits)
