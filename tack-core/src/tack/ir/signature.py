"""The facts about a call's arguments on which a variant depends.

Arguments form trees, whose scalars and arrays are the *leaves*, numbered from 0 in depth-first order.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from tack.ir.types import DType, f32, f64

#: Numbers up to this magnitude are *small*: the sum of two, or one plus a stencil's offset, still fits 32 bits.
SMALL = 2**30 - 1
#: An *aligned* array starts on a multiple of this many bytes.
ALIGNMENT = 16


@dataclass(frozen=True, slots=True)
class ScalarArgument:
    """A NumPy scalar, or a Python bool, int (i64, or u64 from 2**63 on) or float (f64)."""

    dtype: DType
    #: Whether it is a Python number. A Python float is converted to the kernel's float.
    python: bool = False
    #: Whether it is a Python int of magnitude at most SMALL.
    small: bool = False


@dataclass(frozen=True, slots=True)
class ArrayArgument:
    """An array whose address and strides are multiples of its item size."""

    dtype: DType
    rank: int
    #: Whether it is laid out in C order with no gaps, as every empty array is.
    contiguous: bool = True
    #: For one that is not contiguous, the last axis whose stride is one element.
    unit_axis: int | None = None
    #: Whether its size, each extent, and the distance in elements between any two elements are at most SMALL.
    small: bool = True
    #: Whether it is aligned. Only variants for targets with a grid say so.
    aligned: bool = False
    #: The first leaf that is the very same view, if there is an earlier one.
    same_as: int | None = None
    #: The shape of its elements, if they are vectors or matrices. These are the last of its `rank` axes.
    element_shape: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class ImageArgument:
    """The texels of a texture, in the form that a device's hardware samples."""


@dataclass(frozen=True, slots=True)
class TupleArgument:
    """A tuple. A named one has `fields`. With `is_tensor` it is a vector of numbers, or a matrix of such rows."""

    items: tuple[Argument, ...]
    fields: tuple[str, ...] = ()
    is_tensor: bool = False


@dataclass(frozen=True, slots=True)
class ObjectArgument:
    """An instance of a device class, by the attributes that are read at each call: those that hold leaves.

    A kernel captures any other attribute that it uses, as it would a global's.
    """

    items: tuple[Argument, ...]
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ConstantArgument:
    """Something that compiles in: a `tack.func`, a type, a string or None."""

    value: object


Leaf: TypeAlias = ScalarArgument | ArrayArgument | ImageArgument
Argument: TypeAlias = Leaf | TupleArgument | ObjectArgument | ConstantArgument


@dataclass(frozen=True, slots=True)
class Signature:
    """An argument for each of a kernel's parameters, in their order, and whether debug mode is on."""

    arguments: tuple[Argument, ...]
    debug: bool = False

    @property
    def leaves(self) -> tuple[Leaf, ...]:
        """The scalars and arrays among the arguments."""
        return tuple(_leaves(self.arguments))

    @property
    def kernel_float(self) -> DType:
        """The type of Python's floats in the kernel: f64 if any array is, even an unused one, and otherwise f32."""
        return f64 if any(isinstance(leaf, ArrayArgument) and leaf.dtype is f64 for leaf in self.leaves) else f32


def _leaves(arguments: Iterable[Argument]) -> Iterator[Leaf]:
    for argument in arguments:
        if isinstance(argument, TupleArgument | ObjectArgument):
            yield from _leaves(argument.items)
        elif not isinstance(argument, ConstantArgument):
            yield argument


class Source(NamedTuple):
    """Where a parameter of `main` comes from.

    `value` is a scalar leaf, converted to the parameter's type. `data` points to the element of an array leaf whose
    indices are all 0, or is the device's handle of an image. An `extent` or a `stride` is an i64, in elements. The
    `journal` belongs to no leaf.

    Where a target reaches small elements through words, `words` points to the aligned word in which that element
    lies, and the i32 `skew` is its byte there.
    """

    field: Literal["value", "data", "extent", "stride", "journal", "words", "skew"]
    leaf: int = -1
    axis: int = 0
