"""Traces one call of a function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tack.graphs.nodes import Access, Block, Node, Site, location_of
from tack.graphs.tracing import composites, creation, elementwise, indexing, joining, products, reductions, views
from tack.graphs.tracing.arrays import Operand, Traced
from tack.graphs.tracing.guards import Match
from tack.graphs.tracing.inputs import Inputs, Overlap
from tack.graphs.tracing.numbers import Number, pinned
from tack.graphs.tracing.surroundings import Surroundings
from tack.graphs.tracing.trace import Trace, refuse
from tack.plugin import Device

#: Importing these registers the functions that they implement.
_NUMPY = (composites, creation, elementwise, indexing, joining, products, reductions, views)
_RETURNED_AS_THEY_ARE = (int, float, complex, str, np.generic, np.ndarray, np.dtype, type(None))


@dataclass(frozen=True)
class Output:
    """A returned array or scalar."""

    access: Access
    is_scalar: bool
    is_writable: bool


@dataclass(frozen=True)
class Leaf:
    """Something returned that each call supplies: an argument itself, or a number that the host computes."""

    name: str


class Recording(NamedTuple):
    """All that tracing has learnt. A call's leaves are its arrays, which fill `inputs`, and then its `numbers`."""

    match: Match
    nodes: list[Node]
    inputs: dict[Block, str]
    numbers: list[str]
    tables: dict[Block, np.ndarray[Any, Any]]
    #: What the function returned, with an `Output` or a `Leaf` for whatever differs between calls.
    result: Any
    outputs: list[Output]
    #: The device of the inputs, or None if they are all the host's.
    device: Device | None
    #: The inputs that are the host's.
    on_host: frozenset[Block]


def record(
    function: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any], history: dict[str, Any]
) -> Recording:
    """Trace a call. `history` is the graph's memory of which numbers have changed between calls."""
    by_bases = False
    while True:
        attempt = _Attempt(function, name, history, by_bases)
        try:
            return attempt.record(args, kwargs)
        except Overlap as error:
            if by_bases:
                raise ValueError(*error.args) from None
            by_bases = True
        except Exception:
            if not attempt.surroundings.has_varying_numbers:
                raise
            history = {}  # Some code takes nothing but a real number. If the error has another cause, it comes again.
        finally:
            attempt.surroundings.forget()


class _Attempt:
    def __init__(self, function: Callable[..., Any], name: str, history: dict[str, Any], by_bases: bool) -> None:
        self._function, self._name = function, name
        self._trace = Trace()
        self._outputs: list[Output] = []
        self.surroundings = Surroundings(self._trace, Inputs(self._trace, name, by_bases), history)

    def record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Recording:
        inputs = self.surroundings.inputs
        with self._trace as trace:
            try:
                result = self._call(args, kwargs)
            except Exception as error:
                if trace.refusal is None:
                    self._name_line(error)
                    raise
            if trace.refusal:
                raise trace.refusal.with_traceback(None) from None
            self.surroundings.require_unchanged()
            result = self._returned(result)
        device = inputs.device
        inputs.guard_writes()
        match = trace.guards.matcher([each.name for each in inputs.found])
        blocks = {each.traced.memory.block: each.label for each in inputs.found}
        on_host = frozenset(each.traced.memory.block for each in inputs.found if each.view.device is None)
        return Recording(
            match, trace.nodes, blocks, trace.guards.numbers, trace.tables, result, self._outputs, device, on_host
        )

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        adopt, guards = self.surroundings.adopt, self._trace.guards
        guards.require(f"len(args) == {len(args)} and {f'[*kwargs] == {[*kwargs]}' if kwargs else 'not kwargs'}")
        labels = self._parameters()
        given = [adopt(value, f"args[{place}]", next(labels)) for place, value in enumerate(args)]
        named = {name: adopt(value, f"kwargs[{name!r}]", name) for name, value in kwargs.items()}
        return adopt(self._function, guards.constant(self._function), self._name)(*given, **named)

    def _parameters(self) -> Iterator[str]:
        code = getattr(self._function, "__code__", None)
        yield from code.co_varnames[: code.co_argcount] if code else ()
        yield from map("args[{}]".format, range(2**31))

    def _name_line(self, error: Exception) -> None:
        """Add the user's line to an error of NumPy's kind, whose traceback ends deep in the tracer."""
        site = self._trace.site_of(error)
        if location := location_of(site):
            error.add_note(f"in the graph '{self._name}', at {location}: {location.text.strip()}")

    def _returned(self, value: Any) -> Any:
        kind, guards = type(value), self._trace.guards
        if kind is Traced:
            return self._output(value)
        if kind is Number:
            return Leaf(guards.number(value.name))
        if issubclass(kind, tuple):
            return tuple.__new__(kind, map(self._returned, value))
        if kind is list:
            return list(map(self._returned, value))
        if kind is dict:
            return {pinned(key): self._returned(item) for key, item in value.items()}
        if issubclass(kind, _RETURNED_AS_THEY_ARE) and not (kind is np.ndarray and value.dtype.hasobject):
            return value
        what = "what a mask selects" if issubclass(kind, Operand) else f"a '{value.__class__.__name__}'"
        raise refuse(
            f"a graph cannot return {what}",
            "return arrays and numbers, or tuples, lists and dicts of them",
            self._ending(),
        )

    def _output(self, array: Traced) -> Output | Leaf:
        for each in self.surroundings.inputs.found:
            if each.traced is array:
                return Leaf(self._trace.guards.number(each.original))
        self.surroundings.inputs.keep_alive(array.access().block)
        if array.access().block in self._trace.tables:
            array = array.copy()
        self._outputs.append(Output(array.access(), array.is_scalar, array.is_writable))
        return self._outputs[-1]

    def _ending(self) -> Site:
        """Return where the function's last `return` is, for want of knowing which one was taken."""
        code = getattr(self._function, "__code__", None)
        return ((code, len(code.co_code) - 2),) if code else ()
