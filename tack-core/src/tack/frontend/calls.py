"""What a kernel can call: functions, which are inlined, and the built-in ones, which are registered here."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tack.frontend import syntax
from tack.frontend.captures import Path, Step
from tack.frontend.context import Context, Frame, Names
from tack.frontend.definition import Definition, Func
from tack.frontend.merging import merge
from tack.frontend.promotion import named
from tack.frontend.source import source_of
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Value
from tack.ir import CompileError, boolean

MOST_NESTED_CALLS = 40
#: A function written in Tack, or one that takes a context and the call's values and emits the ops itself.
Implementation = TypeVar("Implementation", bound=Callable[..., Any])

_BUILT_IN: dict[Hashable, Callable[..., Any]] = {}
_METHODS: dict[tuple[type[Value], str], Callable[..., Any]] = {}


def implements(*functions: Hashable) -> Callable[[Implementation], Implementation]:
    """Register what calling some Python functions does in a kernel."""

    def register(implementation: Implementation) -> Implementation:
        _BUILT_IN.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def method(owner: type[Value], *names: str) -> Callable[[Implementation], Implementation]:
    """Register a method of one kind of value."""

    def register(implementation: Implementation) -> Implementation:
        _METHODS.update({(owner, name): implementation for name in names})
        return implementation

    return register


def built_in(function: object) -> Value | None:
    """Return what a Python function stands for, if the language knows it."""
    implementation = _BUILT_IN.get(function) if isinstance(function, Hashable) else None
    return _callable(getattr(function, "__name__", ""), implementation, ()) if implementation else None


def has_method(owner: Value, name: str) -> bool:
    """Tell whether a value has a built-in method."""
    return (type(owner), name) in _METHODS


def method_of(owner: Value, name: str) -> Value:
    """Return a built-in method, bound to a value."""
    return _callable(name, _METHODS[type(owner), name], (owner,))


def call(cx: Context, function: Func, *arguments: Value) -> Value:
    """Inline one of Tack's own functions."""
    return Function(function, None).call(cx, arguments, {})


def _callable(name: str, implementation: Callable[..., Any], bound: tuple[Value, ...]) -> Value:
    if isinstance(implementation, Func):
        return Function(implementation, None, bound)
    return BuiltIn(name, implementation, bound)


@dataclass(frozen=True)
class BuiltIn(Value):
    """A function that the frontend lowers itself. `bound` are its first arguments."""

    name: str
    lower: Callable[..., Value]
    bound: tuple[Value, ...] = ()
    stays_in_region = True

    def describe(self) -> str:
        """Give the name."""
        return f"the function '{self.name}'"

    def call(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        """Check the number of arguments, and lower the call."""
        try:
            _signature(self.lower).bind(cx, *self.bound, *arguments, **keywords)
        except TypeError as error:
            raise cx.error(f"wrong arguments for '{self.name}' in a kernel: {error}") from None
        return self.lower(cx, *self.bound, *arguments, **keywords)


_signature = functools.lru_cache(maxsize=512)(inspect.signature)


@dataclass(frozen=True, eq=False)
class Function(Value):
    """A `tack.func`, found at `path`. `bound` are its first arguments."""

    definition: Definition
    path: Path | None
    bound: tuple[Value, ...] = ()

    def describe(self) -> str:
        """Give the name."""
        return f"the function '{self.definition.__name__}'"

    def call(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        """Inline the function."""
        name = self.definition.__name__
        if len(cx.frames) > MOST_NESTED_CALLS:
            raise cx.error(f"calls are nested more than {MOST_NESTED_CALLS} deep", "merge some of the functions")
        signature = inspect.signature(self.definition.py_func)
        try:
            given = signature.bind(*self.bound, *arguments, **keywords).arguments
        except TypeError as error:
            raise cx.error(f"wrong arguments for '{name}': {error}") from None
        names = {name: self._argument(cx, parameter, given) for name, parameter in signature.parameters.items()}
        subjects = _subjects(names)
        if any(frame.definition is self.definition and frame.subjects == subjects for frame in cx.frames):
            raise cx.error(f"'{name}' calls itself, and a kernel cannot recurse", "rewrite it as a loop")
        return inline(cx, self.definition, self.path, names)

    def _argument(self, cx: Context, parameter: inspect.Parameter, given: Mapping[str, Any]) -> Value:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            return named(Tuple(given.get(parameter.name, ()))) if parameter.kind is parameter.VAR_POSITIONAL else NONE
        if parameter.name in given:
            return named(given[parameter.name])
        return cx.capture(self.definition, self.path, Step("default", parameter.name))

    @property
    def subject(self) -> object:
        """The function, and what it is bound to."""
        return self.definition, *(value.subject for value in self.bound)

    @property
    def parts(self) -> tuple[Value, ...]:
        """The bound arguments."""
        return self.bound

    @property
    def form(self) -> object:
        """The function, and how it was found."""
        return self.definition, self.path, len(self.bound)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the bound arguments."""
        return Function(self.definition, self.path, tuple(parts))


def _subjects(names: Names) -> list[object]:
    """Return the functions and objects that a call works on. On other ones, a function's call of itself may end."""
    return [value.subject for value in names.values() if value.subject is not None]


def inline(cx: Context, definition: Definition, path: Path | None, names: Names, is_kernel: bool = False) -> Value:
    """Lower a function's body here, with values for its parameters, and give what it returns."""
    builder = cx.builder
    try:
        source = source_of(definition)
    except CompileError as error:
        raise cx.error(error.message, error.hint) from None
    before, start = builder.placeholder(), builder.block
    returned = cx.emit("var", cx.const(False, boolean), name="returned")
    frame = Frame(definition, source, path, builder.location, names, returned, _subjects(names))
    frame.parallel_by_default = is_kernel and not cx.explicit
    cx.frames.append(frame)
    cx.at(source.tree, _lower_body)
    ends_here, builder.block = builder.block is start, start
    cx.frames.pop()
    if not frame.returns or (len(frame.returns) == 1 and ends_here and frame.returns[0][0] in reversed(start.items)):
        return frame.returns[0][1] if frame.returns else NONE
    for block, _ in frame.returns:
        with builder.into(block):
            cx.emit("set", returned, cx.const(True, boolean))
    try:
        return merge(cx, before, frame.returns, definition.__name__, nested=True)
    except CompileError as error:
        returns = [node for node in syntax.walk([source.tree]) if isinstance(node, ast.Return)]
        location = frame.locate(returns[-1])
        hint = "return the same kind of value on every path, and end each path with a 'return'"
        raise CompileError(f"'{definition.__name__}' returns {error.message}", location, hint) from None


def _lower_body(cx: Context, tree: ast.FunctionDef) -> None:
    if tree.args.kwarg:
        raise cx.error(f"'**{tree.args.kwarg.arg}' is not supported in a kernel", "name each parameter")
    cx.execute(tree.body)
    if cx.frame.live:
        cx.frame.returns.append((cx.builder.placeholder(), NONE))
