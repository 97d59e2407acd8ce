"""The patch of a loop's last two axes that a group runs, when it shares panels: its size, and each thread's part."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice, product
from typing import NamedTuple

from tack.ir import Op, Target
from tack.ir.signature import ALIGNMENT
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import CODE_BUDGET, MOST_LANES, is_index_arithmetic, shared_bytes, weight
from tack.passes.grid.integers import Integer, floor_power_of_two, log2
from tack.passes.grid.panels import Panel
from tack.passes.grid.reductions import carrier
from tack.passes.grid.stage import ParallelStage


class Layout(NamedTuple):
    """A way to lay out a patch. Its pairs are for down and across, and its choices come best first."""

    threads: tuple[int, int]
    shares: Sequence[tuple[int, int]]
    #: The trips that a tile of a panel serves. Shared memory holds two tiles: one is filled while the other is read.
    trips: Sequence[int]
    #: A loop's patches must have at least the device's resident threads divided by this.
    least_occupancy: int


#: A large patch loads least for its work, but only a large loop has enough of them to keep a device busy.
LAYOUTS = Layout((16, 16), [(8, 8)], [8], 5), Layout((8, 16), [(8, 4), (4, 4)], [16, 8], 128)
#: The most that a thread keeps in registers for its iterations' cells.
STATE_BYTES = 256
#: The most `weight` of the trips that are unrolled together, and of a thread's code in all.
UNROLLED_WEIGHT, TOTAL_WEIGHT = 2 * CODE_BUDGET, 4 * CODE_BUDGET


@dataclass(frozen=True)
class Side:
    """A patch along one axis. Each thread has a `share` of its positions.

    Those lie `threads` apart, so that neighbouring threads store neighbouring elements. In a tile, each `lanes` of them
    have adjacent *slots*, which compilers then read at once.
    """

    threads: int
    share: int
    lanes: int

    @property
    def length(self) -> int:
        """The number of its positions."""
        return self.threads * self.share

    @property
    def pitch(self) -> int:
        """How far apart the trips of a tile lie. The gap starts each in other banks of shared memory."""
        return self.length + self.lanes

    def slot(self, place: Integer, number: int) -> Integer:
        """Return the slot of a thread's nth position."""
        return place * self.lanes + (number // self.lanes * self.threads * self.lanes + number % self.lanes)

    def position(self, slot: Integer) -> Integer:
        """Return the position that has a slot."""
        within = slot & (self.threads * self.lanes - 1)
        return slot - within + (within & (self.lanes - 1)) * self.threads + (within >> log2(self.lanes))


@dataclass(frozen=True)
class Patch:
    """A side for each of the two indices. The backend's compiler unrolls a tile's `trips` by `unrolling`."""

    sides: dict[Op, Side]
    trips: int
    unrolling: int
    least_occupancy: int

    @property
    def group_size(self) -> int:
        """The threads that run it."""
        return math.prod(side.threads for side in self.sides.values())

    def shared_length(self, panel: Panel) -> int:
        """Return the elements that a panel's two tiles take."""
        return 2 * self.trips * self.sides[panel.index].pitch


def choose_patches(stage: ParallelStage, axes: Axes, plans: dict[Op, list[Panel]], target: Target) -> list[Patch]:
    """Return, for each layout that has one, the best patch that fits the device and whose code stays small."""
    grid, indices = target.grid, stage.indices[-2:]
    assert grid
    panels = {panel: carrier(panel.load.dtype) for plan in plans.values() for panel in plan}
    lanes = min(MOST_LANES, ALIGNMENT // max(dtype.itemsize for dtype in panels.values()))
    state = sum(carrier(cell.dtype).itemsize for cell in stage.find("var") if axes.of(cell).issuperset(indices))
    whole = weight(filterfalse(is_index_arithmetic, stage.body.ops), target)
    trip = max(weight((op for op in loop.regions[0].ops if axes.of(op).issuperset(indices)), target) for loop in plans)

    def fitting(layout: Layout) -> Iterator[Patch]:
        for shares, trips in product(layout.shares, layout.trips):
            iterations = math.prod(shares)
            sides = {index: Side(layout.threads[axis], shares[axis], lanes) for axis, index in enumerate(indices)}
            unrolling = floor_power_of_two(UNROLLED_WEIGHT // (iterations * max(trip, 1)))
            patch = Patch(sides, trips, min(trips, unrolling), layout.least_occupancy)
            shared = sum(shared_bytes(dtype, patch.shared_length(panel)) for panel, dtype in panels.items())
            fits_thread = iterations * state <= STATE_BYTES and iterations * whole <= TOTAL_WEIGHT
            if fits_thread and shared <= grid.shared_bytes and patch.group_size <= grid.max_group_size:
                yield patch

    return [patch for layout in LAYOUTS for patch in islice(fitting(layout), 1)]
