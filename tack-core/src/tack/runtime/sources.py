"""Reads whatever a constructor or a copy is given: any library's array, a number, or nested sequences."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.frontend.host_tensors import HostTensor
from tack.ir import DType, as_dtype, f32, i32, i64, u64
from tack.runtime.elements import is_tensor
from tack.runtime.interop import ADAPTERS, adapter_of
from tack.runtime.view import View


def source_of(data: Any, dtype: DType | None = None) -> View | NDArray[Any]:
    """Return data's elements, with no copy if it is an array. Python's numbers are read for a `dtype`."""
    adapter = adapter_of(data)
    if adapter and not _is_untyped(data):
        return adapter(data)
    kinds = _leaf_types(data)
    if adapter:
        data = data.tolist()
    if not kinds <= {bool, int, float}:
        return np.asarray(data)
    if dtype is None and kinds != {bool}:
        dtype = f32 if float in kinds or not kinds else _narrowest_integer(np.array(data, object))
    if dtype and dtype.is_integer and kinds == {float}:
        return np.array(data, np.float64)  # Whoever stores them saturates, as a kernel would.
    return np.array(data, dtype and dtype.numpy_dtype)


def element_shape_of(data: Any) -> tuple[int, ...]:
    """Return the shape of the vectors or matrices in an array or in nested sequences, or () if it holds scalars."""
    if isinstance(data, list | tuple):
        return data[0].shape if data and isinstance(data[0], HostTensor) else element_shape_of(data[0]) if data else ()
    view = ADAPTERS[type(data)](data) if type(data) in ADAPTERS else None
    return view.element_shape if isinstance(view, View) else ()


def _is_untyped(data: object) -> bool:
    """Tell whether data is a vector or a matrix of Python's own numbers."""
    return is_tensor(data) and data.compiled_form[0] is None


def _leaf_types(data: Any) -> set[type]:
    if _is_untyped(data):
        return {float if data.dtype.kind == "f" else int}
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
