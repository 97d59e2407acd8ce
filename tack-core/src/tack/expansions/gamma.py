"""The gamma function and the logarithm of its magnitude.

Each writes x as n + f, with a whole n and |f| <= 1/2. Near the origin, 1 / gamma(1 + f) comes from a polynomial and
gamma(x + 1) = x gamma(x) does the rest, so small factorials are exact. Further out Stirling's series takes over,
reflected for a negative x.
"""

from __future__ import annotations

from math import inf, log, nan, pi

from tack.expansions.coefficients import (
    GAMMA,
    LGAMMA_ZEROS_HIGH,
    LGAMMA_ZEROS_LOW,
    SINC,
    STIRLING,
    STIRLING_FROM,
)
from tack.expansions.exponentials import exp_of_sum
from tack.expansions.formats import at_most, exact_ordered_sum, exact_product, format_of, pick, polynomial
from tack.expansions.logarithms import extended_ln, ln, log1p
from tack.expansions.primitives import Float, floor, rint, to_int_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS, i32

_ROOT_TWO_PI = (2 * pi) ** 0.5
_STIRLING_CONSTANT = log(_ROOT_TWO_PI) - 0.5
#: The minimum between lgamma's first two negative zeros. A chord across it would be nearly flat, and so inaccurate.
_FIRST_DIP = -2.61


@func
def _shortfall(fraction: Float) -> Float:
    """Return how far 1 / gamma(1 + f) falls short of 1 + f."""
    return polynomial(fraction, GAMMA) * fraction


@func
def _recurrence(whole: Float, fraction: Float, shortfall: Float) -> Float:
    """Return gamma(n + f) for a positive n, and its reciprocal for any other."""
    reciprocal = 1.0 + (fraction - shortfall)
    positive = whole > 0.0
    step = dtype_of(whole)(1.0) if positive else whole
    last = whole - 1.0 if positive else dtype_of(whole)(0.0)
    product = dtype_of(whole)(1.0)
    while step <= last:
        # Subtracting zero, unlike adding it, keeps the sign of a zero.
        product *= fraction - (0.0 - step)
        step += 1.0
    return product / reciprocal if positive else product * reciprocal


@func
def _stirling_series(magnitude: Float) -> Float:
    reciprocal = 1.0 / magnitude
    return polynomial(reciprocal * reciprocal, STIRLING) * reciprocal


@func
def _reflection(x: Float, fraction: Float) -> Float:
    """Return |1 / (gamma(x) gamma(-x))|, which is |x sin(pi x) / pi|."""
    square = fraction * fraction
    return abs(x * (polynomial(square, SINC) * (square * fraction) + fraction))


@func
def _distant_gamma(x: Float, fraction: Float) -> Float:
    dtype = dtype_of(x)
    magnitude = at_most(abs(x), format_of(x).bias // 2)
    logarithm, logarithm_tail = extended_ln(magnitude)
    product, product_lost = exact_product(magnitude - 0.5, logarithm)
    difference, difference_lost = exact_ordered_sum(product, -magnitude)
    small = (magnitude - 0.5) * logarithm_tail + (product_lost + difference_lost) + _stirling_series(magnitude)
    head, tail = exact_ordered_sum(difference, small)
    reflected = (1.0 / _ROOT_TWO_PI) / _reflection(x, fraction)
    half_floor = 0.5 * floor(x)
    signed = reflected if floor(half_floor) == half_floor else -reflected
    if_positive = x > 0.0
    return exp_of_sum(
        head if if_positive else -head, tail if if_positive else -tail, dtype(_ROOT_TWO_PI) if if_positive else signed
    )


@expansion("gamma", FLOATS)
def _gamma(x: Float) -> Float:
    whole = rint(x)
    fraction = x if whole == 0.0 else x - whole
    if abs(x) < pick(STIRLING_FROM, x):
        value = _recurrence(whole, fraction, _shortfall(fraction))
        result = value if whole > 0.0 else 1.0 / value
    else:
        result = _distant_gamma(x, fraction)
    return dtype_of(x)(nan) if x < 0.0 and x == whole else result


@func
def _excess_near_zero(whole: Float, fraction: Float) -> Float:
    """Return |1 / gamma(x)| - 1 where that is small, for x < -2, without the cancellation of a subtraction.

    With x0 the nearest zero of lgamma, it is (x - x0) times the slope of the chord of 1 / gamma from x0 to x. Each step
    of `_recurrence` is a product or a sum, so the chord's slope can be carried along with the value at x0.
    """
    dtype = dtype_of(whole)
    index = to_int_unchecked(-2.0 * whole, i32) - (i32(4) if fraction < 0.0 else i32(5))
    zero, zero_low = dtype(pick(LGAMMA_ZEROS_HIGH, whole)[index]), dtype(pick(LGAMMA_ZEROS_LOW, whole)[index])
    value, slope = dtype(0.0), dtype(0.0)
    for coefficient in reversed(pick(GAMMA, whole)):
        value, slope = value * zero + coefficient, slope * fraction + value
    value, slope = 1.0 + (zero - value * zero), 1.0 - (slope * fraction + value)
    step = whole
    while step <= 0.0:
        value, slope = value * (zero + step), slope * (fraction + step) + value
        step += 1.0
    return ((fraction - zero) - zero_low) * (slope / value)


@func
def _nearby_lgamma(whole: Float, fraction: Float) -> Float:
    shortfall = _shortfall(fraction)
    value = abs(_recurrence(whole, fraction, shortfall))
    # Where gamma is near 1, its logarithm has to come from the difference.
    if whole == 1.0 or whole == 2.0 or (whole <= -2.0 and 0.5 < value < 2.0):
        excess = fraction - shortfall if whole == 1.0 else shortfall / (1.0 + (fraction - shortfall))
        if whole < 0.0:
            excess = _excess_near_zero(whole, fraction)
        logarithm = log1p(excess)
        return logarithm + 0.0 if whole == 2.0 else 0.0 - logarithm
    logarithm = ln(value)
    return logarithm if whole > 0.0 else -logarithm


@expansion("lgamma", FLOATS)
def _lgamma(x: Float) -> Float:
    whole, magnitude = rint(x), abs(x)
    whole = dtype_of(x)(-2.0) if _FIRST_DIP < x < -2.0 else whole
    fraction = x - whole
    if magnitude < pick(STIRLING_FROM, x):
        result = _nearby_lgamma(whole, fraction)
    else:
        result = (magnitude - 0.5) * (ln(magnitude) - 1.0) + (_stirling_series(magnitude) + _STIRLING_CONSTANT)
        if x < 0.0:
            result = dtype_of(x)(inf) if x == whole else -ln(_reflection(x, fraction)) - result
    return result
