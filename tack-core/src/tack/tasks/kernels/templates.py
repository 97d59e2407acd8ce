"""A call's arguments with their arrays taken out, so that they can travel, and be filled with windows."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tack.frontend.marks import is_device_object
from tack.runtime.elements import is_tensor
from tack.runtime.reading import REFUSALS
from tack.runtime.view import AnyView
from tack.tasks.arrays import data, data_of_view, is_distributed, key_of, view_of
from tack.tasks.graph import Data


@dataclass(frozen=True)
class Hole:
    """Where an array was: its number among the call's arrays, and the shape of its elements."""

    number: int
    element_shape: tuple[int, ...]


class Template:
    """Takes the arrays out of some arguments, at any depth of tuples and device objects."""

    def __init__(self, arguments: Sequence[Any], names: Sequence[str]) -> None:
        #: The distinct arrays.
        self.arrays: list[Data] = []
        self._numbers: dict[Hashable, int] = {}
        self._stand_ins: dict[Data, Any] = {}
        #: The arguments as a kernel could take them: an array with no memory stands for each Dask array.
        self.described = tuple(replaced(*pair, self._stand_in, {}) for pair in zip(arguments, names, strict=True))
        #: The arguments with a `Hole` for each array.
        self.hollow = tuple(replaced(*pair, self._hole, {}) for pair in zip(self.described, names, strict=True))

    def number_of(self, view: AnyView) -> int:
        """Return the number of the array that one of the described arguments is."""
        return self._numbers[key_of(view)]

    def _stand_in(self, value: Any, name: str) -> Any:
        if not is_distributed(value):
            return value
        array = data(value, name)
        if array not in self._stand_ins:
            self._stand_ins[array] = np.broadcast_to(np.empty((), value.dtype), value.shape)
        return self._stand_ins[array]

    def _hole(self, value: Any, name: str) -> Any:
        if is_tensor(value):
            return value.copy()
        try:
            view = None if isinstance(value, type) else view_of(value)
        except REFUSALS:
            return value  # Describing the call reports it, unless the kernel has no use for it.
        if view is None:
            return value
        # As in a call, empty arrays are never the same array.
        if key_of(view) not in self._numbers or not view.layout.size:
            self._numbers[key_of(view)] = len(self.arrays)
            distributed = (array for array, stand_in in self._stand_ins.items() if stand_in is value)
            self.arrays.append(next(distributed, None) or data_of_view(view, name))
        return Hole(self._numbers[key_of(view)], view.element_shape)


def replaced(value: Any, name: str, change: Callable[[Any, str], Any], copies: dict[int, Any]) -> Any:
    """Copy the tuples and device objects of an argument, and give all else in them to `change` with its name."""
    if is_device_object(value) and not isinstance(value, tuple):
        if id(value) not in copies:
            copies[id(value)] = duplicate = _blank(value)
            for key, item in getattr(value, "__dict__", {}).items():
                vars(duplicate)[key] = replaced(item, f"{name}.{key}", change, copies)
            for key in _filled_slots(value):
                object.__setattr__(duplicate, key, replaced(getattr(value, key), f"{name}.{key}", change, copies))
        return copies[id(value)]
    if not isinstance(value, tuple):
        return change(value, name)
    items = [replaced(item, f"{name}[{position}]", change, copies) for position, item in enumerate(value)]
    return (
        value if all(new is old for new, old in zip(items, value, strict=True)) else tuple.__new__(type(value), items)
    )


def _blank(instance: object) -> object:
    """Return a new instance to fill. A class's own way of copying may give back the very same one."""
    try:
        return object.__new__(type(instance))
    except TypeError:  # It derives from a built-in class.
        return copy.copy(instance)


def _filled_slots(instance: object) -> list[str]:
    members = (pair for base in type(instance).__mro__ if "__slots__" in vars(base) for pair in vars(base).items())
    return [name for name, member in members if inspect.ismemberdescriptor(member) and hasattr(instance, name)]
