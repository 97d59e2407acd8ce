"""Functions that kernels call, the names that they read, and what they return."""

import math
from typing import Any, NamedTuple

import numpy as np

import tack
from tack.conformance.trials import agrees, case
from tack.ir import f32, f64, i32, i64, u8


@tack.func
def clamp(value, low=-10, high=10):
    if value < low:
        return low
    if value > high:
        return high
    return value


@tack.func
def sorted_pair(a, b):
    if b < a:
        return b, a
    return a, b


@tack.func
def median(a, b, c):
    a, b = sorted_pair(a, b)
    return clamp(c, high=b, low=a)


@case(lambda d: (d.whole(), d.reals(f32, -20, 20), d.out(i32, 2), d.out(f32, 2)))
def functions_are_generic(n, x, whole, real):
    for i in range(len(n)):
        a = n[i]
        whole[i, 0] = median(a, i % 9, -a)
        whole[i, 1] = clamp(a, high=3) + a
        real[i, 0] = clamp(x[i])
        real[i, 1] = median(x[i], 0.5, n[i])


@tack.func
def find(grid, wanted):
    for row in range(grid.shape[0]):
        column = 0
        while column < grid.shape[1]:
            if grid[row, column] == wanted:
                return row, column
            column += 1
    return -1, -1


@tack.func
def mark_unless_negative(out, i, value):
    if value < 0:
        return
    for k in range(3):
        if k == value:
            return
        out[i, 2] += 1


@case(lambda d: (d.whole(i32, -3, 12), d.whole(i32, 0, 12, (3, 4)), d.out(i32, 3)))
def return_from_inside_loops(keys, grid, out):
    for i in range(len(keys)):
        for offset in range(2):
            row, column = find(grid, keys[i] + offset)
            if row >= 0:
                break
        out[i, 0], out[i, 1] = row, column
        mark_unless_negative(out, i, row)


@tack.func
def square(x):
    return x * x


@tack.func
def twice(function, x):
    return function(function(x))


@case(lambda d: (d.whole(i32, -9, 9), d.out(), square), agrees(lambda d: (d.whole(), d.out(), clamp), (67,)))
def functions_are_arguments(x, out, function):
    for i in range(len(x)):
        out[i] = twice(function, x[i]) + twice(abs, x[i])


class Settings(NamedTuple):
    """A tuple with names."""

    gain: float
    taps: tuple[int, ...]


GAIN = 3
SETTINGS = Settings(0.5, (1, -2, 4))
STORAGE = np.uint8
FLOOR = math.floor
THREE_DIMENSIONAL = False


@case(lambda d: (d.whole(f32), d.out(f32, 4)))
def globals_compile_in(x, out):
    for i in range(len(x)):
        out[i, 0] = x[i] * GAIN + SETTINGS.gain * SETTINGS.taps[-1]
        out[i, 1] = STORAGE(i % 200) + FLOOR(x[i] / 4) % 8
        out[i, 2] = math.pi if x[i] > 0 else -np.inf
        if THREE_DIMENSIONAL or x.ndim == 3:
            out[i, 3] = x[i, 0, 0] + len("not a kernel's business")


def _with_closure(offset, operation):
    def closures_compile_in(x, out, scale=2, *, bias=7):
        for i in range(len(x)):
            out[i] = operation(x[i] + offset) * scale + bias

    return closures_compile_in


closures_compile_in = case(lambda d: (d.whole(), d.out()), lambda d: (d.whole(), d.out(), -3))(_with_closure(5, square))


@case(agrees(lambda d: (d.whole(f32), d.whole(u8, 0, 256), 2**40), (67, 1)))
def scalars_and_tuples_are_returned(x, small, big):
    x[0] += 1
    return x[0] * 2, (small[-1], big + len(x)), x[-1] > 0, 0.5


@case(agrees(lambda d: (d.whole(), d.choice), (67,), choices=(-1, 0, 20, 10**6)))
def a_kernel_returns_early(x, limit):
    if limit < 0:
        return -1
    total = 0
    for i in range(len(x)):
        total += abs(x[i])
    if total < limit:
        return -2
    for i in tack.serial(len(x)):
        if x[i] > limit:
            return i
        x[i] = 0
    return total


@case(agrees(lambda d: (d.reals(f64, 0, 9),), (67, 1), reference=lambda x: int(x.max() * 3)))
def an_annotation_converts_the_result(x: Any) -> int:
    highest = 0.0
    for i in range(len(x)):
        highest = max(highest, x[i] * 3)
    return highest  # type: ignore[return-value]


@case(lambda d: (d.whole(), d.whole(), 3, d.out(i64)))
def names_that_other_languages_reserve(double, kernel, größe, __global):
    for int_ in range(len(double)):
        threadIdx, tack_var_a_x, M_PI, 数 = double[int_], kernel[int_], größe, int_
        a_b, a__b, aZ0b, NULL, main, half = 1, 2, 3, 4, 5, 6
        for unsigned in range(größe):
            a_b, a__b, aZ0b, NULL, main, half = a__b, aZ0b + unsigned, NULL, main, half + threadIdx, a_b
            数 += tack_var_a_x
        __global[int_] = a_b + 2 * a__b + 3 * aZ0b + 5 * NULL + 7 * main + 11 * half + M_PI * 数


@case(lambda d: (d.whole(), d.out()))
def λύση(restrict, float4):
    for get_global_id in range(len(restrict)):
        float4[get_global_id] = restrict[get_global_id] + 1
