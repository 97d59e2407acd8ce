"""The types of IR values: scalars, cells, arrays, and the packs that wide accesses move."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np


class DType:
    """A scalar type. Calling it converts a number, with the same result in a kernel and on the host.

    There is one instance for each type, so the compiler compares them with `is`.
    """

    __slots__ = ("bits", "is_bool", "is_float", "is_integer", "is_signed", "name", "numpy_dtype")

    def __init__(self, name: str, numpy_type: type[np.generic]) -> None:
        self.name = name
        self.numpy_dtype: np.dtype[Any] = np.dtype(numpy_type)
        self.bits = 8 * self.numpy_dtype.itemsize
        self.is_bool = self.numpy_dtype.kind == "b"
        self.is_float = self.numpy_dtype.kind == "f"
        self.is_integer = self.numpy_dtype.kind in "iu"
        self.is_signed = self.numpy_dtype.kind == "i"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype, under the name that lets NumPy accept this object as one."""
        return self.numpy_dtype

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes in memory."""
        return self.bits // 8

    @property
    def min(self) -> int:
        """The least value of an integer type or of bool."""
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    @property
    def max(self) -> int:
        """The greatest value of an integer type or of bool."""
        return 1 if self.is_bool else self.min + (1 << self.bits) - 1

    def __call__(self, value: Any) -> Any:
        """Convert a number, or each of a vector's. Integers wrap; a float truncates and saturates, and NaN gives 0."""
        if isinstance(value, np.ndarray) and value.ndim:
            return np.array(list(map(self, value.flat)), self.numpy_dtype).reshape(value.shape).view(type(value))
        if not self.is_integer:
            with np.errstate(over="ignore"):
                return self.numpy_dtype.type(value)
        if isinstance(value, float | np.floating):
            whole = 0 if math.isnan(value) else int(min(max(float(value), self.min), self.max))
        else:
            whole = (int(value) - self.min) % (1 << self.bits) + self.min
        return self.numpy_dtype.type(whole)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, np.dtype | type):
            return bool(self.numpy_dtype == other)
        return self is other

    def __hash__(self) -> int:
        return hash(self.numpy_dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tack.{self.name}"


boolean = DType("bool", np.bool_)
i8, i16, i32, i64 = DType("i8", np.int8), DType("i16", np.int16), DType("i32", np.int32), DType("i64", np.int64)
u8, u16, u32, u64 = DType("u8", np.uint8), DType("u16", np.uint16), DType("u32", np.uint32), DType("u64", np.uint64)
f32, f64 = DType("f32", np.float32), DType("f64", np.float64)

INTEGERS = (i8, u8, i16, u16, i32, u32, i64, u64)
FLOATS = (f32, f64)
NUMBERS = (*INTEGERS, *FLOATS)
SCALARS = (boolean, *NUMBERS)

_BY_NAME = {dtype.name: dtype for dtype in SCALARS}
_BY_NUMPY_DTYPE = {dtype.numpy_dtype: dtype for dtype in SCALARS}


def as_dtype(spelling: Any) -> DType:
    """Return the type that a Tack type, its name or a NumPy dtype spells; raise TypeError if Tack has none."""
    if isinstance(spelling, DType):
        return spelling
    if isinstance(spelling, str) and spelling in _BY_NAME:
        return _BY_NAME[spelling]
    numpy_dtype = np.dtype(spelling)
    if spelling is None or numpy_dtype not in _BY_NUMPY_DTYPE:
        shown = None if spelling is None else numpy_dtype
        raise TypeError(f"Tack has no type for {shown}; its types are {', '.join(_BY_NAME)}")
    return _BY_NUMPY_DTYPE[numpy_dtype]


def integer_type(bits: int, signed: bool) -> DType:
    """Return the integer type of a width."""
    return _BY_NAME[f"{'i' if signed else 'u'}{bits}"]


@dataclass(frozen=True, slots=True)
class CellType:
    """A variable that holds one scalar and can be reassigned."""

    dtype: DType

    def __str__(self) -> str:
        return f"cell<{self.dtype}>"


Space: TypeAlias = Literal["global", "shared", "local", "image"]


@dataclass(frozen=True, slots=True)
class ArrayType:
    """Memory that takes `rank` indices. Backends see rank 1 alone: an offset in elements, which may be negative.

    A bool element is one byte. Any byte but zero loads as true. An image is a parameter that only `sample` reads.
    """

    dtype: DType
    rank: int = 1
    space: Space = "global"

    def __str__(self) -> str:
        return f"{self.space}<{self.dtype}, {self.rank}>"


@dataclass(frozen=True, slots=True)
class PackType:
    """Consecutive elements that one wide access has loaded."""

    dtype: DType
    lanes: int

    def __str__(self) -> str:
        return f"pack<{self.dtype}, {self.lanes}>"


Type: TypeAlias = DType | CellType | ArrayType | PackType
