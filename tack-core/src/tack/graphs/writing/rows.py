"""Reductions along the axis that is innermost in memory. A row has all its passes while it is in cache."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tack.graphs.fusion.values import Value, in_order
from tack.graphs.nodes import Access
from tack.graphs.spellings import cost_of
from tack.graphs.writing.writer import Writer
from tack.ir import DType, Grid
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP

#: Up to this length, a processor's lanes go across rows and not along them.
SHORT_ROW = 40
#: A value that costs this much is kept for a later pass, and not computed again.
_WORTH_KEEPING = 10
#: How many elements of its row a thread of a team should have, and how many totals one thread combines.
_ELEMENTS_PER_THREAD, _FAN_IN = 16, 16


def write_rows(writer: Writer) -> None:
    """Write the loops for a grid, or else both those for short rows and those for long ones."""
    if writer.grid:
        _write_teams(writer, writer.grid)
        return
    with writer.block(f"if {writer.parameter('is_short', writer.size(writer.reduced) <= SHORT_ROW)}"):
        write_in_sequence(writer, SHORT_ROW)
    with writer.block("else"):
        _write_in_lanes(writer)


def write_in_sequence(writer: Writer, longest: int | None = None) -> None:
    """Give each row to one iteration, which goes through it in order. A bound on its length helps the compiler."""
    lengths = {axis: f"min(n{axis}, {longest})" if longest else f"n{axis}" for axis in writer.reduced}
    with writer.parallel(*writer.kept):
        for step in writer.passes:
            writer.hoist(step.roots)
            totals = writer.start(step.reductions)
            with writer.block(*(f"for i{axis} in range({length})" for axis, length in lengths.items())):
                writer.walk(step, totals)
            writer.names.update(totals)
        writer.store(writer.row_stores)


def _write_in_lanes(writer: Writer) -> None:
    parked: dict[Value, Access] = {}
    with writer.parallel(*writer.kept):
        for number, step in enumerate(writer.passes):
            writer.hoist(step.roots)
            totals = writer.start(step.reductions)
            with writer.block(*(f"for i{axis} in range(n{axis})" for axis in writer.reduced)):
                writer.names.update(
                    {value: writer.assign("v", writer.element(place)) for value, place in parked.items()}
                )
                writer.walk(step, totals, in_any_order=True)
                parking = _worth_parking(writer, number, parked)
                writer.store({place: value for value, place in parking.items()})
            parked |= parking
            writer.names.update(totals)
        writer.store(writer.row_stores)


def _worth_parking(writer: Writer, number: int, parked: Mapping[Value, Access]) -> dict[Value, Access]:
    """Find places in the results, which the last pass overwrites, for costly values that later passes need again."""
    later = [root for step in writer.passes[number + 1 :] for root in step.roots]
    needed = [*later, *(operand for value in in_order(later, writer.names) for operand in value.operands)]
    places = [
        place for place in writer.passes[-1].stores if not writer.is_loaded(place) and place not in parked.values()
    ]
    found = {}
    for value in dict.fromkeys(needed):
        place = next((place for place in places if place.block.dtype is value.dtype), None)
        if (
            place
            and value in writer.names
            and value not in parked
            and _cost_again(writer, value, parked) >= _WORTH_KEEPING
        ):
            places.remove(place)
            found[value] = place
    return found


def _cost_again(writer: Writer, value: Value, parked: Mapping[Value, Access]) -> int:
    known = {*parked, *(each for each in writer.values if not writer.is_per_element(each))}
    return sum(cost_of(each.op) for each in in_order([value], known))


def _write_teams(writer: Writer, grid: Grid) -> None:
    """Give each row to a team of threads. Its size is a power of two, chosen at each launch, up to the whole group."""
    writer.workgroup = size = 1 << (min(DEFAULT_WORKGROUP, grid.max_group_size).bit_length() - 1)
    *outer, last = writer.reduced
    rows, length = writer.size(writer.kept), writer.shape[last]
    wanted = max(-(-length // _ELEMENTS_PER_THREAD), min(length, grid.resident_threads // rows))
    team = min(1 << (wanted - 1).bit_length(), size)
    arguments = {
        "rows": rows,
        "groups": -(-rows * team // size),
        "teams": size // team,
        "team_bits": team.bit_length() - 1,
    }
    for name, argument in arguments.items():
        writer.parameter(name, argument)
    with writer.block(f"for place in range(groups * {size})"):
        writer.line("thread, bits = tack.thread_id(), team_bits & 15")
        writer.line("team = 1 << bits")
        writer.line(f"row, member = place // {size} * teams + (thread >> bits), thread & (team - 1)")
        writer.line(f"steps = (n{last} - member + team - 1) >> bits if row < rows else 0")
        _unravel(writer, "min(row, rows - 1)", writer.kept)
        # A row's own elements are read before the first barrier, since one thread may overwrite them after the last.
        writer.compute([value for value in writer.values if value.op == "load" and not writer.is_per_element(value)])
        shared: dict[DType, tuple[str, str]] = {}
        for step in writer.passes:
            writer.hoist(step.roots)
            totals = writer.start(step.reductions)
            with writer.block(*(f"for i{axis} in range(n{axis})" for axis in outer), "for step in range(steps)"):
                writer.line(f"i{last} = step * team + member")
                writer.walk(step, totals)
            writer.names.update({value: _team_total(writer, value, total, shared) for value, total in totals.items()})
        if writer.row_stores:
            with writer.block("if member == 0 and row < rows"):
                writer.store(writer.row_stores)


def _unravel(writer: Writer, position: str, axes: Sequence[int]) -> None:
    writer.line(f"i{axes[0]} = {position}")
    for axis in reversed(axes[1:]):
        writer.line(f"i{axes[0]}, i{axis} = divmod(i{axes[0]}, n{axis})")


def _team_total(writer: Writer, reduction: Value, total: str, shared: dict[DType, tuple[str, str]]) -> str:
    """Combine a team's totals in two rounds, and return the name of the result, which every member has."""
    if reduction.dtype not in shared:
        declaration = f"tack.shared(tack.{reduction.dtype}, {writer.workgroup})"
        shared[reduction.dtype] = writer.assign("first", declaration), writer.assign("second", declaration)
    first, second = shared[reduction.dtype]
    writer.line(f"{first}[thread] = {total}")
    writer.line("tack.barrier()")
    with writer.block(f"if member < {_FAN_IN}"):
        with writer.block(f"for other in range(1, team // {_FAN_IN})"):
            writer.combine(reduction, total, f"{first}[thread + other * {_FAN_IN}]")
        writer.line(f"{second}[thread] = {total}")
    writer.line("tack.barrier()")
    result = writer.assign("total", f"{second}[thread - member]")
    with writer.block(f"for other in range(1, min(team, {_FAN_IN}))"):
        writer.combine(reduction, result, f"{second}[thread - member + other]")
    return result
