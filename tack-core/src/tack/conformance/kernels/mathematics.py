"""The functions of `math`, NumPy and Tack, under each of their names. The ops' cases measure their accuracy."""

import math
from math import cos

import numpy as np

import tack
from tack.conformance.trials import agrees, case
from tack.ir import boolean, f32, f64, i16, i32, i64, u8, u32


@case(agrees(lambda d: (d.reals(f64, 0.1, 0.9), d.out(f64, 12)), (67, 1), tolerance=1e-14))
def functions_of_math(x, out):
    for i in range(len(x)):
        v = x[i]
        out[i, 0] = math.sin(v) + 2 * cos(v) + 3 * math.tan(v)
        out[i, 1] = math.asin(v) + 2 * math.acos(v) + 3 * math.atan(v) + 4 * math.atan2(v, -2)
        out[i, 2] = math.sinh(v) + 2 * math.cosh(v) + 3 * math.tanh(v)
        out[i, 3] = math.asinh(v) + 2 * math.acosh(1 + v) + 3 * math.atanh(v)
        out[i, 4] = math.exp(v) + 2 * math.exp2(v) + 3 * math.expm1(v)
        out[i, 5] = math.log(v) + 2 * math.log2(v) + 3 * math.log10(v) - 4 * math.log1p(v) + math.log(v, 3)
        out[i, 6] = math.sqrt(v) + 2 * math.cbrt(v) + 3 * math.pow(v, 1.5) + 4 * math.hypot(v, 2)
        out[i, 7] = math.erf(v) + 2 * math.erfc(v) + 3 * math.gamma(v) + 4 * math.lgamma(v)
        out[i, 8] = math.degrees(v) + math.radians(v) + math.tau
        out[i, 9] = math.fabs(-v) + math.copysign(2, -v) + math.fmod(-7, v) + math.remainder(7, v)
        out[i, 10] = math.ldexp(v, i % 5) + math.nextafter(v, 2) + math.hypot(v, 1, 2)
        fraction, whole = math.modf(v * -10)
        mantissa, exponent = math.frexp(v * 100)
        out[i, 11] = fraction + 2 * whole + 3 * mantissa + 4 * exponent


@case(agrees(lambda d: (d.reals(f32, 0.1, 0.9), d.out(f32, 8)), (67, 1), tolerance=2e-6))
def functions_of_numpy_and_tack(x, out):
    for i in range(len(x)):
        v = x[i]
        out[i, 0] = np.sin(v) + 2 * tack.cos(v) + 3 * np.exp(v) - tack.log(v)
        out[i, 1] = np.arcsin(v) + 2 * np.arccos(v) + 3 * np.arctan(v) + 4 * np.arctan2(v, -2)
        out[i, 2] = np.arcsinh(v) + 2 * np.arccosh(2 + v) + 3 * np.arctanh(v)
        out[i, 3] = np.abs(-v) + 2 * np.power(v, 2.5) + 3 * np.square(v) + np.fabs(v)
        out[i, 4] = np.floor(v * 9) + 2 * np.ceil(v * 9) + 3 * np.trunc(v * -9) + 4 * np.rint(v * 9)
        out[i, 5] = np.minimum(v, 0.5) + 2 * np.maximum(v, 0.5) + 3 * np.fmin(v, 0.3) + 4 * np.fmax(v, 0.3)
        out[i, 6] = np.remainder(-7, v + 8) + np.deg2rad(v) + np.pi
        out[i, 7] = v**2 + v**-1 + v**0.5 + 2**v + pow(v, 3) + (-v) ** (i % 4)


HALVES = (0.5, -0.5, 1.5, 2.5, -2.5, -3.5, 0.49999997, -0.2, 8388607.5, 4194304.5, 2.0**40, -7.0)


@case(agrees(lambda d: (d.cycle(d.dtype, *HALVES), d.out(i64, 5), d.out(d.dtype, 4)), (67, 12)), dtypes=[f32, f64])
def rounding_gives_integers_or_floats(x, whole, real):
    for i in range(len(x)):
        v = x[i]
        whole[i, 0], whole[i, 1], whole[i, 2] = round(v) | 0, math.floor(v) | 0, math.ceil(v) | 0
        whole[i, 3], whole[i, 4] = math.trunc(float(v)) | 0, round(i) + math.floor(i)
        real[i, 0], real[i, 1], real[i, 2], real[i, 3] = np.rint(v), np.floor(v), np.ceil(v), tack.trunc(v)


def _extremes(a, b, out, tests):
    out[:] = np.transpose([np.fmin(a, b), np.fmax(a, b), np.minimum(a, b), np.maximum(a, b), np.fmax(np.fmax(a, b), 2)])
    tests[:] = np.transpose([np.isnan(a), np.isinf(a), np.isfinite(a)])


def _special_values(d):
    a, b = d.cycle(f32, 1, np.nan, -np.inf, 3), d.cycle(f32, np.nan, 2.5, np.inf)
    return a, b, d.out(f32, 5), d.out(boolean, 3)


@case(agrees(_special_values, (67, 12), _extremes))
def nan_in_min_and_max(a, b, out, tests):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = min(x, y), max(x, y), np.minimum(x, y), np.maximum(x, y)
        out[i, 4] = max(x, y, 2)
        tests[i, 0], tests[i, 1], tests[i, 2] = math.isnan(x), np.isinf(x), math.isfinite(x)


@case(agrees(lambda d: (d.whole(i32, 1, 90), d.out(f32, 2), d.out(i64, 4)), (67, 1), tolerance=1e-6))
def functions_of_integers(n, real, whole):
    for i in range(len(n)):
        real[i, 0], real[i, 1] = math.sqrt(n[i]) + math.log(i + 1), n[i] ** 0.5
        whole[i, 0], whole[i, 1] = abs(40 - n[i]) + min(n[i], i, 30) + max(i, 5), n[i] ** 4
        whole[i, 2], whole[i, 3] = 2 ** (i % 62), pow(-3, i % 30)


@case(lambda d: (d.bits(d.dtype), d.out(i64, 3)), dtypes=[i16, i32])
def functions_of_widened_integers(a, out):
    for i in range(len(a)):
        n = int(a[i])
        out[i, 0], out[i, 1], out[i, 2] = abs(n), n // (2**40 + i), n % (2**33 + 1)
        # Only a compiler that unrolls this sees that it compares a widened integer.
        for _ in range(2):
            if n <= 7:
                out[i, 0] += 1
                break
            n -= 2**33


def _powers_of_halves(x, out):
    for column, exponent in enumerate((-0.5, 1.5, -1.5)):
        out[:, column] = np.power(x.astype(np.longdouble), exponent)


def _bases(data):
    edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2.0, 1.0, 1e-20, 1e20, 1e-35, 1e35], data.dtype.numpy_dtype)
    return np.concatenate([edges, data.reals(data.dtype, 0, 900)])[: data.n], data.out(data.dtype, 3)


@case(agrees(_bases, (67,), _powers_of_halves, tolerance=4e-7), dtypes=[f32, f64])
def powers_of_halves(x, out):
    for i in range(len(x)):
        out[i, 0], out[i, 1], out[i, 2] = x[i] ** -0.5, x[i] ** 1.5, math.pow(x[i], -1.5)


@case(lambda d: (d.bits(d.dtype), d.bits(d.dtype), d.out(d.dtype, 8)), dtypes=[u8, i32])
def bit_functions(a, b, out):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2] = tack.popcount(x), tack.clz(x >> 3), tack.ctz(x)
        out[i, 3], out[i, 4], out[i, 5] = tack.rotl(x, 5), tack.rotr(x, y), tack.mul_hi(x, y)
        out[i, 6], out[i, 7] = tack.add_sat(x, 100), tack.sub_sat(x, y)


@case(lambda d: (d.reals(f32, 1, 9), d.reals(f32), d.out(f32, 2)))
def bitcast_and_fma(a, b, out):
    for i in range(len(a)):
        out[i, 0] = tack.bitcast(0x5F3759DF - (tack.bitcast(a[i], u32) >> 1), f32)
        product = a[i] * b[i]
        out[i, 1] = tack.fma(a[i], b[i], -product)


@case(agrees(lambda d: (d.whole(i64), d.out(i64, 4), d.out(f64, 2)), (67, 1), tolerance=1e-15))
def functions_of_python_ints(n, whole, real):
    for i in range(len(n)):
        k = int(n[i])
        whole[i, 0], whole[i, 1] = math.gcd(k, 12) + 100 * math.lcm(k, 4), math.isqrt(i * 10**15) + pow(k, 5, 7)
        whole[i, 2] = math.factorial(i % 12) + math.comb(i, 3) + math.perm(i, 2)
        whole[i, 3] = k.bit_length() + 10 * k.bit_count() + round(k * 7, -1)
        real[i, 0], real[i, 1] = 2 ** -(i % 9), (i + 1) ** -2
