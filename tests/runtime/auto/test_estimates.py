"""The work that is counted from a kernel's IR."""

import math

import numpy as np
import pytest

import tack
from tack.runtime.auto import Chooser, Work


@pytest.fixture
def work(monkeypatch):
    """Gives the work of a call, without running it."""
    monkeypatch.setattr(Chooser, "run", lambda self, automatic, work, run, is_ready: work)
    kernels = {}
    with tack.device("auto"):
        yield lambda function, *arguments: kernels.setdefault(function, tack.kernel(function))(*arguments)


def floats(*shape):
    return np.zeros(shape, np.float32)


def about(value):
    return pytest.approx(value, rel=0.1)


def test_a_light_loop_and_its_arrays(work):
    def update(x, y, out, unused):
        for i in range(len(unused)):
            y[i] += x[i]
            out[i] = y[i]

    found = work(update, *(floats(1000) for _ in range(4)))
    assert 4000 <= found.operations <= 10_000
    assert found.span < 20
    assert found == Work(found.operations, found.span, 1, 0, 8000, 8000, 12_000, 4, False)


def test_elementary_functions_weigh_more(work):
    def light(x):
        for i in range(len(x)):
            x[i] = x[i] + 1

    def heavy(x):
        for i in range(len(x)):
            x[i] = math.exp(x[i]) + math.sin(x[i])

    assert 10 < work(heavy, floats(1000)).operations / work(light, floats(1000)).operations < 100
    assert not work(heavy, floats(1000)).is_guess


def test_inner_loops_multiply_and_a_triangle_is_half(work):
    def pairs(x, out, is_triangle):
        for i in range(len(x)):
            for j in range(i if is_triangle else len(x)):
                out[i] += x[j]

    square, larger = (work(pairs, floats(n), floats(n), False) for n in (1000, 2000))
    assert (larger.operations, larger.span) == (about(4 * square.operations), about(2 * square.span))
    assert work(pairs, floats(1000), floats(1000), True).operations == about(square.operations / 2)


def test_a_time_loop_counts_launches_and_waits(work):
    def relax(x, duration, step):
        for _ in range(int(duration / step)):
            change = 0.0
            for i in tack.parallel(0, len(x), 2):
                change += x[i]
                x[i] /= 2
            if change > 1:
                break

    short, long = (work(relax, floats(1000), duration, 0.5) for duration in (5.0, 50.0))
    assert (long.launches, long.waits, long.operations) == (100, 100, about(10 * short.operations))
    assert long.is_guess
    assert work(relax, floats(1000), -1.0, 0.5).launches == work(relax, floats(1000), 0.0, 0.0).launches == 0


def test_a_serial_loop_is_all_span(work):
    def scan(x):
        for i in tack.serial(1, len(x)):
            x[i] += x[i - 1]

    found = work(scan, floats(1000))
    assert found.span == found.operations > 3000


def test_a_flag_decides_its_branch(work):
    def maybe(x, is_on):
        if is_on:
            for i in range(len(x)):
                x[i] = 1

    assert [work(maybe, floats(1000), is_on).launches for is_on in (True, False)] == [1, 0]


def test_a_while_loop_is_a_guess_that_grows_with_its_limit(work):
    def halve(x, limit):
        for i in range(len(x)):
            steps = 0
            while x[i] > 1 and steps < limit:
                x[i] /= 2
                steps += 1

    few, many = (work(halve, floats(1000), np.int32(limit)) for limit in (100, 10**9))
    assert few.is_guess
    assert many.operations == about(10**7 * few.operations)


def test_counts_that_come_from_arrays_are_guesses(work):
    def ragged(ends, out):
        for i in range(ends[0]):
            for _ in range(ends[i]):
                out[i] *= 2

    found = work(ragged, np.zeros(5, np.int32), floats(5))
    assert (found.is_guess, found.waits) == (True, 1)


def test_a_count_that_the_kernel_guards_raises_nothing(work):
    def pieces(x, size):
        if size > 0:
            for i in range(len(x) // size):
                x[i] = 1

    assert work(pieces, floats(1000), 0).operations < 50 < work(pieces, floats(1000), 2).operations
