"""Reductions, and updates that collide."""

import math

import numpy as np
import pytest

import tack


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


@pytest.mark.quick
def test_sums_of_every_length(device, agrees, whole_numbers):
    agrees(device, total, *((whole_numbers(n),) for n in (0, 1, 255, 513, 5000)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_integer_operators(interpreter, agrees, whole_numbers, dtype):
    def everything(x, start):
        added = product = low = high = both = either = parity = start
        for i in range(len(x)):
            added += x[i]
            product *= x[i] | 1
            low = min(low, x[i])
            high = max(high, x[i])
            both &= x[i] | 6
            either |= x[i] & 5
            parity ^= x[i]
        return added, product, low, high, both, either, parity

    values = whole_numbers(600, dtype=np.int64, below=200) - 90
    agrees(interpreter, everything, (values.astype(dtype), dtype(7)), (np.zeros(0, dtype), dtype(7)))


def test_several_reductions_over_several_axes(device, agrees, whole_numbers):
    def summary(a, out):
        s, high, count = 1.0, -1.0, 0
        for i, j, k in tack.ndindex(a.shape[0], a.shape[1], a.shape[2]):
            out[i, j, k] += 1
            if a[i, j, k] == 0:
                continue
            s += a[i, j, k]
            high = max(high, a[i, j, k] + i)
            count += 1
        return s, high, count

    shapes = [(5, 19, 7), (0, 3, 3), (90, 2, 2), (1, 2, 400)]
    agrees(device, summary, *((whole_numbers(*shape), whole_numbers(*shape)) for shape in shapes))


@pytest.mark.parametrize("special", [[math.inf], [-math.inf], [math.inf, -math.inf], [math.nan], [3e38, 3e38]], ids=str)
def test_sums_that_are_not_finite(interpreter, agrees, whole_numbers, special):
    x = whole_numbers(3000)
    x[: len(special)] = special
    agrees(interpreter, total, (x,))


def test_a_long_chain_of_additions_stays_accurate():
    def nested(count):
        s = 0.0
        for _ in range(2):
            for _ in range(count):
                s += 0.1
        return s

    with tack.device("interpreter", grid=True, max_group_size=2, resident_threads=1):
        assert tack.kernel(total)(np.full(60_000, 0.1, np.float32)) == pytest.approx(6000, rel=2e-7)
        assert tack.kernel(nested)(10_000) == pytest.approx(2000, rel=2e-7)


def test_a_sum_does_not_depend_on_the_layout(interpreter):
    x = np.random.default_rng(0).standard_normal(2500).astype(np.float32)
    kernel = tack.kernel(total)
    shifted = tack.array(np.concatenate([x[:1], x]), device=interpreter)[1:]
    spaced = tack.array(np.repeat(x, 2), device=interpreter)[::2]
    assert kernel(tack.array(x, device=interpreter)) == kernel(shifted) == kernel(spaced)


def test_a_result_feeds_later_loops(interpreter, agrees, whole_numbers):
    def lower(x, steps):
        for _ in range(steps):
            high = 0.0
            for i in tack.parallel(len(x)):
                high = max(high, x[i])
            for i in tack.parallel(int(high)):
                x[i] += high

    agrees(interpreter, lower, (whole_numbers(300), 3))


def histogram(keys, weights, bins):
    for i in range(len(keys)):
        bins[keys[i]] += weights[i]


@pytest.mark.parametrize("dtype", [pytest.param(np.int32, marks=pytest.mark.quick), np.float32, np.float64])
def test_bins_that_fit_shared_memory_and_that_do_not(device, agrees, whole_numbers, dtype):
    calls = [
        (whole_numbers(n, dtype=np.int32, below=size), whole_numbers(n, dtype=dtype), whole_numbers(size, dtype=dtype))
        for n, size in [(0, 3), (700, 1), (700, 7), (700, 64), (700, 65), (700, 4096), (700, 4097)]
    ]
    agrees(device, histogram, *calls)


def test_bins_of_several_arrays_and_operators(interpreter, agrees, whole_numbers):
    def gather(keys, x, lowest, counts, flags):
        s = 0.0
        for i in range(len(keys)):
            lowest[keys[i] % 5] = min(lowest[keys[i] % 5], x[i])
            counts[keys[i] % 3, i % 2] += 1
            flags[keys[i]] |= 1 << (i % 9)
            s += x[i]
        return s

    keys, lowest = whole_numbers(600, dtype=np.int64, below=5000), np.full(6, 9, np.float32)
    arguments = keys, whole_numbers(600) - 3, lowest, np.ones((3, 2), np.int64), np.zeros(5000, np.uint32)
    agrees(interpreter, gather, arguments)


def test_bins_keep_the_sign_of_zero(interpreter):
    bins = np.full(3, -0.0, np.float32)
    with interpreter:
        tack.kernel(histogram)(np.array([0, 1], np.int32), np.array([0.0, -0.0], np.float32), bins)
    assert np.signbit(bins).tolist() == [False, True, True]


def test_updates_of_one_element(interpreter, agrees, whole_numbers):
    def tally(x, out, slot):
        for i in range(len(x)):
            out[0] += x[i]
            if x[i] > 6:
                out[slot] += 1

    agrees(interpreter, tally, (whole_numbers(700), whole_numbers(4), 2), (whole_numbers(700), whole_numbers(4), 0))
    # No iteration reaches the element that is out of bounds.
    agrees(interpreter, tally, (whole_numbers(700, below=3), whole_numbers(4), 1000))


def test_updates_that_rows_or_columns_share(interpreter, agrees, whole_numbers):
    def margins(a, rows, columns):
        for i, j in tack.ndindex(a.shape[0], a.shape[1]):
            rows[i] += a[i, j]
            columns[j] = max(columns[j], a[i, j] + i)

    agrees(interpreter, margins, (whole_numbers(37, 21), whole_numbers(37), whole_numbers(21)))
