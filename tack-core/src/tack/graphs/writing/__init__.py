"""Writes a group as the source of an ordinary kernel, which is compiled and cached as a user's is.

Lengths, numbers and offsets are the kernel's arguments, so its text is the same for all of them.

    windows  the arrays that the kernel takes, and its indices into them
    writer   its lines, names and parameters
    maps, rows, teams, columns, products
             its loops, for each kind of group
"""

from __future__ import annotations

from collections.abc import Mapping

from tack.graphs.fusion.grouping import Group
from tack.graphs.nodes import Block
from tack.graphs.writing.columns import write_columns
from tack.graphs.writing.maps import write_map
from tack.graphs.writing.products import write_product
from tack.graphs.writing.rows import write_rows
from tack.graphs.writing.teams import write_teams
from tack.graphs.writing.writer import Launch, Writer
from tack.ir import Grid


def write_kernel(group: Group, homes: Mapping[Block, Block], name: str, grid: Grid | None) -> Launch:
    """Write a group for a device with a grid of threads, or for one without."""
    writer = Writer(group, homes, grid)
    if not writer.reduced or not writer.kept:
        write_map(writer)
        return writer.launch(name, "whole reduction" if writer.reduced else "map")
    if group.is_product:
        write_product(writer)
        return writer.launch(name, "matrix product")
    if writer.reduced[-1] < writer.kept[-1]:
        write_columns(writer)
        return writer.launch(name, "column reduction")
    if grid:
        write_teams(writer, grid)
    else:
        write_rows(writer)
    return writer.launch(name, "row reduction")
