"""The layout of f32 and f64, and the small tools with which one function serves both."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tack.expansions.primitives import Float, Integer, bitcast, fma
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import DType, f32, f64, i32, i64, u32, u64


@dataclass(frozen=True, eq=False, repr=False)
class Format:
    """The facts about a float type. Each is a literal, so cast an integer before naming it, or it becomes an i64."""

    dtype: DType
    #: The integer types of the same width.
    unsigned: DType
    signed: DType
    #: The bits after the point; the precision is one more.
    fraction_bits: int
    #: What is added to an exponent to store it, and also the greatest exponent.
    bias: int
    sign_mask: int
    exponent_mask: int
    fraction_mask: int
    least_normal: float
    #: From here up every float is a whole number, and up to twice this they are one apart.
    all_whole: float


def _describe(dtype: DType, unsigned: DType, signed: DType, fraction_bits: int) -> Format:
    sign_mask, unit = 1 << (dtype.bits - 1), 1 << fraction_bits
    bias = sign_mask // unit // 2 - 1
    masks = sign_mask, sign_mask - unit, unit - 1
    return Format(dtype, unsigned, signed, fraction_bits, bias, *masks, 2.0 ** (1 - bias), float(unit))


SINGLE, DOUBLE = _describe(f32, u32, i32, 23), _describe(f64, u64, i64, 52)


@func
def format_of(x: Float) -> Format:
    """Return the format of a float."""
    return SINGLE if dtype_of(x).bits == 32 else DOUBLE


@func
def pick(pair: tuple[Any, Any], x: Float) -> Any:
    """Return the first of two constants if `x` is an f32, and the second if it is an f64."""
    return pair[0] if dtype_of(x).bits == 32 else pair[1]


@func
def to_bits(x: Float) -> Integer:
    """Read a float as an unsigned integer."""
    return bitcast(x, u32 if dtype_of(x).bits == 32 else u64)


@func
def from_bits(bits: Integer) -> Float:
    """Read an integer as a float."""
    return bitcast(bits, f32 if dtype_of(bits).bits == 32 else f64)


@func
def magnitude_bits(x: Float) -> Integer:
    """Return the bits below the sign. Tests are made on these, as shader compilers fold `x != x` away."""
    signed = format_of(x).signed
    return bitcast(x, signed) & signed.max


@func
def flip_sign(x: Float, bits: Integer) -> Float:
    """Negate `x` if the top bit of `bits` is set."""
    return from_bits(to_bits(x) ^ (bits & format_of(x).sign_mask))


@func
def at_most(x: Float, limit: float) -> Float:
    """Return the lesser of the two. Unlike `min` this keeps a NaN, and is one instruction."""
    return dtype_of(x)(limit) if x > limit else x


@func
def at_least(x: Float, limit: float) -> Float:
    """Return the greater of the two. Unlike `max` this keeps a NaN, and is one instruction."""
    return dtype_of(x)(limit) if x < limit else x


@func
def split_exponent(x: Float) -> tuple[Float, Integer]:
    """Write a finite `x` that is not zero as m * 2**e with 1 <= |m| < 2. Return m, and e as an i32."""
    form = format_of(x)
    denormal = abs(x) < form.least_normal
    bits = to_bits(x * form.all_whole if denormal else x)
    stored = i32((bits & form.exponent_mask) >> form.fraction_bits)
    mantissa = from_bits(bits & (form.sign_mask | form.fraction_mask) | form.bias << form.fraction_bits)
    return mantissa, stored - (i32(form.bias + form.fraction_bits) if denormal else i32(form.bias))


@func
def _horner(x: Float, coefficients: tuple[float, ...]) -> Float:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@func
def polynomial(x: Float, pair: tuple[tuple[float, ...], tuple[float, ...]]) -> Float:
    """Evaluate the polynomial for the type of `x`, whose coefficients start with the constant term."""
    coefficients = pick(pair, x)
    if len(coefficients) < 5:
        return _horner(x, coefficients)
    # Two chains of half the length overlap in the processor, and the wait for a result is what limits most kernels.
    square = x * x
    even, odd = _horner(square, coefficients[::2]), _horner(square, coefficients[1::2])
    return odd * x + even


@func
def exact_sum(a: Float, b: Float) -> tuple[Float, Float]:
    """Return the rounded sum and what rounding lost (Knuth's two-sum)."""
    total = a + b
    b_kept = total - a
    return total, (a - (total - b_kept)) + (b - b_kept)


@func
def exact_ordered_sum(larger: Float, smaller: Float) -> tuple[Float, Float]:
    """Return what `exact_sum` does, in half the steps, if the first operand is zero or the larger in magnitude."""
    total = larger + smaller
    return total, (larger - total) + smaller


@func
def exact_product(a: Float, b: Float) -> tuple[Float, Float]:
    """Return the rounded product and what rounding lost."""
    product = a * b
    return product, fma(a, b, -product)
