"""`@tack.graph`: a NumPy function that is traced for each kind of call, and runs as fused kernels."""

from __future__ import annotations

import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any, Self

from tack.graphs.plan import Plan
from tack.graphs.tracing.recording import record
from tack.graphs.tracing.trace import active
from tack.graphs.variants import Variant
from tack.ir import CompileError
from tack.runtime.settings import Counters, counters

#: How many traces a graph keeps. Losing one costs a new trace, but compiles nothing.
MOST_TRACES = 64
_MOST_REMEMBERED_BYTES = 1 << 16


class Graph:
    """A NumPy function whose operations are fused into kernels. `py_func` is the plain function."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., Any], counters: Counters = counters) -> None:
        if not callable(function):
            raise TypeError(f"tack.graph takes a function, not a {type(function).__name__}")
        self.py_func: Callable[..., Any] = function.py_func if isinstance(function, Graph) else function
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, self.py_func, updated=())
        self._counters = counters
        # Variants are kept in a tuple, latest first, so that threads can go through them with no lock.
        self._variants: tuple[Variant, ...] = ()
        self._history: dict[str, Any] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Do what the function does."""
        for variant in self._variants:
            if (leaves := variant.match(args, kwargs)) is not None:
                break
        else:
            if active.trace:
                return self.py_func(*args, **kwargs)  # It is part of another graph.
            variant, leaves = self._traced(args, kwargs)
        if variant is not self._variants[0]:
            self._promote(variant)
        return variant.run(leaves)

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """Return the kernels that a call with these arguments would run. Nothing is compiled or written."""
        known = (variant for variant in self._variants if variant.match(args, kwargs) is not None)
        return (next(known, None) or self._traced(args, kwargs)[0]).plan()

    def _traced(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, tuple[Any, ...]]:
        try:
            recording = record(self.py_func, self.__name__, args, kwargs, self._history)
        except CompileError as error:
            raise error.with_traceback(None) from None
        leaves = recording.match(args, kwargs)
        if leaves is None:
            raise RuntimeError(f"something that the graph '{self.__name__}' reads changed while it was traced")
        variant = Variant(self.__name__, recording, self._counters)
        self._promote(variant)
        return variant, leaves

    def _promote(self, variant: Variant) -> None:
        self._variants = (variant, *[other for other in self._variants if other is not variant][: MOST_TRACES - 1])

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _BoundGraph(self, instance)

    def __repr__(self) -> str:
        return f"<tack.graph {self.__qualname__}>"

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # As a function is its own copy, and so keeps its traces.

    __copy__ = __deepcopy__

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: Any = sys.modules.get(self.__module__) if self.__module__ != "__main__" else None
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return str(self.__qualname__)
        from tack.runtime.pickling import pickled_by_value

        function = pickled_by_value(self.py_func)
        return _unpickle_once if len(function) <= _MOST_REMEMBERED_BYTES else _unpickle, (function,)


class _BoundGraph(functools.partial[Any]):
    """A graph that is a method, with its object."""

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """Return the kernels that a call with these arguments would run."""
        assert isinstance(self.func, Graph)
        return self.func.plan(*self.args, *args, **kwargs)


def _unpickle(function: bytes) -> Graph:
    return Graph(pickle.loads(function))


@functools.lru_cache(maxsize=64)
def _unpickle_once(function: bytes) -> Graph:
    """Return the same graph for the same bytes, so that a worker which is sent it with each task traces it once."""
    return _unpickle(function)


def graph(function: Callable[..., Any]) -> Graph:
    """Make a NumPy function run as a few fused kernels, on the device of its arrays or else on the default one."""
    return Graph(function)
