"""Reads whatever a constructor or a copy is given: any library's array, a number, or nested sequences."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, as_dtype, f32, i32, i64, u64
from tack.runtime.interop import adapter_of
from tack.runtime.view import View


def source_of(data: Any, dtype: DType | None = None) -> View | NDArray[Any]:
    """Return data's elements, with no copy if it is an array. Only Python's numbers are converted to `dtype`."""
    adapter = adapter_of(data)
    if adapter:
        return adapter(data)
    kinds = _leaf_types(data)
    if not kinds <= {bool, int, float}:
        return np.asarray(data)
    if dtype is None and kinds != {bool}:
        dtype = f32 if float in kinds or not kinds else _narrowest_integer(np.array(data, object))
    return np.array(data, dtype and dtype.numpy_dtype)


def _leaf_types(data: Any) -> set[type]:
    if not isinstance(data, list | tuple | range):
        return {type(data)}
    kinds = set(map(type, data))
    return kinds if kinds <= {bool, int, float} else set().union(*map(_leaf_types, data))


def _narrowest_integer(values: NDArray[Any]) -> DType:
    if not isinstance(values.flat[0], int):
        raise ValueError("nested sequences must have equal lengths to make an array")
    return integer_type_for(values.min(), values.max())


def integer_type_for(low: int, high: int) -> DType:
    """Return the type that Python's ints from `low` to `high` make: i32, or wider if needed."""
    for dtype in (i32, i64, u64):
        if dtype.min <= low and high <= dtype.max:
            return dtype
    raise OverflowError("the integers do not fit one type of 64 bits")


def dtype_of(source: View | NDArray[Any]) -> DType:
    """Return the type of a source's elements, or raise TypeError if Tack has none."""
    return source.layout.dtype if isinstance(source, View) else as_dtype(source.dtype.newbyteorder("="))


def shape_of(source: View | NDArray[Any]) -> tuple[int, ...]:
    """Return a source's shape."""
    return source.layout.shape if isinstance(source, View) else source.shape
