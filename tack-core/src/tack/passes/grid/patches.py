"""The patch of a loop's last two axes that a group runs, when it shares panels: its size, and each thread's part."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import filterfalse

from tack.ir import Op, Target
from tack.ir.signature import ALIGNMENT
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import CODE_BUDGET, MOST_LANES, is_index_arithmetic, shared_bytes, weight
from tack.passes.grid.integers import Integer, floor_power_of_two, log2
from tack.passes.grid.panels import Panel
from tack.passes.grid.reductions import carrier
from tack.passes.grid.stage import ParallelStage

#: A group's threads down and across its patch.
THREADS = 8, 16
#: The iterations that a thread may run down and across it, best first.
SHARES = (8, 8), (8, 4), (4, 4)
#: The trips that a tile of a panel serves. Shared memory holds two: one is filled while the other is read.
TRIPS = 8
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
    """A side for each of the two indices, and how many trips the backend's compiler should unroll."""

    sides: dict[Op, Side]
    unrolling: int

    @property
    def group_size(self) -> int:
        """The threads that run it."""
        down, across = self.sides.values()
        return down.threads * across.threads

    def tile_length(self, panel: Panel) -> int:
        """Return the elements that one tile of a panel takes."""
        return TRIPS * self.sides[panel.index].pitch


def choose_patch(stage: ParallelStage, axes: Axes, plans: dict[Op, list[Panel]], target: Target) -> Patch | None:
    """Return the largest patch for which there are enough registers and shared memory, and whose code stays small."""
    assert target.grid
    indices = stage.indices[-2:]
    panels = [panel for plan in plans.values() for panel in plan]
    lanes = min(MOST_LANES, ALIGNMENT // max(carrier(panel.load.dtype).itemsize for panel in panels))
    state = sum(carrier(cell.dtype).itemsize for cell in stage.find("var") if axes.of(cell).issuperset(indices))
    whole = weight(filterfalse(is_index_arithmetic, stage.body.ops), target)
    trip = max(weight((op for op in loop.regions[0].ops if axes.of(op).issuperset(indices)), target) for loop in plans)
    for shares in SHARES:
        iterations = shares[0] * shares[1]
        sides = {index: Side(*side, lanes) for index, *side in zip(indices, THREADS, shares, strict=True)}
        patch = Patch(sides, min(TRIPS, floor_power_of_two(UNROLLED_WEIGHT // (iterations * max(trip, 1)))))
        shared = sum(shared_bytes(carrier(panel.load.dtype), 2 * patch.tile_length(panel)) for panel in panels)
        fits_thread = iterations * state <= STATE_BYTES and iterations * whole <= TOTAL_WEIGHT
        if fits_thread and shared <= target.grid.shared_bytes and patch.group_size <= target.grid.max_group_size:
            return patch
    return None
