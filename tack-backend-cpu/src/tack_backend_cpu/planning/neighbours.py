"""Strided accesses that together cover whole vectors of memory, although each alone goes lane by lane."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TypeAlias

from tack.analysis.effects import JUMPS
from tack.ir import Op, Region, walk
from tack_backend_cpu.planning.offsets import Sum, as_sum
from tack_backend_cpu.planning.structure import regions_within

#: Accesses in order of address.
Group: TypeAlias = tuple[Op, ...]

_LONGEST_GUESSED_RECORD = 4
#: Following more records than this at once would make the search quadratic.
_MOST_WINDOWS = 32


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
        if 2 <= length <= _LONGEST_GUESSED_RECORD and set(columns.values()) == set(range(length)):
            lengths.update(dict.fromkeys(columns, length))
    return lengths


def component_groups(body: Region, goes_by_lanes: Callable[[Op], bool]) -> dict[Op, Group]:
    """Find the loads, and the stores, of consecutive components of one record, such as a pixel or a small matrix.

    The loads of a group may all happen at the first of them, and the stores at the last.
    """
    windows = (window for region in regions_within(body) for window in _windows(region, goes_by_lanes))
    return {op: group for window in windows for group in _runs(window) for op in group}


def _windows(region: Region, goes_by_lanes: Callable[[Op], bool]) -> Iterator[dict[Sum, Op]]:
    """Yield like accesses to one record, between which nothing stands that they must stay in order with."""
    open_windows: dict[tuple[Op, str, object], dict[Sum, Op]] = {}
    for op in region.ops:
        # An array's windows end together, or a load could move up past a store that has moved down.
        ended = {array for (array, code, _), window in open_windows.items() if _ends(op, array, code, window)}
        if len(open_windows) > _MOST_WINDOWS:
            ended.add(next(iter(open_windows))[0])
        yield from [open_windows.pop(key) for key in list(open_windows) if key[0] in ended]
        if op.code in ("load", "store") and goes_by_lanes(op):
            offset = as_sum(op.args[1])
            open_windows.setdefault((op.args[0], op.code, offset.terms), {}).setdefault(offset, op)
    yield from open_windows.values()


def _ends(op: Op, array: Op, code: str, window: dict[Sum, Op]) -> bool:
    if op.regions:
        return any(inner.code in JUMPS or array in inner.args for inner in walk(op))
    if not op.args or op.args[0] is not array:
        return False
    if code == "store":
        return not _passes(op, window)
    return op.code != "load" and not (op.code == "store" and as_sum(op.args[1]) in window)


def _runs(window: dict[Sum, Op]) -> Iterator[Group]:
    ordered = sorted(window, key=lambda offset: offset.constant)
    for _, run in groupby(enumerate(ordered), lambda pair: pair[1].constant - pair[0]):
        group = tuple(window[offset] for _, offset in run)
        if len(group) > 1:
            yield group


def _passes(access: Op, stores: dict[Sum, Op]) -> bool:
    """Tell whether an access is sure to touch none of the elements that its own iteration's waiting stores will."""
    if access.code not in ("load", "store"):
        return False
    offset = as_sum(access.args[1])
    return all(offset.terms == other.terms and (offset.constant - other.constant) % 2**32 for other in stores)
