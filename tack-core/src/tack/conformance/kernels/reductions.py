"""Outer locals that a parallel loop only updates."""

import math

import numpy as np

import tack
from tack.conformance.trials import LARGE, agrees, case
from tack.ir import f32, f64, i8, i32, i64, u8, u32, u64


@case(lambda d: (d.bits(d.dtype), *map(d.dtype, (5, 3, -2, 64, 9, 100, 1))), dtypes=[i8, u32, i64, u64])
def every_integer_operator(x, total, product, both, either, parity, lowest, highest):
    for i in range(len(x)):
        total += x[i]
        product *= x[i] | 1
        both &= x[i] | 120
        either |= x[i] & 21
        parity ^= x[i]
        lowest = min(lowest, x[i])
        highest = max(x[i], highest)
    return total, product, both, either, parity, lowest, highest


@case(lambda d: (d.whole(d.dtype, 1, 50), d.cycle(d.dtype, 2, -1, 0.5, 1, 1, -1, -1)), dtypes=[f32, f64])
def every_float_operator(x, factors):
    total, rest, product, lowest, highest, floor, ceiling = 0.5, 1000.0, 3.0, math.inf, -math.inf, 0.25, -0.25
    for i in range(len(x)):
        total += x[i]
        rest -= x[i] * 2
        product *= factors[i] if i < 200 else 1
        lowest = min(lowest, x[i])
        highest = max(highest, -x[i])
        floor = min(floor, x[i])
        ceiling = max(ceiling, -x[i])
    return total, rest, product, lowest, highest, floor, ceiling


@case(agrees(lambda d: (d.whole(i64), 10**12), LARGE))
def the_starting_value_counts_once(x, start):
    total, count = start, -3
    for i in range(len(x)):
        total += x[i]
        count += 1
    return total, count


@case(lambda d: (d.whole(), d.out()))
def updates_under_control_flow(x, out):
    balance, pairs, deepest = 0, 0, -1
    for i in range(len(x)):
        if x[i] % 7 == 0:
            continue
        if x[i] > 0:
            balance += x[i]
        else:
            balance -= 1
            balance = balance + 3
        for k in range(x[i] % 5):
            pairs += k
            if k == i % 4:
                break
            deepest = max(deepest, k, x[i] - 45)
        out[i] = x[i]
    return balance, pairs, deepest


@case(lambda d: (d.whole(i32, 0, 400),))
def reductions_of_bools(x):
    any_zero, all_small, odd, count = False, True, False, 0
    for i in range(len(x)):
        any_zero |= x[i] == 0
        all_small &= x[i] < 399
        odd ^= x[i] % 2 == 1
        count += x[i] > 100
    return any_zero, all_small, odd, count


@case(agrees(lambda d: (d.bits(u8), d.bits(i32)), reference=lambda x, y: (int(x.sum()), int(y.sum(dtype="i8")))))
def sums_of_narrow_integers_do_not_wrap(pixels, words):
    brightness, total = 0, 0
    for i in range(len(pixels)):
        brightness += pixels[i]
        total += words[i]
    return brightness, total


def _exact_sums(x):
    return math.fsum(x), math.fsum([float(np.float32(0.1))] * len(x))


@case(agrees(lambda d: (d.reals(f32, 0, 1),), (300_007, 1031), _exact_sums, tolerance=6e-7, repeats=True))
def sums_are_accurate_and_repeat(x):
    total, tenths = 0.0, 0.0
    for i in range(len(x)):
        total += x[i]
        tenths += 0.1
    return total, tenths


def _extremes_with_nan(x):
    return np.fmin.reduce(x, initial=9), np.fmax.reduce(x, initial=-9), x.min(initial=9), x.sum()


@case(
    agrees(lambda d: (d.cycle(f32, math.nan, 3, -2, math.nan, 1),), reference=_extremes_with_nan),
    agrees(lambda d: (d.cycle(f32, *[1] * 66, math.nan),), (67,), reference=_extremes_with_nan),
    agrees(lambda d: (d.cycle(f32, 1, math.inf, 2),), (67,), reference=_extremes_with_nan),
)
def nan_in_reductions(x):
    lowest, highest, strict, total = 9.0, -9.0, 9.0, 0.0
    for i in range(len(x)):
        lowest = min(lowest, x[i])
        highest = max(highest, x[i])
        strict = np.minimum(strict, x[i])
        total += x[i]
    return lowest, highest, strict, total


@case(agrees(lambda d: (d.reals(f64), d.out(f64), d.out(f64)), (1031, 67, 1), tolerance=1e-13))
def results_feed_later_loops(x, out, summary):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    mean = total / len(x)
    spread = 1.0
    for i in range(len(x)):
        spread += (x[i] - mean) ** 2
        total += 1
    for i in range(len(x)):
        out[i] = (x[i] - mean) / math.sqrt(spread)
    summary[0] = total


@case(agrees(lambda d: (d.whole(shape=d.choice),), (1,), choices=[(37, 41, 3), (2, 3, 700), (700, 2, 1), (3, 0, 2)]))
def reductions_over_a_grid(a):
    total, highest = 1, -99
    for i, j, k in tack.ndindex(a.shape[0], (1, a.shape[1]), a.shape[2]):
        total += a[i, j, k] * (i - j + k)
        highest = max(highest, a[i, j, k] - a[i, j - 1, k])
    return total, highest
