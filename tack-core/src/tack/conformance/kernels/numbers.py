"""The types of literals and mixed operands, and the edges of arithmetic, as Python's operators spell it."""

import itertools
import math

import numpy as np

import tack
from tack.conformance.case import PLAIN_MODE
from tack.conformance.trials import agrees, case
from tack.ir import boolean, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64


def _pairs(dtype, left, right):
    return tuple(np.array(column, dtype) for column in zip(*itertools.product(left, right), strict=True))


def _integer_pairs(d, zero):
    values = [d.dtype(v) for v in (1, -1, 2, -2, 3, -9, 9, 100, d.dtype.min + 1, d.dtype.max, d.dtype.min or 5)]
    a, b = _pairs(d.dtype, [0, *values], [*values, *[0] * zero])
    return a, b, np.zeros((len(a), 5), d.dtype)


@case(
    agrees(lambda d: _integer_pairs(d, zero=False), (1,)),
    agrees(lambda d: _integer_pairs(d, zero=True), (1,), modes=PLAIN_MODE),
    dtypes=[i8, i32, i64, u32],
)
def integer_division_floors(a, b, out):
    for i in range(len(a)):
        out[i, 0], out[i, 1] = a[i] // b[i], a[i] % b[i]
        out[i, 2], out[i, 3] = divmod(a[i], b[i])
        out[i, 4] = a[i] // 4 + a[i] % 8


def _dividends(d, divisor):
    x = d.bits(d.dtype)
    x[:5] = [d.dtype(value) for value in (0, -1, d.dtype.min, d.dtype.max, divisor)]
    return x, d.dtype(divisor), d.out(d.dtype, 2)


DIVISORS = (1, -1, 2, 3, 7, -7, 641, 2**16, 2**31 - 1, -(2**31), 2**31 + 1, 2**62 + 1, 2**63 + 5)


@case(
    agrees(lambda d: _dividends(d, d.choice), (131,), choices=DIVISORS),
    agrees(lambda d: _dividends(d, 0), (131,), modes=PLAIN_MODE),
    dtypes=[i32, u32, i64, u64],
)
def division_by_an_argument(x, divisor, out):
    for i in range(len(x)):
        out[i, 0], out[i, 1] = x[i] // divisor, x[i] % divisor


@case(agrees(lambda d: (d.out(i64, 4), d.choice), (300,), choices=(1, 7, -7, 256, 2**30 - 1, -(2**35))))
def division_of_loop_variables(out, modulus):
    for i in range(len(out)):
        out[i, 0], out[i, 1] = (i - 150) // modulus, (i - 150) % modulus
        out[i, 2], out[i, 3] = i // modulus + i % modulus, (i - 1) % len(out) + -i // 16


def _float_pairs(d):
    values = [0.0, -0.0, 0.1, -0.3, 1, -1, 5.5, -6, 0.7, 1e25, -1e-25, math.inf, -math.inf, math.nan]
    a, b = _pairs(d.dtype, values, [value for value in values if abs(value) != 1e25])
    return a, b, np.zeros((len(a), 5), d.dtype)


@case(agrees(_float_pairs, (1,)), dtypes=[f32, f64])
def float_division_follows_cpython(a, b, out):
    for i in range(len(a)):
        out[i, 0], out[i, 1] = a[i] // b[i], a[i] % b[i]
        out[i, 2], out[i, 3] = divmod(a[i], b[i])
        out[i, 4] = a[i] / b[i]


@case(agrees(lambda d: (*_float_pairs(d)[:2], np.zeros((182, 9), bool)), (1,)), dtypes=[f32])
def comparisons_with_nan(a, b, out):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = x > y, x >= y, x != y, x == x
        out[i, 4], out[i, 5] = not x < y, not x >= y
        out[i, 6], out[i, 7] = bool(x), x - x == 0
        if x <= y:
            continue
        out[i, 8] = True


@case(lambda d: (d.bits(d.dtype), d.bits(d.dtype), d.out(d.dtype, 6), d.out(boolean, 3)), dtypes=[i8, u16, i32, i64])
def overflow_wraps(a, b, out, tests):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2] = (x + y) // 2, (x * y) >> 3, -x - y
        out[i, 3], out[i, 4], out[i, 5] = x * 4 // 4, (~x << 2) >> 2, abs(x) ** 3
        tests[i, 0], tests[i, 1], tests[i, 2] = x + 100 > x, x - y < 0, x * y == y * x


@case(lambda d: (d.bits(d.dtype), d.whole(d.dtype, 0, 80), d.out(d.dtype, 4)), dtypes=[i32, u64])
def shifts_past_the_width(x, amounts, out):
    for i in range(len(x)):
        out[i, 0], out[i, 1] = x[i] << amounts[i], x[i] >> amounts[i]
        out[i, 2], out[i, 3] = x[i] >> 64, x[i] << 70


@case(lambda d: (d.bits(u64), d.out(u64, 5), d.out(f64), 12345))
def u64_keeps_every_bit(x, out, real, seed):
    for i in range(len(x)):
        h = x[i] + i + seed
        h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9
        if i % 3 == 0:
            h = h - 0xFFFFFFFF00000001
        chosen = 0
        if h > 2**63:
            chosen = h
        out[i, 0], out[i, 1], out[i, 2] = h, chosen, max(h, x[i]) % 1000000007
        out[i, 3], out[i, 4] = h if i % 2 else 2**64 - 1, h // (i + 1)
        real[i] = h


@case(lambda d: (d.bits(i8), d.bits(u8), d.bits(i16), d.bits(u32), d.bits(i32), d.flags(), d.out(i64, 7)))
def integers_promote_as_numpy_does(a, b, c, d, e, flag, out):
    for i in range(len(a)):
        out[i, 0], out[i, 1], out[i, 2] = a[i] * b[i], b[i] * c[i], d[i] + e[i]
        out[i, 3], out[i, 4] = b[i] + flag[i], b[i] * 2 - 100
        out[i, 5] = (e[i] < d[i]) + 2 * (a[i] == b[i]) + 4 * (b[i] > -1) + 8 * (a[i] < 1000)
        out[i, 6] = min(e[i], d[i])


def _widened(pixels, words, out, scale):
    small, large, index = pixels.astype("i8"), words.astype("i8"), np.arange(len(pixels))
    columns = [small + 1000, small * index, small * scale, small * 3, large + 2**40, large * 4, small * len(pixels)]
    out[:] = np.transpose(columns)


@case(agrees(lambda d: (d.bits(u8), d.bits(i32), d.out(i64, 7), 200), reference=_widened))
def python_integers_have_64_bits(pixels, words, out, scale):
    for i in range(len(pixels)):
        total = 0
        for _ in range(3):
            total += pixels[i]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = pixels[i] + 1000, pixels[i] * i, pixels[i] * scale, total
        out[i, 4], out[i, 5], out[i, 6] = words[i] + 2**40, int(words[i]) * 4, pixels[i] * len(pixels)


TENTH = 0.1


@tack.func
def third():
    return 1 / 3


@case(lambda d: (d.reals(f32), d.reals(f64), d.out(f64, 10), 0.7))
def literals_take_the_precision_that_they_meet(single, double, out, given):
    for i in range(len(out)):
        named = 0.1
        out[i, 0], out[i, 1], out[i, 2] = single[i] * 0.1, double[i] * 0.1, single[i] * TENTH
        out[i, 3], out[i, 4], out[i, 5] = named, third(), 0.1 if i % 2 else 0.2
        out[i, 6], out[i, 7], out[i, 8], out[i, 9] = i * 0.1, i / 7, given, float(i) / 3 + -math.e


def _in_single_precision(n, out, given):
    whole = n.astype("f4")
    out[:] = np.transpose([whole * f32(0.1), whole / f32(7), whole * f32(given), whole]).view("i4")


@case(agrees(lambda d: (d.whole(i32, 1, 2**30), d.out(i32, 4), 0.7), reference=_in_single_precision))
def without_f64_arrays_floats_are_f32(n, out, given):
    for i in range(len(n)):
        out[i, 0], out[i, 1] = tack.bitcast(n[i] * 0.1, i32), tack.bitcast(n[i] / 7, i32)
        out[i, 2], out[i, 3] = tack.bitcast(n[i] * given, i32), tack.bitcast(float(n[i]), i32)


@case(lambda d: (d.whole(), d.reals(f32), d.reals(f64), d.out(f64, 4)))
def types_join_where_paths_meet(n, single, double, out):
    for i in range(len(n)):
        value = single[i]
        if n[i] > 0:
            value = double[i]
        halved = 64
        for _ in range(n[i] % 9):
            halved = halved / 2
        changing = n[i]
        out[i, 0] = changing // 3
        changing = double[i]
        out[i, 1], out[i, 2], out[i, 3] = value, halved, changing if n[i] % 2 else n[i]


def _saturated(x, small, unsigned, words, wide):
    for i, value in enumerate(x):
        small[i], unsigned[i], words[i], wide[i] = i8(value), u8(value), i32(value), (i64(value), u32(value))


def _floats_to_convert(d):
    x = d.cycle(d.dtype, 0.9, -0.9, 127.5, -128.5, 255.9, 256, 3e9, -3e9, 5e9, 1e19, -1e19, np.inf, -np.inf, np.nan)
    return x, d.out(i8), d.out(u8), d.out(i32), d.out(i64, 2)


@case(agrees(_floats_to_convert, (67, 14), _saturated), dtypes=[f32, f64])
def floats_saturate_into_integers(x, small, unsigned, words, wide):
    for i in range(len(x)):
        small[i], unsigned[i], words[i] = x[i], tack.u8(x[i]), np.int32(x[i])
        wide[i, 0], wide[i, 1] = int(x[i]), tack.u32(x[i])


def _as_astype_does(x, real, small, unsigned, single, flags):
    small[:], unsigned[:], single[:], flags[:] = x.astype("i1"), x.astype("u4"), real, x & 256


@case(
    agrees(
        lambda d: (d.bits(i64), d.reals(f64), d.out(i8), d.out(u32), d.out(f32), d.flags()), reference=_as_astype_does
    )
)
def stores_cast(x, real, small, unsigned, single, flags):
    for i in range(len(x)):
        small[i], unsigned[i], single[i], flags[i] = x[i], x[i], real[i], x[i] & 256


@case(lambda d: (d.reals(d.dtype), d.reals(d.dtype), d.out(d.dtype, 7), d.dtype(3)), dtypes=[f32, f64])
def no_fast_math(a, b, out, divisor):
    for i in range(len(a)):
        x, y = a[i], b[i]
        product = x * y
        out[i, 0] = product - product
        out[i, 1] = product + y
        out[i, 2] = (x + 1e7) - 1e7
        out[i, 3] = x + (y + 1e7) + -1e7
        out[i, 4] = x / 3 / divisor
        out[i, 5] = np.sqrt(abs(x)) / y
        out[i, 6] = x * 0 * y


# No operand here can trap, so a backend that spells these as C does lives to be told so.
@case(lambda d: (d.whole(), d.cycle(i32, 2, -2, 7, -7, 3), d.out(), d.out()))
def floor_division_rounds_down_and_never_truncates(a, b, quotient, remainder):
    for i in range(len(a)):
        quotient[i] = a[i] // b[i]
        remainder[i] = a[i] % b[i]
