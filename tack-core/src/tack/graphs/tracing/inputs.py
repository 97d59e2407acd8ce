"""The arrays that a graph takes from outside, whether as arguments or otherwise, and the guards on them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.host_tensors import HostTensor
from tack.graphs.nodes import Block
from tack.graphs.patterns import pattern_of
from tack.graphs.tracing.arrays import Memory, Traced
from tack.graphs.tracing.trace import Trace
from tack.plugin import Device
from tack.runtime.interop import Adapter, share, view_of_array
from tack.runtime.layout import share_elements
from tack.runtime.view import AnyView, HostView, View


class Overlap(ValueError):
    """A written array shares elements with another, which the trace took to be apart."""


class Input(NamedTuple):
    """One array from outside."""

    #: How the user would write it.
    label: str
    #: What the guards call the array as it was given, and as a NumPy array or a view.
    original: str
    name: str
    traced: Traced
    view: AnyView
    #: Whether it is a `tack.Array`.
    is_own: bool


class Inputs:
    """The arrays of one trace, in the order of its leaves. With `by_bases`, a NumPy view counts as part of its base."""

    def __init__(self, trace: Trace, graph: str, by_bases: bool) -> None:
        self._by_bases = by_bases
        self.found: list[Input] = []
        self._trace, self._guards, self._graph = trace, trace.guards, graph

    @property
    def device(self) -> Device | None:
        """The device of the arrays, or None if all are the host's. Raises ValueError if they are on two."""
        placed = [each for each in self.found if each.view.device]
        for each in placed:
            if each.view.device is not placed[0].view.device:
                first = f"'{placed[0].label}' is on {placed[0].view.device!r}"
                raise ValueError(
                    self._complaint(
                        each.label, f"it is on {each.view.device!r}, but {first}; move one with to_device()"
                    )
                )
        return placed[0].view.device if placed else None

    def add(self, array: Any, adapter: Adapter, original: str, label: str) -> Traced:
        """Return the stand-in for an array that the guards call `original`."""
        guards = self._guards
        guards.require(f"type({original}) is {guards.constant(type(array))}")
        name = original if type(array) is np.ndarray else guards.read(guards.call(adapter, original))
        try:
            view = _view_of(array, adapter)
        except (TypeError, ValueError) as error:
            raise (TypeError if isinstance(error, TypeError) else ValueError)(self._complaint(label, error)) from None
        guards.require(self._facts(view, name))
        if self._by_bases and isinstance(view, HostView) and view.regular and _start_in_base(view.host) is not None:
            return self._part_of_base(view, name, label)
        is_writable = view.writable
        if isinstance(view, HostView) and not (view.host.dtype.isnative and view.layout.whole_steps):
            name = guards.read(guards.call(np.array, name, guards.constant(view.layout.dtype.numpy_dtype)))
            view, is_writable = HostView(np.array(view.host, view.layout.dtype.numpy_dtype)), False
        for earlier in self.found:
            if _is_same_view(earlier.view, view) and earlier.view.writable == is_writable:
                guards.require(guards.call(_is_same_view, earlier.name, name))
                return earlier.traced
        block = Block(view.layout.dtype, pattern_of(0, view.layout.shape, view.layout.steps), "input")
        traced = Traced(Memory(block), block.pattern, is_writable=is_writable)
        self.found.append(Input(label, original, name, traced, view, adapter is view_of_array))
        return traced

    def _part_of_base(self, view: HostView, name: str, label: str) -> Traced:
        guards, start = self._guards, _start_in_base(view.host)
        assert start is not None
        guards.require(f"{guards.call(_start_in_base, name)} == {start} and {name}.flags.writeable is {view.writable}")
        base = self.add(view.host.base, np.asarray, guards.read(f"{name}.base"), f"{label}.base")
        return base.viewed(pattern_of(start, view.layout.shape, view.layout.steps), view.writable)

    def _facts(self, view: AnyView, name: str) -> str:
        constant = self._guards.constant
        if isinstance(view, HostView):
            array = view.host
            layout = f"{name}.shape == {array.shape} and {name}.strides == {array.strides}"
            return f"{layout} and {name}.dtype == {constant(array.dtype)}"
        layout = f"{name}.layout.shape == {view.layout.shape} and {name}.layout.strides == {view.layout.strides}"
        element = f"{name}.layout.dtype is {constant(view.layout.dtype)} and not {name}.element_shape"
        return f"{name}.device is {constant(view.device)} and {layout} and {element}"

    def keep_alive(self, block: Block) -> None:
        """If a block is another library's device array, take it in a form that a returned view can keep alive."""
        for place, each in enumerate(self.found):
            if each.traced.memory.block is block and each.view.device and each.view.peer and not each.is_own:
                self.found[place] = each._replace(name=self._guards.read(self._guards.call(share, each.original)))

    def guard_writes(self) -> None:
        """Require that each array that the trace has written be writable, and share no element with another."""
        guards = self._guards
        for each in self.found:
            if each.traced.memory.block in self._trace.written:
                guards.require(f"{each.name}.{'flags.writeable' if each.view.device is None else 'writable'}")
        for written, other in self._rivals():
            if _overlap(written.view, other.view):
                text = f"the graph writes it, but it overlaps '{other.label}'; pass a copy of one of them"
                raise Overlap(self._complaint(written.label, text))
            are_numpy = written.view.device is None and other.view.device is None
            shared = guards.call(np.shares_memory if are_numpy else _overlap, written.name, other.name)
            guards.require(f"not {shared}")

    def _rivals(self) -> Iterator[tuple[Input, Input]]:
        others = list(self.found)
        for each in self.found:
            if each.traced.memory.block in self._trace.written:
                others = [other for other in others if other is not each]
                yield from ((each, other) for other in others)

    def _complaint(self, label: str, text: object) -> str:
        return f"argument '{label}' of {self._graph}(): {text}"


def _view_of(array: Any, adapter: Adapter) -> AnyView:
    if isinstance(array, np.ndarray) and type(array) not in (np.ndarray, np.memmap, HostTensor):
        raise TypeError(f"a graph cannot follow the rules of {type(array).__name__!r}; pass np.asarray() of it")
    view = _as_view(adapter(array))
    if view.element_shape:
        raise TypeError("it holds vectors or matrices; pass their components, as tack.asarray(a, tack.f32) gives them")
    return view


def _start_in_base(array: Any) -> int | None:
    """Return at which element of its base a NumPy view starts, if it has a base of its own type."""
    if type(array.base) is not np.ndarray or array.base.dtype != array.dtype:
        return None
    start, rest = divmod(HostView(array).address - HostView(array.base).address, array.itemsize)
    return None if rest else start


def _as_view(array: Any) -> AnyView:
    return array if isinstance(array, View | HostView) else HostView(array)


def _distance(first: AnyView, second: AnyView) -> int | None:
    """Return how far one view starts after another, or None if they lie in different memories."""
    return second.address - first.address if (first.host is None) == (second.host is None) else None


def _is_same_view(first: Any, second: Any) -> bool:
    one, other = _as_view(first), _as_view(second)
    facts = [(view.device, view.layout.dtype, view.layout.shape, view.layout.strides) for view in (one, other)]
    return bool(one.layout.size) and _distance(one, other) == 0 and facts[0] == facts[1]


def _overlap(first: Any, second: Any) -> bool:
    one, other = _as_view(first), _as_view(second)
    distance = _distance(one, other)
    return distance is not None and share_elements(one.layout, other.layout, distance)


def overlap_in_part(first: Any, second: Any) -> bool:
    """Tell whether two NumPy arrays or views share an element, other than by being the very same view."""
    return _overlap(first, second) and not _is_same_view(first, second)
