"""Several iterations to a thread: a parallel loop becomes one over *slots*.

Along an axis, the first slots each hold a whole tile's iterations, which run jammed and unguarded. The iterations left
over get a slot each, so no thread finishes a ragged edge alone, and a short loop still spreads over many threads:

    slot        0        1        2       3   4
    iterations  0 1 2 3  4 5 6 7  8 ... 11  12  13
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from tack.ir import Block, Builder, Op, Rewriter
from tack.passes.grid.axes import Axes
from tack.passes.grid.integers import Integer, at_least, counted, log2
from tack.passes.grid.jam import Jam
from tack.passes.grid.stage import ParallelStage
from tack.passes.grid.tiling import Tiling

#: The runs of this many neighbouring slots interleave, so that together their accesses are contiguous.
INTERLEAVED_SLOTS = 32


@dataclass(frozen=True)
class _Cut:
    """How an axis is cut into tiles. In the new loop, `index` numbers its slots."""

    index: Op
    lanes: int
    runs: int

    @property
    def size(self) -> int:
        return self.lanes * self.runs

    @property
    def interleaved(self) -> int:
        return INTERLEAVED_SLOTS if self.runs > 1 else 1

    def count_tiles(self, count: Integer) -> Integer:
        return (count >> log2(self.size * self.interleaved)) * self.interleaved

    def tile_start(self, slot: Integer) -> Integer:
        if self.runs == 1:
            return slot * self.lanes
        place = slot & (self.interleaved - 1)
        return (slot - place) * self.size + place * self.lanes

    def tile_offsets(self) -> list[int]:
        return [run * self.interleaved * self.lanes + lane for run in range(self.runs) for lane in range(self.lanes)]


def coarsen(stage: ParallelStage, axes: Axes, tiling: Tiling) -> ParallelStage:
    """Return the loop over slots."""
    shapes = [(tiling.lanes, tiling.runs), (tiling.rows, 1)]
    cuts = [_Cut(index, *shape) for index, shape in zip(reversed(stage.indices), shapes, strict=False)]
    cuts = [cut for cut in reversed(cuts) if cut.size > 1]
    if not cuts:
        return stage

    builder = Builder()
    counts = {index: Integer(builder, count) for index, count in zip(stage.indices, stage.counts, strict=True)}
    tiles = {cut: cut.count_tiles(counts[cut.index]) for cut in cuts}
    if tiling.least_iterations:
        enough = at_least(list(counts.values()), tiling.least_iterations)
        tiles = {cut: count.where(enough, 0) for cut, count in tiles.items()}
    for cut in cuts:
        counts[cut.index] -= tiles[cut] * (cut.size - 1)

    body = Block(stage.indices)
    with builder.into(body):
        in_tile = [Integer(builder, cut.index) < tiles[cut] for cut in cuts]
        whole, ragged = builder.branches(in_tile[0] if len(cuts) == 1 else builder.emit("and", *in_tile))
    with builder.into(whole):
        Jam(builder, axes, tiling.wide, tiling.lanes).emit(stage.body.ops, _tile_iterations(builder, cuts))
    with builder.into(ragged), ExitStack() as nest:
        single = Rewriter(builder)
        for cut in cuts:
            single.values[cut.index] = nest.enter_context(_one_by_one(cut, tiles[cut], alone=len(cuts) == 1))
        single.inline(stage.body.ops)
    return replace(
        stage,
        before=stage.before + builder.block.freeze().ops,
        counts=tuple(count.op for count in counts.values()),
        body=body.freeze(),
    )


def _tile_iterations(builder: Builder, cuts: Sequence[_Cut]) -> list[dict[Op, Op]]:
    positions = []
    for cut in cuts:
        start = cut.tile_start(Integer(builder, cut.index))
        positions.append([(cut.index, (start + offset).op) for offset in cut.tile_offsets()])
    return [dict(iteration) for iteration in itertools.product(*positions)]


@contextmanager
def _one_by_one(cut: _Cut, tiles: Integer, alone: bool) -> Iterator[Op]:
    """Give each index of a slot that is not a whole tile. Beside a ragged axis, this one may still hold a tile."""
    builder = tiles.builder
    slot = Integer(builder, cut.index)
    left_over = slot + tiles * (cut.size - 1)
    if alone:
        yield left_over.op
        return
    assert 1 in (cut.lanes, cut.runs), "the iterations of a tile must be evenly spaced"
    in_tile = slot < tiles
    start = cut.tile_start(slot.min(tiles)).where(in_tile, left_over)
    with counted(Integer.constant(builder, cut.size, slot.op.dtype).where(in_tile, 1), "step", unroll=1) as step:
        yield (start + step * cut.interleaved).op
