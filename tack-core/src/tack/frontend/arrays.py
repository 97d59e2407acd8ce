"""Arrays, their views and their elements. Every access comes down to an index for each axis of a whole array."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tack.frontend.arithmetic import apply, binary, combine
from tack.frontend.calls import method_of
from tack.frontend.context import Context
from tack.frontend.counting import ONE, ZERO, range_count, require_step, unravel
from tack.frontend.merging import select
from tack.frontend.promotion import as_index, as_python_int, convert, named, truth, typed
from tack.frontend.tensors import Tensor, component_at, describe_shape, fitted, from_components, per_component
from tack.frontend.tuples import Tuple, check_index, position_in
from tack.frontend.values import Literal, Scalar, Slice, Value, known, same
from tack.ir import ArrayType, Op, i64

#: What `...` is in an index.
ELLIPSIS = Slice(None, None, None)


class Axis(NamedTuple):
    """One axis of a view: which axis of the array it runs along, in what steps, and how far."""

    along: int
    step: Value
    length: Value
    #: The length of the array's own axis.
    extent: Value

    @property
    def sliced(self) -> bool:
        """Whether it may leave out some of the array's axis, whose own bounds are then too lax."""
        return not (same(self.length, self.extent) and known(self.step) == 1)


@dataclass(frozen=True, eq=False)
class View(Value):
    """An array, or a part of one. `origin` holds the array's indices of the view's first element.

    If the elements are vectors or matrices, the IR's array has further axes of `element_shape`.
    """

    array: Op
    origin: tuple[Value, ...]
    axes: tuple[Axis, ...]
    element_shape: tuple[int, ...] = ()
    arithmetic_hint = (
        "a kernel has no whole-array arithmetic: loop over the elements, and store to an output argument; "
        "for short rows, make vectors with tack.vec3(row) or pass tack.asarray(rows, tack.vec3())"
    )

    @classmethod
    def whole(cls, cx: Context, array: Op, element_shape: tuple[int, ...] = ()) -> View:
        """View all of a parameter or an allocation."""
        assert isinstance(array.type, ArrayType)
        rank, shape = array.type.rank - len(element_shape), array.attrs.get("shape")
        lengths = [cx.const(shape[axis], i64) if shape else cx.emit("extent", array, axis=axis) for axis in range(rank)]
        extents = [Scalar(length, weak=True) for length in lengths]
        axes = tuple(Axis(axis, ONE, extent, extent) for axis, extent in enumerate(extents))
        return cls(array, (ZERO,) * rank, axes, element_shape)

    @property
    def shape(self) -> tuple[Value, ...]:
        """The length of each axis."""
        return tuple(axis.length for axis in self.axes)

    @property
    def name(self) -> str:
        """The user's name for the array, in quotes."""
        return f"'{self.array.attrs['name']}'"

    def size(self, cx: Context) -> Value:
        """Give the number of elements."""
        return combine(cx, "mul", ONE, self.shape)

    def describe(self) -> str:
        """Give the rank and the type of the elements."""
        shape = "".join(f"[{length}]" for length in self.element_shape)
        return f"a {len(self.axes)}-dimensional array of {self.array.dtype}{shape}"

    def attribute(self, cx: Context, name: str) -> Value:
        """Give one of NumPy's attributes."""
        if name == "shape":
            return Tuple(self.shape)
        if name == "size":
            return self.size(cx)
        if name == "ndim":
            return Literal(len(self.axes))
        if name == "T":
            return replace(self, axes=self.axes[::-1])
        return Flat(self) if name == "flat" else super().attribute(cx, name)

    def length(self, cx: Context) -> Value:
        """Give the length of the first axis."""
        return self.axes[0].length if self.axes else super().length(cx)

    def item(self, cx: Context, index: Value) -> Value:
        """Give an element or, for fewer indices or for slices, a view."""
        indices = self._one_per_axis(cx, index)
        origin, axes = list(self.origin), []
        for axis, entry in zip(self.axes, indices, strict=True):
            if isinstance(entry, Slice):
                position, kept = _sliced(cx, axis, entry)
                axes.append(kept)
            else:
                position = self._position(cx, axis, entry)
            origin[axis.along] = _advanced(cx, origin[axis.along], axis.step, position)
        if axes:
            return View(self.array, tuple(origin), tuple(axes), self.element_shape)
        return Element(self.array, tuple(typed(cx, position).op for position in origin), self.element_shape)

    def with_item(self, cx: Context, index: Value, value: Value) -> None:
        """Store to an element, or to each element of a view."""
        target = self.item(cx, index)
        if isinstance(target, Element):
            target.store(cx, value)
        else:
            method_of(target, "assign to").call(cx, [value], {})

    def _one_per_axis(self, cx: Context, index: Value) -> list[Value]:
        indices: list[Value] = []
        for entry in index.items if isinstance(index, Tuple) else [index]:
            indices += entry.items if isinstance(entry, Tensor) else [entry]
        spot = next((spot for spot, entry in enumerate(indices) if entry is ELLIPSIS), len(indices))
        given = [*indices[:spot], *indices[spot + 1 :]]
        if len(given) > len(self.axes):
            hint = "index the element afterwards, as in a[i][0]" if self.element_shape else None
            raise cx.error(f"{self.name} is {self.describe()} here, which cannot take {len(given)} indices", hint)
        return [*given[:spot], *[ELLIPSIS] * (len(self.axes) - len(given)), *given[spot:]]

    def _position(self, cx: Context, axis: Axis, index: Value) -> Value:
        position: Value = as_index(cx, index, f"an index of {self.name}")
        if (known(position) or 0) < 0:
            position = binary(cx, "add", axis.length, as_python_int(cx, position, "an index"))
        if axis.sliced:
            bounds = convert(cx, position, i64), convert(cx, axis.length, i64)
            cx.emit("in_slice", *bounds, name=self.array.attrs["name"])
            check_index(cx, *bounds, f"this slice of {self.name}")
        return position

    @property
    def parts(self) -> tuple[Value, ...]:
        """The origin, the steps and the lengths."""
        return (*self.origin, *(axis.step for axis in self.axes), *self.shape)

    @property
    def form(self) -> object:
        """The array, and which of its axes remain."""
        return self.array, tuple(axis.along for axis in self.axes), self.element_shape

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the origin, the steps and the lengths."""
        count, rank = len(self.origin), len(self.axes)
        steps, lengths = parts[count : count + rank], parts[count + rank :]
        axes = (old._replace(step=step, length=n) for old, step, n in zip(self.axes, steps, lengths, strict=True))
        return replace(self, origin=tuple(parts[:count]), axes=tuple(axes))


def _advanced(cx: Context, start: Value, step: Value, position: Value) -> Value:
    if known(start) == 0 and known(step) == 1:
        return position
    if known(position) == 0:
        return start
    offset = binary(cx, "mul", step, as_python_int(cx, position, "an index"))
    return named(binary(cx, "add", as_python_int(cx, start, "an index"), offset))


def _sliced(cx: Context, axis: Axis, bounds: Slice) -> tuple[Value, Axis]:
    """Return the first position of a slice and its axis, clamped as Python does."""
    if bounds == ELLIPSIS:
        return ZERO, axis
    step = ONE if bounds.step is None else as_python_int(cx, bounds.step, "a slice's step")
    require_step(cx, step, "a slice")
    backwards = truth(cx, binary(cx, "lt", step, ZERO))
    lowest = select(cx, backwards, Literal(-1), ZERO)
    highest = binary(cx, "add", axis.length, lowest)

    def clamped(bound: Value | None, forwards_default: Value, backwards_default: Value) -> Value:
        if bound is None:
            return select(cx, backwards, backwards_default, forwards_default)
        index = as_python_int(cx, bound, "a slice's bound")
        from_end = apply(cx, "max", binary(cx, "add", index, axis.length), lowest)
        return select(cx, truth(cx, binary(cx, "lt", index, ZERO)), from_end, apply(cx, "min", index, highest))

    start, stop = clamped(bounds.start, lowest, highest), clamped(bounds.stop, highest, lowest)
    length = apply(cx, "max", range_count(cx, start, stop, step), ZERO)
    return start, Axis(axis.along, binary(cx, "mul", axis.step, step), length, axis.extent)


@dataclass(frozen=True, eq=False)
class Element(Value):
    """An element that has not been read yet, so that a component of it can be read or written alone."""

    array: Op
    indices: tuple[Op, ...]
    shape: tuple[int, ...] = ()
    flat: bool = False

    def describe(self) -> str:
        """Give the type."""
        return describe_shape(self.shape) if self.shape else f"an element of type {self.array.dtype}"

    def access(self, cx: Context, code: str, *values: Value, **attrs: object) -> Value:
        """Emit an op on each component, with values that are converted to the array's type."""

        def emit(component: Element, *numbers: Value) -> Value:
            operands = [convert(cx, number, self.array.dtype) for number in numbers]
            options = {**attrs, "flat": True} if self.flat else attrs
            return Scalar(cx.builder.emit(code, self.array, *component.indices, *operands, type=None, **options))

        components = from_components(self.shape, list(self._components(cx)))
        return per_component(cx, emit, components, *(fitted(cx, value, self.shape) for value in values))

    def _components(self, cx: Context) -> Iterator[Element]:
        for positions in itertools.product(*map(range, self.shape)):
            yield replace(self, indices=(*self.indices, *(cx.const(at, i64) for at in positions)), shape=())

    def loaded(self, cx: Context) -> Value:
        """Read it."""
        return self.access(cx, "load")

    def store(self, cx: Context, value: Value) -> None:
        """Write it, converting as `astype` does."""
        self.access(cx, "store", value)

    def attribute(self, cx: Context, name: str) -> Value:
        """Give a named component."""
        position = component_at(self.shape, name)
        return self.item(cx, Literal(position)) if position >= 0 else self.loaded(cx).attribute(cx, name)

    def with_attribute(self, cx: Context, name: str, value: Value) -> None:
        """Store to a named component."""
        position = component_at(self.shape, name)
        if position < 0:
            raise cx.error(f"{self.describe()} has no component '{name}'")
        self.with_item(cx, Literal(position), value)

    def item(self, cx: Context, index: Value) -> Value:
        """Give a component or a row."""
        indices = index.items if isinstance(index, Tuple) else (index,)
        if len(indices) > len(self.shape) or any(isinstance(entry, Slice) for entry in indices):
            return self.loaded(cx).item(cx, index)
        positions = [position_in(cx, *pair, self.describe()) for pair in zip(self.shape, indices, strict=False)]
        ops = (cx.const(position, i64) if isinstance(position, int) else position for position in positions)
        return replace(self, indices=(*self.indices, *ops), shape=self.shape[len(indices) :])

    def with_item(self, cx: Context, index: Value, value: Value) -> None:
        """Store to a component or a row."""
        target = self.item(cx, index)
        if not isinstance(target, Element):
            raise cx.error("a kernel cannot assign to a slice of a vector", "assign to its components")
        target.store(cx, value)


@dataclass(frozen=True, eq=False)
class Flat(Value):
    """`a.flat`: a view's elements, numbered in C order."""

    view: View

    def describe(self) -> str:
        """Describe the view."""
        return f"the flat form of {self.view.describe()}"

    def length(self, cx: Context) -> Value:
        """Give the size."""
        return self.view.size(cx)

    def item(self, cx: Context, index: Value) -> Element:
        """Give an element."""
        view = self.view
        position: Value = as_index(cx, index, f"a flat index of {view.name}")
        if (known(position) or 0) < 0:
            position = binary(cx, "add", view.size(cx), as_python_int(cx, position, "an index"))
        in_order = [(axis.along, axis.sliced) for axis in view.axes] == [(at, False) for at in range(len(view.origin))]
        if in_order and len(view.axes) != 1 and not view.element_shape:
            return Element(view.array, (typed(cx, position).op,), flat=True)
        if len(view.axes) > 1:
            position = as_python_int(cx, position, "an index")
        element = view.item(cx, Tuple(tuple(unravel(cx, position, view.shape))))
        assert isinstance(element, Element)
        return element

    def with_item(self, cx: Context, index: Value, value: Value) -> None:
        """Store to an element."""
        self.item(cx, index).store(cx, value)

    @property
    def parts(self) -> tuple[Value, ...]:
        """The view."""
        return (self.view,)

    @property
    def form(self) -> object:
        """Nothing but its being flat."""
        return None

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the view."""
        assert isinstance(parts[0], View)
        return Flat(parts[0])
