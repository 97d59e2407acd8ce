"""The accesses by which each lane walks along a row of its own. They can move a stretch of every row at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from tack.analysis.effects import can_move_accesses, defined_values, jumps_among
from tack.ir import Op, Region
from tack_backend_cpu.planning.offsets import as_sum
from tack_backend_cpu.planning.structure import written_arrays

#: A loop that is known to be shorter than this would never fill a tile.
_LEAST_TRIPS = 16


class Walk(NamedTuple):
    """How an access walks."""

    loop: Op
    #: The same for loads that may share a tile. It is None if a tile cannot be trusted after its trips have run.
    rows: Hashable | None
    #: Whether a loop around this one may walk the same rows again.
    repeats: bool


def find_walks(body: Region, is_far_strided: Callable[[Op], bool], is_uniform: Callable[[Op], bool]) -> dict[Op, Walk]:
    """Find each such load and store. A tile reads ahead and writes late, so every trip must be sure to reach them."""
    found, written = {}, written_arrays(body)
    for loop, around in _counted_loops(body, None):
        (region,) = loop.regions
        accesses = [op for op in region.ops if op.code in ("load", "store") and is_far_strided(op)]
        is_short = loop.args[0].constant in range(_LEAST_TRIPS)
        if not accesses or is_short or not is_uniform(loop.args[0]) or any(jumps_among(region.ops)):
            continue
        (index,), inside = region.params, defined_values(region)
        is_innermost = not any(op.code == "for" for op in region.walk())
        for access in accesses:
            array, offset = access.args[0], as_sum(access.args[1])
            is_along_row = offset.weight(index) == 1 and offset.changes_only_with(index, inside)
            if is_along_row and can_move_accesses(array, region, as_sum):
                start = offset.terms - {(index, 1)}
                rows = (array, start, offset.constant) if is_innermost else access
                repeats = around is not None and defined_values(around.regions[0]).isdisjoint(dict(start))
                found[access] = Walk(loop, None if array in written else rows, repeats)
    return found


def _counted_loops(region: Region, around: Op | None) -> Iterator[tuple[Op, Op | None]]:
    """Yield each `for`, with the loop that it stands in."""
    for op in region.ops:
        if op.code == "for":
            yield op, around
        for inner in op.regions:
            yield from _counted_loops(inner, around if op.code == "if" else op)
