"""Nested loops join the parallel loop when their trips are independent, and only then."""

import numpy as np
import pytest

import tack


def fill(a, out):
    for i in range(1, a.shape[0]):
        scale = a[i, 0] + i
        for j in range(1, a.shape[1] - 1, 2):
            if a[i, j] == 3:
                continue
            out[i, j] += scale * a[i - 1, j + 1]


def total_and_counts(a, out):
    s = 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            s += a[i, j]
            out[0, a[i, j] % 4] += 1
    return s


def flat(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out.flat[i * a.shape[1] + j] = a[i, j] - j


def products(a, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(a.shape[1]):
                out[i, j] = 2 * out[i, j] + a[i, k]


def empty_rows(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1] - 20):
            out[i, j] = 1


def running_sums(a, out):
    for i in range(a.shape[0]):
        for j in range(1, a.shape[1]):
            out[i, j] = out[i, j - 1] + a[i, j]


def carried(a, out):
    for i in range(a.shape[0]):
        s = 0
        for j in range(a.shape[1]):
            s += a[i, j]
            out[i, j] = s


def last_wins(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j // 2] = a[i, j]


def scattered(a, out):
    for i in range(a.shape[0]):
        for j in range(4):
            for k in range(a.shape[1] - 8):
                out[i, k + a[i, k + j]] = k


def read_first(a, out):
    for i in range(a.shape[0]):
        first = out[i, 0]
        for j in range(a.shape[1]):
            out[i, j] += first


def breaks(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] == 3:
                break
            out[i, j] = 1


def triangle(a, out):
    for i in range(a.shape[0]):
        for j in range(i):
            out[i, j] = 1


MERGED = [fill, total_and_counts, flat, products, empty_rows]
KEPT = [running_sums, carried, last_wins, scattered, read_first, breaks, triangle]


@pytest.mark.parametrize("function", MERGED + KEPT)
def test_two_loops(agrees, whole_numbers, function):
    arguments = whole_numbers(11, 13, dtype=np.int64), whole_numbers(11, 13, dtype=np.int64)
    agrees(tack.device("interpreter", grid=True), function, arguments)
    text = tack.inspect(tack.kernel(function), *arguments, mode="ir", target="interpreter/grid")
    assert ("group_id axis=1" in text) == (function in MERGED)
    assert "group_id axis=2" not in text


def rows_of_a_product(a, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = i
        for k in range(a.shape[0]):
            scale = a[i, k]
            if scale == 3:
                continue
            for j in range(out.shape[1]):
                out[i, j] = out[i, j] % 7 * scale + a[k, j]


def reads_a_neighbour(a, out):
    for i in range(out.shape[0]):
        for k in range(a.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] += out[i, j // 2] % 5 + a[k, j]


def reads_between(a, out):
    for i in range(out.shape[0]):
        for k in range(a.shape[0]):
            scale = out[i, 2] % 3
            for j in range(out.shape[1]):
                out[i, j] += scale + a[k, j]


def counts_between(a, out):
    total = 0
    for i in range(out.shape[0]):
        for k in range(a.shape[0]):
            total += 1
            for j in range(out.shape[1]):
                out[i, j] += a[k, j]
    return total


def unlike_lengths(a, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1] - 1):
            out[i, j] = 0
        for k in range(a.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] += a[k, j]


def carried_along(a, out):
    for i in range(out.shape[0]):
        s = 0
        for k in range(a.shape[0]):
            for j in range(out.shape[1]):
                s += a[k, j]
                out[i, j] += s


@pytest.mark.parametrize(
    "function", [rows_of_a_product, reads_a_neighbour, reads_between, counts_between, unlike_lengths, carried_along]
)
def test_an_inner_loop_moves_out_only_if_no_order_shows(agrees, whole_numbers, function):
    arguments = whole_numbers(11, 13, dtype=np.int64), whole_numbers(11, 13, dtype=np.int64)
    agrees(tack.device("interpreter", grid=True), function, arguments)
    text = tack.inspect(tack.kernel(function), *arguments, mode="ir", target="interpreter/grid")
    assert ("group_id axis=1" in text) == (function is rows_of_a_product)


def test_three_loops(interpreter, agrees, whole_numbers):
    def shift(u, out):
        for i in range(1, u.shape[0]):
            for j in range(1, u.shape[1]):
                for k in range(1, u.shape[2]):
                    out[i, j, k] += u[i - 1, j - 1, k - 1]

    arguments = whole_numbers(5, 19, 7), whole_numbers(5, 19, 7)
    agrees(interpreter, shift, arguments)
    assert "group_id axis=2" in tack.inspect(tack.kernel(shift), *arguments, mode="ir", target="interpreter/grid")
