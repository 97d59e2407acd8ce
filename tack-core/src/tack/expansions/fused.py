"""A correctly rounded multiply-add, for targets that cannot fuse.

The method is Boldo and Melquiond's: hold the product and the sum exactly, and round their small parts to odd, after
which one ordinary addition rounds as if it had seen every bit.
"""

from __future__ import annotations

from tack.expansions.formats import exact_sum, format_of, from_bits, split_exponent, to_bits
from tack.expansions.primitives import Float, Integer, copysign, isfinite, ldexp
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.ir import FLOATS, i32


@func
def _halves(x: Float) -> tuple[Float, Float]:
    """Split a float into two of half its precision, whose products are exact (Veltkamp's split)."""
    spread = x * (2.0 ** (format_of(x).fraction_bits // 2 + 1) + 1.0)
    high = spread - (spread - x)
    return high, x - high


@func
def unfused_product(a: Float, b: Float) -> tuple[Float, Float]:
    """Return the rounded product and what rounding lost, if no step overflows or underflows (Dekker's product)."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@func
def _sum_rounded_to_odd(a: Float, b: Float) -> Float:
    total, lost = exact_sum(a, b)
    bits = to_bits(total)
    towards_zero = bits if (lost > 0.0) == (total > 0.0) else bits - 1
    return from_bits(bits if lost == 0.0 else towards_zero | 1)


@func
def _two_terms(a: Float, b: Float, c: Float) -> tuple[Float, Float]:
    """Return two floats whose sum rounds as a * b + c does, if no step overflows or underflows."""
    product, product_lost = unfused_product(a, b)
    head, sum_lost = exact_sum(product, c)
    return head, _sum_rounded_to_odd(sum_lost, product_lost)


@func
def _scale_sum(head: Float, tail: Float, exponent: Integer) -> Float:
    """Return (head + tail) * 2**exponent, rounded once even if it is denormal."""
    form = format_of(head)
    total, lost = exact_sum(head, tail)
    scaled = ldexp(total, exponent)
    dropped = total - ldexp(scaled, -exponent)
    # If scaling met a tie, then what the addition lost decides it.
    least = form.dtype(form.least_normal / form.all_whole)
    tie = 2.0 * abs(dropped) == ldexp(least, -exponent)
    too_short = tie and dropped != 0.0 and lost != 0.0 and (lost > 0.0) == (dropped > 0.0)
    return copysign(scaled + copysign(least, dropped), total) if too_short else scaled


@func
def _at_any_scale(a: Float, b: Float, c: Float) -> Float:
    """Compute a * b + c, for finite operands and factors that are not zero, with the product brought near to 1."""
    precision = i32(format_of(a).fraction_bits + 1)
    a_mantissa, a_exponent = split_exponent(a)
    b_mantissa, b_exponent = split_exponent(b)
    c_mantissa, c_exponent = split_exponent(c)
    exponent = a_exponent + b_exponent
    lead = c_exponent - exponent
    # Far below the product's last bit, an addend matters only by its sign. Far above it, the product does not matter.
    addend = ldexp(c_mantissa, max(lead, -2 * precision - 4))
    head, tail = _two_terms(a_mantissa, b_mantissa, c if c == 0.0 else addend)
    result = _scale_sum(head, tail, exponent)
    return c if c != 0.0 and lead > precision + 4 else result


@expansion("fma", FLOATS)
def _fma(a: Float, b: Float, c: Float) -> Float:
    form = format_of(a)
    product = a * b
    head, tail = _two_terms(a, b, c)
    result = head + tail
    # An overflow in any step leaves an infinity or a NaN.
    if not (isfinite(result) and abs(product) > form.least_normal * (4.0 * form.all_whole) ** 2):
        if not (isfinite(a) and isfinite(b)) or a == 0.0 or b == 0.0:
            result = product + c
        elif isfinite(c):
            result = _at_any_scale(a, b, c)
        else:
            result = c
    return result
