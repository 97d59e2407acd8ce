"""Polynomials of least greatest error, with coefficients that a float type holds."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import mpmath
import numpy as np

#: An mpmath number.
Real: TypeAlias = Any

_POINTS = 300
_REWEIGHTINGS = 60


def round_to(value: Real, bits: int) -> Real:
    """Round to the nearest number of so many significant bits."""
    with mpmath.workprec(bits):
        return +value


@dataclass(frozen=True)
class Problem:
    """A function to approximate on an interval. An error at x counts `weight(x)` times."""

    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    low: Real
    high: Real

    def solve(self, bits: int, tolerance: float) -> tuple[list[Real], float]:
        """Return the shortest polynomial whose error is within the tolerance before rounding, and its error after."""
        grid = _Grid(self)
        for terms in itertools.count(2):
            coefficients = [mpmath.mpf(0)] * terms
            for _ in range(3):
                coefficients = grid.improve(coefficients, fixed=0)
            if grid.error(coefficients) <= tolerance:
                break
        # Round one coefficient at a time, so that the later ones can make up for it.
        for index in range(terms):
            coefficients = grid.improve(coefficients, fixed=index)
            coefficients[index] = round_to(coefficients[index], bits)
        return coefficients, grid.error(coefficients)


class _Grid:
    """A problem sampled at Chebyshev's points, which crowd towards the ends as the error's peaks do."""

    def __init__(self, problem: Problem) -> None:
        middle, radius = mpmath.mpf(problem.high + problem.low) / 2, mpmath.mpf(problem.high - problem.low) / 2
        self.points = [middle + radius * mpmath.cospi(mpmath.mpf(2 * k + 1) / (2 * _POINTS)) for k in range(_POINTS)]
        self.values = [problem.function(x) for x in self.points]
        self.weights = np.array([float(abs(problem.weight(x))) for x in self.points])

    def residuals(self, coefficients: list[Real]) -> Any:
        pairs = zip(self.points, self.values, strict=True)
        return self.weights * [float(value - mpmath.polyval(coefficients, x, asc=True)) for x, value in pairs]

    def error(self, coefficients: list[Real]) -> float:
        return float(np.abs(self.residuals(coefficients)).max())

    def improve(self, coefficients: list[Real], fixed: int) -> list[Real]:
        """Correct all but the first coefficients. Only the residual needs mpmath: a correction is small."""
        powers = np.array(self.points, dtype=float)[:, None] ** np.arange(fixed, len(coefficients))
        basis, triangle = np.linalg.qr(self.weights[:, None] * powers)
        corrections = np.linalg.solve(triangle, _lawson(basis, self.residuals(coefficients)))
        return coefficients[:fixed] + [
            old + float(new) for old, new in zip(coefficients[fixed:], corrections, strict=True)
        ]


def _lawson(basis: Any, target: Any) -> Any:
    """Minimize the greatest error, by least squares that lean ever harder on the worst points (Lawson's method)."""
    emphasis = np.ones(len(target))
    for _ in range(_REWEIGHTINGS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root)[0]
        emphasis *= np.abs(target - basis @ solution)
        emphasis = emphasis / emphasis.max() + 1e-12
    return solution
