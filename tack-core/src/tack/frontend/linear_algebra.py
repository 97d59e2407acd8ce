"""Making vectors and matrices in a kernel, and those of their methods that are not written in Tack."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tack.frontend import host_tensors
from tack.frontend.arithmetic import binary, combine
from tack.frontend.arrays import View
from tack.frontend.calls import implements, method, method_of
from tack.frontend.constants import Constant, dtype_argument
from tack.frontend.context import Context
from tack.frontend.definition import Func
from tack.frontend.host_tensors import HostTensor, TensorType
from tack.frontend.names import unpacked
from tack.frontend.promotion import convert, is_number
from tack.frontend.scalar_functions import call_intrinsic
from tack.frontend.tensors import Tensor, describe_shape, from_components, per_component, tensor_of
from tack.frontend.values import NONE, Literal, Scalar, Value, known
from tack.ir import f32

for _name, _member in vars(HostTensor).items():
    if isinstance(_member, Func):
        method(Tensor, _name)(_member)


@implements(np.dot, np.matmul)
@method(Tensor, "dot")
def matrix_product(cx: Context, left: Value, right: Value, /) -> Value:
    """Lower `left @ right`: for matrices and vectors, or for two views with one axis."""
    if isinstance(left, View) and isinstance(right, View):
        return method_of(left, "dot").call(cx, [right], {})
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)) or left.shape[-1] != right.shape[0]:
        raise cx.error(f"{left.describe()} and {right.describe()} have no dot product")
    if len(left.shape) == 2:
        return Tensor(tuple(matrix_product(cx, row, right) for row in left.items))
    if len(right.shape) == 2:
        return matrix_product(cx, _transpose(cx, right), left)
    first, *others = (binary(cx, "mul", *pair) for pair in zip(left.items, right.items, strict=True))
    return combine(cx, "add", first, others)


@method(Tensor, "transpose", "get T")
def _transpose(cx: Context, tensor: Tensor) -> Tensor:
    columns = zip(*(row.parts for row in tensor.items), strict=True)
    return Tensor(tuple(map(Tensor, columns))) if len(tensor.shape) == 2 else tensor


@method(Tensor, "trace")
def _trace(cx: Context, matrix: Tensor) -> Value:
    if len(matrix.shape) != 2:
        raise cx.error(f"'trace' takes a matrix, not {matrix.describe()}")
    first, *others = (matrix.items[at].parts[at] for at in range(min(matrix.shape)))
    return combine(cx, "add", first, others)


@method(Tensor, "copy")
def _copy(cx: Context, tensor: Tensor) -> Tensor:
    return tensor


def _spell_method(name: str, function: object) -> None:
    def lower(cx: Context, tensor: Value, /, *others: Value) -> Value:
        if not isinstance(tensor, Tensor):
            raise cx.error(f"in a kernel this takes a vector or a matrix, not {tensor.describe()}")
        return method_of(tensor, name).call(cx, others, {})

    implements(function)(lower)


for _name, _function in [
    *(("cross", np.cross), ("outer_product", np.outer), ("transpose", np.transpose), ("trace", np.trace)),
    *(("determinant", np.linalg.det), ("inverse", np.linalg.inv)),
]:
    _spell_method(_name, _function)


@implements(np.linalg.norm)
def _norm(cx: Context, value: Value, /) -> Value:
    if not isinstance(value, Tensor | View):
        return call_intrinsic(cx, "abs", [binary(cx, "mul", value, Literal(1.0))])
    return method_of(value, "norm").call(cx, [], {})


def _numbers(cx: Context, value: Value, expected: int | None) -> list[Value]:
    """Flatten a constructor's argument. A view of unknown length is taken to have the one expected."""
    if is_number(value):
        return [value]
    return [number for item in unpacked(cx, value, expected) for number in _numbers(cx, item, None)]


def _type_or_tensor(cx: Context, shape: tuple[int, ...], arguments: Sequence[Value], dtype: Value) -> Value:
    if len(arguments) == 1 and isinstance(arguments[0], Constant):
        dtype, arguments = arguments[0], ()
    scalar = None if dtype is NONE else dtype_argument(cx, dtype)
    try:
        tensor_type = TensorType(scalar or f32, shape)
    except ValueError as error:
        raise cx.error(str(error)) from None
    if not arguments:
        return Constant(tensor_type)
    size = math.prod(shape)
    numbers = [number for value in arguments for number in _numbers(cx, value, size // len(arguments))]
    if len(numbers) not in (1, size):
        raise cx.error(f"{describe_shape(shape)} takes 1 or {size} numbers, not {len(numbers)}")
    tensor = from_components(shape, numbers * (size // len(numbers)))
    if scalar:
        return per_component(cx, lambda number: Scalar(convert(cx, number, scalar)), tensor)
    return tensor_of(cx, tensor.parts)


def _spell_constructor(function: Callable[..., TensorType]) -> None:
    shape = function().shape  # With no components it gives its type.
    implements(function)(lambda cx, *components, dtype=NONE: _type_or_tensor(cx, shape, components, dtype))


for _name in ("vec2", "vec3", "vec4", "mat2", "mat3", "mat4"):
    _spell_constructor(getattr(host_tensors, _name))


@implements(TensorType.__call__)
def _construct(cx: Context, tensor_type: Constant, /, *components: Value) -> Value:
    return _type_or_tensor(cx, tensor_type.value.shape, components or [Literal(0)], Constant(tensor_type.value.scalar))


def _length(cx: Context, value: Value) -> int:
    if type(known(value)) is not int:
        raise cx.error(f"the length of a vector or a matrix must be a constant integer, not {value.describe()}")
    return int(known(value))


@implements(host_tensors.vec)
def _vec(cx: Context, n: Value, dtype: Value = NONE) -> Value:
    return _type_or_tensor(cx, (_length(cx, n),), (), dtype)


@implements(host_tensors.mat)
def _mat(cx: Context, first: Value, /, *others: Value, dtype: Value = NONE) -> Value:
    if is_number(first) and len(others) in (1, 2):
        return _type_or_tensor(cx, (_length(cx, first), _length(cx, others[0])), (), [*others, dtype][1])
    matrix = tensor_of(cx, [tensor_of(cx, unpacked(cx, row)) for row in (first, *others)])
    return _type_or_tensor(cx, matrix.shape, matrix.items, dtype)


@implements(host_tensors.identity)
def _identity(cx: Context, n: Value, dtype: Value = NONE) -> Value:
    size = _length(cx, n)
    _type_or_tensor(cx, (size, size), (), dtype)
    entries = [Literal(float(row == column)) for row in range(size) for column in range(size)]
    return _type_or_tensor(cx, (size, size), entries, dtype)
