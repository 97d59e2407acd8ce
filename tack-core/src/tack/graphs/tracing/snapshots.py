"""Guards for code that runs as it is while tracing, with no stand-ins to say what it reads.

That is the methods of an object that the graph makes, and whatever a library's callable object holds or wraps.
All that such code could reach is compared at each call.
"""

from __future__ import annotations

import gc
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from tack.graphs.tracing.stand_ins import is_library
from tack.graphs.tracing.trace import refuse
from tack.runtime.fingerprints import is_same

_MOST_OBJECTS = 20_000


class Snapshot:
    """All that can be reached from an object, as it is now."""

    def __init__(self, root: object) -> None:
        self._root = root
        self._found: list[Any] = []
        for each in _reachable(root):
            self._found.append(each)
            if len(self._found) > _MOST_OBJECTS:
                raise refuse(f"a graph cannot keep watch on all that {root!r:.80} may read", "use it outside the graph")

    def holds(self) -> bool:
        """Tell whether nothing has changed."""
        return all(is_same(*pair) for pair in zip(_reachable(self._root), self._found, strict=True))


def _reachable(root: object) -> Iterator[Any]:
    """Yield objects, and the contents of arrays. A module's attributes count only if some code names them."""
    pending, seen = [root], set()
    while pending:
        value = pending.pop()
        yield value
        if id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, np.ndarray):
                yield value.dtype.str, value.shape, value.tobytes()
            pending += _referents(value)


def _referents(value: Any) -> list[Any]:
    if isinstance(value, types.FunctionType):
        held = [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
        return held if is_library(value.__globals__.get("__name__")) else held + _named_globals(value)
    if isinstance(value, type):
        bases = [base for base in value.__mro__ if not is_library(base.__module__)]
        return [member for base in bases for member in vars(base).values()]
    if isinstance(value, types.ModuleType | types.CodeType | np.ufunc) or type(value).__module__.startswith("tack."):
        return [value.py_func] if hasattr(type(value), "__get__") and hasattr(value, "py_func") else []
    return [*value, *value.values()] if type(value) is dict else gc.get_referents(value)


def _named_globals(function: types.FunctionType) -> list[Any]:
    names = list(dict.fromkeys(_names(function.__code__)))
    found = [function.__globals__.get(name) for name in names]
    modules = [each for each in found if isinstance(each, types.ModuleType) and not is_library(each.__name__)]
    return found + [vars(module).get(name) for module in modules for name in names]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
