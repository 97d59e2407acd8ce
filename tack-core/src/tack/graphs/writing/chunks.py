"""Reductions that are cut into chunks along their first axis, so that few results still make many iterations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping

from tack.graphs.fusion.values import Value, in_order
from tack.graphs.writing.loop import Pass
from tack.graphs.writing.writer import Writer

#: Writes one pass's parallel loop. It is given the elements in which each reduction's partial result goes, and a
#: function that names the earlier passes' results, to call inside the loop.
WritePass = Callable[[Pass, Mapping[Value, str], Callable[[], None]], None]


def write_in_chunks(writer: Writer, chunks: int, write_pass: WritePass) -> None:
    """Write each pass, and after it a loop that combines its chunks. A launch that takes another form has none."""
    writer.parameter("chunks", chunks)
    shape = tuple(writer.shape[axis] if chunks else 1 for axis in writer.kept)
    column = ", ".join(f"i{axis}" for axis in writer.kept)
    finished: dict[Value, str] = {}
    for step in writer.passes:
        partials = {
            value: f"{writer.scratch('partials', value.dtype, (chunks or 1, *shape))}[chunk, {column}]"
            for value in step.reductions
        }
        write_pass(step, partials, functools.partial(_recall, writer, finished, step.roots))
        if step is not writer.passes[-1]:
            with writer.parallel(*writer.kept):
                for value, total in _add_up(writer, partials).items():
                    finished[value] = f"{writer.scratch('totals', value.dtype, shape)}[{column}]"
                    writer.line(f"{finished[value]} = {total}")
    if writer.row_stores:
        with writer.parallel(*writer.kept):
            writer.names.update(_add_up(writer, partials))
            _recall(writer, finished, writer.row_stores.values())
            writer.store(writer.row_stores)


def chunk_bounds(axis: int, number: str) -> tuple[str, str]:
    """Write where a piece of the length `height` starts and stops along the axis that is cut."""
    return f"{number} * height", f"min({number} * height + height, n{axis})"


def _add_up(writer: Writer, partials: Mapping[Value, str]) -> dict[Value, str]:
    totals = writer.start(partials)
    if totals:
        with writer.block("for chunk in range(chunks)"):
            for value, total in totals.items():
                writer.combine(value, total, partials[value])
    return totals


def _recall(writer: Writer, finished: Mapping[Value, str], roots: Iterable[Value]) -> None:
    """Load the results of earlier passes that some values need."""
    roots = list(roots)
    needed = {*roots, *(operand for value in in_order(roots, {*finished, *writer.names}) for operand in value.operands)}
    writer.names.update({value: writer.assign("v", element) for value, element in finished.items() if value in needed})
