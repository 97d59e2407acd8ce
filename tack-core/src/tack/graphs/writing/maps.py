"""One parallel loop over all the axes: a map, and any reductions of the whole, which each backend does its own way."""

from __future__ import annotations

from tack.graphs.writing.writer import Writer


def write_map(writer: Writer) -> None:
    """Write the loop, and then the arithmetic on its totals, which stay on the device."""
    (only,) = writer.passes
    if not writer.grid:
        # A grid's threads do this for next to nothing, where it would otherwise take a launch of its own.
        writer.compute(only.roots, lambda value: not writer.axes[value])
    totals = writer.start(only.reductions)
    with writer.parallel(*range(len(writer.shape))):
        writer.walk(only, totals)
    writer.names.update(totals)
    writer.store(writer.row_stores)
