"""Turns a node into statements, whose values hold the maps that are inlined in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tack.graphs.fusion.values import Statement, Value, load
from tack.graphs.nodes import Access, Block, Constant, Node
from tack.graphs.patterns import Pattern, axis_order, compose, dense, overlap, pattern_of


def statements_of(node: Node, inlined: Mapping[Block, Node]) -> Iterator[Statement]:
    """Yield the copies that keep a node from overwriting what it has yet to read, and then its own statement."""
    return _Builder(node, inlined).statements()


def is_matrix_product(node: Node) -> bool:
    """Tell whether a node is a `dot` that uses each element of both operands many times."""
    return node.op == "dot" and all(read.pattern.repeats for read in node.reads) and node.target.block.pattern.size > 1


def long_axes(node: Node) -> list[int]:
    """Return a statement's axes. They are in the order of memory, so that a transposed statement can join another."""
    shape, strides = node.target.pattern.shape, tuple([each.pattern.strides for each in (node.target, *node.reads)])
    order = range(len(shape)) if is_matrix_product(node) else axis_order(len(shape), strides)
    return [axis for axis in order if shape[axis] > 1]


class _Builder:
    def __init__(self, node: Node, inlined: Mapping[Block, Node]) -> None:
        self._node, self._inlined, self._axes = node, inlined, long_axes(node)
        self._target = Access(node.target.block, node.target.pattern.along(self._axes))
        self._values: dict[Access | Constant, Value] = {}
        self._before: list[Statement] = []
        #: Whether the statement reads an element that it writes at another index.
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
        """Return a statement that stores a value in a new temporary, with its axes in the order of a pattern's."""
        pattern = dense(like.shape, axis_order(len(like.shape), (like.strides,)))
        return Statement(Access(Block(value.dtype, pattern), pattern), value, (), self._node.site, self._node.epoch)


def _through(use: Access, operand: Access | Constant) -> Access | Constant:
    """Return what a use of an inlined map takes from one of its operands."""
    if isinstance(operand, Constant):
        return operand
    pattern = compose(use.pattern, use.block.pattern, operand.pattern)
    assert pattern is not None
    return Access(operand.block, pattern)
