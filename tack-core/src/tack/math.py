"""GLSL's common functions, for kernels and for plain Python. On vectors they go per component."""

from __future__ import annotations

from typing import Any

import numpy as np

from tack.frontend.definition import func
from tack.frontend.intrinsics import select

__all__ = ["clamp", "distance", "fract", "length", "mix", "normalize", "saturate", "sign", "smoothstep", "step"]


@func
def fract(x: Any) -> Any:
    """Give `x - floor(x)`."""
    return x - np.floor(x)


@func
def mix(x: Any, y: Any, a: Any) -> Any:
    """Blend from `x`, where `a` is 0, to `y`, where it is 1."""
    return x * (1 - a) + y * a


@func
def clamp(x: Any, low: Any, high: Any) -> Any:
    """Give the nearest value from `low` to `high`. NaN gives `low`."""
    return np.fmin(np.fmax(x, low), high)


@func
def saturate(x: Any) -> Any:
    """Clamp to between 0 and 1."""
    return clamp(x, 0, 1)


@func
def step(edge: Any, x: Any) -> Any:
    """Give 0.0 below the edge, and 1.0 from it on."""
    return select(x < edge, 0.0, 1.0)


@func
def smoothstep(edge0: Any, edge1: Any, x: Any) -> Any:
    """Rise from 0 at `edge0` to 1 at `edge1`, with no slope at either."""
    t = saturate((x - edge0) / (edge1 - edge0))
    return t * t * (3 - 2 * t)


@func
def sign(x: Any) -> Any:
    """Give -1, 0 or 1, in the type of `x`."""
    return np.sign(x)


@func
def length(v: Any) -> Any:
    """Give the length of a vector, or the magnitude of a number."""
    return np.linalg.norm(v)


@func
def distance(p: Any, q: Any) -> Any:
    """Give the length of `p - q`."""
    return length(p - q)


@func
def normalize(v: Any) -> Any:
    """Give the vector of length 1 that points the same way."""
    return v / length(v)
