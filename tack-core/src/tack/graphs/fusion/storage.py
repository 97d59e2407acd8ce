"""Which temporaries need memory, and whose they can take over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence, Set

from tack.graphs.fusion.grouping import Group
from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import Pattern


def drop_dead_stores(groups: Sequence[Group], returned: Set[Block]) -> list[Group]:
    """Remove the stores that no later group reads, and return the groups that still store anything."""
    live = set(returned)
    for group in reversed(groups):
        group.keep_stores(lambda block: block.role == "input" or block in live)
        live.update(access.block for access in group.loads)
    return [group for group in groups if group.stores]


def share_memory(groups: Sequence[Group], returned: Set[Block]) -> dict[Block, Block]:
    """Return, for each temporary that can do with a dead one's memory, the block that first had it.

    A group may store in the very elements that it is the last to read, so a result often takes a temporary's place.
    """
    last = {access.block: group for group in groups for access in (*group.loads, *group.stores)}
    homes: dict[Block, Block] = {}
    free: defaultdict[tuple[str, Pattern], list[Block]] = defaultdict(list)
    for group in groups:
        homes.update((block, block) for block, _ in group.loads if block not in homes)
        used = dict.fromkeys(access.block for access in (*group.loads, *group.stores))
        dying = [
            block for block in used if last[block] is group and block.role == "temporary" and block not in returned
        ]
        for access in group.stores:
            if access.block.role == "temporary" and access.block not in homes:
                spare = free[_kind(access.block)]
                if donor := next((block for block in dying if _can_yield(block, access, group)), None):
                    dying.remove(donor)
                    spare.append(homes[donor])
                homes[access.block] = spare.pop() if spare else access.block
        for block in dying:
            free[_kind(block)].append(homes[block])
    return {block: home for block, home in homes.items() if block is not home}


def _kind(block: Block) -> tuple[str, Pattern]:
    return block.dtype.name, block.pattern


def _can_yield(block: Block, store: Access, group: Group) -> bool:
    """Tell whether each element of a block is read only at the index at which a store would overwrite it."""
    reads_alike = all(pattern == store.pattern for read, pattern in group.loads if read is block)
    is_only_store = all(other == store for other in group.stores if other.block in (block, store.block))
    # A kernel keeps a single number in a register only if it does not write that array.
    return block.pattern.size > 1 and _kind(block) == _kind(store.block) and reads_alike and is_only_store
