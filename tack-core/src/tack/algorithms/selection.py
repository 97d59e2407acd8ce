"""Taking an array's elements in another order."""

from __future__ import annotations

from typing import Any

import numpy as np

from tack.algorithms.operands import require_integers, together
from tack.runtime.array import Array
from tack.runtime.array_kernels import library_kernel
from tack.runtime.constructors import empty


def gather(src: Any, indices: Any) -> Array:
    """Return `src[indices]`: elements, or rows of an array with more axes. A negative index is out of bounds."""
    source, positions = together(src, indices)
    require_integers("indices", positions)
    if not source.ndim:
        raise ValueError("'src' must have at least one axis")
    for index in (positions.min(), positions.max()) if positions.size else ():
        if not 0 <= index < len(source):
            raise IndexError(f"index {index} is out of bounds for 'src', whose length is {len(source)}")
    return take(source, positions)


def take(source: Array, indices: Array) -> Array:
    """Like `gather`, for indices that are known to be in bounds."""
    result = empty(indices.shape + source.shape[1:], source.dtype, device=source.device)
    _take(source, indices, result)
    return result


@library_kernel
def _take(source: Any, indices: Any, result: Any) -> None:
    for index in np.ndindex(result.shape):
        result[index] = source[(indices[index[: indices.ndim]], *index[indices.ndim :])]
