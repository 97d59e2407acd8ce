"""The generated function that a call of a kernel enters first."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

from tack.frontend.definition import Definition
from tack.ir import CompileError

_TEMPLATE = """\
def call({parameters}):
    try:
        matches = {conditions}
    except Exception:
        matches = False
    try:
        if matches:
            {body}
        return otherwise({arguments})
    except Exception as error:
        shorten_traceback(error)
        raise
"""
#: The modules whose errors say what is wrong with a call. Code that was generated for the host has no module.
_REPORTERS = ("tack.runtime.arguments", "tack.runtime.reading", "tack.runtime.reporting", "tack.runtime.staging", None)
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def parameter_names(function: types.FunctionType) -> tuple[list[str], list[str]]:
    """Return a function's parameters as they are written, and as its code holds them, with `*args` after keywords."""
    code = function.__code__
    named = code.co_argcount + code.co_kwonlyargcount
    held = list(code.co_varnames[: named + (code.co_flags & _STARRED).bit_count()])
    written = held.copy()
    if code.co_flags & inspect.CO_VARARGS:
        written.insert(code.co_argcount, written.pop(named))
    return written, held


class Entrance:
    """A generated function of a kernel's arguments. As made here it recognizes nothing, and only binds them."""

    def __init__(self, definition: Definition) -> None:
        self._function = definition.py_func
        self._written, self._held = parameter_names(self._function)
        self._names: dict[str, Any] = {"shorten_traceback": _shorten_traceback}
        self._conditions: list[str] = []
        self._body = ["pass"]

    def positional(self, otherwise: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function as one that takes an argument for each parameter, in their written order."""
        code = self._code(self._written).replace()
        return types.FunctionType(code, {**self._names, "otherwise": otherwise})

    def public(self, otherwise: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function with the kernel's own signature, so that Python itself binds keywords and defaults."""
        own, generated = self._function.__code__, self._code(self._held)
        # The parameters get the user's names only now, so that no name of theirs can capture one of ours.
        code = generated.replace(
            co_name=own.co_name,
            co_qualname=own.co_qualname,
            co_argcount=own.co_argcount,
            co_posonlyargcount=own.co_posonlyargcount,
            co_kwonlyargcount=own.co_kwonlyargcount,
            co_flags=generated.co_flags | own.co_flags & _STARRED,
            co_varnames=(*self._held, *generated.co_varnames[len(self._held) :]),
        )
        function = types.FunctionType(code, {**self._names, "otherwise": otherwise}, None, self._function.__defaults__)
        function.__kwdefaults__ = self._function.__kwdefaults__
        return function

    def _code(self, order: Sequence[str]) -> types.CodeType:
        return _compiled(
            _TEMPLATE.format(
                parameters=", ".join(f"a{self._written.index(name)}" for name in order),
                conditions=" and ".join(self._conditions) or "False",
                body="\n            ".join(self._body),
                arguments=", ".join(f"a{position}" for position in range(len(order))),
            )
        )


def _shorten_traceback(error: Exception) -> None:
    """Make an error that is about the user's kernel or arguments end at their call. Any other keeps Tack's frames."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if isinstance(error, CompileError) or (last and last.tb_frame.f_globals.get("__name__") in _REPORTERS):
        error.__traceback__ = None


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> types.CodeType:
    module = compile(source, "<tack call>", "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, types.CodeType))
