"""Reductions along rows on a grid. Neighbouring threads share a row, which their later passes find in cache."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

from tack.graphs import spellings
from tack.graphs.fusion.values import Value
from tack.graphs.writing.chunks import chunk_bounds, write_in_chunks
from tack.graphs.writing.loop import Pass
from tack.graphs.writing.writer import Writer, loops_over
from tack.ir import DType, Grid
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP

#: How many elements of its row a thread should have.
_LEAST_ELEMENTS, _MOST_ELEMENTS = 4, 20
#: How many threads read what memory moves at once, and the most in a team that is not a whole group.
_SECTOR_THREADS, _LARGEST_TEAM = 8, 32


def write_teams(writer: Writer, grid: Grid) -> None:
    """Give each row a team of threads, whose size is a power of two that each launch chooses.

    A team that is a whole group has a loop of its own, with constant strides and the device's best way to combine.
    A few long rows are cut into chunks, and each of those has a group.
    """
    writer.workgroup = size = 1 << (min(DEFAULT_WORKGROUP, grid.max_group_size).bit_length() - 1)
    rows = writer.size(writer.kept)
    team = _team_size(writer.shape[writer.reduced[-1]], rows, size, grid)
    writer.parameter("rows", rows)
    writer.parameter("groups", -(-rows * team // size))
    writer.parameter("team_bits", team.bit_length() - 1)
    writer.parameter("teams", size // team)
    # Softmax and its like would take half as long again to compile with a third form, and seldom have few rows.
    can_cut = len(writer.passes) == 1 or len(writer.reduced) > 1
    if can_cut:
        chunks = _chunk_count(writer, size, grid)
        writer.parameter("height", -(-writer.shape[writer.reduced[0]] // (chunks or 1)))
        with writer.block("if chunks"):
            write_in_chunks(writer, chunks, functools.partial(_write_chunk_pass, writer))
    with writer.block(f"{'elif' if can_cut else 'if'} teams == 1"):
        _write_whole_groups(writer)
    with writer.block("else"):
        _write_small_teams(writer)


def _write_whole_groups(writer: Writer) -> None:
    size, last = writer.workgroup, writer.reduced[-1]
    with writer.block(f"for place in tack.parallel(rows * {size})"):
        writer.line(f"row, member = place // {size}, tack.thread_id()")
        _write_row(writer, "row", [f"for i{last} in range(member, n{last}, {size})"], _group_total)


def _write_small_teams(writer: Writer) -> None:
    """Put several teams in each group. One that is past the last row takes no steps, but must meet the barriers."""
    size, last = writer.workgroup, writer.reduced[-1]
    with writer.block(f"for place in tack.parallel(groups * {size})"):
        writer.line("thread, bits = tack.thread_id(), team_bits & 15")
        writer.line("team = 1 << bits")
        writer.line(f"row, member = place // {size} * teams + (thread >> bits), thread & (team - 1)")
        writer.line(f"steps = (n{last} - member + team - 1) >> bits if row < rows else 0")
        walk = ["for step in range(steps)", f"i{last} = step * team + member"]
        _write_row(writer, "min(row, rows - 1)", walk, functools.partial(_team_total, {}))


def _team_size(length: int, rows: int, group_size: int, grid: Grid) -> int:
    """Return how many threads share a row."""
    to_coalesce = min(length // _LEAST_ELEMENTS, _SECTOR_THREADS)
    to_fill_device = min(length, grid.resident_threads // rows)
    wanted = max(-(-length // _MOST_ELEMENTS), to_coalesce, to_fill_device)
    return group_size if wanted > _LARGEST_TEAM else min(1 << (wanted - 1).bit_length(), group_size)


def _chunk_count(writer: Writer, size: int, grid: Grid) -> int:
    """Return how many chunks of each row fill the device, or 0 if whole rows do that or are too short to cut."""
    length, extent = writer.size(writer.reduced), writer.shape[writer.reduced[0]]
    chunks = min(grid.resident_threads // (size * writer.size(writer.kept)), length // (size * _MOST_ELEMENTS), extent)
    return chunks if chunks > 1 else 0


def _write_chunk_pass(writer: Writer, step: Pass, partials: Mapping[Value, str], recall: Callable[[], None]) -> None:
    size, bounds = writer.workgroup, {axis: ("0", f"n{axis}") for axis in writer.reduced}
    bounds[writer.reduced[0]] = chunk_bounds(writer.reduced[0], "chunk")
    last, (first, end) = bounds.popitem()
    loops = [f"for i{axis} in range({start}, {stop})" for axis, (start, stop) in bounds.items()]
    with writer.block(f"for place in tack.parallel(rows * chunks * {size})"):
        writer.line(f"row, chunk = divmod(place // {size}, chunks)")
        _unravel(writer, "row")
        recall()
        writer.hoist(step.roots)
        totals = writer.start(step.reductions)
        with writer.block(*loops, f"for i{last} in range({first} + tack.thread_id(), {end}, {size})"):
            writer.walk(step, totals)
        for value, total in totals.items():
            combined = _group_total(writer, value, total)
            with writer.block("if tack.thread_id() == 0"):
                writer.line(f"{partials[value]} = {combined}")


def _unravel(writer: Writer, row: str) -> None:
    """Write the index of each kept axis, from a row's number."""
    first, *others = writer.kept
    writer.line(f"i{first} = {row}")
    for axis in reversed(others):
        writer.line(f"i{first}, i{axis} = divmod(i{first}, n{axis})")


def _write_row(writer: Writer, row: str, walk: list[str], total_of: Callable[[Writer, Value, str], str]) -> None:
    """Write a row's passes. `walk` is the loop along the last axis, and the lines that its body starts with."""
    _unravel(writer, row)
    # What belongs to the row is read before the first barrier, since one thread may overwrite it after the last.
    writer.compute([value for value in writer.values if value.op == "load" and not writer.is_per_element(value)])
    for step in writer.passes:
        writer.hoist(step.roots)
        totals = writer.start(step.reductions)
        with writer.block(*loops_over(writer.reduced[:-1]), walk[0]):
            for line in walk[1:]:
                writer.line(line)
            writer.walk(step, totals)
        writer.names.update({value: total_of(writer, value, total) for value, total in totals.items()})
    if writer.row_stores:
        with writer.block("if member == 0 and row < rows"):
            writer.store(writer.row_stores)


def _group_total(writer: Writer, reduction: Value, total: str) -> str:
    return writer.assign(
        "total", f"block_reduce({total}, {spellings.operator_of(reduction.detail, reduction.dtype)!r})"
    )


def _team_total(shared: dict[DType, str], writer: Writer, reduction: Value, total: str) -> str:
    """Have every member combine the team's totals, and return the name of the result."""
    if reduction.dtype not in shared:
        shared[reduction.dtype] = writer.assign("totals", f"tack.shared(tack.{reduction.dtype}, {writer.workgroup})")
    totals = shared[reduction.dtype]
    writer.line(f"{totals}[thread] = {total}")
    writer.line("tack.barrier()")
    (result,) = writer.start([reduction]).values()
    with writer.block("for other in range(team)"):
        writer.combine(reduction, result, f"{totals}[thread - member + other]")
    writer.line("tack.barrier()")
    return result
