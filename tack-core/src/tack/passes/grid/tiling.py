"""The choice of how many iterations a thread runs together, from what the body does."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import filterfalse

from tack.analysis.polynomials import ZERO
from tack.ir import Op, Target, effect, is_access
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import CODE_BUDGET, is_index_arithmetic, is_long_loop, weight, wide_lanes
from tack.passes.grid.geometry import Shape
from tack.passes.grid.integers import floor_power_of_two
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.stage import ParallelStage

#: Threads in a group. Groups that run long are smaller, so that they spread more evenly over the device.
#: Those that do little but gather are larger, so that there are fewer results to merge.
STREAMING_GROUP, LOOPING_GROUP, GATHERING_GROUP = 256, 128, 512
#: Where each thread walks a row of its own there may be few threads, so each needs many loads in flight. NVIDIA's
#: compiler spends registers on that only in a group of this size, where they cost no occupancy.
WALKING_GROUP, WALKING_UNROLLING = 32, 16
#: How many of them lie along the last axis. Neighbours in a square loop for about as long, and share more loads.
STREAMING_WIDTH, LOOPING_WIDTH = 128, 32
#: The least that memory moves at once.
SECTOR_BYTES = 32
#: The bytes that a thread should move at once, to keep the memory system busy.
BYTES_IN_FLIGHT = 64
#: The most iterations that a thread runs together, and the most rows.
MOST_ITERATIONS, MOST_ROWS = 16, 8
#: Iterations along an axis that share the loads of an inner loop, and the `weight` that one such load pays for.
SHARERS, WEIGHT_PER_SHARED_LOAD = 4, 8
#: Sharing must leave at least the resident threads divided by this.
LEAST_OCCUPANCY = 8


@dataclass(frozen=True)
class Tiling:
    """A thread's iterations: `runs` of `lanes` consecutive ones along the last axis, in each of `rows`."""

    group_size: int
    shape: Shape
    lanes: int = 1
    runs: int = 1
    rows: int = 1
    #: The accesses that move a run's lanes at once.
    wide: frozenset[Op] = frozenset()
    #: A loop with fewer iterations than this keeps one to a thread.
    least_iterations: int = 0
    #: The most times that the backend's compiler should unroll an inner loop of wide accesses.
    unrolling: int = 4
    #: Whether each thread walks a row of its own.
    walks: bool = False


def choose_tiling(stage: ParallelStage, axes: Axes, target: Target) -> Tiling:
    """Tile a body with long inner loops so that iterations share loads, and any other so that it streams memory."""
    loops = [op for op in stage.body.walk() if is_long_loop(op)]
    most = floor_power_of_two(CODE_BUDGET // max(weight(stage.body.ops, target), 1))
    if any(stage.find("allocate")):
        most = 1
    if loops:
        return _for_sharing(stage, axes, target, loops, most)
    return _for_streaming(stage, axes, target, min(most, MOST_ITERATIONS))


def _for_sharing(stage: ParallelStage, axes: Axes, target: Target, loops: list[Op], most: int) -> Tiling:
    assert target.grid
    loads = {op for loop in loops for op in loop.regions[0].walk() if op.code == "load"}
    lightest = min(weight(filterfalse(is_index_arithmetic, loop.regions[0].ops), target) for loop in loops)
    sharers = []
    for index in stage.indices[-2:]:
        in_step = all(index not in axes.of(loop) | axes.control(loop) for loop in loops)
        shared = [load for load in loads if index not in axes.of(load) | axes.control(load)]
        pays = in_step and len(shared) * WEIGHT_PER_SHARED_LOAD >= max(lightest, 1)
        sharers.append(min(SHARERS, most) if pays else 1)
        most //= sharers[-1]
    rows, runs = [1, *sharers][-2:]
    least = rows * runs * target.grid.resident_threads // LEAST_OCCUPANCY
    if rows == runs == SHARERS and most > 1:
        rows *= 2  # The threads of a row load the same for each further row, which costs least.
    if rows * runs == 1 and _walks_rows(stage, axes, loads):
        size = max(WALKING_GROUP, target.grid.subgroup_size)
        return Tiling(size, Shape(LOOPING_WIDTH), unrolling=WALKING_UNROLLING, walks=True)
    return Tiling(LOOPING_GROUP, Shape(LOOPING_WIDTH), runs=runs, rows=rows, least_iterations=least)


def _walks_rows(stage: ParallelStage, axes: Axes, loads: set[Op]) -> bool:
    """Tell whether neighbouring threads load far apart, in a stage that has no use for a larger group."""
    if len(stage.counts) > 1 or any(stage.find("reduce")) or any(stage.find("accumulate")):
        return False
    offsets = [axes.offset(load, stage.indices[0]) for load in loads if load.args[0].code != "allocate"]
    return any(offset.kind != "uniform" and offset.stride not in (1, -1) for offset in offsets)


def _for_streaming(stage: ParallelStage, axes: Axes, target: Target, most: int) -> Tiling:
    streams = {
        (op.args[0], effect(op))
        for op in stage.body.walk()
        if is_access(op) and axes.of(op.args[1]) and op.code != "accumulate"
    }
    if not streams:
        return Tiling(STREAMING_GROUP, Shape(STREAMING_WIDTH))
    iterations = min(floor_power_of_two(BYTES_IN_FLIGHT // sum(array.dtype.itemsize for array, _ in streams)), most)
    gathers = any(stage.find("reduce")) or any(stage.find("accumulate"))
    group_size = GATHERING_GROUP if gathers and most == MOST_ITERATIONS else STREAMING_GROUP
    if len(stage.counts) > 1:
        return Tiling(group_size, _streaming_shape(stage, axes), rows=min(iterations, MOST_ROWS))
    lanes, wide = _wide_accesses(stage, axes, target, iterations)
    return Tiling(group_size, Shape(group_size), lanes, iterations // lanes, wide=wide)


def _streaming_shape(stage: ParallelStage, axes: Axes) -> Shape:
    """Make rows one sector long if some access runs across them, as in a transpose, so that both ways fill sectors."""
    row, column = stage.indices[-2:]
    widths = [
        SECTOR_BYTES // op.args[0].dtype.itemsize
        for op in stage.body.walk()
        if is_access(op) and axes.offset(op, row).stride in (1, -1) and axes.offset(op, column).stride is None
    ]
    # A thread's own rows are neighbours along y already, so its group's cache does most good along z.
    return Shape(max(widths)) if widths else Shape(STREAMING_WIDTH, deep=True)


def _wide_accesses(stage: ParallelStage, axes: Axes, target: Target, most: int) -> tuple[int, frozenset[Op]]:
    """Give a thread consecutive lanes only if every strided access can then be wide: the others would scatter."""
    (index,) = stage.indices
    strided = [op for op in stage.body.walk() if is_access(op) and axes.offset(op, index).kind == "strided"]
    lanes = min([most, *(wide_lanes(op.args[0].dtype, target) for op in strided)])
    offsets = Offsets(stage)

    def lines_up(op: Op) -> bool:
        first = offsets[op.args[1]].substitute(offsets.symbol(index), ZERO)
        aligned = all(factor % lanes == 0 for _, factor in first)
        return aligned and op.code in ("load", "store") and not axes.control(op)

    if lanes == 1 or not strided or not all(map(lines_up, strided)):
        return 1, frozenset()
    wide = frozenset(op for op in strided if op.args[0].attrs.get("aligned") and axes.offset(op, index).stride == 1)
    # The tiling decides how a reduction of floats rounds, so there it must not depend on how the arrays are laid out.
    if len(wide) == len(strided) or any(op.args[0].dtype.is_float for op in stage.find("reduce")):
        return lanes, wide
    return 1, frozenset()
