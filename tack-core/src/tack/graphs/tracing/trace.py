"""The record of one run of a graph's function."""

from __future__ import annotations

import dis
import functools
import os
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

import numpy as np

import tack
from tack.graphs.nodes import Block, Node, Site, location_of
from tack.graphs.tracing.guards import Guards
from tack.ir import CompileError

#: The most NumPy operations in one call, with its loops unrolled.
MOST_OPERATIONS = 100_000
#: A loop's laps join one epoch until it has this many nodes.
_EPOCH_NODES = 96
_LIBRARIES = (os.path.dirname(tack.__file__) + os.sep, os.path.dirname(np.__file__) + os.sep, "<tack", "<frozen")
_PYTHONS_FOLDER = os.path.dirname(dis.__file__) + os.sep

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class _Active(threading.local):
    trace: Trace | None = None


active = _Active()


class Trace:
    """The nodes that a function has made so far. In a `with` block, it is this thread's active trace."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.guards = Guards()
        #: For each block, the position among the nodes of its latest write.
        self.written: dict[Block, int] = {}
        #: The arrays that were made on the host while tracing, as they were when they were used.
        self.tables: dict[Block, np.ndarray[Any, Any]] = {}
        #: The first refusal. It stands even if the function, or NumPy, catches it.
        self.refusal: CompileError | None = None
        #: Where the operation under way was called, or None between operations.
        self.site: Site | None = None
        self._root: FrameType | None = None
        self._outer: Trace | None = None
        self._operations = self._epoch = self._epoch_start = 0
        self._raised_at_start = "raise" in np.geterr().values()
        self._lap: set[object] = set()
        self._places: dict[int, list[object]] = {}

    def __enter__(self) -> Trace:
        self._outer, active.trace = active.trace, self
        self._root = sys._getframe(1)
        return self

    def __exit__(self, *exception: object) -> None:
        active.trace, self._root = self._outer, None

    def add(self, node: Node) -> None:
        """Record a node, unless it has no elements to write."""
        if 0 not in node.target.pattern.shape:
            node.site, node.epoch = self.site or (), self._epoch
            self.written[node.target.block] = len(self.nodes)
            self.nodes.append(node)

    def begin_operation(self) -> None:
        """Note where the user has called NumPy. A place that comes round again starts a loop's next lap."""
        self.site = site = self.here()
        for code, _ in site:
            if id(code) not in self._places:
                self._places[id(code)] = _places_in(code)
        place = tuple([self._places[id(code)][offset // 2] for code, offset in site])
        if place in self._lap:
            self._lap.clear()
            if len(self.nodes) - self._epoch_start >= _EPOCH_NODES:
                self._epoch, self._epoch_start = self._epoch + 1, len(self.nodes)
        self._lap.add(place)
        self._operations += 1
        if not self._raised_at_start and "raise" in np.geterr().values():
            self.site = None
            raise refuse("a graph cannot raise on floating-point errors", "test its result with np.isfinite")
        if self._operations > MOST_OPERATIONS:
            self.site = None
            raise refuse(
                f"a graph unrolls its loops, up to a limit of {MOST_OPERATIONS:,} operations",
                "call the graph once for each step, or write the loop in a tack.kernel",
            )

    def here(self) -> Site:
        """Return the user's calls that are under way."""
        calls = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._root:
            if is_users(frame.f_code.co_filename):
                calls.append((frame.f_code, frame.f_lasti))
            frame = frame.f_back
        return tuple(calls[::-1])

    def site_of(self, error: Exception) -> Site:
        """Return the user's calls through which an error has come."""
        calls, link = [], error.__traceback__
        while link:
            if is_users(link.tb_frame.f_code.co_filename):
                calls.append((link.tb_frame.f_code, link.tb_lasti))
            link = link.tb_next
        return tuple(calls)


@functools.lru_cache(maxsize=1024)
def is_users(file: str) -> bool:
    """Tell whether a file of source is not Python's own, NumPy's or Tack's."""
    is_pythons = file.startswith(_PYTHONS_FOLDER) and "site-packages" not in file
    return not (is_pythons or file.startswith(_LIBRARIES))


def _places_in(code: CodeType) -> list[object]:
    """Name each unit of some code by its instruction. An offset will not do: it shifts once Python specializes that."""
    places: list[object] = []
    is_store = False
    for opcode, position in zip(code.co_code[::2], code.co_positions(), strict=False):
        is_store = is_store if dis.opname[opcode] == "CACHE" else dis.opname[opcode].startswith("STORE")
        places.append((id(code), position, is_store))
    return places


def current_trace() -> Trace:
    """Return this thread's active trace."""
    if active.trace is None:
        raise RuntimeError("a graph's traced array is used after the graph has returned, or on another thread")
    return active.trace


def refuse(message: str, hint: str | None = None, site: Site | None = None) -> CompileError:
    """Return the error for something that a graph cannot do, by default at the user's current line."""
    trace = current_trace()
    error = CompileError(message, location_of(trace.here() if site is None else site), hint)
    trace.refusal = trace.refusal or error
    return error


def operation(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Mark a function as a way in from the user's code. Those that it calls in turn are part of the same operation."""

    @functools.wraps(function)
    def entered(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        trace = current_trace()
        if trace.site is not None:
            return function(*args, **kwargs)
        trace.begin_operation()
        try:
            return function(*args, **kwargs)
        finally:
            trace.site = None

    return entered
