"""The state of one lowering, and the dispatch from each kind of syntax to the function that lowers it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tack.frontend.captures import Captures, Path
from tack.frontend.definition import Definition
from tack.frontend.source import Source
from tack.frontend.values import Value
from tack.ir import Block, Builder, CompileError, DType, Location, Op, fold
from tack.ir.journal import escaped
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP

#: How many statements and expressions a kernel may have, once its functions are inlined and its tuples unrolled.
MOST_NODES = 100_000

Names = dict[str, Value]
Handler = TypeVar("Handler", bound=Callable[..., Any])
_HANDLERS: dict[type[ast.AST], Callable[..., Any]] = {}


def lowers(*kinds: type[ast.AST]) -> Callable[[Handler], Handler]:
    """Register a function of a context and a node as the way to lower some kinds of syntax."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


class Edge(NamedTuple):
    """One path into a merge: what the names hold at its end, and a spot there for the ops that hand them over."""

    block: Block
    names: Names


@dataclass
class Loop:
    """The paths that leave the body of a loop."""

    is_parallel: bool = False
    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)


@dataclass
class Frame:
    """One call of a function that is being inlined, or the kernel itself."""

    definition: Definition
    source: Source
    #: How the user's program reaches this function. Tack's own functions have none.
    path: Path | None
    caller: Location | None
    names: Names
    #: The cell that tells whether the function has returned.
    returned: Op
    subjects: list[object] = field(default_factory=list)
    returns: list[tuple[Block, Value]] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    #: Whether control can reach the point that is being lowered.
    live: bool = True
    #: Whether a loop over a range here is parallel without saying so.
    parallel_by_default: bool = False

    def locate(self, node: ast.expr | ast.stmt) -> Location:
        """Return where some syntax is. Inside one of Tack's own functions, that is the user's call of it."""
        return self.source.locate(node, self.caller) if self.path or not self.caller else self.caller


class Context:
    """All that lowering a kernel needs and gathers."""

    def __init__(self, kernel_float: DType, debug: bool, capture: Callable[..., Value]) -> None:
        self.builder = Builder()
        self.float = kernel_float
        self.debug = debug
        #: Takes an object, its path and a step, and gives the value that the step leads to.
        self.capture = functools.partial(capture, self)
        self.frames: list[Frame] = []
        self.captures: Captures = {}
        self.warnings: list[tuple[Location, str]] = []
        self.in_parallel = False
        #: Whether the kernel uses `tack.parallel`, which makes its other loops serial.
        self.explicit = False
        self.workgroup = DEFAULT_WORKGROUP
        self.is_scheduled = False
        #: The start of the function, which every path can see.
        self.top = self.builder.placeholder()
        self._constants: dict[tuple[DType, str], Op] = {}
        self._nodes = 0

    @property
    def frame(self) -> Frame:
        """The innermost call."""
        return self.frames[-1]

    @property
    def location(self) -> Location:
        """The syntax that is being lowered."""
        assert self.builder.location is not None
        return self.builder.location

    def error(self, message: str, hint: str | None = None) -> CompileError:
        """Make an error that points at the syntax that is being lowered."""
        return CompileError(message, self.builder.location, hint)

    def const(self, value: Any, dtype: DType) -> Op:
        """Return a constant. All stand at the top of the function, so that every path can use them."""
        key = dtype, repr(value)
        if key not in self._constants:
            with self.builder.into(self.top):
                self._constants[key] = self.builder.const(value, dtype)
        return self._constants[key]

    def emit(self, code: str, *args: Op, type: DType | None = None, **attrs: Any) -> Op:
        """Add an op. One on constants gives a constant, so that a branch on it can be dropped."""
        op = self.builder.emit(code, *args, type=type, **attrs)
        # A division by zero stays, for debug mode to report.
        value = None if code in ("floordiv", "mod") and args[1].constant == 0 else fold(op, args)
        if value is None:
            return op
        self.builder.block.items.pop()
        return self.const(value, op.dtype)

    def cast(self, op: Op, dtype: DType) -> Op:
        """Convert a scalar to any type."""
        if op.type is dtype:
            return op
        return self.emit("to_int" if op.dtype.is_float and dtype.is_integer else "cast", op, type=dtype)

    def check(self, condition: Op, error: type[Exception], template: str, *values: Op) -> None:
        """Have the call raise an error that names this line, unless a condition is true."""
        if condition.constant is not True:
            place = escaped(str(self.location))
            self.emit("check", condition, *values, error=error.__name__, text=f"{place}: {template}")

    def edge(self) -> Edge:
        """Mark this point as the end of a path."""
        return Edge(self.builder.placeholder(), dict(self.frame.names))

    def at(self, node: ast.expr | ast.stmt, handler: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function of a context and a node, with that node as the place of its ops and errors."""
        builder, frame = self.builder, self.frame
        outer, builder.location = builder.location, frame.locate(node)
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise self.error(
                f"the kernel has over {MOST_NODES:,} expressions once its functions are inlined",
                "split it into several kernels, or turn repeated calls into loops",
            )
        result = handler(self, node, *arguments)
        builder.location = outer
        return result

    def reference(self, node: ast.expr) -> Value:
        """Lower an expression, but leave an element of an array unread."""
        value: Value = self.at(node, _HANDLERS.get(type(node), _refuse))
        return value

    def evaluate(self, node: ast.expr) -> Value:
        """Lower an expression."""
        value: Value = self.at(node, _evaluate)
        return value

    def execute(self, statements: Iterable[ast.stmt]) -> None:
        """Lower statements, for as long as control can reach them. The rest may go into a block nested in this one."""
        frame = self.frame
        for statement in statements:
            if not frame.live:
                break
            self.at(statement, _HANDLERS.get(type(statement), _refuse))


def _evaluate(cx: Context, node: ast.expr) -> Value:
    value: Value = _HANDLERS.get(type(node), _refuse)(cx, node)
    return value.loaded(cx)


_OUTSIDE = "move it out of the kernel"
_REFUSALS: dict[tuple[type[ast.AST], ...], tuple[str, str]] = {
    (ast.Try, ast.TryStar): ("'try'", "test for the bad case with 'if'"),
    (ast.Raise,): ("'raise'", "use 'assert', which debug mode checks"),
    (ast.With, ast.AsyncWith): ("'with'", _OUTSIDE),
    (ast.Match,): ("'match'", "use 'if' and 'elif'"),
    (ast.Import, ast.ImportFrom): ("'import'", _OUTSIDE),
    (ast.Global, ast.Nonlocal): ("assigning to an outer name", "return the value, or store it in an array"),
    (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda): ("defining a function", f"{_OUTSIDE}, as a @tack.func"),
    (ast.ClassDef,): ("defining a class", _OUTSIDE),
    (ast.Dict, ast.DictComp): ("a dict", "use a tuple or an array"),
    (ast.Set, ast.SetComp): ("a set", "use a tuple or an array"),
    (ast.Yield, ast.YieldFrom): ("'yield'", "store the values in an array"),
    (ast.Delete,): ("'del'", "leave it out"),
}


def _refuse(cx: Context, node: ast.AST) -> None:
    for kinds, (what, hint) in _REFUSALS.items():
        if isinstance(node, kinds):
            raise cx.error(f"{what} is not supported in a kernel", hint)
    raise cx.error("this syntax is not supported in a kernel", _OUTSIDE)
