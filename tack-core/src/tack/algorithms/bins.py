"""Histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tack.algorithms.operands import index_type, scalar_type, together
from tack.frontend.definition import func
from tack.ir import f32, f64
from tack.runtime.array import Array
from tack.runtime.array_kernels import library_kernel
from tack.runtime.constructors import array, zeros


def histogram(data: Any, bins: Any = 10, range: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """Return the counts and the edges that `np.histogram` would. `bins` is a number of bins, or their edges."""
    (values,) = together(data)
    dtype, device = scalar_type("data", values), values.device
    if isinstance(bins, str):
        raise TypeError("'bins' must be a number of bins or their edges, not the name of a rule")
    # NumPy makes the edges from the extremes alone, and so checks the arguments in its own words.
    extremes = [values.min(), values.max()] if range is None and values.size and np.ndim(bins) == 0 else []
    edges = np.histogram_bin_edges(np.array(extremes, "u1" if dtype.is_bool else dtype.numpy_dtype), bins, range)
    precision = f64 if edges.dtype != np.float32 and f64 in device.target.dtypes else f32
    on_device = array(edges, precision, device=device)
    counts = zeros(max(len(edges) - 1, 0), index_type(values.size), device=device)
    if len(counts):
        _count(values, on_device, counts, _search if np.ndim(bins) else _interpolate)
    return counts, on_device


@func
def _interpolate(edges: Any, value: Any) -> Any:
    """Find a value among even edges. Rounding can leave the first guess one bin off."""
    last = len(edges) - 2
    guess = min(int((value - edges[0]) / (edges[-1] - edges[0]) * (last + 1)), last)
    return guess - 1 if value < edges[guess] else guess + (value >= edges[guess + 1] and guess < last)


@func
def _search(edges: Any, value: Any) -> Any:
    low, high = 0, len(edges) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] <= value else (low, middle)
    return low


@library_kernel
def _count(values: Any, edges: Any, counts: Any, find: Any) -> None:
    for index in np.ndindex(values.shape):
        value = values[index] if values.dtype == f64 else edges.dtype(values[index])
        if edges[0] <= value <= edges[-1]:
            counts[find(edges, value)] += 1
