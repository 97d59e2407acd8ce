"""Vectors and matrices as values. Each component is a number of its own, so they cost what the scalar code would."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tack.frontend.context import Context
from tack.frontend.merging import select
from tack.frontend.promotion import common_kind, convert, is_number
from tack.frontend.tuples import Tuple, constant_slice, item_of, position_in
from tack.frontend.values import Literal, Scalar, Slice, Value

COMPONENT_NAMES = ("x", "y", "z", "w")


@dataclass(frozen=True, eq=False)
class Tensor(Value):
    """A vector, whose `items` are numbers, or a matrix, whose `items` are its rows."""

    items: tuple[Value, ...]
    broadcasts = True
    arithmetic_hint = "take a component, or reduce it: with any(v) or all(v) for a mask"

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return (len(self.items), *shape_of(self.items[0]))

    @property
    def components(self) -> list[Value]:
        """The numbers, row by row."""
        return [number for item in self.items for number in (item.items if isinstance(item, Tensor) else [item])]

    def describe(self) -> str:
        """Give the shape."""
        return describe_shape(self.shape)

    def attribute(self, cx: Context, name: str) -> Value:
        """Give a named component, or the shape."""
        if name == "shape":
            return Tuple(tuple(map(Literal, self.shape)))
        return (
            self.items[position] if (position := component_at(self.shape, name)) >= 0 else super().attribute(cx, name)
        )

    def with_attribute(self, cx: Context, name: str, value: Value) -> Value | None:
        """Replace a named component."""
        position = component_at(self.shape, name)
        return self.with_item(cx, Literal(position), value) if position >= 0 else super().attribute(cx, name)

    def item(self, cx: Context, index: Value) -> Value:
        """Give a component, a row, or a slice."""
        first, rest = self._split(cx, index)
        if isinstance(first, Slice):
            items = self.items[constant_slice(cx, first)]
            return tensor_of(cx, [item.item(cx, rest) if rest else item for item in items])
        item = item_of(cx, self.items, first, self.describe())
        return item.item(cx, rest) if rest else item

    def with_item(self, cx: Context, index: Value, value: Value) -> Value:
        """Replace a component or a row."""
        first, rest = self._split(cx, index)
        position = position_in(cx, len(self.items), first, self.describe())

        def replaced(number: int, old: Value) -> Value:
            if isinstance(position, int) and position != number:
                return old
            new = (old.with_item(cx, rest, value) if rest else fitted(cx, value, shape_of(old))) or old
            if isinstance(old, Scalar) and not old.weak:  # As in an array, a component keeps its type.
                new = Scalar(convert(cx, new, old.op.dtype))
            if isinstance(position, int):
                return new
            return select(cx, cx.emit("eq", position, cx.const(number, position.dtype)), new, old)

        return tensor_of(cx, [replaced(*pair) for pair in enumerate(self.items)])

    def _split(self, cx: Context, index: Value) -> tuple[Value, Value | None]:
        indices = index.items if isinstance(index, Tuple) else (index,)
        if not 1 <= len(indices) <= len(self.shape):
            raise cx.error(f"{self.describe()} cannot take {len(indices)} indices")
        return indices[0], indices[1] if indices[1:] else None

    def length(self, cx: Context) -> Value:
        """Give the number of components or rows."""
        return Literal(len(self.items))

    def elements(self, cx: Context) -> Sequence[Value]:
        """Give the components or rows."""
        return self.items

    def loaded(self, cx: Context) -> Value:
        """Read each component."""
        return Tensor(tuple(item.loaded(cx) for item in self.items))

    @property
    def parts(self) -> tuple[Value, ...]:
        """The components or rows."""
        return self.items

    @property
    def form(self) -> object:
        """The shape."""
        return self.shape

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the components or rows."""
        return Tensor(tuple(parts))


def shape_of(value: Value) -> tuple[int, ...]:
    """Return the shape of a vector or matrix, and () for anything else."""
    return value.shape if isinstance(value, Tensor) else ()


def components_of(value: Value) -> list[Value]:
    """Return the numbers of a vector or matrix, row by row, and anything else by itself."""
    return value.components if isinstance(value, Tensor) else [value]


def describe_shape(shape: tuple[int, ...]) -> str:
    """Name the values that have a shape."""
    if len(shape) == 2:
        return f"a matrix of {shape[0]} by {shape[1]}"
    return f"a vector of {shape[0]}" if shape else "a number"


def component_at(shape: tuple[int, ...], name: str) -> int:
    """Return the position that an attribute names in a vector, or -1."""
    return COMPONENT_NAMES.index(name) if len(shape) == 1 and name in COMPONENT_NAMES[: shape[0]] else -1


def tensor_of(cx: Context, items: Sequence[Value]) -> Tensor:
    """Make a vector of numbers or a matrix of rows. Unless all are literals, the components get one type."""
    items = [tensor_of(cx, item.items) if isinstance(item, Tuple) else item for item in items]
    if not items or len({shape_of(item) for item in items}) > 1 or len(shape_of(items[0])) > 1:
        raise cx.error("a vector takes one or more numbers, and a matrix takes rows of one length")
    tensor = Tensor(tuple(items))
    numbers = tensor.components
    if all(isinstance(number, Literal) for number in numbers):
        if any(isinstance(number, Literal) and isinstance(number.value, float) for number in numbers):
            return mapped(
                tensor, lambda number: Literal(float(number.value)) if isinstance(number, Literal) else number
            )
        return tensor
    kind = common_kind(cx, *numbers)
    return mapped(tensor, lambda number: Scalar(convert(cx, number, kind.dtype), kind.weak))


def mapped(tensor: Tensor, function: Callable[[Value], Value]) -> Tensor:
    """Replace each component."""
    return Tensor(tuple(item.map(function) for item in tensor.items))


def from_components(shape: tuple[int, ...], numbers: Sequence[Value]) -> Value:
    """Arrange numbers, row by row, in a shape."""
    if not shape:
        return numbers[0]
    size = math.prod(shape[1:])
    return Tensor(tuple(from_components(shape[1:], numbers[row * size : (row + 1) * size]) for row in range(shape[0])))


def fitted(cx: Context, value: Value, shape: tuple[int, ...]) -> Value:
    """Return a value for a place of some shape. A number fills every component."""
    if isinstance(value, Tuple) and shape:
        value = tensor_of(cx, value.items)
    if is_number(value):
        return from_components(shape, [value] * math.prod(shape))
    if not isinstance(value, Tensor) or value.shape != shape:
        raise cx.error(f"{value.describe()} does not fit where {describe_shape(shape)} goes")
    return value


def per_component(cx: Context, function: Callable[..., Value], *values: Value) -> Value:
    """Apply a function of numbers to each component of vectors or matrices. A number goes with every component."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    if not tensors:
        return function(*values)
    for tensor in tensors:
        if tensor.shape != tensors[0].shape:
            raise cx.error(f"{tensors[0].describe()} and {tensor.describe()} cannot be combined per component")
    count = len(tensors[0].items)
    columns = [value.items if isinstance(value, Tensor) else (value,) * count for value in values]
    return Tensor(tuple(per_component(cx, function, *row) for row in zip(*columns, strict=True)))
