"""Reductions across the axis that is innermost in memory, so that neighbouring iterations have neighbouring columns.

Long columns are cut into chunks, which fills a device however few the columns are, and reads memory nearly in order.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from tack.graphs.fusion.values import Value, in_order
from tack.graphs.writing.rows import SHORT_ROW, write_in_sequence
from tack.graphs.writing.writer import Writer

#: The fewest rows in a chunk, which is about as many streams as a processor reads ahead, and the fewest elements.
_LEAST_HEIGHT, _LEAST_CHUNK = 32, 4096


def write_columns(writer: Writer) -> None:
    """Write the loops for short columns, and those for long ones."""
    length, columns = writer.size(writer.reduced), writer.size(writer.kept)
    least = max(math.isqrt(length) if writer.grid else _LEAST_CHUNK // columns, _LEAST_HEIGHT)
    cut = writer.reduced[0]
    height = -(-least * writer.shape[cut] // length)
    is_short = length <= SHORT_ROW
    with writer.block(f"if {writer.parameter('is_short', is_short)}"):
        write_in_sequence(writer, SHORT_ROW)
    with writer.block("else"):
        writer.parameter("height", height)
        _write_in_chunks(writer, 0 if is_short else -(-writer.shape[cut] // height))


def _write_in_chunks(writer: Writer, chunks: int) -> None:
    cut, *others = writer.reduced
    shape = tuple(writer.shape[axis] if chunks else 1 for axis in writer.kept)
    column = ", ".join(f"i{axis}" for axis in writer.kept)
    loops = [f"for i{cut} in range(chunk * height, min(chunk * height + height, n{cut}))"]
    loops += [f"for i{axis} in range(n{axis})" for axis in others]
    finished: dict[Value, str] = {}
    for step in writer.passes:
        partials = {
            value: writer.scratch("partials", value.dtype, (max(chunks, 1), *shape)) for value in step.reductions
        }
        with writer.parallel(("chunk", writer.parameter("chunks", chunks)), *writer.kept):
            _recall(writer, finished, step.roots)
            writer.hoist(step.roots)
            totals = writer.start(step.reductions)
            with writer.block(*loops):
                writer.walk(step, totals)
            for value, total in totals.items():
                writer.line(f"{partials[value]}[chunk, {column}] = {total}")
        is_last = step is writer.passes[-1]
        if is_last and not writer.row_stores:
            break
        with writer.parallel(*writer.kept):
            totals = _add_up(writer, partials, column)
            if is_last:
                writer.names.update(totals)
                _recall(writer, finished, writer.row_stores.values())
                writer.store(writer.row_stores)
                break
            for value, total in totals.items():
                finished[value] = f"{writer.scratch('totals', value.dtype, shape)}[{column}]"
                writer.line(f"{finished[value]} = {total}")


def _add_up(writer: Writer, partials: Mapping[Value, str], column: str) -> dict[Value, str]:
    totals = writer.start(partials)
    if totals:
        with writer.block("for chunk in range(chunks)"):
            for value, total in totals.items():
                writer.combine(value, total, f"{partials[value]}[chunk, {column}]")
    return totals


def _recall(writer: Writer, finished: Mapping[Value, str], roots: Iterable[Value]) -> None:
    """Load the results of earlier passes that some values need."""
    roots = list(roots)
    needed = {*roots, *(operand for value in in_order(roots, {*finished, *writer.names}) for operand in value.operands)}
    writer.names.update({value: writer.assign("v", element) for value, element in finished.items() if value in needed})
