"""Control flow: the heart of the vectorizer.

A branch or a loop on which all lanes agree stays a branch or a loop. Where they may disagree, both branches run, each
under a mask, and a loop goes on until its last lane has left. A lane that takes a divergent `break` or `continue` just
drops out of the mask; one that continued waits in a second mask until the iteration ends.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tack.analysis.effects import JUMPS, jumps_among
from tack.ir import Op, Region
from tack_backend_cpu.codegen.arithmetic import compute, fold_lanes
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.reductions import Reduction
from tack_backend_cpu.codegen.scope import Scope
from tack_backend_cpu.codegen.statements import Statements
from tack_backend_cpu.llvm_text import I64, Value, Variable
from tack_backend_cpu.planning.accesses import ONE_LANE, Lanes
from tack_backend_cpu.planning.interior import FIRST_LANE, find_interior
from tack_backend_cpu.planning.schedule import Schedule
from tack_backend_cpu.planning.structure import (
    LANES,
    has_common_trips,
    is_cheap_to_run_masked,
    is_repeatable,
    ops_behind,
    reduced_cells,
)

#: An innermost loop with a constant count up to this does not poll.
_SHORT_LOOP = 256
#: A narrower gang would gain nothing.
_LEAST_LANES = 4
#: The most iterations of a gang's loop between two chances to poll. It is a multiple of any gang's width.
SEGMENT = 1 << 16


@dataclass(frozen=True)
class _Loop:
    """Where the jumps of the innermost loop go."""

    next: str
    after: str | None = None
    #: The lanes that have taken a divergent `continue`, if they must come back.
    waiting: Variable | None = None


class Walker:
    """Writes regions for one gang, which is a single lane unless one is given."""

    def __init__(self, scope: Scope, gang: Gang | None = None) -> None:
        self._scope = scope
        self._code = scope.code
        self._values = scope.values
        self._gang = gang or Gang(scope.code, scope.machine, ONE_LANE)
        self._uniformity = self._gang.uniformity
        self._statements = Statements(scope, self._gang)
        self._loops: list[_Loop] = []

    def run(self, ops: Sequence[Op]) -> None:
        """Write ops that are outside any loop, or are one iteration of the loop whose lanes the gang is."""
        end = self._code.label()
        self._loops.append(_Loop(end))
        self._ops(ops, end)
        self._code.enter(end)
        self._loops.pop()

    def _ops(self, ops: Sequence[Op], deserted: str | None) -> None:
        """Write ops in order. When no lane is left, go to the label `deserted`; without one, running on is harmless."""
        for op in ops:
            if op.code == "if":
                self._branch(op, deserted)
            elif op.code in JUMPS:
                self._jump(op)
            elif op.code == LANES:
                self._inner_lanes(op)
            elif op.regions:
                self._loop(op)
            else:
                self._statements.write(op)

    def _branch(self, op: Op, deserted: str | None) -> None:
        gang = self._gang
        loses_lanes = any(jump in self._uniformity.divergent for jump in jumps_among([op]))
        before, was_full = gang.mask, gang.full
        if op in self._uniformity.divergent:
            survivors = list(self._masked_branches(op))
            if loses_lanes:
                gang.activate(survivors[0] | survivors[-1] if survivors else before.like(0))
            else:
                gang.activate(before, was_full)
        else:
            for taken in self._code.branches(self._values.scalar(op.args[0])):
                gang.full = was_full
                self._ops(op.regions[not taken].ops, deserted)
            gang.full = was_full and not loses_lanes
        if loses_lanes and deserted:
            self._code.jump_if(~gang.any_active(), deserted)

    def _masked_branches(self, op: Op) -> Iterator[Value]:
        """Write both branches of an `if`. For each that does not end in a jump, yield the lanes that reach its end."""
        gang = self._gang
        before = gang.mask
        condition = gang.widen(self._values.vector(op.args[0], gang.width))
        for region, mask in zip(op.regions, (before & condition, before & ~condition), strict=True):
            gang.activate(mask)
            if is_cheap_to_run_masked(region):
                self._ops(region.ops, None)
            else:
                end = self._code.label()
                self._code.jump_if(~gang.any_active(), end)
                self._ops(region.ops, end)
                self._code.enter(end)
            if not region.ops or region.ops[-1].code not in JUMPS:
                yield gang.mask

    def _jump(self, op: Op) -> None:
        loop, gang = self._loops[-1], self._gang
        if op not in self._uniformity.divergent:
            destination = loop.next if op.code == "continue" else loop.after
            assert destination is not None
            self._code.jump(destination)
            return
        if op.code == "continue" and loop.waiting:
            loop.waiting.set(loop.waiting.get() | gang.mask)
        gang.activate(gang.mask.like(0))

    def _loop(self, op: Op) -> None:
        code, gang = self._code, self._gang
        before, was_full = gang.mask, gang.full
        counter = code.variable(code.constant(0))
        if was_full and has_common_trips(op, self._uniformity):
            self._common_trips(op, counter)
        gang.full = was_full and op not in self._uniformity.divergent
        after = code.label()
        self._leave_if_done(op, counter.get(), after)
        tiled = [access for access, walk in gang.lanes.tiled.items() if walk.loop is op and gang.full]
        with code.loop():
            if tiled:
                self._stretch(op, tiled, counter, after)
            else:
                self._spend(op, 1)
                self._trip(op, counter, after)
            self._leave_if_done(op, counter.get(), after)
        code.enter(after)
        gang.activate(before, was_full)

    def _common_trips(self, op: Op, counter: Variable) -> None:
        """Run the trips that every lane takes, with no mask."""
        (count,) = op.args
        least = fold_lanes("min", count.dtype, self._values.vector(count, self._gang.width))
        with self._code.loop() as done:
            self._code.jump_if(counter.get() >= least.resize(I64, count.dtype.is_signed), done)
            self._spend(op, 1)
            self._trip(op, counter, done)
        self._gang.activate(self._gang.mask, full=True)

    def _spend(self, loop: Op, trips: Value | int) -> None:
        if not _is_short(loop):
            ends_soon = loop.code == "for" and loop.args[0].dtype.bits <= 32 and _is_innermost(loop)
            self._scope.spend(trips * (len(loop.regions[0].ops) + 1), ends_soon)

    def _stretch(self, op: Op, tiled: Sequence[Op], counter: Variable, after: str) -> None:
        """Fetch a tile for each of some accesses, run as many trips as those serve, and write out what they store."""
        (body,), first, tiles = op.regions, counter.get(), self._statements.memory.tiles
        count = tiles.trips(tiled, first, self._values.base(op.args[0]))
        self._spend(op, count)
        self._values.define_index(body.params[0], first, strided=False)
        self._ops(ops_behind([access.args[1] for access in tiled], body), None)
        for access in tiled:
            tiles.fetch(access, first, count)
        with self._code.loop() as done:
            self._trip(op, counter, after)
            self._code.jump_if(counter.get() >= first + count, done)
        tiles.finish(tiled)

    def _trip(self, op: Op, counter: Variable, after: str) -> None:
        if op.code == "for":
            self._values.define_index(op.regions[0].params[0], counter.get(), strided=False)
        self._iteration(op, after)
        counter.set(counter.get() + 1)

    def _iteration(self, op: Op, after: str) -> None:
        code, gang = self._code, self._gang
        full_at_start = gang.full
        waiting = code.variable(gang.mask.like(0)) if op in self._uniformity.skipping else None
        loop = _Loop(code.label(), after, waiting)
        self._loops.append(loop)
        self._ops(op.regions[0].ops, loop.next if waiting else after)
        self._loops.pop()
        code.enter(loop.next)
        if waiting:
            gang.full = False
            gang.activate(gang.mask | waiting.get(), full_at_start)
            if op in self._uniformity.divergent:
                code.jump_if(~gang.any_active(), after)

    def _leave_if_done(self, op: Op, index: Value, after: str) -> None:
        if op.code == "loop":
            return
        gang, (count,) = self._gang, op.args
        if self._uniformity.is_uniform(count):
            self._code.jump_if(index >= self._values.base(count), after)
            return
        counts = self._values.vector(count, gang.width)
        gang.activate(gang.mask & gang.widen(index.resize(counts.element).splat(gang.width) < counts))
        self._code.jump_if(~gang.any_active(), after)

    def _inner_lanes(self, op: Op) -> None:
        """Write a loop inside scalar code whose iterations are the lanes."""
        scope, (body,) = self._scope, op.regions
        own = {cell: operator for cell, operator in reduced_cells(body).items() if cell not in scope.reductions}
        scope.reductions.update({cell: Reduction(self._code, cell, operator) for cell, operator in own.items()})
        count = self._values.base(op.args[0]).intrinsic("smax", 0)
        for start, stop in _segments(scope, self._code.constant(0), count, len(body.ops)):
            write_iterations(scope, body, op.attrs["schedule"], start, stop, in_rows=True)
        for cell, operator in own.items():
            variable = scope.cells[cell, 1]
            variable.set(compute(operator, cell.dtype, variable.get(), scope.reductions.pop(cell).result()))


def _is_innermost(loop: Op) -> bool:
    return all(op.code == "if" for op in loop.regions[0].walk() if op.regions)


def _is_short(loop: Op) -> bool:
    return loop.code == "for" and loop.args[0].constant in range(_SHORT_LOOP + 1) and _is_innermost(loop)


def _segments(scope: Scope, start: Value, stop: Value, ops: int) -> Iterator[tuple[Value, Value]]:
    """Yield the bounds of a piece of a range, inside a loop that polls between the pieces."""
    with scope.code.counted(start, stop, SEGMENT) as first:
        length = (stop - first).intrinsic("smin", SEGMENT)
        yield first, first + length
        scope.spend(length * ops)


def _whole_gangs(done: Variable, stop: Value, width: int, may_overlap: bool) -> Iterator[Value]:
    """Yield a gang's first index, inside a loop that moves `done` on towards `stop`.

    If gangs may overlap, one more ends at `stop`, which leaves nothing for the slower code of a tail.
    """
    code = stop.code
    with code.loop() as finished:
        start = done.get()
        whole = start + ((stop - start) & -width)
        with code.counted(start, whole, width) as first:
            yield first
        done.set(whole)
        if not may_overlap:
            code.jump(finished)
            return
        code.jump_if(whole.equals(start) | whole.equals(stop), finished)
        done.set(stop - width)


def write_iterations(scope: Scope, body: Region, schedule: Schedule, start: Value, stop: Value, in_rows: bool) -> None:
    """Run a body for a range of its last index, which does not end before it starts: whole gangs, then the rest.

    A loop that runs `in_rows` has a tail for each, so it may be worth a narrower gang before the scalar code.
    """
    code, index, width = scope.code, body.params[-1], schedule.width
    lanes = Lanes.of(body, width)
    may_overlap = width > 1 and is_repeatable(body)
    widths = [width] if width > 1 and schedule.tail != "merged" else []
    if in_rows and schedule.tail == "scalar" and width >= 4 * _LEAST_LANES and not may_overlap:
        widths.append(width // 4)
    for each in widths:
        done = code.variable(start)
        interior = find_interior(body, lanes) if each == width else None
        whole, its_lanes = (interior.either, interior.lanes) if interior else (body, replace(lanes, width=each))
        for first in _whole_gangs(done, stop, each, may_overlap):
            scope.values.define_index(index, first, strided=True)
            scope.values.define_index(FIRST_LANE, first, strided=False)
            Walker(scope, Gang(code, scope.machine, its_lanes, schedule.mask_bits)).run(whole.ops)
        start = done.get()
    if schedule.tail == "scalar":
        with code.counted(start, stop) as position:
            scope.values.define_index(index, position, strided=False)
            Walker(scope).run(body.ops)
        return
    with code.counted(start, stop, width) as first:
        scope.values.define_index(index, first, strided=True)
        gang = Gang(code, scope.machine, lanes, schedule.mask_bits)
        gang.activate_first(stop - first)
        Walker(scope, gang).run(body.ops)
