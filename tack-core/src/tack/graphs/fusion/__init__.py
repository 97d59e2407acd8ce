"""From a trace's nodes to a few groups, each of which becomes one kernel.

    borders    an array that is filled, and then overwritten but for its edges, is filled only there
    inlining   a map moves into the expressions that use it, where that costs less than storing it
    statements each other node becomes a store of one expression, made of `values`
    grouping   statements over the same elements join, and pass their values on in registers
    storage    what no later group reads is not stored, and a dead temporary's memory is used again

No choice depends on how long an axis is, beyond whether it is empty or 1, or so short that slices meet.
"""

from __future__ import annotations

from collections.abc import Sequence, Set

from tack.graphs.fusion.borders import fill_only_borders
from tack.graphs.fusion.grouping import Group, group_statements
from tack.graphs.fusion.inlining import inline_maps
from tack.graphs.fusion.storage import drop_dead_stores, share_memory
from tack.graphs.nodes import Block, Node


def fuse(nodes: Sequence[Node], returned: Set[Block]) -> tuple[list[Group], dict[Block, Block]]:
    """Return the groups in order and, for each temporary that takes over another's memory, the block that owns that."""
    groups = drop_dead_stores(group_statements(inline_maps(fill_only_borders(nodes), returned)), returned)
    return groups, share_memory(groups, returned)
