"""Where a phase's loop is cut, and which boxes of each array every piece then reads and writes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tack.analysis.extremes import is_known_at_launch
from tack.analysis.footprints import Access, Footprints, Loop
from tack.tasks.boxes import Box, contains, joined, whole
from tack.tasks.graph import Data, Region, first_clash
from tack.tasks.kernels.phases import Phase, refusal
from tack.tasks.kernels.reach import Reach
from tack.tasks.kernels.spans import Spans
from tack.tasks.levels import PlanError
from tack.tasks.window import GRAIN

#: A loop with this many iterations for each piece is cut at multiples of the grain, so that a GPU's wide accesses stay
#: aligned. That changes a piece's share by little.
_LONG = 16 * GRAIN


@dataclass
class Piece:
    """Some iterations, and by leaf the boxes that they need and those that they may change."""

    start: int = 0
    stop: int = 0
    reads: dict[int, list[Box]] = field(default_factory=dict)
    writes: dict[int, list[Box]] = field(default_factory=dict)
    #: The same boxes, by the access that touches them.
    boxes: dict[Access, list[Box]] = field(default_factory=dict)


class Cut(NamedTuple):
    """The pieces of a phase. They divide the loop's `axis`, if any, and each starts on a multiple of `grain`."""

    pieces: list[Piece]
    axis: int | None = None
    grain: int = 1


class Cutter:
    """Cuts one phase of one call. By leaf, `ranks` counts the axes of `arrays` that are not those of a vector."""

    def __init__(
        self, phase: Phase, tables: Footprints, reach: Reach, arrays: dict[int, Data], ranks: dict[int, int]
    ) -> None:
        self._phase, self._tables, self._reach = phase, tables, reach
        self._arrays, self._ranks = arrays, ranks

    def cut(self, count: int) -> Cut:
        """Return up to `count` pieces that write apart, or raise PlanError saying which write prevents it."""
        if not self._phase.is_parallel:
            return Cut(self._pieces([(0, 0)], [self._reach.of_piece({})]))
        loop = next((loop for loop in self._tables.loops if loop.is_parallel), None)
        if loop is None or not self._runs(loop):
            return Cut([])
        failure = None
        for axis, cuts in self._attempts(loop, count):
            ranges = list(itertools.pairwise(cuts))
            reached = [self._reach.of_piece({loop.axes[axis].index: ((start, stop - 1),)}) for start, stop in ranges]
            pieces = self._pieces(ranges, reached)
            clash = first_clash([self._regions(piece.writes) for piece in pieces])
            if clash is None:
                is_aligned = len(loop.axes) == 1 and not any(start % GRAIN for start in cuts[:-1])
                return Cut(pieces, axis, GRAIN if is_aligned and cuts[-1] >= _LONG * len(pieces) else 1)
            failure = failure or self._clash_error(loop, reached[clash[1]], *clash)
        assert failure is not None
        raise failure

    def _runs(self, loop: Loop) -> bool:
        number = self._reach.number
        if any(number(guard.condition) not in (None, guard.truth) for guard in loop.outside.guards):
            return False
        return all((count := number(axis.count_op)) is None or count > 0 for axis in loop.axes)

    def _attempts(self, loop: Loop, pieces: int) -> Iterator[tuple[int, list[int]]]:
        """Yield axes with cuts to try. The first axis is best, as it gives whole rows, unless it is too short."""
        counts = [self._reach.number(axis.count_op) for axis in loop.axes]
        group = loop.op.attrs.get("workgroup", 1)
        usable = [(axis, count) for axis, count in enumerate(counts) if count and (group == 1 or axis == 0)]
        if not usable or (group > 1 and None in counts):
            reason = "the number of this loop's iterations depends on what is in an array"
            raise refusal(self._phase.function.name, loop.op, reason, "pass that number as an argument")
        # A workgroup is consecutive iterations, so a piece must start where one does.
        least = group // math.gcd(group, math.prod(count or 1 for count in counts[1:]))
        usable.sort(key=lambda pair: -min(pair[1], pieces))
        attempts = []
        for axis, count in usable:
            steps = [GRAIN] * (len(counts) == 1 and count >= _LONG * pieces) + [1, *self._strides(loop)]
            attempts += [(axis, _cuts(count, pieces, math.lcm(least, step))) for step in dict.fromkeys(steps)]
        yield from [(axis, cuts) for axis, cuts in attempts if len(cuts) > 2] or attempts[:1]

    def _strides(self, loop: Loop) -> list[int]:
        """Return numbers of iterations that may share an element or a row, as `out[i // 4]` and `out.flat[i]` do."""
        symbols, strides = self._tables.symbols, set()
        for access in (access for access in loop.accesses if access.writes and access.space == "global"):
            if access.op.attrs.get("flat"):
                strides.add(math.prod(self._arrays[access.array.attrs["leaf"]].shape[1:]))
            inner = {symbol for index in access.indices for symbol in (*index.symbols, *symbols.inside(index))}
            quotients = (symbols[symbol] for symbol in inner if symbols[symbol].code == "floordiv")
            divisors = (self._reach.filled(quotient.operands[1]) for quotient in quotients)
            strides |= {divisor.offset for divisor in divisors if divisor.is_constant}
        useful = sorted(stride for stride in strides if stride > 1)
        return [*useful, math.lcm(*useful)]

    def _pieces(self, ranges: list[tuple[int, int]], reached: list[dict[Access, list[Spans]]]) -> list[Piece]:
        pieces = [Piece(*pair) for pair in ranges]
        filled: list[dict[int, list[Box]]] = [{} for _ in ranges]
        for access in dict.fromkeys(access for found in reached for access in found):
            leaf = access.array.attrs["leaf"]
            if leaf not in self._arrays:
                continue
            tight = [self._boxes(access, found[access]) if access in found else [] for found in reached]
            kept, fills = self._kept_axes(leaf, tight), self._reach.fills(access) and not access.op.attrs.get("flat")
            rest, reads, writes = whole(self._arrays[leaf].shape)[kept:], access.reads, access.writes
            for piece, boxes, sure in zip(pieces, tight, filled, strict=True):
                piece.boxes[access] = [box[:kept] + rest for box in boxes]
                for table, applies in ((piece.reads, reads), (piece.writes, writes)):
                    if applies and boxes:
                        table.setdefault(leaf, []).extend(piece.boxes[access])
                sure.setdefault(leaf, []).extend(boxes if fills else ())
        for piece, sure in zip(pieces, filled, strict=True):
            _tidy(piece, sure)
        return pieces

    def _boxes(self, access: Access, indices: list[Spans]) -> list[Box]:
        shape = self._arrays[access.array.attrs["leaf"]].shape
        if not access.op.attrs.get("flat"):
            return list(itertools.product(*([(low, high + 1) for low, high in spans] for spans in indices)))
        row = math.prod(shape[1:])
        return [((low // row, high // row + 1), *whole(shape[1:]))[: len(shape)] for low, high in indices[0]]

    def _kept_axes(self, leaf: int, boxes: list[list[Box]]) -> int:
        """Count the axes up to the first on which pieces differ. Taking the rest whole makes a halo one block."""
        outer = self._ranks[leaf]
        for axis in range(outer):
            if len({frozenset(box[axis] for box in own) for own in boxes if own}) > 1:
                return axis + 1
        return min(outer, 1)

    def _regions(self, boxes: dict[int, list[Box]]) -> list[Region]:
        return [Region(self._arrays[leaf], box) for leaf, own in boxes.items() for box in own]

    def _clash_error(
        self, loop: Loop, reached: dict[Access, list[Spans]], first: int, second: int, region: Region
    ) -> PlanError:
        writes = [each for each in reached if each.writes and self._arrays.get(each.array.attrs["leaf"]) is region.data]
        symbols, plain = self._tables.symbols, ("min", "max", "floordiv", "mod")
        unknown = [
            access
            for access in writes
            if not all(is_known_at_launch(symbols, index, access.scope, plain) for index in access.indices)
        ]
        reason = f"pieces {first} and {second} may both write {region}"
        if unknown:
            reason += ", since this index cannot be bounded before the kernel runs"
        hint = "have each iteration write elements of its own, or return a reduction and use tasks.gather()"
        return refusal(self._phase.function.name, (unknown or writes)[0].op if writes else loop.op, reason, hint)


def _cuts(count: int, pieces: int, step: int) -> list[int]:
    """Divide a count evenly, at multiples of a step."""
    steps = -(-count // step)
    pieces = min(pieces, steps)
    return [min(steps * piece // pieces * step, count) for piece in range(pieces + 1)]


def _tidy(piece: Piece, filled: dict[int, list[Box]]) -> None:
    """Join a piece's boxes. One that it may write only in part must be fetched too, to keep the rest."""
    for leaf, boxes in piece.writes.items():
        piece.writes[leaf], sure = joined(boxes), joined(filled[leaf])
        partial = [box for box in piece.writes[leaf] if not any(contains(other, box) for other in sure)]
        if partial:
            piece.reads.setdefault(leaf, []).extend(partial)
    piece.reads = {leaf: joined(boxes) for leaf, boxes in piece.reads.items()}
