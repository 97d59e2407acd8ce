"""Parallel and serial loops, and the statements around them."""

import tack
from tack.conformance.trials import LARGE, agrees, case
from tack.ir import f32, f64, i16, i32, i64, u8


@case(agrees(lambda d: (3, d.whole(d.dtype, 0, 40), d.whole(d.dtype, 0, 40)), LARGE[:1]), dtypes=[f32])
def a_long_loop(scale, x, y):
    for i in range(len(x)):
        y[i] = scale * x[i] + y[i]


@case(
    agrees(
        lambda d: (d.whole(d.dtype, 0, 40, d.n + 9), d.out(d.dtype, 2).ravel(), d.n), (*range(35), 255, 256, 257, 1025)
    ),
    dtypes=[u8, i16, f32, f64],
)
def every_length_of_tail(x, out, n):
    for i in range(n):
        out[i] = x[i] + x[i + 1] * 2


RANGES = [(3, 60, 1), (0, 67, 5), (66, -1, -1), (60, 2, -7), (5, 5, 1), (9, 2, 1), (2, 9, -1), (66, 67, 100)]


@case(agrees(lambda d: (d.out(), *d.choice), (67,), choices=RANGES))
def parallel_ranges_of_any_step(out, start, stop, step):
    for i in range(start, stop, step):
        out[i] = i * 2


@case(lambda d: (d.whole(), d.out(), d.out(), d.out()))
def parallel_ranges_of_constant_step(x, backwards, odd, shifted):
    for i in range(len(x) - 1, -1, -1):
        backwards[len(x) - 1 - i] = x[i]
    for i in range(1, len(x), 2):
        odd[i] = x[i - 1]
    for i in range(-3, len(x) - 3):
        shifted[i + 3] = i // 2 + i % 3


@case(agrees(lambda d: (d.out(i64, 2), d.choice), (67,), choices=(2**30 - 70, 2**31 - 9, -(2**40))))
def loop_variables_have_64_bits(out, start):
    for i in range(start, start + len(out)):
        out[i - start, 0] = i * 5 + 1
        out[i - start, 1] = (i - start) ** 2 * 1_000_000_007 // 3 + (i << 20)


SHAPES = [(37, 41), (1, 300), (300, 1), (5, 3), (2, 2), (0, 4), (4, 0)]


@case(agrees(lambda d: (d.whole(f32, shape=d.choice), d.whole(f32, shape=d.choice)), (1,), choices=SHAPES))
def stencil_in_two_dimensions(u, out):
    h, w = u.shape
    for i, j in tack.ndindex((1, h - 1), (1, w - 1)):
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]


@case(agrees(lambda d: (d.whole(shape=d.choice), d.whole(shape=d.choice[::-1])), (1,), choices=SHAPES))
def transpose(a, out):
    for i, j in tack.ndindex(a.shape[0], a.shape[1]):
        out[j, i] = a[i, j] + i


@case(agrees(lambda d: (d.whole(shape=d.choice),), (1,), choices=[(3, 4, 5, 19), (7, 2, 9, 2), (2, 3, 0, 5)]))
def ndindex_of_many_axes(a):
    for i, j, k, m in tack.ndindex(a.shape[0], (1, a.shape[1]), a.shape[2], a.shape[3]):
        a[i, j, k, m] += ((i * 10 + j) * 10 + k) * 100 + m
    for index in tack.ndindex(a.shape[0], a.shape[1], a.shape[2]):
        a[index[0], index[1], index[2], 0] *= 2


@case(agrees(lambda d: (d.whole(shape=(9, 9)), *d.choice), (1,), choices=[(-3, -2), (-3, 2), (4, 5)]))
def negative_counts_run_nothing(a, rows, columns):
    for i, j in tack.ndindex(rows, columns):
        a[i, j] = 0


@case(agrees(lambda d: (d.whole(), d.out(), d.out()), (20_011, 1031, 67, 1, 0)))
def each_loop_finishes_before_the_next(x, middle, out):
    n = len(x)
    for i in range(n):
        middle[i] = x[i] * 3
    for i in range(n):
        out[i] = middle[n - 1 - i] + middle[(i * 7) % n]
    for i in range(n):
        middle[i] = out[(i + n // 2) % n]


@case(agrees(lambda d: (d.whole(), d.out(), d.whole(shape=3)), (1031, 67, 1)))
def statements_outside_loops_run_once(x, out, state):
    state[0] += 1
    first = x[0]
    x[0] = 1000
    for i in range(len(x)):
        out[i] = x[i] + first + state[0]
    state[1] += out[-1]
    count = state[1] % 5
    for i in range(min(count, len(x))):
        x[i] = -count
    state[2] *= 2


@case(agrees(lambda d: (d.whole(i32, 0, 9), d.out(), d.choice), (67,), choices=(0, 1, 2)))
def parallel_loops_under_branches(x, out, mode):
    if mode == 0:
        for i in range(len(x)):
            out[i] = x[i]
    elif x[0] + mode * 9 > 17:
        scale = x[1] + 2
        for i in range(len(x)):
            out[i] = x[i] * scale


@case(lambda d: (d.whole(), d.out(), d.out()))
def serial_loops_run_in_order(x, sums, lasts):
    running = 0
    for i in tack.serial(len(x)):
        running = running // 2 + x[i]
        sums[i] = running
    for i in tack.serial(len(x) - 2, -1, -1):
        sums[i] += sums[i + 1] % 5
    for i in range(len(x)):
        lasts[i] = sums[i] + running


@case(agrees(lambda d: (d.whole(), d.whole(), d.choice), (300, 2), choices=(0, 1, 5)))
def time_loop(u, v, steps):
    for step in range(steps):
        for i in tack.parallel(1, len(u) - 1):
            v[i] = (u[i - 1] + u[i + 1]) // 2 + step
        v[0] = u[1]
        for i in tack.parallel(len(u)):
            u[i] = v[i]


@case(agrees(lambda d: (d.whole(i32, 0, 500, (d.n, 5)),), (67, 1, 0)))
def iterating_until_converged(grid):
    rounds = 0
    while rounds < 50:
        largest, total = 0, 0
        for i, j in tack.parallel(tack.ndindex(grid.shape[0], grid.shape[1])):
            grid[i, j] //= 3
            largest = max(largest, grid[i, j])
            total += grid[i, j]
        rounds += 1
        if largest < 4:
            break
    return rounds, total


@case(agrees(lambda d: (d.whole(f32, -4, 5, (d.n, 13)), d.whole(f32, -4, 5, (13, 21)), d.out(f32, 21)), (19, 1, 0)))
def matrix_product(a, b, c):
    for i, j in tack.ndindex(c.shape[0], c.shape[1]):
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


def _sparse_matrix(d):
    offsets = d.whole(i32, 0, 6, d.n + 1).cumsum(dtype="i4")
    return (
        offsets,
        d.whole(i32, 0, 30, offsets[-1]),
        d.whole(f32, shape=offsets[-1]),
        d.whole(f32, shape=30),
        d.out(f32),
    )


@case(_sparse_matrix)
def sparse_matrix_times_vector(offsets, columns, values, x, y):
    for row in range(len(offsets) - 1):
        y[row] = 0
        for k in range(offsets[row], offsets[row + 1]):
            y[row] += values[k] * x[columns[k]]


@case(lambda d: (d.whole(), d.permutation(), d.out(), d.out(), d.whole(shape=2)))
def gathers_scatters_and_flags(x, order, gathered, scattered, flags):
    for i in range(len(x)):
        gathered[i] = x[order[i]]
        if x[i] % 3:
            scattered[order[i]] = x[i]
        if x[i] == 49:
            flags[0] = 1
        if x[i] == 50:
            flags[1] = 1
