"""Seeded arguments for the language's cases."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.conformance.stand_ins import Tensors
from tack.ir import DType, f32, i32


class Data:
    """Makes arrays of `n` elements, or of a shape. Where a case tries several, `dtype` and `choice` say which."""

    def __init__(self, n: int, dtype: DType, choice: Any) -> None:
        self.n = n
        self.dtype = dtype
        self.choice = choice
        self._random = np.random.default_rng(n)

    def whole(self, dtype: DType = i32, low: int = -50, high: int = 50, shape: Any = None) -> NDArray[Any]:
        """Return whole numbers from `low` up to `high`. Small ones add and multiply exactly, even as floats."""
        return np.array(self._random.integers(low, high, self._shape(shape)), dtype.numpy_dtype)

    def reals(self, dtype: DType = f32, low: float = -1, high: float = 1, shape: Any = None) -> NDArray[Any]:
        """Return floats between two limits."""
        return np.array(self._random.uniform(low, high, self._shape(shape)), dtype.numpy_dtype)

    def bits(self, dtype: DType) -> NDArray[Any]:
        """Return integers from the whole range of a type."""
        return self._random.integers(dtype.min, dtype.max, self.n, dtype.numpy_dtype, endpoint=True)

    def flags(self) -> NDArray[Any]:
        """Return bools."""
        return self._random.random(self.n) < 0.5

    def permutation(self, dtype: DType = i32) -> NDArray[Any]:
        """Return each index once."""
        return self._random.permutation(self.n).astype(dtype.numpy_dtype)

    def cycle(self, dtype: DType, *values: Any) -> NDArray[Any]:
        """Return some values, over and over."""
        return np.resize(np.array(values, dtype.numpy_dtype), self.n)

    def out(self, dtype: DType = i32, *more_axes: int) -> NDArray[Any]:
        """Return an array for results. It is not zero, so that a store that is lost or uncalled for shows."""
        return np.full((self.n, *more_axes), 77, dtype.numpy_dtype)

    def tensors(self, dtype: DType, *element_shape: int) -> Tensors:
        """Return an array of vectors or matrices of small whole numbers."""
        return Tensors.of(self.whole(dtype, -9, 10, (self.n, *element_shape)), element_shape)

    def _shape(self, shape: Any) -> Any:
        return self.n if shape is None else shape
