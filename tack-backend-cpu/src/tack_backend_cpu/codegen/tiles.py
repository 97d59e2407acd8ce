"""Accesses by tiles: where each lane walks along a row of its own, a stretch of every row is transposed at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.places import Place
from tack_backend_cpu.codegen.shuffles import transposed, transposed_back
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import I64, POINTER, Value, Variable, bits_of, vector_of
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import piece_length

#: What a tile takes from each row.
_ROW_BYTES = 256
#: Rows that are walked more than once are transposed once and kept whole, if all such fit in this much stack.
_KEPT_BYTES = 1 << 16


@dataclass(frozen=True)
class _Tile:
    """A buffer with a vector for each of some trips, and the first address, stride and count of what it holds."""

    address: Value
    held: Sequence[Variable]


class _Stretch(NamedTuple):
    """The part of each lane's row that some trips touch."""

    element: str
    #: Lane 0's address in the first of the trips.
    first: Value
    stride: Value
    trips: Value


class Tiles:
    """Writes the tiled accesses of one gang, all of whose lanes are active."""

    def __init__(self, values: Values, gang: Gang, machine: Machine) -> None:
        self._values = values
        self._gang = gang
        self._code = gang.code
        self._walks = gang.lanes.tiled
        self._register_bits = machine.register_bits
        self._start = gang.code.spot()
        self._tiles: dict[Hashable, _Tile] = {}
        #: For each access, the trip at which its tile starts, and what the tile stands for.
        self._stretches: dict[Op, tuple[Value, _Stretch]] = {}

    def trips(self, accesses: Sequence[Op], first: Value, total: Value) -> Value:
        """Return how many of a loop's trips, from the `first`, one tile of each of its accesses serves."""
        usual = (total - first).intrinsic("smin", min(map(_usual_trips, accesses)))
        whole = min(map(self._capacity, accesses))
        return (total <= whole).select(total - first, usual)

    def fetch(self, access: Op, trip: Value, count: Value) -> None:
        """Get ready for `count` trips of an access's loop. Its offset has been written for the first of them."""
        tile, place = self._tile(access), Place(access, self._values, self._gang)
        stretch = _Stretch(place.element, place.first(), place.stride(), count)
        self._stretches[access] = trip, stretch
        if self._walks[access].rows is not None:
            pairs = list(zip(tile.held, stretch[1:], strict=True))
            with self._code.when(reduce(or_, (old.get().differs(new) for old, new in pairs))):
                self._fill(tile.address, stretch)
                for old, new in pairs:
                    old.set(new)
        elif access.code == "load":
            self._fill(tile.address, stretch)

    def slot(self, access: Op) -> Value | None:
        """Return the address of the vector that stands for an access's elements in this trip, if it has a tile now."""
        if access not in self._stretches:
            return None
        first, stretch = self._stretches[access]
        trip = self._values.base(self._walks[access].loop.regions[0].params[0])
        return self._tile(access).address.offset(vector_of(stretch.element, self._gang.width), trip - first)

    def finish(self, accesses: Sequence[Op]) -> None:
        """Write out what the trips since `fetch` have stored."""
        for access in accesses:
            _, stretch = self._stretches.pop(access)
            if access.code == "store":
                self._flush(self._tile(access).address, stretch)

    def _flush(self, tile: Value, stretch: _Stretch) -> None:
        for rows, columns in self._blocks(tile, stretch):
            vectors = [column.load(vector_of(stretch.element, len(rows))) for column in columns]
            for row, vector in zip(rows, transposed_back(vectors), strict=True):
                row.store(vector)
        for element, slot in self._leftovers(tile, stretch):
            element.store(slot.load(stretch.element))

    def _fill(self, tile: Value, stretch: _Stretch) -> None:
        for rows, columns in self._blocks(tile, stretch):
            pieces = [row.load(vector_of(stretch.element, len(columns))) for row in rows]
            for column, vector in zip(columns, transposed(pieces), strict=True):
                column.store(vector)
        for element, slot in self._leftovers(tile, stretch):
            slot.store(element.load(stretch.element))

    def _blocks(self, tile: Value, stretch: _Stretch) -> Iterator[tuple[list[Value], list[Value]]]:
        """Yield where a block's rows are in the array and its columns in the tile, inside loops over the blocks.

        They go through a register's worth of rows at a time: more would evict each other from the cache.
        """
        code, width, (element, first, stride, trips) = self._code, self._gang.width, stretch
        piece = piece_length(width, bits_of(element))
        height = min(max(min(self._register_bits // bits_of(element), 8), piece), width)
        with code.counted(0, width, height) as top:
            # Frozen, the rows stay in registers. LLVM would otherwise derive each from the first, in every trip.
            rows = [first.offset(element, (top + row) * stride).freeze() for row in range(height)]
            with code.counted(0, trips & -piece, piece) as start:
                columns = [tile.offset(element, (start + number) * width + top) for number in range(piece)]
                yield [row.offset(element, start) for row in rows], columns

    def _leftovers(self, tile: Value, stretch: _Stretch) -> Iterator[tuple[Value, Value]]:
        """Yield an element's address in the array and in the tile, inside loops over those that fill no block."""
        code, width, (element, first, stride, trips) = self._code, self._gang.width, stretch
        in_blocks = trips & -piece_length(width, bits_of(element))
        with code.counted(in_blocks, trips) as start, code.counted(0, width) as lane:
            yield first.offset(element, lane * stride + start), tile.offset(element, start * width + lane)

    def _tile(self, access: Op) -> _Tile:
        key, code = self._walks[access].rows or access, self._code
        if key not in self._tiles:
            with code.at(self._start):
                held = [code.variable(code.constant(0, type)) for type in (POINTER, I64, I64)]
            address = code.reserve(Place(access, self._values, self._gang).type, self._capacity(access))
            self._tiles[key] = _Tile(address, held)
        return self._tiles[key]

    @cached_property
    def _walks_rows_again(self) -> bool:
        walks = Counter[Hashable]()
        for walk in self._walks.values():
            walks[walk.rows] += 2 if walk.repeats else 1
        return any(rows and number > 1 for rows, number in walks.items())

    def _capacity(self, access: Op) -> int:
        """Return the most trips that an access's tile holds. One that is not kept has room to keep up with those."""
        if not self._walks_rows_again:
            return _usual_trips(access)
        tiles = len({walk.rows or op for op, walk in self._walks.items()})
        return max(_KEPT_BYTES // (tiles * self._gang.width * access.args[0].dtype.itemsize), _usual_trips(access))


def _usual_trips(access: Op) -> int:
    return _ROW_BYTES // access.args[0].dtype.itemsize
