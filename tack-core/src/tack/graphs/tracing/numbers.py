"""The stand-in for a number that has changed from one call to another, so that each new value needs no new trace.

Its arithmetic is done on the host, and the guards repeat it at each call. Whatever else the function learns about it,
such as the outcome of a comparison or the value itself, becomes a condition for using the trace.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.graphs.tracing.trace import current_trace
from tack.runtime.fingerprints import is_same

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_OTHER_OPERATORS = ("lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "invert")
#: Python insists on a real object from these.
_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "index": operator.index,
    "int": int,
    "float": float,
    "complex": complex,
    "hash": hash,
    "repr": repr,
    "str": str,
    "format": format,
    "array": np.array,
}
_ROUNDINGS: dict[str, Callable[..., Any]] = {
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "bool": bool,
}


def may_vary(value: object) -> bool:
    """Tell whether a value is a number for which a `Number` can stand."""
    return type(value) in (int, float) or issubclass(type(value), np.integer | np.floating)


class Number:
    """A number that is `value` in the traced call, and that the guards call `name`."""

    __slots__ = ("name", "value")

    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = value
        guards = current_trace().guards
        guards.require(f"type({name}) is {guards.constant(type(value))}")

    @property  # type: ignore[misc]  # This is what `isinstance` goes by.
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(pinned(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(hasattr(type(each), "is_traced") for each in (*inputs, *keywords.get("out", ()))):
            return NotImplemented
        if method == "__call__" and not keywords:
            return on_host(ufunc, *inputs)
        return getattr(ufunc, method)(*map(pinned, inputs), **{name: pinned(value) for name, value in keywords.items()})


def pinned(value: Any) -> Any:
    """Return the number that a stand-in is now, and hold later calls to it. Anything else is returned as it is."""
    if type(value) is not Number:
        return value
    require_same(value.name, value.value)
    return value.value


def plain(value: Any) -> Any:
    """Like `pinned`, for a use that only the number's type matters to."""
    return value.value if type(value) is Number else value


def require_same(name: str, value: object) -> None:
    """Hold later calls to an immutable value."""
    guards = current_trace().guards
    before = guards.constant(value)
    guards.require(f"{name} is {before} or {guards.call(is_same, name, before)}")


def on_host(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function now and, if its operands are all numbers, at each later call."""
    if not all(type(each) is Number or may_vary(each) for each in operands):
        return function(*map(pinned, operands))
    guards = current_trace().guards
    try:
        result = function(*map(plain, operands))
    except Exception:
        return function(*map(pinned, operands))  # It raises again, for these values alone.
    written = [each.name if type(each) is Number else guards.constant(each) for each in operands]
    name = guards.read(guards.call(function, *written))
    if may_vary(result):
        return Number(name, result)
    require_same(name, result)
    return result


def _define(name: str, function: Callable[..., Any], is_reflected: bool = False) -> None:
    def method(*operands: Any) -> Any:
        if any(hasattr(type(each), "is_traced") for each in operands):
            return NotImplemented
        return on_host(function, *(operands[::-1] if is_reflected else operands))

    setattr(Number, f"__{'r' * is_reflected}{name}__", method)


def _define_conversion(name: str, function: Callable[..., Any]) -> None:
    setattr(Number, f"__{name}__", lambda self, *args, **kwargs: function(pinned(self), *args, **kwargs))


for _name in (*_ARITHMETIC, *_OTHER_OPERATORS):
    _define(_name, getattr(operator, f"__{_name}__"))
for _name in _ARITHMETIC:
    _define(_name, getattr(operator, f"__{_name}__"), is_reflected=True)
for _name, _function in _ROUNDINGS.items():
    _define(_name, _function)
_define("divmod", divmod)
_define("divmod", divmod, is_reflected=True)
for _name, _function in _CONVERSIONS.items():
    _define_conversion(_name, _function)
