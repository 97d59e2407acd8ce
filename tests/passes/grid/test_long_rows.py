"""Rows that a group fetches together, or whose loads run ahead, give Python's answer, rounded in Python's order."""

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl, observing

rng = np.random.default_rng(0)


def reals(*shape, dtype=np.float32):
    return (rng.standard_normal(shape) * 1000).astype(dtype)


def sums(a, weights, out):
    for i in range(a.shape[0]):
        s = weights[0]
        for j in range(a.shape[1]):
            term = a[i, j] * weights[j]
            s += term
        out[i, 0] = s


def place_of_greatest(a, weights, out):
    total = 0
    for i in range(a.shape[0]):
        best, place = -np.inf, -1
        for j in range(a.shape[1] - 1, 0, -1):
            if a[i, j] > best:
                best, place = a[i, j], j
        if place >= 0:
            out[i, place] = weights[place]
        total += place
    return total


def two_passes(a, weights, out):
    for i in range(a.shape[0]):
        s = a[i, 0]
        for j in range(a.shape[1]):
            s += a[i, j]
            out[i, j] = s
        last = out[i, a.shape[1] - 1]
        for _ in range(len(weights) % 2 + 1):
            for j in range(a.shape[1]):
                out[i, j] -= last


def columns(a, weights, out):
    for j in range(a.shape[1]):
        s = weights[j]
        for i in range(a.shape[0]):
            s += a[i, j]
        out[0, j] = s


def recurrence(a, weights, out):
    for i in range(a.shape[0]):
        for j in range(1, a.shape[1]):
            out[i, j] = a[i, j] - out[i, j - 1]


@pytest.mark.parametrize("function", [sums, place_of_greatest, two_passes, recurrence])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_rows(device, agrees, function, dtype):
    shapes = [(33, 193), (2, 256), (3, 191), (0, 200)]
    agrees(device, function, *([reals(*each, dtype=dtype) for each in ((h, w), (w,), (h, w))] for h, w in shapes))


def test_long_columns(device, agrees):
    agrees(device, columns, *((reals(h, w), reals(w), reals(1, w)) for h, w in [(200, 33), (257, 1), (5, 40)]))


@pytest.mark.parametrize(("function", "shape"), [(sums, (3, 192)), (two_passes, (3, 192)), (columns, (192, 3))])
def test_the_host_chooses_the_form_by_the_length(function, shape):
    def forms(h, w):
        with tack.device("interpreter", grid=True), tack.profile() as profile:
            tack.kernel(function)(reals(h, w), reals(w), reals(h, w))
        return {event.detail.endswith("_rows") for event in profile.events if event.kind == "launch"}

    assert forms(*shape) == {True}
    assert forms(3, 3) == {False}


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_ragged_rows(device, agrees, dtype):
    def sparse(starts, places, values, x, out):
        for i in range(len(out)):
            s = x[0]
            for k in range(starts[i], starts[i + 1]):
                term = values[k] * x[places[k]]
                if term > 0:
                    s += term
                out[i] -= s

    def arguments(*lengths):
        starts = np.cumsum([3, *lengths], dtype=dtype)
        return starts, rng.integers(0, 9, starts.max(), dtype), reals(starts.max()), reals(9), reals(len(lengths))

    # Groups of short rows; of rows that span tiles; with one that is too long; with one that ends before it starts.
    calls = [arguments(*rng.integers(0, most, rows)) for most, rows in [(4, 70), (70, 37), (1, 5)]]
    calls += [arguments(3, 600, 2), arguments(1, 16, 16, -13, 15, 65)]
    agrees(device, sparse, *calls)
    text = tack.inspect(tack.kernel(sparse), *calls[0], mode="ir", target="interpreter/grid")
    assert "%batch" in text and "%turn" in text


def test_nothing_is_read_in_the_gaps_between_rows(device, agrees):
    def with_gaps(starts, stops, places, x, out):
        for i in range(len(out)):
            s = x[0]
            for k in range(starts[i], stops[i]):
                s += x[places[k]]
            out[i] = s

    places = np.int32([0, 1, 2**30, 1, 0, 1])
    agrees(device, with_gaps, (np.int32([0, 3, 5]), np.int32([2, 5, 6]), places, reals(2), reals(3)))


def test_a_graph_keeps_its_own_schedule():
    stages = []

    class Observer:
        @hookimpl(wrapper=True)
        def tack_codegen(self, module):
            stages.extend(stage.name for stage in module.stages)
            return (yield)

    a = rng.integers(0, 9, (41, 7))
    with tack.device("interpreter", grid=True), observing(Observer()):
        np.testing.assert_array_equal(tack.graph(lambda x: (x * 7).sum(axis=0))(a), (a * 7).sum(axis=0))
    assert stages and not any(name.endswith("_rows") for name in stages)
