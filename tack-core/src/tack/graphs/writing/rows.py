"""Reductions along the axis that is innermost in memory. A row has all its passes while it is in cache."""

from __future__ import annotations

from collections.abc import Mapping

from tack.graphs.fusion.values import Value, in_order
from tack.graphs.nodes import Access
from tack.graphs.spellings import cost_of
from tack.graphs.writing.writer import Writer, loops_over

#: Up to this length, a processor's lanes go across rows and not along them.
SHORT_ROW = 40
#: A value that costs this much is kept for a later pass, and not computed again.
_WORTH_KEEPING = 10


def write_rows(writer: Writer) -> None:
    """Write the loops for short rows, and those for long ones."""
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
    """Give each row to one iteration, which may add in any order, so that a processor's lanes can go along the row."""
    parked: dict[Value, Access] = {}
    with writer.parallel(*writer.kept):
        for number, step in enumerate(writer.passes):
            writer.hoist(step.roots)
            totals = writer.start(step.reductions)
            with writer.block(*loops_over(writer.reduced)):
                for value, place in parked.items():
                    writer.names[value] = writer.assign("v", writer.element(place))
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
        is_at_hand = value in writer.names and value not in parked
        if place and is_at_hand and _cost_again(writer, value, parked) >= _WORTH_KEEPING:
            places.remove(place)
            found[value] = place
    return found


def _cost_again(writer: Writer, value: Value, parked: Mapping[Value, Access]) -> int:
    known = {*parked, *(each for each in writer.values if not writer.is_per_element(each))}
    return sum(cost_of(each.op) for each in in_order([value], known))
