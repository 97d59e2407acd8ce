"""Every way of reaching memory gives what plain Python does, and touches nothing else."""

import ctypes
import mmap
import re
import runpy
import sys

import numpy as np
import pytest

import tack

rng = np.random.default_rng(0)
SIZES = (0, 1, 7, 64, 133)
TYPES = [np.uint8, np.int16, np.float32, np.int64]


def numbers(dtype, *shape):
    return rng.integers(0, 50, shape).astype(dtype)


def strides(a, out, step):
    for i in range(len(out) // 2):
        out[2 * i] = a[2 * i] + a[3 * i] + a[7 * i] + a[step * i] + a[len(out) - 1 - i]
        if a[i] > 20:
            out[2 * i + 1] = a[i + 1] + a[4 * i] + a[step * i + 1]


def masked_stores(a, forwards, backwards, anywhere, order):
    for i in range(len(order)):
        if a[i] > 3:
            forwards[i] = a[order[i]]
            backwards[len(order) - 1 - i] = a[i]
            anywhere[order[i]] = a[i]


def edges(a, out):
    n = len(out)
    for i in range(n):
        out[(i + 3) % n] = a[max(i - 2, 0)] + a[min(i + 2, n - 1)] + a[(i - 1) % n]


@pytest.mark.parametrize("tail", range(3))
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_strided_masked_and_scattered(agrees, forced_lanes, dtype, tail):
    forced_lanes(tail)
    agrees(strides, *((numbers(dtype, 4 * n + 1), numbers(dtype, n), 5) for n in SIZES))
    agrees(masked_stores, *((*numbers(dtype, 4, n), rng.permutation(n)) for n in SIZES))
    agrees(edges, *((numbers(dtype, n), numbers(dtype, n)) for n in SIZES))


@pytest.mark.quick
def test_each_architecture(agrees, forced_lanes, architecture):
    forced_lanes(0)
    agrees(strides, *((numbers(np.int32, 4 * n + 1), numbers(np.int32, n), 5) for n in SIZES))
    agrees(masked_stores, *((*numbers(np.int16, 4, n), rng.permutation(n)) for n in SIZES))


@pytest.mark.parametrize(("dtype", "length"), [*zip(TYPES, (3, 4, 3, 2), strict=True), (np.float32, 9), (np.uint8, 5)])
def test_records(agrees, forced_lanes, dtype, length):
    def records(a, b, order):
        for i in range(len(a)):
            for k in range(length):
                b[i, k] += a[i, length - 1 - k]
            if a[i, 0] > 2:
                for k in range(length):
                    b[i, k] = b[i, k] + a[order[i], k]

    forced_lanes(0)
    # The rows of the second kind are longer than the kernel's columns suggest.
    shapes = [(n, length + extra) for n in SIZES for extra in (0, 2)]
    agrees(records, *((*numbers(dtype, 2, *shape), rng.permutation(shape[0])) for shape in shapes))


@pytest.mark.parametrize("seed", range(6))
def test_accesses_to_a_record_keep_their_order(agrees, forced_lanes, tmp_path, seed):
    choose = np.random.default_rng(seed).choice
    columns = ["0", "1", "2", "3", "4", "5"] * 3 + ["k", "v % 6"]
    forms = ["a[i, {}] += v", "a[i, {}] = v + a[i, {}]", "v += a[i, {}]", "a[i, {}] = v", "if v % 3: a[i, {}] += 1"]
    lines = [choose(forms, p=[0.3, 0.2, 0.2, 0.25, 0.05]).format(*choose(columns, 2)) for _ in range(24)]
    source = ["def shuffle(a, k):", " for i in range(len(a)):", "  v = i", *(f"  {line}" for line in lines)]
    (tmp_path / "generated.py").write_text("\n".join(source))
    forced_lanes(0)
    agrees(runpy.run_path(str(tmp_path / "generated.py"))["shuffle"], (numbers(np.int64, 21, 6), 2))


@pytest.mark.parametrize("dtype", TYPES)
def test_rows_walked_by_each_lane(agrees, forced_lanes, dtype):
    def distances(a, b, out):
        for i in range(len(a)):
            s = 0.0
            for c in range(len(b)):
                for k in range(a.shape[1] - c):
                    s = 0.5 * s + float(a[i, k]) - float(b[c, k])
                out[i, c] = s

    forced_lanes(0)
    shapes = [(70, 1), (33, 6), (17, 300)]
    calls = [(numbers(dtype, *shape), numbers(dtype, 2, shape[1]), np.zeros((shape[0], 2))) for shape in shapes]
    assert "gathered" not in str(tack.inspect(agrees(distances, *calls), *calls[0], mode="report"))


@pytest.mark.parametrize("dtype", TYPES)
def test_rows_written_by_each_lane(agrees, forced_lanes, dtype):
    def passes(a, out, last, repeats):
        for i in range(len(a)):
            s = a[i, 0]
            for _ in range(repeats):
                for k in range(a.shape[1]):
                    s = max(s // 2, a[i, k])
                    out[i, k] += s
            for k in range(1, a.shape[1]):
                s = min(s, out[i, k]) + a[i, k - 1] // 4
            last[i] = s

    forced_lanes(0)
    shapes = [(70, 1), (65, 21), (17, 300), (16, 1100)]
    calls = [(*numbers(dtype, 2, *shape), numbers(dtype, shape[0]), 2) for shape in shapes]
    assert "scattered" not in str(tack.inspect(agrees(passes, *calls), *calls[0], mode="report"))


def transpose(a, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] += a[j, i]


def product(a, b, c):
    for i, j in tack.ndindex(c.shape[0], c.shape[1]):
        s = c[i, j]
        for k in range(a.shape[1]):
            s += a[i, k] * b[k, j]
        c[i, j] = s


@pytest.mark.quick
def test_blocks_of_rows(agrees):
    shapes = [(1, 1), (3, 40), (16, 32), (39, 37)]
    agrees(transpose, *((numbers(np.float32, w, h), numbers(np.float32, h, w)) for h, w in shapes))
    agrees(product, *([numbers(np.float32, *shape) for shape in ((h, 3), (3, w), (h, w))] for h, w in shapes))


def test_short_rows_run_as_one_only_where_the_arrays_line_up(agrees):
    def scale(a, weights, out):
        for i, j, k in tack.ndindex(out.shape[0], out.shape[1], out.shape[2]):
            out[i, j, k] += a[i, j, k] * weights[0]

    def by_channel(a, weights, out):
        for i, j, k in tack.ndindex(out.shape[0], out.shape[1], out.shape[2]):
            out[i, j, k] += a[i, j, k] * weights[k]

    for function in (scale, by_channel):
        shapes = [(5, 20, 3), (5, 21, 3), (5, 20, 4)]
        agrees(function, *([numbers(np.int32, *each) for each in (shape, (3,), (5, 20, 3))] for shape in shapes))


def test_views_in_any_order(agrees):
    def add(a, out):
        for i, j in tack.ndindex(out.shape[0], out.shape[1]):
            out[i, j] += a[i, j]

    def grid():
        return numbers(np.float32, 40, 40)

    agrees(add, (grid().T, grid().T), (grid()[::-1, ::2], grid()[:, ::-2]), (grid().T, grid()))


def test_the_last_lane_wins_a_store_to_one_element(agrees, forced_lanes):
    def last(a, out):
        for i in range(len(a)):
            if a[i] > 25:
                out[0] = i

    forced_lanes(0)
    agrees(last, (numbers(np.int32, 77), np.zeros(1, np.int64)))


def test_any_byte_is_true_and_tables_are_looked_up(agrees):
    table = (3, 1, 4, 1, 5)

    def choose(flags, keys, out, inverse):
        for i in range(len(flags)):
            out[i] = table[keys[i]] if flags[i] else -1
            inverse[i] = not flags[i]

    flags = (numbers(np.uint8, 99) // 20 * 2).view(bool)
    agrees(choose, (flags, numbers(np.uint8, 99) % 5, np.zeros(99, np.int32), np.zeros(99, bool)))


def against_a_guard_page(array, at_start):
    """Copy an array to where the next byte before or after it cannot be touched."""
    memory = mmap.mmap(-1, 5 * mmap.PAGESIZE)
    pages = np.frombuffer(memory, np.uint8)
    for page in (0, 4):
        address = ctypes.c_void_p(pages.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE if at_start else 4 * mmap.PAGESIZE - array.nbytes
    placed = pages[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    placed[...] = array
    return placed


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_no_lane_reads_past_an_array(agrees, forced_lanes, dtype):
    def careful(a, pairs, rows, order, out):
        n = len(a)
        for i in range(n):
            s = float(a[n - 1 - i]) + float(pairs[2 * i]) + float(rows[i, 0]) + float(rows[i, 4]) + float(rows[i, 3])
            if i > 0:
                s += float(a[i - 1])
            if i < n - 1:
                s += float(a[i + 1]) + float(pairs[2 * i + 2])
            if order[i] < n:
                s += float(a[order[i]]) + float(rows[order[i], 3]) + float(rows[order[i], 4])
            for k in range(rows.shape[1]):
                s += float(rows[i, k])
            out[i] = s

    forced_lanes(0)
    for_sizes = [(numbers(dtype, n), numbers(dtype, 2 * n - 1), numbers(dtype, n, 5), n) for n in (3, 32, 37)]
    calls = [
        (*(against_a_guard_page(array, at_start) for array in arrays), 10**9 * rng.integers(0, 2, n), np.zeros(n))
        for *arrays, n in for_sizes
        for at_start in (False, True)
    ]
    agrees(careful, *calls)


def test_only_iterations_that_may_repeat_overlap_in_the_last_gang(agrees):
    def apart(a, out):
        for i, j in tack.ndindex(a.shape[0], a.shape[1] - 1):
            out[i, j] = a[i, j] + a[i, j + 1]

    def in_place(a, out):
        for i, j in tack.ndindex(a.shape[0], a.shape[1] - 1):
            out[i, j] += a[i, j]

    def summing(a, out):
        total = 0
        for i, j in tack.ndindex(a.shape[0], a.shape[1] - 1):
            out[i, j] = a[i, j]
            total += a[i, j]
        return total

    for function in (apart, in_place, summing):
        shapes = [(3, length) for length in (2, 16, 17, 18, 32, 34, 65, 67, 100)]
        agrees(
            function, *((np.arange(h * w, dtype=np.int32).reshape(h, w), np.ones((h, w), np.int32)) for h, w in shapes)
        )


def test_a_division_by_a_power_of_two_stays_in_16_bits():
    @tack.kernel
    def mean(a, b, out):
        for i in range(len(out)):
            out[i] = (int(a[i]) + int(b[i]) + 1) // 2

    a, out = np.arange(256, dtype=np.uint8), np.empty(256, np.uint8)
    mean(a, np.full_like(a, 255), out)
    assert out.tolist() == [(value + 256) // 2 for value in range(256)]
    assert re.search(r"lshr <\d+ x i16>", tack.inspect(mean, a, a.copy(), out, target="cpu/avx2"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.uint32, np.int64])
def test_offsets_that_come_straight_from_memory(architecture, agrees, forced_lanes, dtype):
    def looked_up(places, moved, table, out):
        for i in range(len(out)):
            place, before = places[i], moved[i]
            moved[i] = 0
            out[i] = table[place] + table[before]
            if place < 100:
                out[i] += table[place] * table[places[i + 1]]

    forced_lanes(3)
    rng = np.random.default_rng(0)
    size = min(np.iinfo(dtype).max + 1, 50_000)
    places, moved = rng.integers(0, size, (2, 204), dtype)
    places[::3] %= 100
    agrees(looked_up, (places, moved, rng.integers(0, 99, size, np.int16), np.zeros(203, np.int16)))
