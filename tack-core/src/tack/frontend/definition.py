"""Python functions that Tack may compile."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import sys
import types
import typing
from collections.abc import Callable
from typing import Any, Self, SupportsIndex

import numpy as np

from tack.ir import DType, as_dtype
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP


class Definition:
    """A Python function, with the text of its file as it was when the function was decorated."""

    __name__: str
    #: How many iterations make a group, in a kernel's loops that use workgroups.
    workgroup = DEFAULT_WORKGROUP
    #: Whether its writer has already divided long rows among threads, as a graph's has.
    is_scheduled = False

    def __init__(self, function: Callable[..., Any]) -> None:
        plain = function.py_func if isinstance(function, Definition) else inspect.unwrap(function)
        if not isinstance(plain, types.FunctionType):
            raise TypeError(f"Tack compiles functions written with 'def', not a {type(function).__name__}")
        functools.update_wrapper(self, plain)  # type: ignore[arg-type]  # Each subclass is callable.
        #: The plain function.
        self.py_func = plain
        self.file_name = plain.__code__.co_filename
        if isinstance(function, Definition):
            self.file_lines: list[str] = function.file_lines
        else:
            linecache.checkcache(self.file_name)
            self.file_lines = linecache.getlines(self.file_name, plain.__globals__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Cloudpickle leaves a code's file out, and errors must name it.
        self.py_func.__code__ = self.py_func.__code__.replace(co_filename=self.file_name)

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # As a function is its own copy, and so keeps its variants.

    __copy__ = __deepcopy__

    @property
    def is_importable(self) -> bool:
        """Whether another process would find it by its module and name, so that it can pickle as those."""
        function = self.py_func
        found: Any = sys.modules.get(function.__module__) if function.__module__ != "__main__" else None
        for name in function.__qualname__.split("."):
            found = getattr(found, name, None)
        return found is self

    @functools.cached_property
    def result_types(self) -> Any:
        """What the return annotation converts to: a DType, `int`, `float`, a tuple of such, or None for nothing."""
        annotation = self.py_func.__annotations__.get("return")
        if isinstance(annotation, str):
            with contextlib.suppress(NameError, AttributeError, SyntaxError):
                annotation = eval(annotation, self.py_func.__globals__)
        return _result_types(annotation)


def _result_types(annotation: Any) -> Any:
    if annotation is int or annotation is float:
        return annotation
    if isinstance(annotation, tuple) or typing.get_origin(annotation) is tuple:
        items = typing.get_args(annotation) or annotation
        return _result_types(items[0]) if items[1:] == (...,) else tuple(map(_result_types, items))
    annotation = getattr(annotation, "scalar", annotation)  # A vector's type converts each component.
    if isinstance(annotation, DType | np.dtype | type):
        with contextlib.suppress(TypeError):
            return as_dtype(annotation)
    return None


class Func(Definition):
    """A function that kernels may call, and that Python can call too."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the plain function."""
        return self.py_func(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return self.py_func.__qualname__ if self.is_importable else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<tack.func {self.py_func.__qualname__}>"


def func(function: Callable[..., Any]) -> Func:
    """Let kernels call a function. It is inlined, and typed afresh, at each call."""
    return Func(function)
