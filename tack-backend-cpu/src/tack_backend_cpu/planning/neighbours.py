"""Strided accesses that together cover whole vectors of memory, although each alone goes lane by lane."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tack.ir import Op, Region, walk
from tack_backend_cpu.planning.offsets import Sum, as_sum
from tack_backend_cpu.planning.structure import JUMPS, defined_values, own_jumps, regions_within, written_arrays

#: The most components that are interleaved in registers.
_LARGEST_RECORD = 4
#: A loop that is known to be shorter than this would never fill a tile.
_LEAST_TILED_TRIPS = 16


def tiled_loads(body: Region, is_far_strided: Callable[[Op], bool], is_uniform: Callable[[Op], bool]) -> dict[Op, Op]:
    """Find the loads by which each lane walks along a row of its own, and return the `for` that does the walking.

    Such a load can fetch a stretch of every row at once, and transpose it. That reads ahead, so the loop must be sure
    to reach the load in each of its iterations.
    """
    found, written = {}, written_arrays(body)
    for loop in body.walk():
        if loop.code != "for" or not is_uniform(loop.args[0]) or loop.args[0].constant in range(_LEAST_TILED_TRIPS):
            continue
        (region,) = loop.regions
        loads = [op for op in region.ops if op.code == "load" and is_far_strided(op)]
        if not loads or any(own_jumps(region)):
            continue
        (index,), inside = region.params, defined_values(region)
        for load in loads:
            offset = as_sum(load.args[1])
            if load.args[0] not in written and offset.weight(index) == 1 and offset.changes_only_with(index, inside):
                found[load] = loop
    return found


def record_lengths(body: Region, has_unknown_stride: Callable[[Op], bool]) -> dict[Op, int]:
    """Guess the stride of accesses like `points[i, 0]`, `points[i, 1]` and `points[i, 2]`: there is no other column."""
    records: dict[tuple[Op, object], dict[Op, int]] = {}
    for op in body.walk():
        if op.code in ("load", "store") and has_unknown_stride(op):
            offset = as_sum(op.args[1])
            if [(value.code, weight) for value, weight in offset.terms] == [("mul", 1)]:
                records.setdefault((op.args[0], offset.terms), {})[op] = offset.constant
    lengths = {}
    for columns in records.values():
        length = max(columns.values()) + 1
        if 2 <= length <= _LARGEST_RECORD and set(columns.values()) == set(range(length)):
            lengths.update(dict.fromkeys(columns, length))
    return lengths


def store_groups(body: Region, stride_of: Callable[[Op], int | None]) -> dict[Op, list[Op]]:
    """Find the stores that fill all the components of a record, such as a pixel, and can all wait for the last.

    Each maps to its group, in order of address.
    """
    return {store: group for region in regions_within(body) for group in _groups(region, stride_of) for store in group}


def _groups(region: Region, stride_of: Callable[[Op], int | None]) -> Iterator[list[Op]]:
    waiting: dict[Op, dict[Sum, Op]] = {}
    for op in region.ops:
        if op.regions:
            for inner in walk(op) if waiting else ():
                if inner.code in JUMPS:
                    waiting.clear()
                elif inner.args:
                    waiting.pop(inner.args[0], None)
            continue
        array = op.args[0] if op.args else op
        stride = (stride_of(op) if op.code == "store" else None) or 0
        if array in waiting and not _passes(op, waiting[array]):
            del waiting[array]
        if 2 <= stride <= _LARGEST_RECORD:
            stores = waiting.setdefault(array, {})
            stores[as_sum(op.args[1])] = op
            offsets = sorted(stores, key=lambda offset: offset.constant)
            if len(offsets) == stride and offsets[-1].constant - offsets[0].constant == stride - 1:
                yield [stores[offset] for offset in offsets]
                del waiting[array]


def _passes(access: Op, stores: dict[Sum, Op]) -> bool:
    """Tell whether an access is sure to touch none of the elements that its own iteration's waiting stores will."""
    if access.code not in ("load", "store"):
        return False
    offset = as_sum(access.args[1])
    return all(offset.terms == other.terms and (offset.constant - other.constant) % 2**32 for other in stores)
