"""`a[k] += v` and its kin, which never lose an update."""

import numpy as np

import tack
from tack.conformance.trials import LARGE, agrees, case
from tack.ir import f32, f64, i16, i32, i64, u8, u32, u64

ATOMICS = ("atomics",)


@case(
    agrees(lambda d: (d.whole(u8, 0, 11), d.whole(shape=11)), LARGE),
    agrees(lambda d: (d.whole(u8, 0, 1), d.whole(shape=1)), (5003,)),
    agrees(lambda d: (d.bits(u8), d.whole(shape=70_001)), (5003,)),
    needs=ATOMICS,
)
def histogram(keys, counts):
    for i in range(len(keys)):
        counts[keys[i]] += 1


@case(
    agrees(lambda d: (d.whole(i32, 0, 7), d.whole(d.dtype, 0, 9), d.whole(d.dtype, 3, 7, (4, 7))), (5003, 67, 0)),
    dtypes=[u8, i16, i64, f32, f64],
    needs=ATOMICS,
)
def sums_and_extremes_by_key(keys, x, table):
    for i in range(len(keys)):
        k = keys[i]
        table[0, k] += x[i]
        table[1, k] = table[1, k] + x[i] * 2
        table[2, k] -= x[i]
        table[3, 6 - k] += 1


def _tables(d):
    keys, values = d.whole(i32, 0, 5), d.bits(d.dtype)
    return keys, values, *(d.whole(d.dtype, low, low + 3, 5) for low in (1, -3, 0, 9, 50, 50))


@case(agrees(_tables, (2003, 67, 0)), dtypes=[i32, u32, u64], needs=ATOMICS)
def every_operator_by_key(keys, x, product, both, either, parity, lowest, highest):
    for i in range(len(keys)):
        k = keys[i]
        product[k] *= x[i] | 1
        both[k] &= x[i] | 0xFFF0
        either[k] |= x[i] & 0x1111
        parity[k] ^= x[i]
        lowest[k] = min(lowest[k], x[i])
        highest[k] = max(x[i], highest[k])


def _extremes_by_key(keys, x, lowest, highest):
    np.fmin.at(lowest, keys, x)
    np.fmax.at(highest, keys, x)


def _floats_with_nan(d):
    x = d.reals(d.dtype)
    x[::5] = np.nan
    return d.whole(i32, 0, 4), x, *(np.array([np.nan, 0.5, -0.5, np.inf], d.dtype) for _ in range(2))


@case(agrees(_floats_with_nan, reference=_extremes_by_key), dtypes=[f32, f64], needs=ATOMICS)
def float_extremes_by_key(keys, x, lowest, highest):
    for i in range(len(keys)):
        lowest[keys[i]] = min(lowest[keys[i]], x[i])
        highest[keys[i]] = max(highest[keys[i]], x[i])


@case(agrees(lambda d: (d.whole(), *(d.whole(shape=d.n + 2) for _ in range(4))), (20_011, 67, 1, 0)), needs=ATOMICS)
def affine_indices_that_collide(x, single, halves, neighbours, wrapped):
    for i in range(len(x)):
        single[0] += x[i]
        halves[i // 2] += x[i]
        neighbours[i] += x[i]
        neighbours[i + 1] -= 2 * x[i]
        wrapped[i % 2] += 1


def _grid_and_margins(d):
    return d.whole(shape=(d.n, 37)), d.out(), d.whole(shape=37), d.whole(shape=d.n + 37), d.whole(shape=d.n * 30 + 37)


@case(agrees(_grid_and_margins, (131, 1, 0)), needs=ATOMICS)
def indices_that_drop_an_axis(a, rows, columns, diagonals, overlapping):
    for i, j in tack.ndindex(a.shape[0], a.shape[1]):
        rows[i] += a[i, j]
        columns[j] += a[i, j]
        diagonals[i + j] += a[i, j]
        overlapping[i * 30 + j] += a[i, j]


@case(
    agrees(lambda d: (d.whole(shape=d.n * 4 + 4), d.n, d.choice, 4), (1031,), choices=(4, 2, 0)),
    needs=ATOMICS,
)
def strides_known_only_at_run_time(a, rows, stride, width):
    for i in range(rows):
        for j in range(width):
            a[i * stride + j] += i + j


@tack.func
def deposit(density, cell, amount):
    density[cell] += amount


@case(
    agrees(lambda d: (d.reals(f32, 0, 15), d.whole(f32, 0, 3, (16, 2))[:, 1]), tolerance=1e-5),
    needs=ATOMICS,
)
def particles_deposit_through_a_function(positions, density):
    for i in range(len(positions)):
        cell = int(positions[i])
        if cell % 5 == 4:
            continue
        weight = positions[i] - cell
        deposit(density, cell, 1 - weight)
        deposit(density, cell + 1, weight)


@case(lambda d: (d.whole(i32, 0, 3), d.whole(shape=(3, 3)), d.out()), needs=ATOMICS)
def updates_are_seen_after_their_loop(keys, pairs, out):
    for _ in range(2):
        for i in tack.parallel(len(keys) - 1):
            pairs[keys[i], keys[i + 1]] += 1
        for i in tack.parallel(len(keys)):
            out[i] += pairs[keys[i], 0]


@case(agrees(lambda d: (d.whole(f32), d.whole(f32, shape=(d.n, 3)), d.whole(f32, shape=d.n * 3), 3)))
def distinct_elements_update_in_order(x, rows, flat, width):
    for i in range(len(x)):
        x[i] += 1
        x[i] *= 2
        for j in range(width):
            rows[i, j] -= x[i]
            flat[i * width + j] *= 3
            flat[i * width + j] += rows[i, j]
        x[i] /= 4


@tack.func
def digit_count(number):
    count = 1
    while number >= 10:
        number, count = number // 10, count + 1
    return count


@case(agrees(lambda d: (d.whole(i32, 0, 1000), np.zeros(4, np.int32)), (1031,)), needs=ATOMICS)
def an_update_is_spelt_out_with_a_call_in_its_index(numbers, counts):
    for i in range(len(numbers)):
        counts[digit_count(numbers[i])] = 1 + counts[digit_count(numbers[i])]
