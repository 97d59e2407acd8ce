"""Statements other than loops."""

from __future__ import annotations

import ast

from tack.frontend import syntax
from tack.frontend.branches import branch
from tack.frontend.context import Context, lowers
from tack.frontend.expressions import BINARY_OPERATORS, condition, operate
from tack.frontend.names import assign, place_of
from tack.frontend.printing import text_of
from tack.frontend.promotion import named
from tack.frontend.reductions import holds_accumulator, lower_update, separate_assignments
from tack.frontend.values import NONE, Scalar, Text, Value


@lowers(ast.Pass)
def _pass(cx: Context, node: ast.Pass) -> None:
    pass


@lowers(ast.Expr)
def _expression(cx: Context, node: ast.Expr) -> None:
    cx.evaluate(node.value)


@lowers(ast.Assign)
def _assign(cx: Context, node: ast.Assign) -> None:
    roots = (syntax.root_of(target) or "" for target in syntax.targets(node.targets))
    updates_reduction = any(holds_accumulator(cx.frame.names.get(root)) for root in roots)
    if updates_reduction and len(parts := separate_assignments(node)) > 1:
        cx.execute(parts)
    elif not lower_update(cx, node):
        value = cx.evaluate(node.value)
        for target in node.targets:
            if isinstance(target, ast.Subscript) and isinstance(node.value, ast.BoolOp):
                _assign_logical(cx, target, node.value, value)
            else:
                assign(cx, target, value)


def _assign_logical(cx: Context, target: ast.Subscript, source: ast.BoolOp, value: Value) -> None:
    """Store `flags[k] or test` as `|=` does, so that one iteration's False never replaces another's True."""
    place = place_of(cx, target)
    if ast.unparse(target) in map(ast.unparse, source.values) and isinstance(value, Scalar) and value.op.dtype.is_bool:
        value = operate(cx, "or" if isinstance(source.op, ast.Or) else "and", place.get().loaded(cx), value)
    place.set(value)


@lowers(ast.AnnAssign)
def _annotated_assign(cx: Context, node: ast.AnnAssign) -> None:
    if node.value:
        assign(cx, node.target, cx.evaluate(node.value))


@lowers(ast.AugAssign)
def _augmented_assign(cx: Context, node: ast.AugAssign) -> None:
    if not lower_update(cx, node):
        place = place_of(cx, node.target)
        old = place.get().loaded(cx)
        place.set(operate(cx, BINARY_OPERATORS[type(node.op)], old, cx.evaluate(node.value)))


@lowers(ast.If)
def _if(cx: Context, node: ast.If) -> None:
    first, *others = syntax.conjuncts(node.test)
    if node.orelse or not any(isinstance(inner, ast.Subscript) for inner in syntax.walk(others)):
        branch(cx, condition(cx, node.test), lambda: cx.execute(node.body), lambda: cx.execute(node.orelse))
        return
    # Nested, the body is plainly under each operand. The truth of one that loads would reach it only through a cell.
    rest = ast.copy_location(ast.BoolOp(ast.And(), others), node.test) if others[1:] else others[0]
    inner = ast.copy_location(ast.If(rest, node.body, []), node)
    branch(cx, condition(cx, first), lambda: cx.execute([inner]), lambda: None)


@lowers(ast.Return)
def _return(cx: Context, node: ast.Return) -> None:
    frame = cx.frame
    if any(loop.is_parallel for loop in frame.loops):
        raise cx.error(
            "'return' cannot leave a parallel loop, whose iterations have no order",
            "reduce into a local and return it after the loop, or loop over tack.serial(...)",
        )
    value = named(cx.evaluate(node.value)) if node.value else NONE
    frame.returns.append((cx.builder.placeholder(), value))
    if frame.loops:
        cx.emit("break")
    frame.live = False


@lowers(ast.Assert)
def _assert(cx: Context, node: ast.Assert) -> None:
    def fail() -> None:
        text = text_of(cx, cx.evaluate(node.msg)) if node.msg else Text.plain(f"assert {ast.unparse(node.test)}")
        cx.check(cx.const(False, holds.dtype), AssertionError, text.template, *text.values)

    if cx.debug:
        holds = condition(cx, node.test)
        branch(cx, holds, lambda: None, fail)
