"""Decides which maps are computed where they are used, and so need no memory."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Sequence, Set

from tack.graphs.fusion.statements import is_matrix_product, long_axes, statements_of
from tack.graphs.fusion.values import Statement
from tack.graphs.nodes import Block, Node
from tack.graphs.patterns import Pattern, compose
from tack.graphs.spellings import cost_of

#: What a map may cost, with those that it needs, and still be computed again: for each element of a broadcast,
#: by several statements, at all the shifts of a stencil together, or by each user of a single number.
_BROADCAST_COST, _SHARED_COST, _STENCIL_COST, _SCALAR_COST = 2, 8, 80, 80
#: Reading more arrays than this twice is slower than storing what they give.
_MOST_SHARED_READS = 2
#: The longest chain of maps in one statement. Building it recurses that deep.
_DEEPEST = 120

#: The position of a statement's node, and the elements that the statement wants at its indices.
Use = tuple[int, Pattern]


def inline_maps(nodes: Sequence[Node], returned: Set[Block]) -> list[Statement]:
    """Return statements that do what the nodes do to the inputs and the returned blocks."""
    inliner = _Inliner(nodes, returned)
    return [statement for node in inliner.roots() for statement in statements_of(node, inliner.inlined)]


class _Inliner:
    def __init__(self, nodes: Sequence[Node], returned: Set[Block]) -> None:
        self._nodes, self._returned = nodes, returned
        self._writes: defaultdict[Block, list[int]] = defaultdict(list)
        for position, node in enumerate(nodes):
            self._writes[node.target.block].append(position)
        #: The temporaries that one map defines, and that nothing else writes.
        self._maps = {node.target.block: node for node in nodes if self._is_lone_map(node)}
        self._uses: defaultdict[Block, set[Use]] = defaultdict(set)
        self._depths: defaultdict[Block, int] = defaultdict(int)
        self.inlined: dict[Block, Node] = {}

    def _is_lone_map(self, node: Node) -> bool:
        block, pattern = node.target
        is_private = block.role == "temporary" and block not in self._returned and len(self._writes[block]) == 1
        return is_private and pattern == block.pattern and not node.axes

    def roots(self) -> list[Node]:
        """Go through the nodes from last to first, so that all the uses of each are known, and return those left."""
        roots = []
        for position in reversed(range(len(self._nodes))):
            node = self._nodes[position]
            block = node.target.block
            if block.role == "temporary" and block not in self._returned and not self._uses[block]:
                continue
            if block in self._maps and self._try_inlining(node, position):
                self.inlined[block] = node
            else:
                roots.append(node)
                axes = long_axes(node)
                for read in node.reads:
                    self._uses[read.block].add((position, read.pattern.along(axes)))
        return roots[::-1]

    def _try_inlining(self, node: Node, position: int) -> bool:
        """Hand a map's uses on to the blocks that it reads, if that is sound and pays."""
        block, reads = node.target.block, node.reads
        uses, depth = self._uses[block], self._depths[block] + 1
        last = max(user for user, _ in uses)
        if reads and (depth > _DEEPEST or self._nodes[last].epoch != node.epoch or not self._pays(node, uses)):
            return False
        if any(self._is_written_between(read.block, position, last) for read in reads):
            return False
        taken = [(read.block, user, compose(use, block.pattern, read.pattern)) for read in reads for user, use in uses]
        if any(pattern is None for _, _, pattern in taken):
            return False
        for source, user, pattern in taken:
            assert pattern is not None
            self._uses[source].add((user, pattern))
            self._depths[source] = max(self._depths[source], depth)
        return True

    def _is_written_between(self, block: Block, first: int, last: int) -> bool:
        writes = self._writes.get(block, ())
        return bisect.bisect_right(writes, first) < bisect.bisect_left(writes, last)

    def _pays(self, node: Node, uses: set[Use]) -> bool:
        """Tell whether computing a map at each of its uses costs less than storing it."""
        is_broadcast = any(use.repeats for _, use in uses)
        if len(uses) == 1 and not is_broadcast:
            return True
        cost, read = self._weigh(node)
        users = {user for user, _ in uses}
        if any(is_matrix_product(self._nodes[user]) for user in users):
            return not cost
        if node.target.pattern.size == 1:
            return cost <= _SCALAR_COST
        if is_broadcast:
            return cost <= _BROADCAST_COST
        if len(users) > 1 and (cost > _SHARED_COST or len(read) > _MOST_SHARED_READS):
            return False
        return max(cost, 1) * len(uses) <= _STENCIL_COST

    def _weigh(self, node: Node) -> tuple[int, set[Block]]:
        """Return what a map costs with the maps that it needs, as far as that can matter, and what they stream."""
        cost, read, pending, seen = 0, set(), [node], {node}
        while pending and cost <= _STENCIL_COST:
            each = pending.pop()
            cost += cost_of(each.op)
            for block, pattern in each.reads:
                source = self._maps.get(block)
                if pattern.repeats or source in seen:
                    continue  # A broadcast map is stored, unless it costs next to nothing.
                if source and source.epoch == node.epoch:
                    seen.add(source)
                    pending.append(source)
                else:
                    read.add(block)
        return cost, read
