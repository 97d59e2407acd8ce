"""Cutting a program down while it still shows a fault."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

#: A list of statements, or a node's field, to change: its owner, its key, and what to put there.
_Edit = tuple[Any, str, Any]


def shrink(source: str, still_fails: Callable[[str], bool]) -> str:
    """Return source that still fails, and from which no statement, and no part of an expression, can be taken."""
    tree = ast.parse(source)
    tried: set[str] = set()
    for edits in (_statement_edits, _expression_edits, _statement_edits):
        while _sweep(tree, edits, still_fails, tried):
            pass
    return ast.unparse(tree) + "\n"


def _sweep(
    tree: ast.AST, edits: Callable[[ast.AST], Iterator[_Edit]], still_fails: Callable[[str], bool], tried: set[str]
) -> bool:
    """Keep each edit after which the program still fails, from the outside in. Tell whether any was kept."""
    changed, pending = False, [tree]
    while pending:
        node = pending.pop()
        while any(_keeps(tree, edit, still_fails, tried) for edit in edits(node)):
            changed = True
        pending += ast.iter_child_nodes(node)
    return changed


def _keeps(tree: ast.AST, edit: _Edit, still_fails: Callable[[str], bool], tried: set[str]) -> bool:
    node, field, new = edit
    old = getattr(node, field)
    setattr(node, field, new)
    source = ast.unparse(tree) + "\n"
    if source not in tried and still_fails(source):
        return True
    tried.add(source)
    setattr(node, field, old)
    return False


def _statement_edits(node: ast.AST) -> Iterator[_Edit]:
    """Yield ways to drop a node's statements, in long runs first, and to put a block's contents in its place."""
    for field in ("body", "orelse"):
        statements = getattr(node, field, None)
        if not isinstance(statements, list) or all(isinstance(each, ast.Pass) for each in statements):
            continue
        length = len(statements)
        while length:
            for start in reversed(range(0, len(statements), length)):
                rest = statements[:start] + statements[start + length :]
                yield node, field, rest or ([ast.Pass()] if field == "body" else [])
            length //= 2
        for number, statement in enumerate(statements):
            if isinstance(statement, ast.If | ast.For | ast.While):
                for inner in filter(None, (statement.body, statement.orelse)):
                    yield node, field, statements[:number] + inner + statements[number + 1 :]


def _expression_edits(node: ast.AST) -> Iterator[_Edit]:
    """Yield ways to put an operand in place of each of a node's expressions."""
    for field, value in ast.iter_fields(node):
        if isinstance(value, list):
            for number, item in enumerate(value):
                yield from ((node, field, [*value[:number], part, *value[number + 1 :]]) for part in _operands(item))
        else:
            yield from ((node, field, part) for part in _operands(value))


def _operands(node: object) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        # A conversion stays, as the operand would have another type.
        is_conversion = isinstance(node.func, ast.Name) and node.func.id[1:].isdigit()
        return [] if is_conversion else node.args[-2:]
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp):
        return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return []
