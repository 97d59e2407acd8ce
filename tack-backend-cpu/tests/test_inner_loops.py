"""An inner loop runs in lanes only where its order cannot matter."""

import numpy as np
import pytest

import tack
from tack.frontend.intrinsics import add_in_any_order


def elementwise(a):
    for j in tack.serial(len(a) // 2):
        a[2 * j] += a[2 * j + 1]


def in_two_branches(a):
    half = len(a) // 2
    for i in tack.serial(len(a) // 150):
        for j in range(half):
            if j % 3 == 0:
                a[i * half + j] += 1
            if j % 2 == 0:
                a[i * half + j] *= 2


def far_apart(a):
    for j in tack.serial(len(a) - 64):
        a[j + 64] = a[j] + 1


def integer_totals(a):
    total, least = 5, 1000
    for j in tack.serial(len(a)):
        total += int(a[j])
        if a[j] > 9:
            total -= 2
            least = min(least, int(a[j]))
    return total, least


def next_door(a):
    for j in tack.serial(len(a) - 3):
        a[j + 3] = a[j] + 1


def overwritten_before_read(a):
    for j in tack.serial(len(a) - 1):
        a[j] = 0
        a[j] = a[j + 1]


def overlapping_windows(a):
    for j in tack.serial(len(a) - 30):
        for k in range(a[0] % 2 + 20):
            a[j + k + 1] = a[j + k + 1] // 2 + k


def through_an_index(a):
    for j in tack.serial(len(a)):
        a[a[j] % 7] += 1


def running_total(a):
    total = 0
    for j in tack.serial(len(a)):
        total += int(a[j])
        a[j] = total


def total_with_a_reset(a):
    total = 0
    for j in tack.serial(len(a)):
        total = total + int(a[j]) if a[j] > 4 else 0
    return total


def doubled_total(a):
    total = 0
    for j in tack.serial(40):
        total = total + total + int(a[j])
    return total


def two_operators(a):
    total = 0
    for j in tack.serial(len(a)):
        total = max(total - 20, int(a[j]))
    return total


def place_of_the_least(a):
    least, place = 1000, 0
    for j in tack.serial(len(a)):
        if a[j] < least:
            least, place = int(a[j]), j
    return place


def float_total(a):
    total = np.float32(0)
    for j in tack.serial(len(a)):
        third = np.float32(a[j]) / np.float32(3)
        total += third
    return total


def early_exit(a):
    for j in tack.serial(len(a)):
        if a[j] == 13:
            break
        a[j] = 0


CARRIED = [running_total, total_with_a_reset, doubled_total, two_operators, place_of_the_least, float_total]
INDEPENDENT = [elementwise, in_two_branches, far_apart, integer_totals]
ORDERED = [next_door, overwritten_before_read, overlapping_windows, through_an_index, early_exit]


@pytest.mark.parametrize("function", [*INDEPENDENT, *ORDERED, *CARRIED])
def test_serial_loops_keep_their_meaning(agrees, forced_lanes, function):
    forced_lanes(0)
    a = np.random.default_rng(0).integers(0, 50, 333, dtype=np.int32)
    report = str(tack.inspect(agrees(function, (a,)), a, mode="report"))
    vectorized = any("for j in" in line and "vectorized" in line for line in report.splitlines())
    assert vectorized == (function in INDEPENDENT)


def test_a_sum_in_any_order_runs_in_lanes_and_stays_accurate():
    @tack.kernel
    def row_sums(x, out):
        for i in range(len(x)):
            total = tack.f32(0)
            for j in range(x.shape[1]):
                total = add_in_any_order(total, x[i, j])
            out[i] = total

    x, out = np.full((2, 1_000_003), 0.1, np.float32), np.empty(2, np.float32)
    with tack.device("cpu"):
        row_sums(x, out)
    np.testing.assert_allclose(out, x.sum(axis=1, dtype=np.float64), rtol=1e-6)
