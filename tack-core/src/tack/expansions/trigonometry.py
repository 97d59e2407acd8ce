"""Sine, cosine and tangent. Each writes |x| as k * pi/2 + r, and takes a function of r from a polynomial."""

from __future__ import annotations

from math import inf, nan, pi

from tack.expansions.coefficients import COS, HALF_PI_PARTS, SIN, TAN, TWO_OVER_PI_WORDS
from tack.expansions.formats import exact_ordered_sum, flip_sign, format_of, pick, polynomial, to_bits
from tack.expansions.primitives import Float, Integer, fma, mul_hi, shl_unchecked, shr_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS, i32, u32, u64

#: Up to here three floats hold enough of pi/2, even for the argument that comes nearest to a multiple of it.
_MODERATE = (2.0**17, 2.0**40)
_WORDS = tuple(map(u32, TWO_OVER_PI_WORDS[0])), tuple(map(u64, TWO_OVER_PI_WORDS[1]))


@func
def _join(first: Integer, second: Integer, skipped: Integer) -> Integer:
    """Return the word that starts `skipped` bits into two words."""
    return shl_unchecked(first, skipped) | shr_unchecked(second >> 1, dtype_of(first).bits - 1 - skipped)


@func
def _quarter_turns(magnitude: Float) -> tuple[Integer, Integer]:
    """Return magnitude * 2/pi modulo 4, as two words of fixed point (Payne and Hanek's method).

    The mantissa meets only three words of 2/pi: earlier bits make multiples of 4, and later ones too little to matter.
    """
    form = format_of(magnitude)
    word = form.unsigned
    bits, words = to_bits(magnitude), pick(_WORDS, magnitude)
    mantissa = bits & form.fraction_mask | form.fraction_mask + 1
    # The table's first word is the zeros before the point.
    start = (bits >> form.fraction_bits) - (form.bias + form.fraction_bits + 2 - word.bits)
    index, skipped = i32(start >> (5 if word.bits == 32 else 6)), start & (word.bits - 1)
    a, b, c, d = words[index], words[index + 1], words[index + 2], words[index + 3]
    top, middle, bottom = _join(a, b, skipped), _join(b, c, skipped), _join(c, d, skipped)
    carried = mul_hi(mantissa, bottom)
    low = mantissa * middle + carried
    return mantissa * top + mul_hi(mantissa, middle) + word(low < carried), low


@func
def _reduce_huge(magnitude: Float) -> tuple[Float, Integer]:
    form = format_of(magnitude)
    dtype = form.dtype
    point, half = form.unsigned(dtype.bits - 2), form.signed(dtype.bits // 2)
    high, low = _quarter_turns(magnitude)
    quadrant = (high + (1 << (dtype.bits - 3))) >> point
    rest = form.signed(high - (quadrant << point))
    # A float holds half a word exactly.
    upper = rest >> half << half
    head, lost = exact_ordered_sum(dtype(upper), dtype(rest - upper))
    tail = dtype(form.signed(low >> 1)) * 2.0 ** (1 - dtype.bits) + lost
    first, second, _ = pick(HALF_PI_PARTS, magnitude)
    r = fma(head, dtype(first), tail * first + head * second) * 2.0 ** (2 - dtype.bits)
    return r if magnitude < inf else dtype(nan), quadrant


@func
def _reduce(x: Float) -> tuple[Float, Integer]:
    """Return r, and an integer whose two low bits are those of k."""
    form = format_of(x)
    magnitude = abs(x)
    # The sum has no room for a fraction, so the addition rounds, and leaves the integer in the mantissa.
    shifted = magnitude * (2.0 / pi) + form.all_whole
    whole, quadrant = shifted - form.all_whole, to_bits(shifted)
    first, second, third = pick(HALF_PI_PARTS, x)
    r = whole * -third + fma(whole, form.dtype(-second), fma(whole, form.dtype(-first), magnitude))
    if magnitude > pick(_MODERATE, x):
        r, quadrant = _reduce_huge(magnitude)
    return r, quadrant


@func
def _sine_and_cosine(x: Float) -> tuple[Float, Float, Integer]:
    r, quadrant = _reduce(x)
    square = r * r
    return polynomial(square, SIN) * (square * r) + r, polynomial(square, COS) * square + 1.0, quadrant


@expansion("sin", FLOATS)
def _sin(x: Float) -> Float:
    sine, cosine, quadrant = _sine_and_cosine(x)
    return flip_sign(sine if quadrant & 1 == 0 else cosine, quadrant << (dtype_of(x).bits - 2) ^ to_bits(x))


@expansion("cos", FLOATS)
def _cos(x: Float) -> Float:
    sine, cosine, quadrant = _sine_and_cosine(x)
    return flip_sign(cosine if quadrant & 1 == 0 else sine, (quadrant + 1) << (dtype_of(x).bits - 2))


@expansion("tan", FLOATS)
def _tan(x: Float) -> Float:
    r, quadrant = _reduce(x)
    square = r * r
    tangent = polynomial(square, TAN) * (square * r) + r
    cotangent = 1.0 / tangent
    return flip_sign(tangent if quadrant & 1 == 0 else cotangent, quadrant << (dtype_of(x).bits - 1) ^ to_bits(x))
