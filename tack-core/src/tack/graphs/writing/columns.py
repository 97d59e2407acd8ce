"""Reductions across the axis that is innermost in memory, so that neighbouring iterations have neighbouring columns.

Long columns are cut into chunks, which fills a device however few the columns are, and reads memory nearly in order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from tack.graphs.fusion.values import Value
from tack.graphs.writing.chunks import chunk_bounds, write_in_chunks
from tack.graphs.writing.rows import SHORT_ROW, write_in_sequence
from tack.graphs.writing.writer import Pass, Writer

#: The fewest rows in a chunk, which is about as many streams as a processor reads ahead, and the fewest elements.
_LEAST_HEIGHT, _LEAST_CHUNK = 32, 4096


def write_columns(writer: Writer) -> None:
    """Write the loops for short columns, and those for long ones."""
    length, columns = writer.size(writer.reduced), writer.size(writer.kept)
    least = max(math.isqrt(length) if writer.grid else _LEAST_CHUNK // columns, _LEAST_HEIGHT)
    height = None if length <= SHORT_ROW else -(-least * writer.shape[writer.reduced[0]] // length)
    with writer.block(f"if {writer.parameter('is_short', height is None)}"):
        write_in_sequence(writer, SHORT_ROW)
    with writer.block("else"):
        write_in_chunks(writer, height, functools.partial(_write_pass, writer))


def _write_pass(writer: Writer, step: Pass, partials: Mapping[Value, str], recall: Callable[[], None]) -> None:
    cut, *others = writer.reduced
    start, stop = chunk_bounds(cut)
    with writer.parallel(("chunk", "chunks"), *writer.kept):
        recall()
        writer.hoist(step.roots)
        totals = writer.start(step.reductions)
        with writer.block(
            f"for i{cut} in range({start}, {stop})", *(f"for i{axis} in range(n{axis})" for axis in others)
        ):
            writer.walk(step, totals)
        for value, total in totals.items():
            writer.line(f"{partials[value]} = {total}")
