"""Powers and roots. Where a float holds the true result, as for 10.0 ** 2.0 or the cube root of 27, they give it."""

from __future__ import annotations

from math import inf, nan

from tack.expansions.exponentials import exp_of_sum
from tack.expansions.formats import exact_product, format_of, from_bits, pick, to_bits
from tack.expansions.logarithms import extended_ln
from tack.expansions.primitives import Float, copysign, floor, isinf, sqrt, to_int_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS, f32, i32

#: A float's bits, read as an integer, run up to 0.086 below its logarithm. This much centres the error of a cube root.
_CUBE_ROOT_SAG = 0.0337


@func
def _power_edges(base: Float, exponent: Float, magnitude: Float) -> Float:
    """Turn e**(exponent * ln|base|) into C's `pow`."""
    dtype = dtype_of(base)
    whole = floor(exponent) == exponent
    odd = whole and floor(0.5 * exponent) != 0.5 * exponent
    signed = copysign(magnitude, base) if odd else magnitude
    real = dtype(nan) if -inf < base < 0.0 and not whole else signed
    return dtype(1.0) if exponent == 0.0 or base == 1.0 or (base == -1.0 and isinf(exponent)) else real


@expansion("pow", FLOATS)
def _pow(base: Float, exponent: Float) -> Float:
    logarithm, logarithm_tail = extended_ln(abs(base))
    head, lost = exact_product(exponent, logarithm)
    result = exp_of_sum(head, exponent * logarithm_tail + lost, 1.0)
    if not (base > 0.0 and result >= 0.0):
        result = _power_edges(base, exponent, result)
    return result


@func
def _rough_cube_root(x: Float) -> Float:
    """Come within 4% of the cube root of a normal float, by taking a third of its top 32 bits."""
    form = format_of(x)
    dropped = form.unsigned(form.dtype.bits - 32)
    offset = (form.bias * 2.0 / 3.0 - _CUBE_ROOT_SAG) * form.all_whole / 2.0 ** (form.dtype.bits - 32)
    third = to_int_unchecked(f32(i32(to_bits(x) >> dropped)) * (1.0 / 3.0) + offset, i32)
    return from_bits(form.unsigned(third) << dropped)


@func
def _halley_step(root: Float, x: Float) -> Float:
    cube = root * root * root
    return root * ((2.0 * x + cube) / (2.0 * cube + x))


@expansion("cbrt", FLOATS)
def _cbrt(x: Float) -> Float:
    dtype = dtype_of(x)
    magnitude = abs(x)
    # Scaling towards 1 makes denormals normal, and leaves room for the sums of cubes.
    large = magnitude > 1.0
    scaled = magnitude * (dtype(2.0**-54) if large else dtype(2.0**54))
    root = _halley_step(_rough_cube_root(scaled), scaled)
    if dtype.bits == 64:
        root = _halley_step(root, scaled)
    # Newton's step comes last, as its correction is small enough to carry little rounding error.
    root += (scaled / (root * root) - root) * (1.0 / 3.0)
    result = copysign(root * (dtype(2.0**18) if large else dtype(2.0**-18)), x)
    # A device may flush a denormal in a product but not in a comparison, so it is the product that is tested.
    return result if 0.0 < scaled < inf else x


@expansion("hypot", FLOATS)
def _hypot(x: Float, y: Float) -> Float:
    dtype = dtype_of(x)
    safe, step = pick(((2.0**50, 2.0**90), (2.0**450, 2.0**600)), x)
    square = x * x + y * y
    length = sqrt(square)
    if not safe**-2 < square < safe**2:
        scale = dtype(1.0 / step) if square > 1.0 else dtype(step)
        across, up = x * scale, y * scale
        rescaled = sqrt(across * across + up * up) / scale
        length = dtype(inf) if isinf(x) or isinf(y) else rescaled
    return length
