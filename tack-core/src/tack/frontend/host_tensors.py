"""Vectors and matrices in plain Python, and their types. The methods are Tack functions, so kernels use them too."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tack.frontend.definition import func
from tack.frontend.intrinsics import require
from tack.ir import DType, as_dtype, f32

#: The most components in a vector or a matrix. Each is a value of its own in the compiled code.
MOST_COMPONENTS = 256


@dataclass(frozen=True)
class TensorType:
    """The type of an array whose elements are vectors or matrices. Calling it makes one."""

    scalar: DType
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        if not all(isinstance(length, int) and length > 0 for length in self.shape):
            raise ValueError(f"the lengths of a vector or a matrix are positive integers, not {self.shape}")
        if math.prod(self.shape) > MOST_COMPONENTS:
            raise ValueError(f"a vector or a matrix has at most {MOST_COMPONENTS} components; use an array")

    @property
    def name(self) -> str:
        """How the type is spelt."""
        return f"{'vec' if len(self.shape) == 1 else 'mat'}({', '.join(map(str, self.shape))}, {self.scalar})"

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of a component."""
        return self.scalar.numpy_dtype

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes in memory."""
        return self.scalar.itemsize * math.prod(self.shape)

    def __call__(self, *components: Any) -> HostTensor:
        """Make a value of this type. One number fills every component."""
        return _tensor(self.shape, components or (0,)).astype(self.numpy_dtype).view(HostTensor)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tack.{self.name.replace(f' {self.scalar})', f' {self.scalar!r})')}"


def _component(position: int) -> property:
    def check(vector: HostTensor) -> None:
        if vector.ndim != 1 or position >= len(vector):
            raise AttributeError(f"a value of shape {vector.shape} has no component '{'xyzw'[position]}'")

    def get(vector: HostTensor) -> Any:
        check(vector)
        return vector[position]

    def put(vector: HostTensor, value: Any) -> None:
        check(vector)
        vector[position] = value

    return property(get, put)


class HostTensor(np.ndarray[Any, np.dtype[Any]]):
    """A vector or a matrix: a small NumPy array, which an operator such as `+=` replaces rather than changes."""

    x, y, z, w = map(_component, range(4))
    #: Whether `tack.constant` has fixed its type.
    is_typed = False

    @property
    def compiled_form(self) -> tuple[DType | None, tuple[int, ...], tuple[Any, ...]]:
        """The type, the shape and the components. Python's own numbers, held as f64 or i64, have no type yet."""
        has_type = self.is_typed or self.dtype not in (np.float64, np.int64)
        return as_dtype(self.dtype) if has_type else None, self.shape, tuple(self.ravel().tolist())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # An array of vectors plus a vector is still an array.
        operands = context[1] if context else ()
        is_array = any(type(operand) is np.ndarray and operand.ndim > self.ndim for operand in operands)
        return np.asarray(array)[()] if is_array or array.ndim == 0 else array.view(HostTensor)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (np.asarray(self), self.is_typed)

    @func
    def cross(self, other: Any) -> Any:
        """Give the cross product: a vector for vectors of 3, and a number for vectors of 2."""
        require(self.shape == other.shape and self.shape in ((2,), (3,)), "'cross' takes two vectors of 2 or of 3")
        if len(self) == 2:
            return self.x * other.y - self.y * other.x
        return vec3(*(self[k - 2] * other[k - 1] - self[k - 1] * other[k - 2] for k in range(3)))

    @func
    def norm_sqr(self) -> Any:
        """Give the sum of the squares of the components."""
        return (self * self).sum()

    @func
    def norm(self, eps: Any = None) -> Any:
        """Give the length. `eps` is added under the square root."""
        real: Any = self * 1.0
        return np.sqrt(real.norm_sqr() if eps is None else real.norm_sqr() + eps)

    @func
    def normalized(self, eps: Any = None) -> Any:
        """Divide by the length. `eps` is added to it first."""
        return self / (self.norm() if eps is None else self.norm() + eps)

    @func
    def outer_product(self, other: Any) -> Any:
        """Give the matrix of the products of each component with each of another vector's."""
        require(len(self.shape) == len(other.shape) == 1, "'outer_product' takes two vectors")
        return mat(*(component * other for component in self))

    @func
    def determinant(self) -> Any:
        """Give the determinant of a square matrix of up to 4 rows."""
        require(self.shape in ((1, 1), (2, 2), (3, 3), (4, 4)), "'determinant' takes a square matrix of up to 4 rows")
        return sum(self[0, column] * _cofactor(self, 0, column) for column in range(len(self)))

    @func
    def inverse(self) -> Any:
        """Give the inverse of a square matrix of up to 4 rows. A singular one gives infinities or NaN."""
        require(self.shape in ((1, 1), (2, 2), (3, 3), (4, 4)), "'inverse' takes a square matrix of up to 4 rows")
        size = len(self)
        adjugate = mat(*([_cofactor(self, column, row) for column in range(size)] for row in range(size)))
        return adjugate * (1.0 / self.determinant())


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
    setattr(HostTensor, f"__i{_name}__", getattr(HostTensor, f"__{_name}__"))


def _unpickle(array: Any, is_typed: bool) -> HostTensor:
    tensor: HostTensor = array.view(HostTensor)
    tensor.is_typed = is_typed
    return tensor


@func
def _cofactor(matrix: Any, row: Any, column: Any) -> Any:
    size = len(matrix)
    if size == 1:
        return 1
    minor = mat(*([matrix[r, c] for c in range(size) if c != column] for r in range(size) if r != row))
    if size == 4:
        value = minor[0].dot(minor[1].cross(minor[2]))
    else:
        value = minor[0].cross(minor[1]) if size == 3 else minor[0, 0]
    return -value if (row + column) % 2 else value


def _numbers(value: Any) -> list[Any]:
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return [number for item in value for number in _numbers(item)] if is_sequence else [value]


def _tensor(shape: tuple[int, ...], arguments: Any) -> HostTensor:
    numbers, size = _numbers(arguments), math.prod(shape)
    if not all(isinstance(number, int | float | np.number | np.bool_) for number in numbers):
        raise TypeError("a vector or a matrix is made of numbers")
    if len(numbers) not in (1, size):
        raise ValueError(f"a value of shape {shape} takes 1 or {size} numbers, not {len(numbers)}")
    return np.array(numbers * (size // len(numbers)), np.result_type(*numbers)).reshape(shape).view(HostTensor)


def _type_or_tensor(shape: tuple[int, ...], arguments: tuple[Any, ...], dtype: Any) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], DType | np.dtype | type | str):
        dtype, arguments = arguments[0], ()
    if dtype is None and arguments:
        return _tensor(shape, arguments)
    tensor_type = TensorType(f32 if dtype is None or dtype is float else as_dtype(dtype), shape)
    return tensor_type(*arguments) if arguments else tensor_type


def vec2(*components: Any, dtype: Any = None) -> Any:
    """Make a vector of 2. With no components, give the type of such vectors: f32, unless a type is given."""
    return _type_or_tensor((2,), components, dtype)


def vec3(*components: Any, dtype: Any = None) -> Any:
    """Like `vec2`, with 3 components."""
    return _type_or_tensor((3,), components, dtype)


def vec4(*components: Any, dtype: Any = None) -> Any:
    """Like `vec2`, with 4 components."""
    return _type_or_tensor((4,), components, dtype)


def mat2(*entries: Any, dtype: Any = None) -> Any:
    """Make a matrix of 2 by 2 from rows or entries. With none, give the type of such matrices."""
    return _type_or_tensor((2, 2), entries, dtype)


def mat3(*entries: Any, dtype: Any = None) -> Any:
    """Like `mat2`, of 3 by 3."""
    return _type_or_tensor((3, 3), entries, dtype)


def mat4(*entries: Any, dtype: Any = None) -> Any:
    """Like `mat2`, of 4 by 4."""
    return _type_or_tensor((4, 4), entries, dtype)


def vec(n: int, dtype: Any = f32) -> TensorType:
    """Give the type of vectors of any length."""
    return TensorType(as_dtype(dtype), (n,))


def mat(*rows: Any, dtype: Any = None) -> Any:
    """Make a matrix from its rows. `mat(rows, columns, dtype=f32)`, with two integers, gives the type of matrices."""
    if rows and isinstance(rows[0], int) and len(rows) in (2, 3):
        return _type_or_tensor(rows[:2], (), [*rows, dtype][2])
    if not rows or not all(np.ndim(row) == 1 and len(row) == len(rows[0]) for row in rows):
        raise ValueError("a matrix takes one or more rows of one length")
    return _type_or_tensor((len(rows), len(rows[0])), rows, dtype)


def identity(n: int, dtype: Any = None) -> Any:
    """Give the identity matrix of `n` rows."""
    return mat(*np.eye(n).tolist(), dtype=dtype)
