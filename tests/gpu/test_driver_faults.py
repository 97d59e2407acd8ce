"""Code that a vendor's compiler has been seen to get wrong."""

import numpy as np
import pytest

import tack


def negations(a, b, c, out):
    for i in range(len(a)):
        out[0, i] = min(c[i], min(b[i], -a[i]))
        out[1, i] = max(max(0 - b[i], a[i]), c[i])
        out[2, i] = (i - 1) % len(a) + -i // 16
        # Unrolling makes a negation that the source does not have.
        highest = a[i]
        for k in range(2):
            highest = max(highest, tack.i32(k) - c[i])
        out[3, i] = highest


def short_negation(a, b, out):
    for i in range(len(a)):
        out[i] = b[i] // 3 if -a[i] != b[i] else 7


def either_array(table, choice, out):
    for i in range(len(choice)):
        for k in range(1, len(out)):
            out[k, i] = 1 + (table[k] if choice[i] == k else out[k - 1, i])
            out[choice[i], i] += 100


def agree(function, *arguments):
    *inputs, got = arguments
    wanted = got.copy()
    with np.errstate(over="ignore"):
        function(*inputs, wanted)
    tack.kernel(function)(*inputs, got)
    np.testing.assert_array_equal(got, wanted)


def test_a_negation_survives_the_instruction_that_uses_it(gpu):
    agree(negations, *np.random.default_rng(0).integers(-99, 99, (3, 300), np.int32), np.zeros((4, 300), np.int64))


def test_a_choice_of_arrays_sees_the_latest_store(gpu):
    agree(either_array, np.arange(8, dtype=np.int32), np.arange(300, dtype=np.int32) % 8, np.zeros((8, 300), np.int32))


def test_a_negation_wraps_in_16_bits(gpu):
    a = np.array([0, 1, 2**15, 2**15, 2**16 - 1], np.uint16)
    agree(short_negation, a, np.array([0, 2**16 - 1, 2**15, 9, 1], np.uint16), np.zeros_like(a))


def magnitudes(a, out):
    for i in range(len(a)):
        out[0, i] = abs(a[i])
        out[1, i] = abs(a[i]) < 0
        out[2, i] = int(abs(a[i])) % 5


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_the_magnitude_of_the_least_integer_wraps(gpu, dtype):
    agree(magnitudes, np.array([np.iinfo(dtype).min, -3, 0, 5], dtype), np.zeros((3, 4), np.int64))


def saturating(a, b, out):
    for i in range(len(a)):
        out[0, i] = a[i] - b[i] if a[i] > b[i] else tack.u64(0)
        out[1, i] = a[i] + (b[i] if b[i] < ~a[i] else ~a[i])


def test_saturating_u64_keeps_its_upper_word(gpu):
    edges = np.array([0, 1, 2**32, 2**63, 2**64 - 1], np.uint64)
    agree(saturating, np.repeat(edges, 5), np.tile(edges, 5), np.zeros((2, 25), np.uint64))


def counting_doubled(a, table, trips, out):
    count = 0
    for i in range(len(a)):
        count += a[i] + a[i] > 1
        # The fault shows only beside a 64-bit division.
        for k in range(trips, 1):
            out[1, i] += table[k * k % trips]
    out[0, 0] = count


def test_a_doubled_i64_keeps_its_sign(gpu):
    agree(counting_doubled, np.arange(-32, 32), np.ones(1, np.int64), 1, np.zeros((2, 64), np.int64))


def low_byte(a, divisors, out):
    for i in range(len(a)):
        out[i] *= tack.u8(tack.i8(a[i] * tack.u8(255)) // divisors[i])


def test_the_low_byte_of_a_product_wraps(gpu):
    a, divisors = np.tile(np.arange(-128, 128, dtype=np.int8), 3), np.repeat(np.int8([3, -4, 7]), 256)
    agree(low_byte, a, divisors, np.full(len(a), 3, np.uint8))


def both_remainders(table, large, out):
    for i in range(len(out)):
        out[i, -large % 5] = table[large % 5] + -(large + i) % 1000003


def test_a_negation_in_64_bits_survives_a_remainder(gpu):
    agree(both_remainders, np.arange(5), 2**40 + 1, np.zeros((64, 5), np.int64))


def least_of_two(out, rows):
    total = 0
    for i in range(len(out)):
        rows[i, 4] = rows[i, :2].min()
        total += 1
    return total


def test_a_clamped_count_ends_its_loop(gpu):
    agree(least_of_two, np.zeros(300, np.int32), -np.arange(300 * 5, dtype=np.int32).reshape(300, 5))


def steps_above_the_lesser(first, second, steps, out):
    for i in range(len(out)):
        k = 0
        while k < len(steps) and steps[k] + out[i] >= min(first, second):
            k += 1
        out[i] = k


def steps_above_the_greater(first, second, steps, out):
    for i in range(len(out)):
        k = 0
        while k < len(steps) and steps[k] + out[i] >= (first if first > second else second):
            k += 1
        out[i] = k


@pytest.mark.parametrize("function", [steps_above_the_lesser, steps_above_the_greater])
@pytest.mark.parametrize("limit", [-2, 70_000, -(2**30)])
def test_a_choice_of_arguments_keeps_its_upper_bits(gpu, function, limit):
    # The fault leaves those bits as they were, which may be right for one limit by chance.
    agree(function, limit + 3, limit, -np.arange(8), limit + np.arange(-20, 20))
