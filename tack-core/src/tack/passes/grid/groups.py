"""The size of a stage's groups, and what their shared memory goes to."""

from __future__ import annotations

from dataclasses import dataclass

from tack.ir import Target, UnsupportedError
from tack.passes.grid.costs import shared_bytes
from tack.passes.grid.integers import floor_power_of_two
from tack.passes.grid.reductions import GroupCombiner
from tack.passes.grid.stage import ParallelStage

#: The most shared memory that bins take, for each thread. More would leave room for fewer groups, and for less cache.
BIN_BYTES_PER_THREAD = 64


@dataclass(frozen=True)
class Group:
    """The threads of a group. Its shared memory goes to the user's arrays, then to `combiner`, then to bins."""

    size: int
    combiner: GroupCombiner
    bin_bytes: int


def fit_group(stage: ParallelStage, target: Target, wanted_size: int) -> Group:
    """Return the largest group, up to a size, that the device has room for."""
    assert target.grid
    size = floor_power_of_two(min(wanted_size, target.grid.max_group_size))
    while size > 1 and _combiner(stage, target, size).shared_bytes > target.grid.shared_bytes:
        size //= 2
    return _group(stage, target, size, target.grid.shared_bytes)


def require_group(stage: ParallelStage, target: Target, size: int) -> Group:
    """Return the group of an explicit workgroup loop. Raise UnsupportedError if the device has no room for it."""
    assert target.grid
    grid = target.grid
    if size > grid.max_group_size:
        raise UnsupportedError(
            f"{target} runs groups of at most {grid.max_group_size} threads, not {size}",
            stage.location,
            f"pass workgroup={grid.max_group_size}, or less, to tack.kernel",
            "large_workgroups",
        )
    arrays = stage.shared_arrays
    sizes = [shared_bytes(array.dtype, array.attrs["shape"][0]) for array in arrays]
    needed = sum(sizes) + _combiner(stage, target, size).shared_bytes
    if needed > grid.shared_bytes:
        raise UnsupportedError(
            f"a group needs {needed} bytes of shared memory, but {target} has {grid.shared_bytes}",
            arrays[sizes.index(max(sizes))].loc if arrays else stage.location,
            "make the shared arrays or the workgroup smaller",
            "large_workgroups",
        )
    return _group(stage, target, size, grid.shared_bytes - sum(sizes))


def _combiner(stage: ParallelStage, target: Target, size: int) -> GroupCombiner:
    return GroupCombiner(target, size, [op.args[0].dtype for op in stage.find("reduce")])


def _group(stage: ParallelStage, target: Target, size: int, free_bytes: int) -> Group:
    combiner = _combiner(stage, target, size)
    return Group(size, combiner, min(free_bytes - combiner.shared_bytes, BIN_BYTES_PER_THREAD * size))
