"""Sums of products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tack.algorithms.operands import together
from tack.ir import DType, f32, f64
from tack.runtime.array_kernels import library_kernel


def dot(a: Any, b: Any) -> Any:
    """Return the sum of the products of the elements of two arrays of one shape. Integers multiply as i64."""
    first, second = together(a, b)
    if first.shape != second.shape:
        raise ValueError(f"the arrays must have one shape, not {first.shape} and {second.shape}")
    return _dot(first, second)


def norm(a: Any) -> float:
    """Return the square root of the sum of the squares of the elements, even where that sum would overflow."""
    (values,) = together(a)
    dtype = values.dtype if isinstance(values.dtype, DType) else values.dtype.scalar
    precision = dtype if dtype.is_float else f64 if f64 in values.device.target.dtypes else f32
    squares, largest = _squares(values, precision(1))
    limit = float(np.finfo(precision.numpy_dtype).max) ** 0.3
    if largest in (0, math.inf) or 1 / limit < largest < limit:
        return math.sqrt(squares)
    scale = limit**-2 if largest > 1 else limit**2
    return math.sqrt(_squares(values, precision(scale))[0]) / float(precision(scale))


@library_kernel
def _dot(a: Any, b: Any) -> Any:
    total, one = 0, 1  # A local is a Python int, which widens narrow integers before they multiply.
    for index in np.ndindex(a.shape):
        total += np.sum(one * a[index] * b[index])
    return total


@library_kernel
def _squares(values: Any, scale: Any) -> Any:
    total, largest = scale.dtype(0), scale.dtype(0)
    for index in np.ndindex(values.shape):
        value = scale * values[index]
        total += np.sum(value * value)
        largest = max(largest, np.max(abs(value)))
    return total, largest
