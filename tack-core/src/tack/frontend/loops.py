"""The `for` statement: unrolled over a tuple, parallel, or in order."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tack.frontend import intrinsics, syntax
from tack.frontend.context import Context, Loop, lowers
from tack.frontend.iteration import MOST_WRITTEN_OUT, Iteration, iteration_of
from tack.frontend.merging import join_all, unless_unusable
from tack.frontend.names import assign, outer_object
from tack.frontend.promotion import convert
from tack.frontend.reductions import CARRIED, Accumulator, accumulators
from tack.frontend.serial_loops import changed_names, index_names, lower_for
from tack.frontend.values import Scalar, Unusable, Value
from tack.ir import Block, i64, parameter
from tack.ir.ops.workgroups import needs_workgroup

_PRIVATE = Unusable(
    "was assigned by the iterations of a parallel loop, which have no last one",
    "give it a value before the loop and only update it, as in found |= test; or loop over tack.serial(...)",
)


class MarkedParallel(Exception):
    """The kernel turns out to use `tack.parallel`, so it must be lowered again with its other loops serial."""


def marks_parallel(cx: Context) -> bool:
    """Tell whether the function that is being lowered names `tack.parallel`."""
    calls = (node for node in syntax.walk(cx.frame.source.tree.body) if isinstance(node, ast.Call))
    return any(outer_object(cx, call.func) is intrinsics.parallel for call in calls)


@lowers(ast.For)
def _for(cx: Context, node: ast.For) -> None:
    iterable = cx.evaluate(node.iter)
    items = None if isinstance(iterable, Iteration) else iterable.elements(cx)
    if items is not None and _unrolls(cx, node, items):
        _unroll(cx, node, items)
        return
    iteration = cx.at(node.iter, lambda cx, _: iteration_of(cx, iterable))
    if _is_parallel(cx, iteration):
        _lower_parallel(cx, node, iteration)
    else:
        lower_for(cx, node, iteration)


def _unrolls(cx: Context, node: ast.For, items: Sequence[Value]) -> bool:
    if items and syntax.jumps(node.body) & {ast.Break, ast.Continue}:
        return False
    return len(items) <= MOST_WRITTEN_OUT or isinstance(unless_unusable([], join_all, cx, items), Unusable)


def _unroll(cx: Context, node: ast.For, items: Sequence[Value]) -> None:
    frame = cx.frame
    default, frame.parallel_by_default = frame.parallel_by_default, False
    for item in items:
        if frame.live:
            assign(cx, node.target, item)
            cx.execute(node.body)
    frame.parallel_by_default = default
    cx.execute(node.orelse)


def _is_parallel(cx: Context, iteration: Iteration) -> bool:
    if iteration.order == "parallel" and not cx.explicit:
        raise MarkedParallel
    if iteration.order == "default":
        return cx.frame.parallel_by_default and not cx.frame.loops
    return iteration.order != "serial" and not cx.in_parallel


def _lower_parallel(cx: Context, node: ast.For, iteration: Iteration) -> None:
    frame, builder = cx.frame, cx.builder
    counts = [convert(cx, count, i64) for count in iteration.counts]
    outer = frame.names
    changed = changed_names(node, outer)
    reductions = accumulators(cx, node, changed)
    before = builder.placeholder()
    body = Block(tuple(parameter(name, i64, cx.location) for name in index_names(node.target, len(counts))))
    attributes: dict[str, int] = {"scheduled": True} if cx.is_scheduled else {}
    builder.nest("parallel", counts, [body], attributes)
    frame.names = outer | {name: CARRIED for name in changed if name in outer} | reductions
    frame.loops.append(Loop(is_parallel=True))
    cx.in_parallel = True
    with builder.into(body):
        assign(cx, node.target, iteration.item_at([Scalar(index, weak=True) for index in body.params]).loaded(cx))
        cx.execute(node.body)
    cx.in_parallel = False
    frame.loops.pop()
    if any(map(needs_workgroup, body.freeze().walk())):
        attributes["workgroup"] = cx.workgroup

    def finished(part: Value) -> Value:
        assert isinstance(part, Accumulator)
        return part.result(cx, before)

    results = {name: reduction.map(finished) for name, reduction in reductions.items()}
    frame.names, frame.live = outer | dict.fromkeys(changed, _PRIVATE) | results, True
    cx.execute(node.orelse)
