"""A gather combines its pieces' reductions into what the whole kernel returns."""

import math

import numpy as np
import pytest

import tack
from tack import tasks


@tack.kernel
def add_by_fives(u, v):
    for i in range(len(u)):
        v[i // 5] += u[i]


@tack.kernel
def statistics(x, scale):
    total, count, best, spread, any_large = 10.0, 0, x[0], tack.vec2(0.0), False
    for i in range(len(x)):
        total += x[i] * scale
        count += 1
        best = max(best, x[i])
        spread += tack.vec2(x[i], i)
        any_large |= x[i] > 2
    return math.sqrt(abs(total)) / count, (best, any_large), spread


@tack.kernel
def variance(x):
    mean = x.mean()
    total = 0.0
    for i in range(len(x)):
        total += (x[i] - mean) ** 2
    return total / len(x)


@tack.kernel
def offset_sum(x):
    total = 7
    for i in range(len(x)):
        total += x[i]
    return total


@pytest.mark.parametrize("pieces", [1, 5])
def test_gather_gives_what_the_kernel_returns(device, pieces, rng):
    x = rng.normal(size=50).astype(np.float32)
    root, (best, any_large), spread = tasks.run(
        tasks.gather(statistics, x, scale=2.0, pieces=pieces), on=[device, "cpu"]
    )
    assert root == pytest.approx(math.sqrt(abs(10 + 2 * x.sum())) / 50, rel=1e-5)
    assert best == x.max() and any_large is bool((x > 2).any())
    assert (spread.x, spread.y) == pytest.approx((x.sum(), 1225), rel=1e-5)


def test_a_later_loop_uses_an_earlier_reduction(checked, rng):
    x = rng.normal(size=30)
    assert tasks.run(tasks.gather(variance, x, pieces=4), on=checked) == pytest.approx(x.var())


@pytest.mark.parametrize("size", [0, 1, 9])
def test_the_starting_value_counts_once(size, checked):
    assert tasks.run(tasks.gather(offset_sum, np.arange(size), pieces=4), on=checked) == 7 + sum(range(size))


def test_the_tree_is_fixed_whatever_the_units():
    x = np.array([1e8, 1, -1e8, 1, 3], np.float32)
    expected = 7 + (((x[0] + x[1]) + (x[2] + x[3])) + x[4])
    assert expected != 7 + sum(x)
    for units in (1, 2, 5):
        assert tasks.run(tasks.gather(offset_sum, x, pieces=5), on=["cpu"] * units) == expected


def test_several_gathers_give_a_tuple_of_their_last_values():
    u, v = np.arange(9), np.zeros(9, int)
    step = tasks.chain(tasks.spread(add_by_fives, u, v, pieces=2), tasks.gather(offset_sum, v, pieces=2))
    assert tasks.run(tasks.chain(tasks.gather(offset_sum, u, pieces=3), tasks.iterate(3, step))) == (43, 115)


@pytest.mark.parametrize("pieces", [1, 2])
def test_a_gather_gives_a_value_for_each_place_that_it_has(pieces):
    u, v = np.ones(9, int), np.zeros(9, int)
    measure, step = tasks.gather(offset_sum, v, pieces=pieces), tasks.spread(add_by_fives, u, v, pieces=2)
    both = tasks.chain(step, measure)
    graph = tasks.chain(measure, both, tasks.iterate(0, tasks.chain(both, both)), tasks.iterate(2, both))
    assert tasks.run(graph, on=["cpu", "cpu"]) == (7, 16, None, None, 34)
    assert tasks.run(graph, program=tasks.plan(graph, "cpu")) == (34, 43, None, None, 61)
