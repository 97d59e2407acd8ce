"""Writes a group as the source of an ordinary kernel, which is compiled and cached as a user's is.

Lengths, numbers and offsets are the kernel's arguments, so its text is the same for all of them.

    windows  the arrays that the kernel takes, and its indices into them
    loop     its axes and passes
    writer   its lines, names and parameters
    maps, rows, teams, columns, chunks, products
             its loops, for each kind of group
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from tack.graphs.fusion.grouping import Group
from tack.graphs.nodes import Access, Block, Constant
from tack.graphs.writing.columns import write_columns
from tack.graphs.writing.maps import write_map
from tack.graphs.writing.products import write_product
from tack.graphs.writing.rows import write_rows
from tack.graphs.writing.teams import write_teams
from tack.graphs.writing.writer import Launch, Writer
from tack.ir import Grid


def write_kernels(groups: Iterable[Group], homes: Mapping[Block, Block], name: str, grid: Grid | None) -> list[Launch]:
    """Write groups for a device, which may have a grid of threads. Laps of a loop that are alike are written once."""
    written: dict[Hashable, tuple[Launch, list[object]]] = {}
    launches = []
    for group in groups:
        form, parts = _form_of(group, homes)
        if form not in written:
            written[form] = _write(group, homes, name, grid), parts
        model, its_parts = written[form]
        own: dict[object, Any] = dict(zip(its_parts, parts, strict=True))
        arguments = [
            Access(own.get(each.block, each.block), each.pattern) if type(each) is Access else own.get(each, each)
            for each in model.arguments
        ]
        launches.append(model._replace(arguments=tuple(arguments), group=group))
    return launches


def _form_of(group: Group, homes: Mapping[Block, Block]) -> tuple[Hashable, list[object]]:
    """Return all that a group's launch depends on but for its blocks and constants, and those."""
    parts: dict[object, int] = {}

    def described(detail: Any) -> Hashable:
        if type(detail) is not Access:
            return parts.setdefault(detail, len(parts)) if type(detail) is Constant else detail
        block = homes.get(detail.block, detail.block)
        return parts.setdefault(block, len(parts)), block.role, block.pattern, detail.pattern

    places = {value: place for place, value in enumerate(group.values)}
    values = [(each.op, each.dtype.name, described(each.detail), *map(places.get, each.operands)) for each in places]
    stores = [(described(access), places[value]) for access, value in group.stores.items()]
    return (group.reduced, group.is_product, *values, *stores), list(parts)


def _write(group: Group, homes: Mapping[Block, Block], name: str, grid: Grid | None) -> Launch:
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
