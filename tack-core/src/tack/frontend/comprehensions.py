"""Comprehensions. A short one of constant length unrolls; any other generator becomes the loop that consumes it."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tack.frontend.branches import branch
from tack.frontend.context import Context, Frame, lowers
from tack.frontend.expressions import condition
from tack.frontend.iteration import MOST_WRITTEN_OUT, Iteration, iteration_of
from tack.frontend.names import assign, unpacked
from tack.frontend.serial_loops import jump
from tack.frontend.tensors import tensor_of
from tack.frontend.tuples import Tuple
from tack.frontend.values import Value, known
from tack.ir import Block, CompileError, is_access


class _RunTimeCondition(CompileError):
    """A comprehension cannot be unrolled, since which items it keeps is not known yet."""


@lowers(ast.ListComp)
def _list(cx: Context, node: ast.ListComp) -> Value:
    _refuse_walrus(cx, node)
    return tensor_of(cx, _unrolled(cx, node, cx.evaluate(node.generators[0].iter)))


@lowers(ast.GeneratorExp)
def _generator(cx: Context, node: ast.GeneratorExp) -> Value:
    _refuse_walrus(cx, node)
    iterable = cx.evaluate(node.generators[0].iter)
    if len(node.generators) > 1:
        return Tuple(tuple(_unrolled(cx, node, iterable)))
    count = known(iterable.length(cx))
    if count is not None and (count <= MOST_WRITTEN_OUT or not isinstance(iterable, Iteration)):
        attempt, location = cx.builder.placeholder(), cx.builder.location
        with contextlib.suppress(_RunTimeCondition), cx.builder.into(attempt):
            items = _unrolled(cx, node, iterable)
            # `any` and `all` may stop before an item that reads or writes memory, so a range's must wait.
            if node.generators[0].ifs or not isinstance(iterable, Iteration) or not _has_effects(attempt):
                return Tuple(tuple(items))
        attempt.items.clear()
        cx.builder.location = location
    return _lazy(cx, node, iteration_of(cx, iterable))


def _has_effects(block: Block) -> bool:
    return any(is_access(op) or op.code in ("print", "check") for op in block.freeze().walk())


def _refuse_walrus(cx: Context, node: ast.expr) -> None:
    if any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node)):
        raise cx.error("':=' is not supported inside a comprehension in a kernel", "use a 'for' loop")


@contextlib.contextmanager
def _inside(cx: Context, frame: Frame) -> Iterator[None]:
    """Lower a comprehension's parts in the frame that wrote it, without binding that frame's names."""
    cx.frames.append(frame)
    try:
        yield
    finally:
        cx.frames.pop()


def _unrolled(cx: Context, node: ast.ListComp | ast.GeneratorExp, iterable: Value) -> list[Value]:
    def items(iterable: Value, clause: ast.comprehension, *inner: ast.comprehension) -> Iterator[Value]:
        for item in unpacked(cx, iterable):
            assign(cx, clause.target, item)
            if all(cx.at(test, _constant_condition) for test in clause.ifs):
                yield from items(cx.evaluate(inner[0].iter), *inner) if inner else [cx.evaluate(node.elt)]

    with _inside(cx, replace(cx.frame, names=dict(cx.frame.names))):
        return list(items(iterable, *node.generators))


def _constant_condition(cx: Context, node: ast.expr) -> bool:
    holds = condition(cx, node).constant
    if holds is None:
        raise _RunTimeCondition(
            "this comprehension is unrolled, so its condition must be a constant", cx.location, "use a 'for' loop"
        )
    return bool(holds)


@dataclass(frozen=True, eq=False)
class _Filtered(Value):
    """An item that a generator may leave out. The loop that reads it goes on to the next one if so."""

    read: Callable[[], Value]

    def describe(self) -> str:
        return "an item of a generator with a condition, which only a loop or a reduction can take"

    def loaded(self, cx: Context) -> Value:
        return self.read()


@dataclass(frozen=True, eq=False)
class _Generator(Iteration):
    is_single_use = True


@dataclass(frozen=True, eq=False)
class _Filtering(_Generator):
    def length(self, cx: Context) -> Value:
        raise cx.error("a generator with a run-time condition has no length", "loop over it, or reduce it")

    def elements(self, cx: Context) -> None:
        return None


def _lazy(cx: Context, node: ast.GeneratorExp, source: Iteration) -> Iteration:
    (clause,), names, home = node.generators, dict(cx.frame.names), cx.frame
    source = source.flattened(cx)

    def read(at: Sequence[Value]) -> Value:
        item, frame = source.item_at(at).loaded(cx), replace(home, names=dict(names), live=True)
        with _inside(cx, frame):
            assign(cx, clause.target, item)
        for test in clause.ifs:
            with _inside(cx, frame):
                keeps = condition(cx, test)
            branch(cx, keeps, lambda: None, lambda: jump(cx, "continue", cx.frame.loops[-1].continues))
        with _inside(cx, frame):
            return cx.evaluate(node.elt)

    if clause.ifs or isinstance(source, _Filtering):
        return _Filtering(source.counts, lambda at: _Filtered(lambda: read(at)))
    return _Generator(source.counts, read)
