"""Decides which maps are computed where they are used, and gives each other node as a statement."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from tack.graphs.fusion.values import Statement, Value, load
from tack.graphs.nodes import Access, Block, Constant, Node
from tack.graphs.patterns import Pattern, axis_order, compose, dense, overlap, pattern_of
from tack.graphs.spellings import cost_of

#: What a map may cost, with those that it needs, and still be computed again: for each element of a broadcast,
#: by several statements, at all the shifts of a stencil together, or by each user of a single number.
_BROADCAST_COST, _SHARED_COST, _STENCIL_COST, _SCALAR_COST = 2, 8, 80, 80
#: Reading more arrays than this twice is slower than storing what they give.
_MOST_SHARED_READS = 2
_DEEPEST = 120

#: The position of a statement's node, and the elements that the statement wants at its indices.
Use = tuple[int, Pattern]


def inline_maps(nodes: Sequence[Node], returned: Set[Block]) -> list[Statement]:
    """Return statements that do what the nodes do to the inputs and the returned blocks."""
    inliner = _Inliner(nodes, returned)
    return [statement for node in inliner.roots() for statement in _Builder(node, inliner.inlined).statements()]


def is_matrix_product(node: Node) -> bool:
    """Tell whether a node is a `dot` that uses each element of both operands many times."""
    return node.op == "dot" and all(read.pattern.repeats for read in node.reads) and node.target.block.pattern.size > 1


def _long_axes(node: Node) -> list[int]:
    """Return a statement's axes. They are in the order of memory, so that a transposed statement can join another."""
    shape, strides = node.target.pattern.shape, tuple([each.pattern.strides for each in (node.target, *node.reads)])
    order = range(len(shape)) if is_matrix_product(node) else axis_order(len(shape), strides)
    return [axis for axis in order if shape[axis] > 1]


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
                axes = _long_axes(node)
                for read in node.reads:
                    self._uses[read.block].add((position, read.pattern.along(axes)))
        return roots[::-1]

    def _try_inlining(self, node: Node, position: int) -> bool:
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


class _Builder:
    """Builds the statement of one node, and those that keep it from overwriting what it has yet to read."""

    def __init__(self, node: Node, inlined: dict[Block, Node]) -> None:
        self._node, self._inlined, self._axes = node, inlined, _long_axes(node)
        self._target = Access(node.target.block, node.target.pattern.along(self._axes))
        self._values: dict[Access | Constant, Value] = {}
        self._before: list[Statement] = []
        self._is_endangered = False

    def statements(self) -> Iterator[Statement]:
        node, target = self._node, self._target
        reduced = tuple(place for place, axis in enumerate(self._axes) if axis in node.axes)
        operands = [
            Access(each.block, each.pattern.along(self._axes)) if type(each) is Access else each
            for each in node.operands
        ]
        value = self._applied(node, operands)
        yield from self._before
        if self._is_endangered:
            yield (first := self._kept(value, target.pattern))
            value = load(first.target)
        yield Statement(target, value, reduced, node.site, node.epoch)

    def _applied(self, node: Node, operands: Sequence[Access | Constant]) -> Value:
        values = tuple([self._values.get(operand) or self._value(operand) for operand in operands])
        return values[0] if node.op == "copy" else Value(node.op, node.target.block.dtype, values, node.detail)

    def _value(self, operand: Access | Constant) -> Value:
        if isinstance(operand, Constant):
            value = Value("constant", operand.dtype, (), operand)
        elif node := self._inlined.get(operand.block):
            value = self._applied(node, [_through(operand, each) for each in node.operands])
        else:
            value = self._loaded(operand)
        self._values[operand] = value
        return value

    def _loaded(self, access: Access) -> Value:
        block, pattern = access
        if block is not self._target.block or access == self._target or not overlap(pattern, self._target.pattern):
            return load(access)
        if not pattern.repeats:
            self._is_endangered = True
            return load(access)
        # Of a broadcast, such as the row in `a -= a[0]`, it is enough to copy the distinct elements.
        distinct = pattern.along([axis for axis, stride in enumerate(pattern.strides) if stride])
        self._before.append(self._kept(load(Access(block, distinct)), distinct))
        copy = self._before[-1].target
        strides = iter(copy.pattern.strides)
        return load(
            Access(copy.block, pattern_of(0, pattern.shape, [stride and next(strides) for stride in pattern.strides]))
        )

    def _kept(self, value: Value, like: Pattern) -> Statement:
        pattern = dense(like.shape, axis_order(len(like.shape), (like.strides,)))
        return Statement(Access(Block(value.dtype, pattern), pattern), value, (), self._node.site, self._node.epoch)


def _through(use: Access, operand: Access | Constant) -> Access | Constant:
    """Return what a use of an inlined map takes from one of its operands."""
    if isinstance(operand, Constant):
        return operand
    pattern = compose(use.pattern, use.block.pattern, operand.pattern)
    assert pattern is not None
    return Access(operand.block, pattern)
