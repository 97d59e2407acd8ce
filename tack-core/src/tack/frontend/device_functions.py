"""Scratch arrays, atomics, and the functions by which the iterations of a workgroup cooperate."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tack.frontend import kernel_only
from tack.frontend.arrays import Element, Flat, View
from tack.frontend.calls import implements
from tack.frontend.constants import Constant, dtype_argument
from tack.frontend.context import Context
from tack.frontend.host_tensors import TensorType
from tack.frontend.promotion import PYTHON_INT, common_kind, convert, is_number
from tack.frontend.tensors import per_component
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Kind, Scalar, Value, known
from tack.ir import ArrayType, DType, Op, f32, u64
from tack.ir.types import Space

#: The most bytes in one scratch array. A device may allow fewer.
MOST_SCRATCH_BYTES = {"local": 1 << 16, "shared": 1 << 18}


def _allocate(cx: Context, space: Space, dtype: DType, element_shape: tuple[int, ...], size: Value) -> View:
    lengths = [known(length) for length in (size.items if isinstance(size, Tuple) else [size])]
    if not lengths or not all(type(length) is int and length > 0 for length in lengths):
        raise cx.error(
            f"the size of a {space} array must be a positive constant integer, or a tuple of them",
            "take it from a global or a class attribute, which compile in",
        )
    shape = (*lengths, *element_shape)
    if math.prod(shape) * dtype.itemsize > MOST_SCRATCH_BYTES[space]:
        raise cx.error(
            f"a {space} array of {math.prod(shape) * dtype.itemsize:,} bytes is past the limit of "
            f"{MOST_SCRATCH_BYTES[space]:,}",
            "pass an array argument instead",
        )
    name = cx.location.text[: cx.location.column].partition("=")[0].strip()
    with cx.builder.into(cx.top):
        array = cx.builder.emit(
            "allocate",
            type=ArrayType(dtype, len(shape), space),
            shape=shape,
            name=name if name.isidentifier() else space,
        )
    return View.whole(cx, array, element_shape)


def _spell_scratch(space: Space, by_type: object, by_example: object) -> None:
    def of_type(cx: Context, dtype: Value, size: Value) -> Value:
        if isinstance(dtype, Constant) and isinstance(dtype.value, TensorType):
            return _allocate(cx, space, dtype.value.scalar, dtype.value.shape, size)
        return _allocate(cx, space, dtype_argument(cx, dtype), (), size)

    def like(cx: Context, a: Value, size: Value) -> Value:
        view = _array_argument(cx, a)
        return _allocate(cx, space, view.array.dtype, view.element_shape, size)

    implements(by_type)(of_type)
    implements(by_example)(like)


_spell_scratch("local", kernel_only.local_array, kernel_only.local_array_like)
_spell_scratch("shared", kernel_only.shared, kernel_only.shared_like)


def _array_argument(cx: Context, value: Value) -> View:
    if not isinstance(value, View):
        raise cx.error(f"expected an array, not {value.describe()}", "pass the array itself, not an element of it")
    return value


def _in_group(cx: Context, code: str, *args: Op, **attrs: object) -> Op:
    if not cx.in_parallel:
        raise cx.error("there is no workgroup outside a parallel loop", "move this into the loop")
    return cx.builder.emit(code, *args, type=None, **attrs)


@implements(kernel_only.thread_id)
def _thread_id(cx: Context) -> Value:
    return Scalar(_in_group(cx, "group_place", size=cx.workgroup), weak=True)


@implements(kernel_only.group_size)
def _group_size(cx: Context) -> Value:
    return Scalar(_in_group(cx, "group_size", size=cx.workgroup), weak=True)


@implements(kernel_only.barrier)
def _barrier(cx: Context) -> Value:
    _in_group(cx, "barrier")
    return NONE


def _spell_block_reduction(operator: str, function: object) -> None:
    def reduce(cx: Context, number: Value) -> Value:
        kind = common_kind(cx, number)
        # Integers add up as Python ints, as they do in a local.
        if kind.dtype.is_bool or (operator == "add" and kind.dtype.is_integer):
            kind = Kind(u64) if kind.dtype is u64 else PYTHON_INT
        return Scalar(_in_group(cx, "group_reduce", convert(cx, number, kind.dtype), operator=operator), kind.weak)

    implements(function)(lambda cx, value: per_component(cx, lambda number: reduce(cx, number), value))


_spell_block_reduction("add", kernel_only.block_sum)
_spell_block_reduction("min", kernel_only.block_min)
_spell_block_reduction("max", kernel_only.block_max)


@implements(kernel_only.block_reduce)
def _block_reduce(cx: Context, value: Value, operator: Value) -> Value:
    number = convert(cx, value, common_kind(cx, value).dtype)
    return Scalar(_in_group(cx, "group_reduce", number, operator=getattr(operator, "value", None)))


def _atomic_target(cx: Context, array: Value, index: Value) -> Element:
    view = _array_argument(cx, array)
    element = (Flat(view) if is_number(index) else view).item(cx, index)
    if not isinstance(element, Element):
        raise cx.error(f"an atomic takes one index for each axis of {view.name}, or a flat one")
    return element


def _spell_atomic(operator: str) -> None:
    def lower(cx: Context, a: Value, index: Value, value: Value) -> Value:
        element = _atomic_target(cx, a, index)
        dtype = element.array.dtype
        if operator != "exchange" and (dtype.is_float if operator in ("and", "or", "xor") else dtype.is_bool):
            raise cx.error(f"'atomic_{operator}' does not work on an array of {dtype}")
        return element.access(cx, "atomic", value, operator=operator)

    implements(getattr(kernel_only, f"atomic_{operator}"))(lower)


for _operator in ("add", "min", "max", "and", "or", "xor", "exchange"):
    _spell_atomic(_operator)


@implements(kernel_only.atomic_cas)
def _atomic_cas(cx: Context, a: Value, index: Value, old: Value, new: Value) -> Value:
    return _atomic_target(cx, a, index).access(cx, "atomic_cas", old, new)


@dataclass(frozen=True)
class Image(Value):
    """The texels of a texture that hardware samples."""

    op: Op

    def describe(self) -> str:
        """Say what it is."""
        return "a texture's image"


@implements(kernel_only.sample_image)
def _sample_image(cx: Context, image: Image, *coordinates: Value) -> Value:
    return Scalar(cx.emit("sample", image.op, *(convert(cx, coordinate, f32) for coordinate in coordinates)))
