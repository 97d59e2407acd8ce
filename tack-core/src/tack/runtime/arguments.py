"""Describes a call's arguments as guards, from which come both the variant's signature and the warm check.

A new kind of argument needs a case in `Call._guard`, in `warm.WarmCheck._require` and in
`fingerprints.of_argument`.
"""

from __future__ import annotations

import dataclasses
import enum
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.definition import Func
from tack.frontend.intrinsics import Intrinsic
from tack.ir import DType, Target, as_dtype, boolean, f64, i64, u64
from tack.ir.signature import (
    ALIGNMENT,
    SMALL,
    Argument,
    ArrayArgument,
    ConstantArgument,
    ScalarArgument,
    Signature,
    TupleArgument,
)
from tack.plugin import Device
from tack.runtime.devices import get_default_device
from tack.runtime.interop import Adapter, adapter_of, is_a
from tack.runtime.layout import Layout, layout_of
from tack.runtime.settings import settings
from tack.runtime.view import AnyView, HostView, View

#: The values, in closed ranges, that make a Python int each kind of argument.
INTEGER_RANGES = {
    ScalarArgument(i64, python=True, small=True): ((-SMALL, SMALL),),
    ScalarArgument(i64, python=True): ((SMALL + 1, i64.max), (i64.min, -SMALL - 1)),
    ScalarArgument(u64, python=True): ((i64.max + 1, u64.max),),
}
_BOOL, _FLOAT = ScalarArgument(boolean, python=True), ScalarArgument(f64, python=True)
_CONSTANT_TYPES = (Func, Intrinsic, np.ufunc, types.BuiltinFunctionType, DType, np.dtype, type, str, types.NoneType)


class Guard(NamedTuple):
    """What is so of one argument, or one item of a tuple, and must be so again for a call to be warm."""

    #: Its exact Python type.
    kind: type
    #: What the variant knows of it.
    argument: Argument
    items: tuple[Guard, ...] = ()
    #: For an array: how to get at its memory, whether a device owns that, and whether someone else uses it there.
    adapter: Adapter | None = None
    on_device: bool = False
    has_peer: bool = False


class Identity:
    """Holds an object that compiles in, and compares it by identity, whatever its own class says of equality."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


class Call:
    """The arguments of one call, described for the device on which it runs, or else for a target.

    `receiver` says that the first argument is the object of a method, whose attributes are read like globals.
    """

    def __init__(
        self,
        kernel: str,
        names: Sequence[str],
        arguments: Sequence[Any],
        receiver: bool = False,
        target: Target | None = None,
    ) -> None:
        self.kernel = kernel
        self.arguments = arguments
        self.debug = settings.debug
        #: For each leaf: a Python number or a view, and how the user would write it.
        self.leaves: list[Any] = []
        self.leaf_names: list[str] = []
        self._adapters: list[Adapter | None] = []
        skipped = int(receiver)
        for name, value in zip(names[skipped:], arguments[skipped:], strict=True):
            self._collect(name, value)
        if target is None:
            self.device = self._choose_device()
        self.target = target or self.device.target
        self._in_place = self.target.grid is None if target else self.device.uses_host_memory
        self._described = 0
        guards = [Guard(type(value), ConstantArgument(Identity(value))) for value in arguments[:skipped]]
        self.guards = (*guards, *map(self._guard, arguments[skipped:]))

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells this call's variant from a kernel's others, captured values aside."""
        return self.device, self.debug, *[guard.argument for guard in self.guards]

    @property
    def signature(self) -> Signature:
        """What the compiler is told."""
        return Signature(tuple(_unwrapped(guard.argument) for guard in self.guards), self.debug)

    def placement(self, view: HostView) -> Layout | None:
        """Return the layout of the copy in which a host array is used, or None if it is used where it lies."""
        if view.regular and self._in_place:
            return None
        # An array with no gaps, such as a transpose or a broadcast, is sent as it is.
        as_it_is = view.regular and view.layout.span <= view.layout.nbytes
        return view.layout if as_it_is else layout_of(view.layout.dtype, view.layout.shape)

    def complaint(self, name: str, text: object) -> str:
        """Word what is wrong with an argument."""
        return f"argument '{name}' of {self.kernel}(): {text}"

    def _collect(self, name: str, value: Any) -> None:
        if isinstance(value, tuple):
            for index, item in enumerate(value):
                self._collect(f"{name}[{index}]", item)
        elif not _is_constant(value):
            try:
                leaf, adapter = _leaf(value)
            except (TypeError, ValueError, BufferError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(self.complaint(name, error)) from None
            self.leaves.append(leaf)
            self.leaf_names.append(name)
            self._adapters.append(adapter)

    def _choose_device(self) -> Device:
        owners = [
            (leaf.device, name) for leaf, name in zip(self.leaves, self.leaf_names, strict=True) if type(leaf) is View
        ]
        for device, name in owners:
            if device is not owners[0][0]:
                first, first_name = owners[0]
                text = f"it is on {device!r}, but '{first_name}' is on {first!r}; move one with to_device()"
                raise ValueError(self.complaint(name, text))
        return owners[0][0] if owners else get_default_device()

    def _guard(self, value: Any) -> Guard:
        kind = type(value)
        if isinstance(value, tuple):
            items = tuple(map(self._guard, value))
            argument = TupleArgument(tuple(item.argument for item in items), getattr(kind, "_fields", ()))
            return Guard(kind, argument, items)
        if _is_constant(value):
            return Guard(kind, ConstantArgument(value if kind is str else Identity(value)))
        number = self._described
        self._described += 1
        leaf, adapter = self.leaves[number], self._adapters[number]
        if adapter is None:
            return Guard(kind, _scalar_argument(value))
        on_device = type(leaf) is View
        return Guard(kind, self._array_argument(number), (), adapter, on_device, on_device and leaf.peer is not None)

    def _array_argument(self, number: int) -> ArrayArgument:
        view: AnyView = self.leaves[number]
        copy = self.placement(view) if isinstance(view, HostView) else None
        layout, address = (copy, -copy.low) if copy else (view.layout, view.address)
        argument = layout.variants[self.target.grid is not None and not address % ALIGNMENT]
        for earlier in range(number):
            if self._adapters[earlier] and _is_same_view(self.leaves[earlier], view):
                return dataclasses.replace(argument, same_as=earlier)
        return argument


def _is_same_view(first: AnyView, second: AnyView) -> bool:
    if first.address != second.address or not first.layout.size or (first.host is None) != (second.host is None):
        return False
    ours, theirs = first.layout, second.layout
    same_order = first.host is None or first.host.dtype == second.host.dtype
    return same_order and (ours.dtype, ours.shape, ours.strides) == (theirs.dtype, theirs.shape, theirs.strides)


def _is_constant(value: object) -> bool:
    return isinstance(value, _CONSTANT_TYPES) or (isinstance(value, enum.Enum) and not isinstance(value, int | float))


def _leaf(value: Any) -> tuple[Any, Adapter | None]:
    if isinstance(value, int | float | np.generic):
        return python_type(_scalar_argument(value).dtype)(value), None
    adapter = adapter_of(value)
    if adapter is None:
        raise TypeError(f"a kernel cannot take a {type(value).__name__}; {_advice(value)}")
    adapted = adapter(value)
    return adapted if isinstance(adapted, View) else HostView(adapted), adapter


def python_type(dtype: DType) -> type:
    """Return the type of Python number that holds a scalar type's values."""
    return bool if dtype.is_bool else float if dtype.is_float else int


def _scalar_argument(value: Any) -> ScalarArgument:
    if isinstance(value, np.generic):
        return ScalarArgument(as_dtype(value.dtype))
    if is_a(value, "tack.frontend.marks", "TypedNumber"):
        return ScalarArgument(value.scalar)
    if isinstance(value, bool | float):
        return _BOOL if isinstance(value, bool) else _FLOAT
    for argument, ranges in INTEGER_RANGES.items():
        for low, high in ranges:
            if low <= value <= high:
                return argument
    raise ValueError("the integer does not fit 64 bits")


def _advice(value: object) -> str:
    if isinstance(value, list):
        return "make it an array with np.array(), or a tuple"
    if isinstance(value, types.FunctionType):
        return "decorate it with @tack.func"
    return "it takes arrays, numbers, tuples, types and @tack.funcs"


def _unwrapped(argument: Argument) -> Argument:
    if isinstance(argument, TupleArgument):
        return TupleArgument(tuple(map(_unwrapped, argument.items)), argument.fields)
    if isinstance(argument, ConstantArgument) and isinstance(argument.value, Identity):
        return ConstantArgument(argument.value.value)
    return argument
