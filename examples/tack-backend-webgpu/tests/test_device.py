"""What is particular to WebGPU: whole words, bindings, fast math, and lavapipe's loop budget."""

import itertools

import numpy as np
import pytest

import tack

pytestmark = pytest.mark.device("webgpu")


@pytest.fixture(autouse=True)
def device():
    with tack.device("webgpu") as device:
        yield device


def test_copies_that_end_inside_a_word_spare_its_other_bytes(device):
    buffer, wanted = device.allocate(11), np.zeros(11, np.uint8)
    device.upload(buffer, 0, wanted)
    for number, (start, stop) in enumerate(itertools.combinations(range(12), 2)):
        wanted[start:stop] = np.arange(stop - start) + number
        device.upload(buffer, start, wanted[start:stop])
        whole, part = np.empty_like(wanted), np.empty(stop - start, np.uint8)
        device.download(buffer, 0, whole)
        device.download(buffer, start, part)
        assert (whole.tolist(), part.tolist()) == (wanted.tolist(), wanted[start:stop].tolist())


def test_views_of_one_buffer_may_be_read_and_written_together():
    @tack.kernel
    def double(x, out):
        for i in range(len(out)):
            out[i] = 2 * x[i]

    wanted = np.arange(30, dtype=np.float32).reshape(10, 3)
    grid = tack.array(wanted)
    double(grid[::-1, 1], grid[:, 2])
    wanted[:, 2] = 2 * wanted[::-1, 1]
    np.testing.assert_array_equal(grid.numpy(), wanted)


def test_arrays_that_share_a_binding_keep_their_own_elements():
    @tack.kernel
    def weigh(arrays, out):
        for i in range(len(out)):
            for array in arrays:
                out[i] = 3 * out[i] + array[i]

    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 99, 300).astype(dtype) for dtype in (np.int64, np.uint8, np.int32) * 14]
    out, wanted = np.zeros(299, np.int64), np.zeros(299, np.int64)
    weigh(tuple(tack.array(row)[:0:-1] for row in rows), out)
    for row in rows:
        wanted = 3 * wanted + row[:0:-1]
    np.testing.assert_array_equal(out, wanted)


def test_an_array_larger_than_a_binding_is_a_memory_error():
    with pytest.raises(MemoryError, match="no room"):
        tack.empty(2**33, tack.u8)
    assert tack.ones(3).numpy().tolist() == [1, 1, 1]


def test_floats_are_neither_regrouped_nor_folded():
    @tack.kernel
    def tempt(x, y, out):
        for i in range(len(x)):
            total = x[i] + y[i]
            out[0, i] = total - x[i]
            out[1, i] = x[i] - x[i]
            out[2, i] = x[i] * 0.0
            out[3, i] = x[i] != x[i]

    x, y = np.array([[1e20, np.inf, np.nan, -1], [1, 1, 1, 1]], np.float32)
    got, wanted = np.empty((2, 4, 4), np.float32)
    tempt(x, y, got)
    with np.errstate(all="ignore"):
        tempt.py_func(x, y, wanted)
    np.testing.assert_array_equal(got, wanted)
    assert np.signbit(got[2, 3])


@pytest.mark.parametrize("rounds", [1000, 70_000])
def test_long_loops_give_the_right_answer_or_an_error(device, rounds):
    @tack.kernel
    def triple(x, counts):
        for i in range(len(x)):
            for _ in range(counts[i]):
                x[i] *= 3

    counts, budget = np.array([5] * 300 + [rounds], np.int32), device.target.grid.loop_budget
    if budget and rounds > budget:
        with pytest.raises(RuntimeError, match=r"'triple' did not finish.*65,535 iterations"):
            triple(np.ones(len(counts), np.uint32), counts)
        counts[-1] = 7
    x = np.ones(len(counts), np.uint32)
    triple(x, counts)
    assert x.tolist() == [pow(3, int(count), 2**32) for count in counts]
