"""Loops that run in order, and the locals that they carry from one iteration to the next."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence

from tack.frontend import syntax
from tack.frontend.arrays import View
from tack.frontend.branches import branch, skip_rest_if_returned
from tack.frontend.context import Context, Edge, Loop, Names, lowers
from tack.frontend.expressions import condition
from tack.frontend.iteration import Iteration
from tack.frontend.merging import Cells, join_all, loosened, merge_guarded, unless_unusable
from tack.frontend.names import assign
from tack.frontend.promotion import convert
from tack.frontend.reductions import holds_accumulator
from tack.frontend.tensors import Tensor
from tack.frontend.values import Guarded, Scalar, Unusable, Value, known, same
from tack.ir import Block, boolean, i64

MOST_NESTED_LOOPS = 32


def changed_names(node: syntax.LoopNode, names: Names) -> list[str]:
    """Return the locals that a loop assigns. Storing into an array leaves the name that holds it unchanged."""
    changed = {}
    updated = {inner.target for inner in syntax.walk(node.body) if isinstance(inner, ast.AugAssign)}
    for target in syntax.targets(syntax.repeated(node)):
        name = syntax.root_of(target)
        held = names.get(name or "")
        held = held.value if isinstance(held, Guarded) else held
        rebinds = isinstance(target, ast.Name) and not (target in updated and isinstance(held, View))
        if name and (rebinds or isinstance(held, Tensor)):
            changed[name] = True
    return list(changed)


def index_names(target: ast.expr, count: int) -> list[str]:
    """Name a loop's indices after the user's variables, for people who read the IR."""
    entries = target.elts if isinstance(target, ast.Tuple) else [target]
    names = [entry.id for entry in entries if isinstance(entry, ast.Name)]
    return names if len(names) == count else ["index"] * count


@lowers(ast.While)
def _while(cx: Context, node: ast.While) -> None:
    @contextlib.contextmanager
    def start(read_locals: Callable[[], None], endings: list[Edge]) -> Iterator[None]:
        with cx.builder.loop():
            read_locals()
            # With a way out for each operand of `and`, the body is plainly under each one's condition.
            for test in syntax.conjuncts(node.test):
                if cx.frame.live:
                    branch(cx, condition(cx, test), lambda: None, lambda: jump(cx, "break", endings))
            yield

    _SerialLoop(cx, node, start).lower()


def lower_for(cx: Context, node: ast.For, iteration: Iteration) -> None:
    """Lower a `for` that runs in order."""
    if syntax.jumps(node.body) & {ast.Break, ast.Return}:
        iteration = iteration.flattened(cx)  # `break` leaves one loop of the IR.
    counts = [convert(cx, count, i64) for count in iteration.counts]

    @contextlib.contextmanager
    def start(read_locals: Callable[[], None], endings: list[Edge]) -> Iterator[None]:
        with contextlib.ExitStack() as nest:
            pairs = zip(counts, index_names(node.target, len(counts)), strict=True)
            indices = [Scalar(nest.enter_context(cx.builder.counted(*pair)), weak=True) for pair in pairs]
            read_locals()
            assign(cx, node.target, iteration.item_at(indices).loaded(cx))
            yield

    _SerialLoop(cx, node, start, sure_to_run=all((known(count) or 0) > 0 for count in iteration.counts)).lower()


@lowers(ast.Break)
def _break(cx: Context, node: ast.Break) -> None:
    if cx.frame.loops[-1].is_parallel:
        raise cx.error(
            "'break' cannot leave a parallel loop, whose iterations have no order",
            "skip an iteration with 'continue', or loop over tack.serial(...)",
        )
    jump(cx, "break", cx.frame.loops[-1].breaks)


@lowers(ast.Continue)
def _continue(cx: Context, node: ast.Continue) -> None:
    jump(cx, "continue", cx.frame.loops[-1].continues)


def jump(cx: Context, code: str, edges: list[Edge]) -> None:
    """End the current path with `break` or `continue`, and add it to a loop's edges of that kind."""
    edges.append(cx.edge())
    cx.emit(code)
    cx.frame.live = False


class _SerialLoop:
    """Lowers one loop. The types of its carried locals depend on its body, so it tries until they stop widening.

    `start` opens the loop and begins an iteration. It takes a function that reads the carried locals,
    and a list for the paths on which a `while` ends.
    """

    def __init__(
        self,
        cx: Context,
        node: syntax.LoopNode,
        start: Callable[[Callable[[], None], list[Edge]], contextlib.AbstractContextManager[None]],
        sure_to_run: bool = False,
    ) -> None:
        self._cx, self._node, self._start, self._sure_to_run = cx, node, start, sure_to_run
        self._before = cx.builder.placeholder()
        self._entry = cx.edge()
        names = self._entry.names
        self._changed = [name for name in changed_names(node, names) if not holds_accumulator(names.get(name))]
        self._layouts: Names = {
            name: unless_unusable([], loosened, cx, names[name], True)
            for name in self._changed
            if name in names and _is_carried(node, name, names[name])
        }
        self._loop = Loop()
        self._endings: list[Edge] = []
        self._cells: dict[str, Cells] = {}

    def lower(self) -> None:
        cx, frame = self._cx, self._cx.frame
        if len(frame.loops) >= MOST_NESTED_LOOPS:
            raise cx.error(f"loops are nested more than {MOST_NESTED_LOOPS} deep")
        returns, warnings = len(frame.returns), len(cx.warnings)
        attempt = cx.builder.placeholder()
        while True:
            with cx.builder.into(attempt):
                self._attempt()
            if not self._widen():
                break
            attempt.items.clear()
            del frame.returns[returns:], cx.warnings[warnings:]
        for edge in self._edges:
            with cx.builder.into(edge.block):
                for name, cells in self._cells.items():
                    cells.store(edge.names[name])
        frame.live = bool(self._loop.breaks or self._endings) or isinstance(self._node, ast.For)
        if len(frame.returns) > returns and (frame.live or frame.loops):
            self._pass_returns_on()
        if frame.live:
            self._leave()

    @property
    def _edges(self) -> list[Edge]:
        return [*self._loop.continues, *self._loop.breaks, *self._endings]

    def _attempt(self) -> None:
        cx, frame, entry = self._cx, self._cx.frame, self._entry.names
        usable = {name: layout for name, layout in self._layouts.items() if not isinstance(layout, Unusable)}
        self._cells = {name: Cells(cx, layout, name, entry[name]) for name, layout in usable.items()}
        self._loop, self._endings = Loop(), []
        frame.loops.append(self._loop)
        with self._start(self._read_locals, self._endings):
            cx.execute(self._node.body)
            if frame.live:
                self._loop.continues.append(cx.edge())
        frame.loops.pop()

    def _read_locals(self) -> None:
        """Give the names what they hold between two iterations."""
        frame = self._cx.frame
        kept = {name: value for name, value in self._entry.names.items() if name not in self._changed}
        frame.names = kept | self._layouts | {name: cells.load() for name, cells in self._cells.items()}
        frame.live = True

    def _widen(self) -> bool:
        """Make room in each layout for what the body brings back, and tell whether any had to change."""
        before = dict(self._layouts)
        for name in self._cells:
            values = [before[name], *(edge.names[name] for edge in self._edges)]
            self._layouts[name] = unless_unusable(values, join_all, self._cx, values)
        return not all(same(before[name], self._layouts[name]) for name in self._cells)

    def _pass_returns_on(self) -> None:
        if self._cx.frame.live:
            skip_rest_if_returned(self._cx)
        else:
            self._cx.emit("break")

    def _leave(self) -> None:
        cx, frame, breaks = self._cx, self._cx.frame, self._loop.breaks
        is_counted = isinstance(self._node, ast.For)
        can_end = is_counted or bool(self._endings)
        # The edges that must all assign a new local, for it to be sure to have a value when the loop ends unbroken.
        endings = (
            self._endings if not is_counted else self._loop.continues if self._sure_to_run else [Edge(Block(), {})]
        )
        self._read_locals()
        names, born = frame.names, self._locals_born_inside()

        def arrive(edges: Sequence[Edge], then: Sequence[ast.stmt]) -> None:
            frame.names = names | {name: _certain(name, value, edges) for name, value in born.items()}
            cx.execute(then)

        if not (self._node.orelse and breaks and can_end):
            arrive([*breaks, *endings], self._node.orelse if can_end else [])
            return
        with cx.builder.into(self._before):
            broke = cx.emit("var", cx.const(False, boolean), name="broke")
        for edge in breaks:
            with cx.builder.into(edge.block):
                cx.emit("set", broke, cx.const(True, boolean))
        branch(cx, cx.emit("get", broke), lambda: arrive(breaks, []), lambda: arrive(endings, self._node.orelse))

    def _locals_born_inside(self) -> Names:
        """Bring out the locals that had no sure value before the loop, if something outside it reads them."""
        cx = self._cx
        read_outside = cx.frame.source.reads - syntax.reads(syntax.repeated(self._node))
        born = {}
        for name in self._changed:
            earlier = [self._entry] if isinstance(self._entry.names.get(name), Guarded) else []
            arrivals = [(edge.block, edge.names[name]) for edge in earlier + self._edges if name in edge.names]
            if name not in self._layouts and name in read_outside and arrivals:
                values = [value for _, value in arrivals]
                born[name] = unless_unusable(values, merge_guarded, cx, self._before, arrivals, name)
        return born


def _is_carried(node: syntax.LoopNode, name: str, value: Value) -> bool:
    return syntax.reads_first(node, name) if isinstance(value, Guarded) else not isinstance(value, Unusable)


def _certain(name: str, value: Value, edges: Sequence[Edge]) -> Value:
    assigned = all(name in edge.names and not isinstance(edge.names[name], Guarded) for edge in edges)
    return value.value if isinstance(value, Guarded) and assigned else value
