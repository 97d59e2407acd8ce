import math

import numpy as np
import pytest

import tack


@tack.kernel
def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


@tack.kernel
def total_by_rows(x):
    s = 0.0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            s += x[i, j]
    return s


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_is_accurate_at_any_length(architecture, dtype):
    # Equal terms make the errors of a plain sum add up.
    tenth = dtype(0.1)
    for shape in [(1000,), (3_000_001,), (2, 1_000_003), (500_000, 3)]:
        exact = math.prod(shape) * float(tenth)
        result = (total if len(shape) == 1 else total_by_rows)(np.full(shape, tenth))
        assert abs(result - exact) <= 4 * np.finfo(dtype).eps * exact


def test_a_sum_keeps_infinities_and_nan():
    x = np.ones(100_000, np.float32)
    x[777] = np.inf
    assert total(x) == np.inf
    x[99_999] = -np.inf
    assert math.isnan(total(x))


def test_a_sum_of_more_terms_than_32_bits_count():
    assert total(np.broadcast_to(np.float32(1), (2**31 + 2**20,))) == 2**31 + 2**20


@pytest.mark.quick
def test_every_operator_under_a_mask(agrees):
    def many(a, x):
        count, product, both, either, parity, low, high = 0, 1.0, -1, 0, 0, 1e9, -1e9
        for i in range(len(a)):
            if a[i] % 3:
                count += 1
                product *= 2.0 if a[i] % 2 else 0.5
                both &= a[i] | 64
                either |= a[i]
                parity ^= a[i]
                low, high = min(low, x[i]), max(high, x[i])
        return count, product, both, either, parity, low, high

    rng = np.random.default_rng(0)
    agrees(many, *((rng.integers(0, 1000, n), rng.standard_normal(n)) for n in (0, 1, 37, 20_011)))


def test_the_result_does_not_depend_on_the_threads(run_script):
    script = """
        @tack.kernel
        def total(x):
            s = 0.0
            for i in range(len(x)):
                s += x[i]
            return s

        # The terms cancel, so what is left is the rounding of each chunk's sum.
        x = np.random.default_rng(0).standard_normal(5_000_003, np.float32)
        for size in (500_001, 1_000_003, len(x)):
            terms = np.concatenate([x[:size], -x[:size]])
            print({float(total(terms)).hex() for _ in range(20)})
    """
    results = {run_script(script, threads) for threads in (1, 5)}
    assert len(results) == 1 and "," not in results.pop()


def test_no_update_is_lost_in_private_copies_or_without_them(run_script):
    script = """
        @tack.kernel
        def update(keys, counts, sums, highest, flags):
            for i in range(len(keys)):
                counts[keys[i]] += 1
                highest[keys[i]] = max(highest[keys[i]], float(i))
                if i % 3:
                    sums[keys[i]] += 0.5
                    flags[keys[i]] ^= tack.u8(i)

        @tack.kernel
        def margins(a, rows, columns):
            for i, j in tack.ndindex(a.shape[0], a.shape[1]):
                rows[i] += a[i, j]
                columns[j] += a[i, j]

        rng = np.random.default_rng(0)
        # Alone, in copies, and atomically: the arrays of the last are too large to copy.
        for n, size in [(50, 7), (400_000, 1), (400_000, 1001), (400_000, 5_000_000)]:
            keys, order = rng.integers(0, min(size, 1001), n, np.int32), np.arange(n)
            arrays = [np.ones(size, dtype) for dtype in (np.int32, np.float32, np.float64, np.uint8)]
            expected = [array.copy() for array in arrays]
            update(keys, *arrays)
            some = order % 3 > 0
            np.add.at(expected[0], keys, 1)
            np.add.at(expected[1], keys[some], 0.5)
            np.maximum.at(expected[2], keys, order)
            np.bitwise_xor.at(expected[3], keys[some], order[some].astype(np.uint8))
            assert all(map(np.array_equal, arrays, expected)), (n, size)

        a = rng.integers(0, 9, (1003, 517)).astype(np.float32)
        rows, columns = np.zeros(1003, np.float32), np.zeros(517, np.float32)
        margins(a, rows, columns)
        print(np.array_equal(rows, a.sum(1)), np.array_equal(columns, a.sum(0)))
    """
    assert run_script(script) == "True True"


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8, np.int16, np.uint16])
def test_short_terms_add_up_past_32_bits(dtype):
    @tack.kernel
    def sums(rows):
        total, count = 0, 0
        for i in tack.serial(len(rows)):
            for j in range(rows.shape[1]):
                total += rows[i, j]
                if j % 3:
                    count += -65535
        return total, count

    @tack.kernel
    def parallel_sum(x):
        total = 0
        for i in range(len(x)):
            total += x[i]
        return total

    for extreme in (True,) if dtype is np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max):
        row = np.full((1, 3 << 20), extreme, dtype)
        assert sums(row) == (extreme * row.size, -65535 * (2 << 20))
        assert parallel_sum(row[0, 1:]) == extreme * (row.size - 1)


def test_a_short_term_may_be_widened_before_the_loop(agrees, forced_lanes):
    def count(a, step):
        total, term = 0, int(step[0] + step[1])
        for i in range(len(a)):
            total += term
            a[i] += 1
        return total

    forced_lanes(0)
    agrees(count, (np.zeros(100, np.int32), np.uint8([3, 4])))
