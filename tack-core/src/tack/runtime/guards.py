"""Guards: the form of an argument, which a later call's must have too if it is to be warm.

Each kind of guard has a case in `reading.Reader`, which makes it; in `arguments._argument`, which tells the
compiler of it; and in `warm.WarmCheck._require`, which checks it. `kind` is always the value's exact Python type.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from tack.plugin import Device
from tack.runtime.interop import Adapter


class Identity:
    """Holds an object that compiles in, and compares it by identity, whatever its own class says of equality."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


class ConstantGuard(NamedTuple):
    """Something that compiles in. Its `value` is an `Identity`, unless any equal value will do."""

    kind: type
    value: object


class NumberGuard(NamedTuple):
    """A Python number or a NumPy scalar."""

    kind: type


class ArrayGuard(NamedTuple):
    """Any library's array."""

    kind: type
    adapter: Adapter
    #: The device that owns its memory, if one does, and whether someone else uses it there.
    device: Device | None
    has_peer: bool


class ImageGuard(NamedTuple):
    """A texture's texels, on a device that samples them."""

    kind: type
    device: Device


class TupleGuard(NamedTuple):
    """A tuple, perhaps a named one."""

    kind: type
    items: tuple[Guard, ...]


class TensorGuard(NamedTuple):
    """A vector or a matrix. Its components are leaves."""

    kind: type
    dtype: Any
    shape: tuple[int, ...]
    is_typed: bool


class ObjectGuard(NamedTuple):
    """An instance of a device class, with each entry of its `__dict__` (if it has one) and each of its slots."""

    kind: type
    entries: dict[str, Guard] | None
    slots: dict[str, Guard]


class IgnoredGuard(NamedTuple):
    """An attribute that a kernel is not given. Its type may be reason enough; if not, one other field says why."""

    kind: type
    #: For a tuple, the position and guard of an item that is ignored.
    item: tuple[int, IgnoredGuard] | None = None
    #: Whether it is a tuple with too many items.
    is_long: bool = False
    #: For an object that it lies within, how many other objects that one lies within.
    ancestor: int | None = None
    #: Whether it is a number or an array that no kernel can take, such as one of complex numbers.
    refused: bool = False


Guard: TypeAlias = (
    ConstantGuard | NumberGuard | ArrayGuard | ImageGuard | TupleGuard | TensorGuard | ObjectGuard | IgnoredGuard
)
