"""Operands for the ops' cases: the values at which implementations go wrong, and then seeded random ones."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType

#: The length of a row of operands: two groups of 256 threads and a little, and no whole number of vectors.
COUNT = 587


@functools.cache
def operand_rows(dtypes: tuple[DType, ...]) -> tuple[NDArray[Any], ...]:
    """Return a row for each operand. Their columns start with every combination of the foremost edge values."""
    random = np.random.default_rng([dtype.bits + dtype.is_signed for dtype in dtypes])
    edges = [_edge_values(dtype)[: {1: COUNT, 2: 19, 3: 7}[len(dtypes)]] for dtype in dtypes]
    combinations = list(itertools.product(*edges))
    rows = []
    for position, dtype in enumerate(dtypes):
        row = _random_values(dtype, random)
        row[: len(combinations)] = [combination[position] for combination in combinations]
        rows.append(row)
    if len(dtypes) == 3 and dtypes[0].is_float:
        # An addend that cancels the rounded product leaves just the bits that a fused op must keep.
        with np.errstate(all="ignore"):
            rows[2][-64:] = -(rows[0][-64:] * rows[1][-64:])
    return tuple(rows)


def _edge_values(dtype: DType) -> Sequence[Any]:
    """List a type's edge values, the most telling first."""
    if dtype.is_bool:
        return [False, True]
    if dtype.is_float:
        return [dtype(value) for value in _float_edges(dtype)]
    bits, half = dtype.bits, 1 << dtype.bits // 2
    values = [0, 1, -1, dtype.min, dtype.max, 2, -7, 7, -2, 3, bits - 1, bits, bits + 1, half, half - 1, -half]
    values += [dtype.min + 1, dtype.max - 1, dtype.max // 2 + 1, dtype.max // 2, 10, -bits]
    values += [sign * (1 << power) + step for power in range(bits) for sign in (1, -1) for step in (0, -1)]
    # Each of these is just past a tie between two floats, so rounding twice gets it wrong.
    values += [2**24 + 1, 2**24 + 3, 2**53 + 1, 2**60 + 2**36 + 1, 2**63 + 2**39 + 1, 2**63 + 2**10 + 1]
    return list(dict.fromkeys(map(dtype, values)))


def _float_edges(dtype: DType) -> list[float]:
    limits = np.finfo(dtype.numpy_dtype)
    largest, least_normal, least = float(limits.max), float(limits.tiny), float(limits.smallest_subnormal)
    values = [0.0, -0.0, 1.0, -2.5, math.inf, math.nan, largest, -1.0, -math.inf, 0.5, -0.5, 2.0, 3.0, -3.0, 0.1]
    values += [-largest, least_normal, least, 1e-20, -math.nan]
    # Halves, the limits of the integer types, and the places where floats stop having fractions.
    steep = [0.5, 1.0, 1.5, 2.5, 3.5, *(2.0**power for power in (7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64))]
    # Multiples of pi, and where exponentials and gamma overflow or vanish.
    steep += [
        math.pi / 4,
        math.pi / 2,
        math.pi,
        2 * math.pi,
        1e4,
        1e22,
        math.log(largest),
        math.log(2) + math.log(largest),
    ]
    steep += [-math.log(least_normal), -math.log(least), limits.maxexp, 9.0, 27.0, 35.0, 171.0, least_normal]
    for value in map(dtype, steep):
        around = [np.nextafter(value, dtype(0)), value, np.nextafter(value, dtype(math.inf)), value + dtype(0.5)]
        values += [sign * float(near) for near in around for sign in (1, -1)]
    return values


def _random_values(dtype: DType, random: np.random.Generator) -> NDArray[Any]:
    """Return values of every magnitude, with the everyday ones well represented."""
    if dtype.is_bool:
        return random.random(COUNT) < 0.5
    anything = np.frombuffer(random.bytes(COUNT * dtype.itemsize), dtype.numpy_dtype)
    if dtype.is_float:
        everyday = random.uniform(-1, 1, COUNT) * random.choice([1e-3, 1, 1, 4, 30, 1e3], COUNT)
        # Moving a signalling NaN through a register may change its bits.
        chosen = (random.random(COUNT) < 0.3) & ~np.isnan(anything)
        return np.where(chosen, anything, everyday.astype(dtype.numpy_dtype))
    shifts = random.integers(0, dtype.bits, COUNT) * (random.random(COUNT) < 0.7)
    shifted: NDArray[Any] = anything >> shifts.astype(dtype.numpy_dtype)
    return shifted
