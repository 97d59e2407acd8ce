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
from tack.frontend.values import NONE, Text
from tack.ir import is_access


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
    elif not (lower_update(cx, node) or _lower_spelt_out_update(cx, node)):
        value = cx.evaluate(node.value)
        for target in node.targets:
            assign(cx, target, value)


def _lower_spelt_out_update(cx: Context, node: ast.Assign) -> bool:
    """Lower `a[f(i)] = a[f(i)] + v` with one index, or the two calls would hide that it is an update."""
    target = node.targets[0]
    if len(node.targets) > 1 or not isinstance(target, ast.Subscript) or not syntax.may_branch(target):
        return False
    twins = syntax.sure_occurrences(target, node.value)
    if not twins:
        return False
    attempt, names = cx.builder.placeholder(), dict(cx.frame.names)
    with cx.builder.into(attempt):
        place = place_of(cx, target)
        cx.frame.places.update(dict.fromkeys(twins, place.get))
        value = cx.evaluate(node.value)
    for twin in twins:
        del cx.frame.places[twin]
    # With an effect, how often and when the index is computed would show.
    if any(op.code == "print" or (is_access(op) and op.code != "load") for op in attempt.freeze().walk()):
        attempt.items.clear()
        cx.frame.names = names
        return False
    place.set(value)
    return True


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
    branch(cx, condition(cx, node.test), lambda: cx.execute(node.body), lambda: cx.execute(node.orelse))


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
