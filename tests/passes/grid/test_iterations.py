"""Every iteration runs once, whatever the shape of the loop, its body and the grid."""

import numpy as np
import pytest

import tack

LENGTHS = (0, 1, 3, 4, 127, 128, 515, 1100)


def scale_and_add(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


@pytest.mark.parametrize("dtype", [pytest.param(np.float32, marks=pytest.mark.quick), np.float64, np.uint8])
def test_one_axis(device, agrees, whole_numbers, dtype):
    calls = [(dtype(3), whole_numbers(n, dtype=dtype), whole_numbers(n, dtype=dtype)) for n in LENGTHS]
    agrees(device, scale_and_add, *calls)


@pytest.mark.parametrize("view", [np.s_[1:], np.s_[2:-1], np.s_[4:], np.s_[::3], np.s_[::-1]], ids=str)
def test_unaligned_and_strided_views(interpreter, whole_numbers, view):
    x, y = whole_numbers(1000), whole_numbers(1000)
    device_x, device_y = tack.array(x, device=interpreter), tack.array(y, device=interpreter)
    tack.kernel(scale_and_add)(2.0, device_x[view], device_y[view])
    y[view] += 2 * x[view]
    np.testing.assert_array_equal(device_y.numpy(), y)


@pytest.mark.parametrize("shift", [1, 2, 4])
def test_offsets_from_the_index(interpreter, agrees, whole_numbers, shift):
    def shifted(x, wide):
        for i in range(shift, len(x) - shift):
            wide[i - shift] = x[i] + x[i + shift]

    def run_time_start(x, wide, start):
        for i in range(start, len(x)):
            wide[i] = x[i]

    agrees(interpreter, shifted, (whole_numbers(700), np.zeros(700, np.float32)))
    agrees(interpreter, run_time_start, (whole_numbers(700), np.zeros(700), shift))


def test_arrays_of_different_widths(interpreter, agrees, whole_numbers):
    def widen(small, order, large):
        for i in range(len(small)):
            large[i] = small[i] + small[order[i]]

    def flag(small, odd):
        for i in range(len(small)):
            odd[i] = small[i] % 2 == 1

    small, odd = whole_numbers(777, dtype=np.int8), np.zeros(777, bool)
    agrees(interpreter, widen, (small, whole_numbers(777, dtype=np.int16, below=777), np.zeros(777, np.int64)))
    agrees(interpreter, flag, (small, odd))


def test_two_axes(device, agrees, whole_numbers):
    def stencil(u, out):
        for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            out[i, j] += u[i - 1, j] + 2 * u[i + 1, j] + 3 * u[i, j - 1] + 4 * u[i, j + 1]

    shapes = [(2, 9), (9, 1), (3, 3), (45, 21), (300, 5), (4, 300), (19, 135)]
    agrees(device, stencil, *((whole_numbers(*shape), whole_numbers(*shape)) for shape in shapes))


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 9, 3), (70, 2, 2), (1, 1, 300), (2, 0, 3), (3, 37, 11)],
        [(3, 2, 17, 5), (40, 3, 2, 2), (2, 0, 2, 2)],
        [(2, 3, 2, 9, 3), (0, 3, 1, 2, 2)],
    ],
    ids=["three", "four", "five"],
)
def test_more_axes(interpreter, agrees, whole_numbers, shapes):
    def three(a):
        for i, j, k in tack.ndindex(a.shape[0], a.shape[1], a.shape[2]):
            a[i, j, k] += 10_000 * i + 100 * j + k

    def four(a):
        for h, i, j, k in tack.ndindex(a.shape[0], a.shape[1], a.shape[2], a.shape[3]):
            a[h, i, j, k] += 10_000 * h + 1000 * i + 10 * j + k

    def five(a):
        for g, h, i, j, k in tack.ndindex(a.shape[0], a.shape[1], a.shape[2], a.shape[3], a.shape[4]):
            a[g, h, i, j, k] += 10_000 * g + 1000 * h + 100 * i + 10 * j + k

    function = {3: three, 4: four, 5: five}[len(shapes[0])]
    agrees(interpreter, function, *((whole_numbers(*shape, dtype=np.int32),) for shape in shapes))


def test_transposed_layouts(interpreter, agrees, whole_numbers):
    def transpose(a, out):
        for i, j in tack.ndindex(a.shape[0], a.shape[1]):
            out[j, i] += a[i, j]

    agrees(interpreter, transpose, (whole_numbers(37, 21), whole_numbers(21, 37)))
    agrees(interpreter, transpose, (whole_numbers(21, 37).T, whole_numbers(37, 21).T))


def test_continue_ends_one_iteration_alone(device, agrees, whole_numbers):
    def skip(x, before, after):
        for i in range(len(x)):
            before[i] += 1
            if x[i] > 2:
                if x[i] > 5:
                    continue
                after[i] += 10
            for k in range(3):
                if k == x[i]:
                    continue
                after[i] += 1

    agrees(device, skip, *((whole_numbers(n), whole_numbers(n), whole_numbers(n)) for n in (5, 531)))


def test_branches_on_which_iterations_agree_or_differ(interpreter, agrees, whole_numbers):
    def branch(x, mode, out):
        for i in range(len(x)):
            v, w = x[i], 1.0
            if mode == 0:
                continue
            if mode == 1:
                v, w = v + 1, 2.0
            if v > 4:
                w += 5
            out[i] += v * w

    agrees(interpreter, branch, *((whole_numbers(300), mode, whole_numbers(300)) for mode in range(3)))


def test_inner_loops_that_share_loads(device, agrees, whole_numbers):
    def matmul(a, b, c):
        for i, j in tack.ndindex(c.shape[0], c.shape[1]):
            s = 0.0
            for k in range(a.shape[1]):
                s += a[i, k] * b[k, j]
            c[i, j] += s

    sizes = [(3, 2, 5), (17, 3, 131), (9, 0, 260), (70, 2, 3)]
    agrees(device, matmul, *((whole_numbers(m, k), whole_numbers(k, n), whole_numbers(m, n)) for m, k, n in sizes))


def test_shared_loops_with_jumps_and_branches(interpreter, agrees, whole_numbers):
    def correlate(x, taps, out):
        for i in range(len(out)):
            s, used = 0.0, 0
            for k in range(len(taps)):
                if taps[k] == 7:
                    break
                if taps[k + 0] == 0:
                    continue
                used += 1
                if x[i + k] > 3:
                    s += taps[k]
            out[i] += s + used

    taps = np.array([1, 0, 2, 3, 7, 5], np.float32)
    agrees(interpreter, correlate, (whole_numbers(706), taps, whole_numbers(700)))


def test_inner_loops_that_diverge(interpreter, agrees, whole_numbers):
    def ragged(lengths, weights, out):
        for i, j in tack.ndindex(out.shape[0], out.shape[1]):
            s = 0.0
            for k in range(lengths[i]):
                s += weights[k]
            out[i, j] += s + j

    agrees(interpreter, ragged, (whole_numbers(9, dtype=np.int32), whole_numbers(8), whole_numbers(9, 140)))


def test_serial_code_and_time_loops(interpreter, agrees, whole_numbers):
    def relax(x, y, steps):
        x[0] = 5
        for _ in range(steps):
            for i in tack.parallel(len(x)):
                y[i] = x[len(x) - 1 - i] + 1
            y[1] += y[0]
            for i in tack.parallel(len(x)):
                x[i] = y[i]

    agrees(interpreter, relax, (whole_numbers(301), whole_numbers(301), 3))


def test_counts_that_need_64_bits(interpreter, agrees):
    def far(start, stop, out):
        for i in range(start, stop):
            out[i - start] += i

    def far_rows(start, stop, out):
        for i, j in tack.ndindex((start, stop), out.shape[1]):
            out[i - start, j] += i + j

    agrees(interpreter, far, (2**40, 2**40 + 600, np.ones(600, np.int64)), (2**40, 2**39, np.ones(600, np.int64)))
    agrees(interpreter, far_rows, (2**40, 2**40 + 70, np.ones((70, 5), np.int64)))


def test_whole_arrays_and_parts_of_them(interpreter, agrees, whole_numbers):
    def add(a, b, out):
        for i, j, k in tack.ndindex(out.shape[0], out.shape[1], out.shape[2]):
            out[i, j, k] += a[i, j, k] + 2 * b[i, j, k]

    shapes = [(9, 11, 3), (10, 11, 3), (9, 12, 3), (9, 11, 4)]
    calls = [(whole_numbers(9, 11, 3), whole_numbers(*shape), whole_numbers(9, 11, 3)) for shape in shapes]
    agrees(interpreter, add, *calls, (whole_numbers(9, 11, 3), whole_numbers(9, 11, 3), whole_numbers(9, 0, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_rows_read_by_inner_loops(device, agrees, whole_numbers, dtype):
    def horner(a, weights, start, out):
        for i in range(a.shape[0]):
            s = 0
            for j in range(a.shape[1] - start):
                s = (3 * s + int(a[i, j]) + int(weights[j + start])) % 1009
            out[i] = s

    calls = [
        (whole_numbers(9, width, dtype=dtype), whole_numbers(width, dtype=dtype), start, np.zeros(9, np.int32))
        for width, start in [(0, 0), (3, 0), (24, 0), (24, 1), (24, 2), (24, 4), (26, 0), (27, 0), (8, 12)]
    ]
    agrees(device, horner, *calls)


def test_an_inner_loop_reads_what_it_has_written(interpreter, agrees, whole_numbers):
    def running_sums(a):
        for i in range(a.shape[0]):
            for j in range(a.shape[1] - 1):
                a[i, j + 1] += a[i, j]

    agrees(interpreter, running_sums, (whole_numbers(5, 24),))


@pytest.mark.device("opencl")
def test_more_iterations_than_32_bits_count():
    def ends(count, out):
        for i in range(count):
            if i < 2 or i >= count - 2:
                out[i if i < 2 else i - count + 4] = i

    out = np.full(4, -1)
    with tack.device("opencl"):
        tack.kernel(ends)(2**32 + 5, out)
    assert out.tolist() == [0, 1, 2**32 + 3, 2**32 + 4]


@pytest.mark.device("opencl")
def test_more_rows_than_a_grid_has():
    def number(a):
        for i, j in tack.ndindex(a.shape[0], a.shape[1]):
            for _ in range(a[i, j]):
                a[i, j] += (i + j) % 100

    a = np.ones((70_000 * 4, 32), np.int8)
    with tack.device("opencl"):
        tack.kernel(number)(a)
    np.testing.assert_array_equal(a, 1 + np.add.outer(np.arange(len(a)), np.arange(32)) % 100)


def test_rows_written_by_inner_loops(device, agrees, whole_numbers):
    def normalize(a, out, reversed_out):
        for i in range(a.shape[0]):
            s = 0.0
            for j in range(a.shape[1]):
                if a[i, j] > 3:
                    s += out[i, j]
                out[i, j] += s
            for j in range(a.shape[1]):
                reversed_out[i, j] = out[i, a.shape[1] - 1 - j] - s
                out[i, j] = j

    agrees(device, normalize, *(tuple(whole_numbers(5, width) for _ in range(3)) for width in (0, 3, 24, 26)))
