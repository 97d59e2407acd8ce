"""Loading by tiles: where each lane walks along a row of its own, a stretch of every row is fetched and transposed."""

from __future__ import annotations

from functools import reduce
from operator import or_

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.places import Place
from tack_backend_cpu.codegen.shuffles import transposed
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import Value, bits_of, vector_of
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import piece_length

#: The most that a tile takes from each row.
_ROW_BITS = 2048


def trips_per_tile(load: Op) -> int:
    """Return the most trips of its loop that one tile serves for a load."""
    return _ROW_BITS // max(load.dtype.bits, 8)


class Tiles:
    """Writes the tiled loads of one gang, all of whose lanes are active."""

    def __init__(self, values: Values, gang: Gang, machine: Machine) -> None:
        self._values = values
        self._code = gang.code
        self._width = gang.width
        self._register_bits = machine.register_bits
        self._start = gang.code.spot()
        #: For each load, its buffer and the trip at which that starts.
        self._stretches: dict[Op, tuple[Value, Value]] = {}

    def fetch(self, load: Op, place: Place, trip: Value, count: Value) -> None:
        """Get ready for `count` trips of a load's loop, from this one. Its buffer may hold that stretch already."""
        code = self._code
        tile = code.reserve(place.type, trips_per_tile(load))
        self._stretches[load] = tile, trip
        wanted = place.first(), place.stride(), count
        with code.at(self._start):
            held = [code.variable(part.like(0)) for part in wanted]
        with code.when(reduce(or_, (old.get().differs(new) for old, new in zip(held, wanted, strict=True)))):
            self._fill(tile, place.element, *wanted)
            for old, new in zip(held, wanted, strict=True):
                old.set(new)

    def load(self, load: Op, place: Place, loop: Op) -> Value:
        """Load from the buffer that `fetch` has filled."""
        tile, first_trip = self._stretches[load]
        trip = self._values.base(loop.regions[0].params[0])
        return tile.offset(place.type, trip - first_trip).load(place.type)

    def _fill(self, tile: Value, element: str, first: Value, stride: Value, count: Value) -> None:
        """Go through a register's worth of rows at a time: more would evict each other from the cache."""
        code, width = self._code, self._width
        piece = piece_length(width, bits_of(element))
        rows = min(max(min(self._register_bits // bits_of(element), 8), piece), width)
        with code.counted(0, width, rows) as top, code.counted(0, count & -piece, piece) as start:
            corner = first.offset(element, top * stride + start)
            pieces = [corner.offset(element, stride * row).load(vector_of(element, piece)) for row in range(rows)]
            for number, column in enumerate(transposed(pieces)):
                tile.offset(element, (start + number) * width + top).store(column)
        with code.counted(count & -piece, count) as start, code.counted(0, width) as lane:
            tile.offset(element, start * width + lane).store(first.offset(element, lane * stride + start).load(element))
