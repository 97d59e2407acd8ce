"""The error function and its complement."""

from __future__ import annotations

from tack.expansions.coefficients import ERF, ERF_SATURATES, ERFC, ERFC_CENTRE, ERFC_VANISHES, LOG_ERFC
from tack.expansions.exponentials import exp, exp_of_sum
from tack.expansions.formats import at_most, exact_product, pick, polynomial
from tack.expansions.primitives import Float, copysign
from tack.expansions.registry import expansion
from tack.ir import FLOATS


@expansion("erf", FLOATS)
def _erf(x: Float) -> Float:
    magnitude = at_most(abs(x), pick(ERF_SATURATES, x))
    excess = polynomial(magnitude * magnitude, ERF)
    # Near the least normal number the first product is denormal, and a device that does not fuse it may flush it.
    near_zero = excess * magnitude + magnitude if magnitude > 1e-30 else (excess + 1.0) * magnitude
    elsewhere = 1.0 - exp(polynomial(magnitude - 1.0, LOG_ERFC))
    return copysign(near_zero if magnitude < 1.0 else elsewhere, x)


@expansion("erfc", FLOATS)
def _erfc(x: Float) -> Float:
    magnitude, centre = at_most(abs(x), pick(ERFC_VANISHES, x)), pick(ERFC_CENTRE, x)
    # erfc(x) = exp(-x**2) / (1 + x * slope), where the slope only creeps from 2 / sqrt(pi) to sqrt(pi).
    slope = polynomial((magnitude - centre) / (magnitude + centre), ERFC)
    square, lost = exact_product(magnitude, magnitude)
    upper_tail = exp_of_sum(-square, -lost, 1.0 / (magnitude * slope + 1.0))
    return 2.0 - upper_tail if x < 0.0 else upper_tail
