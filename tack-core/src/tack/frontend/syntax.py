"""Facts about a piece of syntax that lowering needs before it gets there."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias

LoopNode: TypeAlias = ast.For | ast.While


def repeated(loop: LoopNode) -> list[ast.AST]:
    """Return the parts of a loop that run on each iteration."""
    return [loop.target if isinstance(loop, ast.For) else loop.test, *loop.body]


def conjuncts(test: ast.expr) -> list[ast.expr]:
    """Return the operands of an `and`, or else the test itself."""
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield nodes and all that they hold, apart from the variables of comprehensions, which are their own."""
    for node in nodes:
        yield node
        yield from walk([node.iter, *node.ifs] if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node))


def root_of(target: ast.expr) -> str | None:
    """Return the name at the root of `name.attribute[index]`."""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else None


def targets(nodes: Iterable[ast.AST]) -> list[ast.expr]:
    """Return the names, attributes and items that are assigned to."""
    kinds = ast.Name, ast.Attribute, ast.Subscript
    return [node for node in walk(nodes) if isinstance(node, kinds) and isinstance(node.ctx, ast.Store)]


def reads(nodes: Iterable[ast.AST]) -> Counter[str]:
    """Count the places that read each name."""
    found: Counter[str] = Counter()
    for node in walk(nodes):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found[node.id] += 1
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found[node.target.id] += 1
    return found


def reads_first(loop: LoopNode, name: str) -> bool:
    """Tell whether an iteration may use what a name held before it."""
    for part in repeated(loop):
        if name in reads([part]):
            return True
        if isinstance(part, ast.Assign | ast.Name | ast.Tuple) and name in map(root_of, targets([part])):
            return False
    return False


def jumps(nodes: Iterable[ast.AST]) -> set[type[ast.AST]]:
    """Return which of `break`, `continue` and `return` leave a loop's body."""
    found: set[type[ast.AST]] = set()
    for node in nodes:
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            found.add(type(node))
        elif isinstance(node, ast.For | ast.While):
            found |= jumps(node.body) & {ast.Return} | jumps(node.orelse)
        elif isinstance(node, ast.If):
            found |= jumps(node.body + node.orelse)
    return found
