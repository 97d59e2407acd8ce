"""Describes a call for the device on which it runs. Both the variant's signature and the warm check come from this."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Iterator, Sequence
from typing import Any

from tack.ir import Target
from tack.ir.signature import (
    ALIGNMENT,
    Argument,
    ArrayArgument,
    ConstantArgument,
    ImageArgument,
    Leaf,
    ObjectArgument,
    Signature,
    TupleArgument,
)
from tack.plugin import Device
from tack.runtime.devices import AUTOMATIC, device_or_default, get_default_device
from tack.runtime.guards import (
    ConstantGuard,
    Guard,
    Identity,
    IgnoredGuard,
    ObjectGuard,
    TensorGuard,
    TupleGuard,
)
from tack.runtime.layout import Layout, layout_of
from tack.runtime.reading import Reader
from tack.runtime.settings import settings
from tack.runtime.view import AnyView, HostView, View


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
        self.arguments = arguments
        #: The device "auto", if it is to place this call. `device` is then the CPU.
        self.automatic: Device | None = None
        self.debug = settings.debug
        reader, skipped = Reader(kernel), int(receiver)
        self.complaint = reader.complaint
        self.guards: tuple[Guard, ...] = (
            *(ConstantGuard(type(value), Identity(value)) for value in arguments[:skipped]),
            *map(reader.read, arguments[skipped:], names[skipped:]),
        )
        self._found = reader.leaves
        #: For each leaf: a Python number, a view or an image, and how the user would write it.
        self.leaves = [found.value for found in self._found]
        self.leaf_names = [found.name for found in self._found]
        #: The leaves that lie within objects.
        self.held = {leaf for leaf, found in enumerate(self._found) if found.is_held}
        owners = (getattr(value, "device", None) for value in self.leaves)
        self._owners: dict[int, Device] = {leaf: device for leaf, device in enumerate(owners) if device}
        if target is None:
            self.choose_device(self.held)
        else:
            self._describe(target, in_place=target.grid is None)

    @property
    def is_divided(self) -> bool:
        """Whether its objects hold arrays of another device, so that the right one depends on which are used."""
        return any(device is not self.device for device in self._owners.values())

    def choose_device(self, idle: Container[int]) -> None:
        """Put the call on the device of its arrays. The idle ones need not agree, and count only if no others do."""
        deciding = [leaf for leaf in self._owners if leaf not in idle] or list(self._owners)[:1]
        self.device = self._owners[deciding[0]] if deciding else get_default_device()
        if self.device.type == AUTOMATIC:
            self.automatic, self.device = self.device, device_or_default(self.device)
        for leaf in deciding:
            if self._owners[leaf] is not self.device:
                first = f"'{self.leaf_names[deciding[0]]}' is on {self.device!r}"
                text = f"it is on {self._owners[leaf]!r}, but {first}; move one with to_device()"
                raise ValueError(self.complaint(self.leaf_names[leaf], text))
        self._describe(self.device.target, self.device.uses_host_memory)

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells this call's variant from a kernel's others, captured values aside."""
        return self.device, self.debug, *self._described

    @property
    def signature(self) -> Signature:
        """What the compiler is told."""
        return Signature(tuple(map(_unwrapped, self._described)), self.debug)

    def placement(self, view: HostView) -> Layout | None:
        """Return the layout of the copy in which a host array is used, or None if it is used where it lies."""
        if view.regular and self._in_place:
            return None
        # An array with no gaps, such as a transpose or a broadcast, is sent as it is.
        as_it_is = view.regular and view.layout.span <= view.layout.nbytes
        return view.layout if as_it_is else layout_of(view.layout.dtype, view.layout.shape)

    def _describe(self, target: Target, in_place: bool) -> None:
        self.target, self._in_place = target, in_place
        leaves = self._leaf_arguments()
        self._described = [_argument(guard, leaves) for guard in self.guards]

    def _leaf_arguments(self) -> Iterator[Leaf]:
        first_seen: dict[object, int] = {}
        for leaf, found in enumerate(self._found):
            if isinstance(found.value, View | HostView):
                argument, first = self._array_argument(found.value), first_seen.setdefault(_place(found.value), leaf)
                is_repeated = first != leaf and found.value.layout.size
                yield dataclasses.replace(argument, same_as=first) if is_repeated else argument
            else:
                yield found.scalar or ImageArgument()

    def _array_argument(self, view: AnyView) -> ArrayArgument:
        if isinstance(view, View) and view.device.target is self.target:
            return view.argument
        copy = self.placement(view) if isinstance(view, HostView) else None
        layout, address = (copy, -copy.low) if copy else (view.layout, view.address)
        return layout.facts(self.target.grid is not None and not address % ALIGNMENT, view.element_shape)


def _place(view: AnyView) -> object:
    """Return what is equal for two views if they have the very same elements."""
    memory = view.device if view.host is None else view.host.dtype.isnative
    return memory, view.address, view.layout.dtype, view.layout.shape, view.layout.strides


def _argument(guard: Guard, leaves: Iterator[Leaf]) -> Argument:
    match guard:
        case ConstantGuard():
            return ConstantArgument(guard.value)
        case TupleGuard():
            items = tuple(_argument(item, leaves) for item in guard.items)
            return TupleArgument(items, getattr(guard.kind, "_fields", ()))
        case TensorGuard():
            return _tensor_argument(guard.shape, leaves)
        case ObjectGuard():
            attributes = (guard.entries or {}) | guard.slots
            fields = tuple(name for name, item in attributes.items() if not isinstance(item, IgnoredGuard))
            return ObjectArgument(tuple(_argument(attributes[name], leaves) for name in fields), fields)
        case _:
            return next(leaves)


def _tensor_argument(shape: tuple[int, ...], leaves: Iterator[Leaf]) -> Argument:
    if not shape:
        return next(leaves)
    return TupleArgument(tuple(_tensor_argument(shape[1:], leaves) for _ in range(shape[0])), is_tensor=True)


def _unwrapped(argument: Argument) -> Argument:
    if isinstance(argument, TupleArgument | ObjectArgument):
        return dataclasses.replace(argument, items=tuple(map(_unwrapped, argument.items)))
    if isinstance(argument, ConstantArgument) and isinstance(argument.value, Identity):
        return ConstantArgument(argument.value.value)
    return argument
