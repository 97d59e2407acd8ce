"""Reductions across the axis that is innermost in memory, so that neighbouring iterations have neighbouring columns.

Long columns are cut into chunks, which fills a device however few the columns are, and reads memory nearly in order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from tack.graphs.fusion.values import Value
from tack.graphs.writing.chunks import chunk_bounds, write_in_chunks
from tack.graphs.writing.loop import Pass
from tack.graphs.writing.rows import SHORT_ROW, write_in_sequence
from tack.graphs.writing.writer import Writer, loops_over

#: The fewest rows in a piece on a grid, and on a processor, whose cache loses track of more streams than that.
_LEAST_ON_GRID, _LEAST_ON_PROCESSOR = 32, 8
#: On a processor, the fewest elements in a piece, and the most partial results, which should stay in its cache.
_LEAST_ELEMENTS, _MOST_PARTIALS = 4096, 1 << 15


def write_columns(writer: Writer) -> None:
    """Write the loops for short columns, and those for long ones."""
    length, columns, extent = writer.size(writer.reduced), writer.size(writer.kept), writer.shape[writer.reduced[0]]
    if writer.grid:
        rows = max(math.isqrt(length), _LEAST_ON_GRID)
    else:
        rows = max(_LEAST_ELEMENTS // columns, _LEAST_ON_PROCESSOR)
    height = -(-rows * extent // length)
    pieces = -(-extent // height)
    chunks = pieces if writer.grid else max(min(pieces // 4, _MOST_PARTIALS // columns), 1)
    writer.parameter("height", height)
    writer.parameter("rounds", -(-pieces // chunks))
    with writer.block("if chunks"):
        write_in_chunks(writer, 0 if length <= SHORT_ROW else chunks, functools.partial(_write_pass, writer))
    with writer.block("else"):
        write_in_sequence(writer, SHORT_ROW)


def _write_pass(writer: Writer, step: Pass, partials: Mapping[Value, str], recall: Callable[[], None]) -> None:
    """Give each chunk a piece of each round. A grid has one round."""
    cut, *others = writer.reduced
    start, stop = chunk_bounds(cut, "chunk" if writer.grid else "(turn * chunks + chunk)")
    loops = [f"for i{cut} in range({start}, {stop})", *loops_over(others)]
    rounds = [] if writer.grid else ["for turn in range(rounds)"]
    with writer.parallel(("chunk", "chunks"), *writer.kept, around=rounds):
        recall()
        writer.hoist(step.roots)
        totals = writer.start(step.reductions)
        with writer.block(*loops):
            writer.walk(step, totals)
        for value, total in totals.items():
            if not writer.grid:
                with writer.block("if turn"):
                    writer.combine(value, total, partials[value])
            writer.line(f"{partials[value]} = {total}")
