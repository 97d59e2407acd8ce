"""Writes the warm check: a Python function that recognizes a call by its guards, and launches the variant.

For `saxpy(a, x, y)` on a GPU's arrays it is, with its names made readable:

    def saxpy(a, x, y):
        if (
            type(a) is float and type(x) is Array and (u := view(x)).device is gpu and u.argument is facts and ...
            and (v.end <= u.start or u.end <= v.start) and "range" not in module_globals and ...
        ):
            p0, p1, p2, p3, p4 = a, u.pointer, u.layout.shape[0], v.pointer, v.layout.shape[0]
            check(p0, p1, p2, p3, p4)
            main(p0, p1, p2, p3, p4)
            return None
        return otherwise(a, x, y)

It words no errors. Whatever it does not recognize goes to `otherwise`, and in the end to the general path.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.captures import MISSING, Path, follow
from tack.frontend.definition import Definition
from tack.ir.signature import ArrayArgument, ScalarArgument
from tack.plugin import Device
from tack.plugin.current import current
from tack.runtime.arguments import Call
from tack.runtime.entrance import Entrance
from tack.runtime.fingerprints import AnyInstance, is_same
from tack.runtime.guards import (
    ArrayGuard,
    ConstantGuard,
    Guard,
    Identity,
    IgnoredGuard,
    ImageGuard,
    NumberGuard,
    ObjectGuard,
    TensorGuard,
    TupleGuard,
)
from tack.runtime.interop import view_of_array
from tack.runtime.layout import overlaps_itself, repeats_elements, share_elements
from tack.runtime.ordering import in_order
from tack.runtime.reading import INTEGER_RANGES, LONGEST_HELD_TUPLE, is_refused, python_type
from tack.runtime.settings import Counters, settings
from tack.runtime.variant import Variant, as_tensor
from tack.runtime.view import HostView

_SHARED = {
    "MISSING": MISSING,
    "current": current,
    "follow": follow,
    "in_order": in_order,
    "is_refused": is_refused,
    "is_same": is_same,
    "ndarray": np.ndarray,
    "overlaps_itself": overlaps_itself,
    "repeats_elements": repeats_elements,
    "settings": settings,
    "share_elements": share_elements,
    "shares_memory": np.shares_memory,
    "tensor": as_tensor,
}


class Situation(NamedTuple):
    """All that a variant's warm checks differ in."""

    guards: tuple[Guard, ...]
    debug: bool
    #: Whether a written array lies among the bytes of another, which a backend's fast call would decline.
    interleaved: bool
    #: The device "auto", if it places the calls.
    automatic: Device | None = None


def situation_of(variant: Variant, call: Call) -> Situation | None:
    """Return what calls like this one share, or None if they need the general path, which alone copies arrays."""
    if variant.fast is None:
        has_host_array = any(isinstance(call.leaves[leaf], HostView) for leaf in variant.needed)
        return None if has_host_array or call.automatic else Situation(call.guards, call.debug, False)
    pairs = ((call.leaves[written], call.leaves[other]) for written, other in _rivals(variant, variant.needed))
    interleaved = any(first.start < second.end and second.start < first.end for first, second in pairs)
    return Situation(call.guards, call.debug, interleaved, call.automatic)


def _distinct_arrays(variant: Variant) -> list[int]:
    described = ((leaf, variant.leaves[leaf]) for leaf in variant.needed)
    return [leaf for leaf, array in described if isinstance(array, ArrayArgument) and array.same_as is None]


def _rivals(variant: Variant, among: list[int]) -> Iterator[tuple[int, int]]:
    """Yield, once each, the pairs of a written array and another among some leaves."""
    others = [leaf for leaf in _distinct_arrays(variant) if leaf in among]
    for written in variant.written:
        others.remove(written)
        yield from ((written, other) for other in others)


class WarmCheck(Entrance):
    """The entrance that recognizes calls in a situation. With a fast call, the backend checks the leaves' values."""

    def __init__(self, definition: Definition, variant: Variant, situation: Situation, counters: Counters) -> None:
        super().__init__(definition)
        self._definition = definition
        self._variant = variant
        self._fast = variant.unguarded if situation.interleaved else variant.fast
        self._names |= _SHARED | {
            "counters": counters,
            "device": situation.automatic or variant.device,
            "fast": self._fast,
        }
        self._names |= {"check": variant.check, "main": variant.main}
        self._locals = (f"v{number}" for number in itertools.count())
        self._captured: dict[Path, str] = {}
        #: An expression for each leaf, and for each object that the value being checked lies within.
        self._leaves: list[str] = []
        self._within: list[str] = []
        self._peers: list[str] = []
        self._knows_device = False
        for position, guard in enumerate(situation.guards):
            self._require(f"a{position}", guard)
        self._conditions.append(f"settings.debug is {situation.debug}")
        if not self._knows_device:
            self._conditions.append("current.device is device")
        self._require_captures()
        if situation.interleaved or not self._fast:
            self._require_writable()
        if situation.automatic:
            self._body = self._steered_launch(len(situation.guards))
        else:
            self._body = self._fast_launch() if self._fast else self._launch()

    def _constant(self, value: object) -> str:
        name = f"k{len(self._names)}"
        self._names[name] = value
        return name

    def _named(self, expression: str, test: str) -> str:
        """Require a test of an expression, which stands in it as `{}`, and return a name for its value."""
        name = expression if expression.isidentifier() else next(self._locals)
        self._conditions.append(test.format(name if name == expression else f"({name} := {expression})"))
        return name

    def _require(self, expression: str, guard: Guard) -> None:
        value = self._named(expression, f"type({{}}) is {self._constant(guard.kind)}")
        match guard:
            case ConstantGuard(value=Identity(value=constant)):
                self._conditions.append(f"{value} is {self._constant(constant)}")
            case ConstantGuard():
                self._conditions.append(f"{value} == {self._constant(guard.value)}")
            case NumberGuard():
                self._require_number(value, guard.kind)
            case ArrayGuard():
                self._require_array(value, guard)
            case ImageGuard():
                self._knows_device = True
                self._leaves.append(self._named(value, f"{{}}.device is {self._constant(guard.device)}"))
            case TupleGuard():
                self._conditions.append(f"len({value}) == {len(guard.items)}")
                for position, item in enumerate(guard.items):
                    self._require(f"{value}[{position}]", item)
            case TensorGuard():
                self._require_tensor(value, guard)
            case ObjectGuard():
                self._require_object(value, guard)
            case IgnoredGuard():
                self._require_ignored(value, guard)

    def _require_number(self, value: str, kind: type | None) -> None:
        """Take the next leaf from a number of a known type, or else of the Python type that the leaf wants."""
        scalar = self._variant.leaves[len(self._leaves)]
        assert isinstance(scalar, ScalarArgument)
        if scalar in INTEGER_RANGES and not self._fast:
            ranges = (f"{low} <= {value} <= {high}" for low, high in INTEGER_RANGES[scalar])
            self._conditions.append(f"({' or '.join(ranges)})")
        wanted = python_type(scalar.dtype)
        is_ready = kind in (None, wanted) or (self._fast and kind and issubclass(kind, np.generic))
        self._leaves.append(value if is_ready else f"{wanted.__name__}({value})")

    def _require_tensor(self, value: str, guard: TensorGuard) -> None:
        dtype, is_typed = self._constant(guard.dtype), guard.is_typed
        self._conditions.append(f"{value}.dtype == {dtype} and {value}.shape == {guard.shape}")
        components = self._named(f"{value}.tolist()", f"{value}.is_typed is {is_typed} and {{}}")
        for index in np.ndindex(guard.shape):
            self._require_number(components + "".join(f"[{position}]" for position in index), None)

    def _require_object(self, value: str, guard: ObjectGuard) -> None:
        self._within.append(value)
        if guard.entries is not None:
            entries = self._named(f"{value}.__dict__", f"len({{}}) == {len(guard.entries)}")
            for name, item in guard.entries.items():
                self._require(f"{entries}[{name!r}]", item)
        for name, item in guard.slots.items():
            self._require(f"getattr({value}, {name!r}, MISSING)", item)
        self._within.pop()

    def _require_ignored(self, value: str, guard: IgnoredGuard) -> None:
        if guard.item is not None:
            self._require(f"{value}[{guard.item[0]}]", guard.item[1])
        elif guard.is_long:
            self._conditions.append(f"len({value}) > {LONGEST_HELD_TUPLE}")
        elif guard.ancestor is not None:
            self._conditions.append(f"{value} is {self._within[guard.ancestor]}")
        elif guard.refused:
            self._conditions.append(f"is_refused({value})")

    def _require_array(self, value: str, guard: ArrayGuard) -> None:
        leaf = len(self._leaves)
        array = self._variant.leaves[leaf]
        assert isinstance(array, ArrayArgument)
        is_own = guard.adapter is view_of_array
        adapted = f"{value}._view" if is_own else f"{self._constant(guard.adapter)}({value})"
        if guard.device is None:
            host = value if guard.kind is np.ndarray else self._named(adapted, "type({}) is ndarray")
            if leaf not in self._variant.needed:
                self._require_type(host, array)
            self._leaves.append(host)
            return
        self._knows_device = True
        view = self._named(adapted, f"{{}}.device is {self._constant(guard.device)}")
        self._leaves.append(f"{view}.host" if self._fast else view)
        if leaf not in self._variant.needed:
            facts, dtype = self._named(f"{view}.argument", f"{{}}.rank == {array.rank}"), self._constant(array.dtype)
            self._conditions.append(f"{facts}.dtype is {dtype} and {facts}.element_shape == {array.element_shape}")
        elif self._fast:
            self._conditions.append(f"{view}.element_shape == {array.element_shape}")
        else:
            self._require_view(view, array, guard.has_peer)

    def _require_type(self, host: str, array: ArrayArgument) -> None:
        """Require what a kernel can learn of a host array without being given it."""
        dtype = self._constant(array.dtype.numpy_dtype)
        self._conditions.append(f"({host}.dtype is {dtype} or {host}.dtype.newbyteorder('=') == {dtype})")
        self._conditions.append(f"{host}.ndim == {array.rank}")

    def _require_view(self, view: str, array: ArrayArgument, has_peer: bool) -> None:
        if array.same_as is None:
            self._conditions.append(f"{view}.argument is {self._constant(array)}")
        else:
            first = self._leaves[array.same_as]
            self._conditions.append(f"{view}.address == {first}.address and {view}.layout is {first}.layout")
            self._conditions.append(f"{view}.element_shape == {array.element_shape}")
        if has_peer:
            self._peers.append(f"{view}.peer, ")
        else:
            self._conditions.append(f"{view}.peer is None")

    def _require_writable(self) -> None:
        """Require of written arrays what `staging` does. They are NumPy's for a fast call, and otherwise views."""
        variant = self._variant
        for leaf in variant.written:
            array, described = self._leaves[leaf], variant.leaves[leaf]
            self._conditions.append(f"{array}.flags.writeable" if self._fast else f"{array}.writable")
            if isinstance(described, ArrayArgument) and not described.contiguous:
                test = f"repeats_elements({array})" if self._fast else f"overlaps_itself({array}.layout)"
                self._conditions.append(f"not {test}")
        for pair in _rivals(variant, [leaf for leaf in variant.needed if leaf not in variant.idle]):
            one, other = (self._leaves[leaf] for leaf in pair)
            apart = f"{one}.end <= {other}.start or {other}.end <= {one}.start"
            shared = f"share_elements({one}.layout, {other}.layout, {other}.address - {one}.address)"
            self._conditions.append(
                f"not shares_memory({one}, {other})" if self._fast else f"({apart} or not {shared})"
            )

    def _require_captures(self) -> None:
        for path, value in self._variant.captures.items():
            # A path of one step is the kernel or an argument, and the guards cover those.
            if len(path) > 1:
                self._captured[path] = self._require_same(self._read(path), value)

    def _require_same(self, expression: str, value: object) -> str:
        if isinstance(value, AnyInstance):
            return self._named(expression, f"type({{}}) is {self._constant(value.kind)}")
        name, constant = next(self._locals), self._constant(value)
        self._conditions.append(f"(({name} := {expression}) is {constant} or is_same({name}, {constant}))")
        return name

    def _read(self, path: Path) -> str:
        """Write a look-up of a path. A function is compared by identity, so its globals and cells are constants."""
        kind, key = step = path[-1]
        if len(path) == 1:
            return self._constant(self._definition) if kind == "kernel" else f"a{key}"
        holder = self._captured.get(path[:-1]) or self._read(path[:-1])
        held, value = self._variant.captures.get(path[:-1]), self._variant.captures.get(path)
        if value is not MISSING:
            if kind == "global" and isinstance(held, Definition):
                function: Any = held.py_func
                if key in function.__globals__:
                    return f"{self._constant(function.__globals__)}[{key!r}]"
                self._conditions.append(f"{key!r} not in {self._constant(function.__globals__)}")
                return f"{self._constant(function.__builtins__)}[{key!r}]"
            if kind == "closure" and isinstance(held, Definition):
                cell = (held.py_func.__closure__ or ())[held.py_func.__code__.co_freevars.index(key)]
                return f"{self._constant(cell)}.cell_contents"
            if kind == "attribute" and key.isascii() and key.isidentifier():
                return f"{holder}.{key}"
            if kind == "item":
                return f"{holder}[{key!r}]"
        return f"follow({holder}, {self._constant(step)})"

    def _fast_launch(self) -> list[str]:
        return [
            f"results = fast({', '.join(self._leaves[leaf] for leaf in self._variant.needed)})",
            "if results is not NotImplemented:",
            "    counters.variant_hit += 1",
            f"    return {self._variant.returned_source('results')}",
        ]

    def _steered_launch(self, count: int) -> list[str]:
        assert self._variant.steering is not None
        steer = self._constant(self._variant.steering.run_warm)
        arguments = "".join(f"a{position}, " for position in range(count))
        leaves = ", ".join(self._leaves[leaf] for leaf in self._variant.needed)
        return [
            f"result = {steer}(device, fast, ({arguments}), {leaves})",
            "if result is not NotImplemented:",
            "    return result",
        ]

    def _launch(self) -> list[str]:
        expressions = self._variant.value_sources(self._leaves)
        values = "".join(f"p{number}, " for number in range(len(expressions)))
        launch = f"in_order(device, ({''.join(self._peers)}), main, ({values}))" if self._peers else f"main({values})"
        return [
            "counters.variant_hit += 1",
            *(f"p{number} = {expression}" for number, expression in enumerate(expressions)),
            *([f"check({values})"] if self._variant.check else []),
            f"results = {launch}",
            f"return {self._variant.returned_source('results')}",
        ]
