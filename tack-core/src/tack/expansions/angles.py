"""The inverse trigonometric functions. Each finds a multiple of pi/4, and a small angle from a polynomial."""

from __future__ import annotations

from math import inf

from tack.expansions.coefficients import ASIN, ATAN, QUARTER_PI_PARTS
from tack.expansions.formats import pick, polynomial
from tack.expansions.primitives import Float, copysign, signbit, sqrt
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS


@func
def _add_octants(octants: Float, angle: Float) -> Float:
    """Return octants * pi/4 + angle."""
    high, low = pick(QUARTER_PI_PARTS, angle)
    return octants * low + (octants * high + angle)


@func
def _small_atan(x: Float) -> Float:
    """Return atan(x) for |x| <= 1/2."""
    square = x * x
    return polynomial(square, ATAN) * (square * x) + x


@expansion("atan", FLOATS)
def _atan(x: Float) -> Float:
    dtype, magnitude = dtype_of(x), abs(x)
    flat, steep = magnitude <= 0.5, magnitude >= 2.0
    rise = magnitude if flat else dtype(-1.0) if steep else magnitude - 1.0
    run = dtype(1.0) if flat else magnitude if steep else magnitude + 1.0
    octants = dtype(0.0) if flat else dtype(2.0) if steep else dtype(1.0)
    return copysign(_add_octants(octants, _small_atan(rise / run)), x)


@func
def _first_octant(rise: Float, run: Float) -> tuple[Float, Float]:
    """For 0 <= rise <= run, return 0 or 1 octants, and the tangent of the angle that is left."""
    dtype = dtype_of(rise)
    diagonal = rise + rise > run or rise == inf
    # Halving keeps the sum finite, but would cost a denormal its last bit.
    scale = dtype(0.5) if run > 1.0 else dtype(1.0)
    tangent = ((rise - run) * scale if diagonal else rise) / (rise * scale + run * scale if diagonal else run)
    # Two zeros or two infinities have no ratio, but C gives them an angle.
    return dtype(1.0) if diagonal else dtype(0.0), dtype(0.0) if rise == run else tangent


@expansion("atan2", FLOATS)
def _atan2(y: Float, x: Float) -> Float:
    height, width = abs(y), abs(x)
    steep, leftwards = height > width, signbit(x)
    octants, tangent = _first_octant(width if steep else height, height if steep else width)
    octants = 2.0 - octants if steep else octants
    octants = 4.0 - octants if leftwards else octants
    return copysign(_add_octants(octants, _small_atan(tangent if steep == leftwards else -tangent)), y)


@func
def _asin_or_acos(magnitude: Float) -> Float:
    """Return the arcsine up to 1/2. Above that return the arccosine, which is 2 asin(sqrt((1 - x) / 2))."""
    small = magnitude <= 0.5
    square = magnitude * magnitude if small else magnitude * -0.5 + 0.5
    root = 2.0 * sqrt(square)
    leading = magnitude if small else root
    return polynomial(square, ASIN) * (square * leading) + leading


@expansion("asin", FLOATS)
def _asin(x: Float) -> Float:
    angle = _asin_or_acos(abs(x))
    complement = _add_octants(2.0, -angle)
    return copysign(angle if abs(x) <= 0.5 else complement, x)


@expansion("acos", FLOATS)
def _acos(x: Float) -> Float:
    dtype, small = dtype_of(x), abs(x) <= 0.5
    angle = copysign(_asin_or_acos(abs(x)), x)
    octants = dtype(2.0) if small else dtype(4.0) if x < 0.0 else dtype(0.0)
    return _add_octants(octants, -angle if small else angle)
