"""Random numbers from an explicit u32 state, with the same bits on every device and in NumPy.

Each function takes a state and gives `(value, next state)`. The `np_` forms do the same to whole arrays of states.

Both forms run the private functions here, which are valid in a kernel and on arrays. Those use only operations that
round exactly, and name each product so that none fuses with a sum: a device's own `log` or `cos` would differ.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tack.frontend.definition import func
from tack.frontend.host_tensors import vec2, vec3
from tack.frontend.intrinsics import select
from tack.ir import u32

__all__ = [
    *("advance", "seed", "uniform", "normal", "direction2", "direction3"),
    *("np_advance", "np_seed", "np_uniform", "np_normal", "np_direction2", "np_direction3"),
]

# Taylor coefficients, highest first, in the square of the argument.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(5)))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(6)))
_LOGARITHM = tuple(2 / (2 * k + 1) for k in reversed(range(5)))
_ROOT_HALF_BITS, _MANTISSA_BITS = 0x3F3504F3, 23


@func
def _hash(state: Any) -> Any:
    # NumPy warns when a scalar wraps, so the products are taken in 64 bits. A kernel computes only their low halves.
    mixed = np.uint32(np.uint64(state) * 747796405 + 2891336453)
    word = np.uint32(np.uint64(mixed ^ (mixed >> (4 + (mixed >> 28)))) * 277803737)
    return word ^ (word >> 22)


@func
def _uniform(state: Any) -> Any:
    return np.float32(state >> 8) * 2.0**-24, _hash(state)


@func
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        product = total * x
        total = product + coefficient
    return total


@func
def _log(x: Any) -> Any:
    """Give the logarithm of a positive, normal f32."""
    exponent = (x.view(np.int32) - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = (x.view(np.int32) - (exponent << _MANTISSA_BITS)).view(np.float32)
    ratio = (mantissa - 1) / (mantissa + 1)
    coarse, fine = np.float32(exponent) * math.log(2), ratio * _polynomial(_LOGARITHM, ratio * ratio)
    return coarse + fine


@func
def _direction2(state: Any) -> Any:
    turns, state = _uniform(state)
    quarters = turns * 4
    nearest = np.rint(quarters)
    angle = (quarters - nearest) * (math.pi / 2)
    cosine, sine = _polynomial(_COSINE, angle * angle), angle * _polynomial(_SINE, angle * angle)
    is_odd, is_opposite = (nearest == 1) | (nearest == 3), (nearest == 2) | (nearest == 3)
    x, y = select(is_odd, -sine, cosine), select(is_odd, cosine, sine)
    return select(is_opposite, -x, x), select(is_opposite, -y, y), state


@func
def _normal(state: Any) -> Any:
    """Box and Muller's method."""
    fraction, state = _uniform(state)
    x, _, state = _direction2(state)
    return np.sqrt(abs(2 * _log(1 - fraction))) * x, state


@func
def _direction3(state: Any) -> Any:
    fraction, state = _uniform(state)
    x, y, state = _direction2(state)
    z = (0.5 - fraction) * 2
    radius = np.sqrt((1 - z) * (1 + z))
    return radius * x, radius * y, z, state


@func
def advance(state: Any) -> Any:
    """Give the next state: the 32-bit PCG hash, RXS-M-XS, of this one."""
    return _hash(u32(state))


@func
def seed(index: Any, stream: Any = 0) -> Any:
    """Give the first state of an iteration. Use another `stream` for each launch or purpose."""
    return _hash(u32(index) ^ _hash(u32(stream)))


@func
def uniform(state: Any) -> Any:
    """Give an f32 from 0 up to 1, in steps of 2**-24, and the next state."""
    return _uniform(u32(state))


@func
def normal(state: Any) -> Any:
    """Give an f32 of mean 0 and variance 1, and the state two steps on."""
    return _normal(u32(state))


@func
def direction2(state: Any) -> Any:
    """Give a point on the unit circle, and the next state."""
    x, y, state = _direction2(u32(state))
    return vec2(x, y), state


@func
def direction3(state: Any) -> Any:
    """Give a point on the unit sphere, and the state two steps on."""
    x, y, z, state = _direction3(u32(state))
    return vec3(x, y, z), state


def _wrapped(integers: ArrayLike) -> NDArray[np.uint32]:
    array = np.asarray(integers % 2**32 if isinstance(integers, int) else integers)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"states, indices and streams are integers, not {array.dtype}")
    return array.astype(np.uint32)


def np_advance(states: ArrayLike) -> Any:
    """Mirror `advance` on an array."""
    return _hash(_wrapped(states))


def np_seed(indices: ArrayLike, stream: ArrayLike = 0) -> Any:
    """Mirror `seed` on arrays."""
    return _hash(_wrapped(indices) ^ np_advance(stream))


def np_uniform(states: ArrayLike) -> Any:
    """Mirror `uniform` on an array."""
    return _uniform(_wrapped(states))


def np_normal(states: ArrayLike) -> Any:
    """Mirror `normal` on an array."""
    return _normal(_wrapped(states))


def np_direction2(states: ArrayLike) -> Any:
    """Mirror `direction2` on an array. The components make a last axis."""
    *components, states = _direction2(_wrapped(states))
    return np.stack(components, axis=-1), states


def np_direction3(states: ArrayLike) -> Any:
    """Mirror `direction3` on an array. The components make a last axis."""
    *components, states = _direction3(_wrapped(states))
    return np.stack(components, axis=-1), states
