"""Runs of equal keys, and reductions over segments of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from tack.algorithms.operands import (
    index_type,
    require_integers,
    require_one_axis,
    require_one_each,
    scalar_type,
    together,
)
from tack.algorithms.scan import exclusive_scan
from tack.algorithms.selection import take
from tack.algorithms.tiles import THREADS
from tack.frontend.definition import func
from tack.frontend.intrinsics import parallel
from tack.frontend.kernel_only import barrier, shared_like, thread_id
from tack.ir import DType, identity_of
from tack.runtime.array import Array
from tack.runtime.array_kernels import library_kernel
from tack.runtime.constructors import empty

_COMBINERS = {"sum": "add", "prod": "mul", "min": "minimum", "max": "maximum"}
#: From this mean length on, a workgroup shares each segment.
_LONG = 512
#: A thread adds up this many values at a time, so that a long segment's rounding errors stay small.
_BLOCK = 256


def unique(sorted_keys: Any) -> tuple[Array, Array]:
    """Return the key of each run of equal keys, and the run's length. NaNs count as equal."""
    (keys,) = together(sorted_keys)
    offsets = _runs(keys)
    counts = empty(len(offsets) - 1, offsets.dtype, device=keys.device)
    _differences(offsets, counts)
    return take(keys, offsets[:-1]), counts


def reduce_by_key(sorted_keys: Any, values: Any, op: str = "sum") -> tuple[Array, Array]:
    """Return the key of each run of equal keys, and its values reduced as by `segment_reduce`."""
    keys, values = together(sorted_keys, values)
    offsets = _runs(keys)
    require_one_each(keys, values)
    return take(keys, offsets[:-1]), _reduce(values, offsets, op)


def segment_reduce(values: Any, offsets: Any, op: str = "sum") -> Array:
    """Reduce each `values[offsets[k] : offsets[k + 1]]` by "sum", "prod", "min" or "max", in the values' own type.

    Bools count as integers. NaN propagates. An empty segment gives the value that leaves any other unchanged.
    """
    values, offsets = together(values, offsets)
    require_one_axis("offsets", offsets)
    require_integers("offsets", offsets)
    require_one_axis("values", values)
    if not len(offsets) or not _ascend_within(offsets, len(values)):
        raise ValueError(f"'offsets' must be one or more positions from 0 to {len(values)} that never decrease")
    return _reduce(values, offsets, op)


def _runs(keys: Array) -> Array:
    """Return where each run starts, and then the length."""
    require_one_axis("sorted_keys", keys)
    scalar_type("sorted_keys", keys)
    numbers = empty(len(keys), index_type(len(keys)), device=keys.device)
    _mark_starts(keys, numbers)
    offsets = empty(exclusive_scan(numbers, numbers) + 1, numbers.dtype, device=keys.device)
    _place_starts(keys, numbers, offsets)
    return offsets


def _reduce(values: Array, offsets: Array, op: str) -> Array:
    if op not in _COMBINERS:
        raise ValueError(f"'op' must be one of {', '.join(map(repr, _COMBINERS))}, not {op!r}")
    require_one_axis("values", values)
    dtype = index_type(len(values)) if values.dtype == np.bool_ else values.dtype
    scalar = dtype if isinstance(dtype, DType) else dtype.scalar
    neutral = scalar(
        0 if op == "sum" else identity_of(_COMBINERS[op] if scalar.is_float or op == "prod" else op, scalar)
    )
    result = empty(len(offsets) - 1, dtype, device=values.device)
    (_reduce_long if len(values) >= _LONG * len(result) else _reduce_short)(values, offsets, op, neutral, result)
    return result


@func
def _starts_run(keys: Any, i: Any) -> Any:
    key, previous = keys[i], keys[max(i - 1, 0)]
    return i == 0 or (key != previous and (key == key or previous == previous))


@library_kernel
def _mark_starts(keys: Any, marks: Any) -> None:
    for i in range(len(keys)):
        marks[i] = _starts_run(keys, i)


@library_kernel
def _place_starts(keys: Any, numbers: Any, offsets: Any) -> None:
    for i in range(len(keys)):
        if _starts_run(keys, i):
            offsets[numbers[i]] = i
    offsets[-1] = len(keys)


@library_kernel
def _differences(offsets: Any, counts: Any) -> None:
    for k in range(len(counts)):
        counts[k] = offsets[k + 1] - offsets[k]


@library_kernel
def _ascend_within(offsets: Any, length: int) -> Any:
    ascend = offsets[0] >= 0 and offsets[-1] <= length
    for k in range(len(offsets) - 1):
        ascend &= offsets[k] <= offsets[k + 1]
    return ascend


@func
def _combine(op: str, first: Any, second: Any) -> Any:
    if op in ("sum", "prod"):
        return first + second if op == "sum" else first * second
    return np.minimum(first, second) if op == "min" else np.maximum(first, second)


@func
def _reduce_range(values: Any, start: Any, stop: Any, step: Any, op: str, neutral: Any) -> Any:
    total = neutral
    for block in range(start, stop, step * _BLOCK):
        partial = neutral
        for i in range(block, min(block + step * _BLOCK, stop), step):
            partial = _combine(op, partial, values[i])
        total = _combine(op, total, partial)
    return total


@library_kernel
def _reduce_short(values: Any, offsets: Any, op: str, neutral: Any, result: Any) -> None:
    for k in range(len(result)):
        result[k] = _reduce_range(values, int(offsets[k]), int(offsets[k + 1]), 1, op, neutral)


@library_kernel
def _reduce_long(values: Any, offsets: Any, op: str, neutral: Any, result: Any) -> None:
    for i in parallel(len(result) * THREADS):
        k, thread, partials = i // THREADS, thread_id(), shared_like(result, THREADS)
        partials[thread] = _reduce_range(values, int(offsets[k]) + thread, int(offsets[k + 1]), THREADS, op, neutral)
        barrier()
        if thread == 0:
            result[k] = _reduce_range(partials, 0, THREADS, 1, op, neutral)
