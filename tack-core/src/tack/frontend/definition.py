"""Python functions that Tack may compile."""

from __future__ import annotations

import functools
import inspect
import linecache
import types
from collections.abc import Callable
from typing import Any


class Definition:
    """A Python function, with the text of its file as it was when the function was decorated."""

    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        plain = function.py_func if isinstance(function, Definition) else inspect.unwrap(function)
        if not isinstance(plain, types.FunctionType):
            raise TypeError(f"Tack compiles functions written with 'def', not a {type(function).__name__}")
        functools.update_wrapper(self, plain)
        #: The plain function.
        self.py_func = plain
        if isinstance(function, Definition):
            self.file_lines: list[str] = function.file_lines
        else:
            linecache.checkcache(plain.__code__.co_filename)
            self.file_lines = linecache.getlines(plain.__code__.co_filename, plain.__globals__)


class Func(Definition):
    """A function that kernels may call, and that Python can call too."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the plain function."""
        return self.py_func(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<tack.func {self.py_func.__qualname__}>"


def func(function: Callable[..., Any]) -> Func:
    """Let kernels call a function. It is inlined, and typed afresh, at each call."""
    return Func(function)
