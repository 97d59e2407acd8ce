"""The kernels behind `tack.Array`'s methods. They have counters of their own, so `tack.cache.stats` leaves them out."""

from __future__ import annotations

import functools
from typing import Any

from tack.frontend.intrinsics import ndindex
from tack.runtime.kernel import Kernel
from tack.runtime.settings import Counters

#: Makes a kernel of Tack's own.
library_kernel = functools.partial(Kernel, counters=Counters())


@library_kernel
def fill(target: Any, value: Any):  # type: ignore[no-untyped-def]
    """Store a scalar in every element."""
    for index in ndindex(*target.shape):
        target[index] = value


@library_kernel
def copy(target: Any, source: Any):  # type: ignore[no-untyped-def]
    """Store each element of the source, converted, in a target of the same shape."""
    for index in ndindex(*target.shape):
        target[index] = source[index]


@library_kernel
def total(source: Any, dtype: Any):  # type: ignore[no-untyped-def]
    """Add the elements up in a type."""
    result = dtype(0)
    for index in ndindex(*source.shape):
        result += dtype(source[index])
    return result


@library_kernel
def extremes(source: Any, least: Any, greatest: Any):  # type: ignore[no-untyped-def]
    """Return the least and greatest of the elements and the starting values, and whether any element is NaN."""
    has_nan = False
    for index in ndindex(*source.shape):
        value = source[index]
        least = min(least, value)
        greatest = max(greatest, value)
        has_nan |= value != value
    return least, greatest, has_nan
