"""Cutting a program's iterations into boxes that fit a unit, and finding the bytes that each box needs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from tack_backend_mesh.driver.reach import Reach
from tack_backend_mesh.encodings import ADDRESS_WORDS, RECORD_WORD_BYTES, SLOT
from tack_backend_mesh.simulator import Block, Mesh

Box: TypeAlias = tuple[range, ...]

#: The planner starts each window on a multiple of this.
ALIGNMENT = 16


class Stretch(NamedTuple):
    """Some bytes of a block of the home memory."""

    block: Block
    start: int
    stop: int


class Piece(NamedTuple):
    """A box of iterations and the bytes to bring to its unit. What it writes is among what it reads.

    That is because it may skip elements, and a window goes home whole.
    """

    box: Box
    reads: list[Stretch]
    writes: list[Stretch]

    @property
    def windows(self) -> int:
        """How many distinct stretches it has."""
        return len({*self.reads, *self.writes})


def volume(box: Box) -> int:
    """Return the number of iterations in a box."""
    return math.prod(map(len, box))


class _TooLarge(Exception):
    """One iteration needs too much of the block that is its argument."""


class Cutter:
    """Cuts up one run of a program, whose tasks all read the `shared` blocks, and each write `result_bytes` besides."""

    def __init__(self, mesh: Mesh, reach: Reach, arguments: bytes, shared: Sequence[Block], result_bytes: int) -> None:
        self._design = mesh.design
        self._reach = reach
        self._arguments = arguments
        self._shared = shared
        self._room = max(mesh.design.memory - result_bytes - ALIGNMENT, 0)
        slots = {access.slot for access in reach.accesses}
        self._addresses = {slot: int.from_bytes(arguments[slot * SLOT :][:SLOT], "little") for slot in slots}
        self._blocks = {slot: mesh.home.block_at(address) for slot, address in self._addresses.items()}
        #: The blocks that stay at the home, where tasks reach them an element at a time.
        self.far = {self._blocks[access.slot] for access in reach.accesses if access.scatters}
        self.written = {self._blocks[access.slot] for access in reach.accesses if access.writes}

    def cut(self, counts: Sequence[int]) -> list[Piece]:
        """Return pieces that cover all iterations. `far` gains each block of which one iteration needs too much."""
        while all(counts):
            try:
                return list(self._pieces(tuple(map(range, counts))))
            except _TooLarge as found:
                # Start again, since all tasks must see a block in the same place.
                self.far.add(found.args[0])
        return []

    def _pieces(self, box: Box) -> Iterator[Piece]:
        axes = [axis for axis, span in enumerate(box) if len(span) > 1]
        if volume(box) > self._design.lanes:
            # Along the outermost axis, so that a piece's elements tend to lie together.
            halves = _halves(box, axes[0])
        elif _size((piece := self._piece(box)).reads) <= self._room:
            yield piece
            return
        elif _size((first := self._piece(tuple(span[:1] for span in box))).reads) > self._room // 2:
            raise _TooLarge(max(first.reads, key=lambda stretch: stretch.stop - stretch.start).block)
        else:
            halves = min((_halves(box, axis) for axis in axes), key=lambda pair: _size(self._piece(pair[0]).reads))
        for half in halves:
            yield from self._pieces(half)

    def _piece(self, box: Box) -> Piece:
        reads = [Stretch(block, 0, len(block.bytes)) for block in self._shared]
        writes = []
        for access, (low, high) in self._reach.of(box, self._arguments):
            block, size = self._blocks[access.slot], access.itemsize
            origin = self._addresses[access.slot] - block.address
            # An index that lies outside its block is one that a branch guards.
            reads.append(Stretch(block, max(origin + low * size, 0), min(origin + (high + 1) * size, len(block.bytes))))
            if access.writes:
                writes.append(reads[-1])
        piece = Piece(box, self._joined(reads, 0), self._joined(writes, 0))
        # Its record also has a word for each axis and each address, and its results take one more window.
        recorded = self._design.staging // RECORD_WORD_BYTES - len(box) - len(ADDRESS_WORDS)
        if piece.windows + len(self.far) < min(self._design.credits, recorded):
            return piece
        return Piece(box, self._joined(reads, math.inf), self._joined(writes, math.inf))

    def _joined(self, stretches: Iterable[Stretch], widest_gap: float) -> list[Stretch]:
        """Join the stretches that are close enough, and drop those that are empty or far."""
        joined: list[Stretch] = []
        near = (each for each in stretches if each.start < each.stop and each.block not in self.far)
        for block, start, stop in sorted(near, key=lambda each: (each.block.address, each.start)):
            if joined and joined[-1].block is block and start - joined[-1].stop <= widest_gap:
                joined[-1] = Stretch(block, joined[-1].start, max(stop, joined[-1].stop))
            else:
                joined.append(Stretch(block, start, stop))
        return joined


def _halves(box: Box, axis: int) -> tuple[Box, Box]:
    span, middle = box[axis], len(box[axis]) // 2
    return (*box[:axis], span[:middle], *box[axis + 1 :]), (*box[:axis], span[middle:], *box[axis + 1 :])


def _size(stretches: Iterable[Stretch]) -> int:
    return sum(stop - start + (start - stop) % ALIGNMENT for _, start, stop in stretches)
