"""What a running kernel tells its user: errors that name the line, and what it prints."""

import numpy as np

import tack
from tack.conformance.case import DEBUG_MODE, PLAIN_MODE
from tack.conformance.trials import agrees, case, raises
from tack.ir import f32, f64, i8, i32, i64, u64


@case(
    raises(IndexError, lambda d: (d.whole(shape=d.n), d.out(), d.out()), "signal"),
    raises(IndexError, lambda d: (d.whole(shape=0), d.out(), d.out()), "signal"),
    lambda d: (d.whole(shape=d.n + 1), d.out(), d.out()),
    agrees(lambda d: (d.whole(shape=0), d.out(), d.out()), (0,)),
)
def a_short_array_is_caught_before_anything_is_written(signal, first, out):
    for i in range(len(first)):
        first[i] = 1
    for i in range(len(out)):
        out[i] = signal[i + 1] - signal[i]  # fails


@case(
    raises(IndexError, lambda d: (d.whole(shape=(9, 7)), d.whole(shape=(9, 8)), 0), "image", "axis 1"),
    raises(IndexError, lambda d: (d.whole(shape=(9, 8)), d.whole(shape=(9, 8)), -1), "image", "axis 0"),
    raises(IndexError, lambda d: (d.whole(shape=(9, 8)), d.whole(shape=(9, 8)), 2**62), "image", "axis 0"),
    agrees(lambda d: (d.whole(shape=(11, 8)), d.whole(shape=(9, 8)), 2), (1,)),
)
def each_axis_is_checked_in_inner_loops_too(image, out, shift):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = image[i + shift, j]  # fails


@case(lambda d: (d.whole(), d.out(i32, 3)))
def guarded_accesses_are_no_error(x, out):
    for i in range(len(x)):
        if i > 0:
            out[i, 0] = x[i - 1]
        for k in range(i, i + 3):
            if k >= len(x):
                break
            out[i, 1] += x[k]
        if i == len(x) - 1:
            continue
        out[i, 2] = x[i + 1]


def _with_one(array, place, value):
    array[place] = value
    return array


def _skipping_bad_stores(places, out):
    good = (places >= 0) & (places < len(out))
    out[places[good]] = np.flatnonzero(good)


def _bad_store(index, *patterns):
    def make(d):
        return _with_one(d.permutation(i64), 700, index), d.out()

    return raises(IndexError, make, "out", *patterns, leaves_behind=_skipping_bad_stores, modes=DEBUG_MODE)


@case(
    _bad_store(1031, "axis 0", "1031.*1031"),
    _bad_store(-1, "-1"),
    _bad_store(2**32 + 5, "4294967301"),
    agrees(lambda d: (d.permutation(i64), d.out()), modes=DEBUG_MODE),
)
def a_bad_store_is_skipped_and_reported(places, out):
    for i in range(len(places)):
        out[places[i]] = i  # fails


@tack.func
def look_up(table, row, column):
    return table[row, column]


def _bad_loads(d):
    return d.whole(i32, 9, 10), d.whole(shape=(5, 9)), d.out()


@case(
    raises(IndexError, _bad_loads, "table", "axis 1", "9.*9", leaves_behind=None, modes=DEBUG_MODE),
    agrees(lambda d: (d.whole(i32, 0, 9), d.whole(shape=(5, 9)), d.out()), modes=DEBUG_MODE),
)
def a_load_past_one_axis_is_reported_though_inside_the_array(columns, table, out):
    for i in range(len(columns)):
        out[i] = look_up(table, 2, columns[i])


@case(
    raises(
        IndexError,
        lambda d: (_with_one(d.whole(i32, 0, 8), 5, 8), d.whole(shape=8)),
        "counts",
        leaves_behind=lambda keys, counts: np.add.at(counts, keys[keys < 8], 1),
        modes=DEBUG_MODE,
    ),
    agrees(lambda d: (d.whole(i32, 0, 8), d.whole(shape=8)), modes=DEBUG_MODE),
    needs=("atomics",),
)
def a_bad_update_is_skipped_and_reported(keys, counts):
    for i in range(len(keys)):
        counts[keys[i]] += 1  # fails


def _copy(x, out):
    out[:] = x


@case(
    raises(
        AssertionError,
        lambda d: (_with_one(d.whole(), 900, 99), d.out()),
        "too big",
        leaves_behind=None,
        modes=DEBUG_MODE,
    ),
    lambda d: (d.whole(), d.out()),
    agrees(lambda d: (d.whole(i32, 99, 100), d.out()), (67,), _copy, modes=PLAIN_MODE),
)
def assertions_count_in_debug_mode_only(x, out):
    for i in range(len(x)):
        assert x[i] < 50, "too big"  # fails
        out[i] = x[i]


@case(
    raises(
        ZeroDivisionError, lambda d: (_with_one(d.whole(i32, 1, 9), 1030, 0), 3), leaves_behind=None, modes=DEBUG_MODE
    ),
    raises(ZeroDivisionError, lambda d: (d.whole(i32, 1, 9), 0), leaves_behind=None, modes=DEBUG_MODE),
    agrees(lambda d: (d.whole(i32, 1, 9), 3), modes=DEBUG_MODE),
    agrees(lambda d: (d.whole(), 0), (0,), modes=DEBUG_MODE),
)
def integer_division_by_zero_is_reported(x, modulus):
    for i in range(len(x)):
        x[i] = 100 // x[i] % modulus  # fails


@case(agrees(lambda d: (d.cycle(f32, 0.1, -2, np.inf, 1e20), d.reals(f64), d.bits(i8), d.bits(u64), d.flags()), (5, 2)))
def printing_every_kind_of_scalar(single, double, small, wide, flags):
    for i in range(len(single)):
        print(i, single[i], double[i], small[i], wide[i], flags[i], -(2**40), 2.5)
        print('100% "{quoted}" \\ %d %s \n */ é', end="|")
        print()


@case(agrees(lambda d: (d.whole(),), (1031, 67, 0)))
def printing_keeps_the_order_of_plain_python(x):
    print("start", len(x))
    total = 0
    for i in range(len(x)):
        total += x[i]
        if x[i] > 35:
            for k in range(x[i] % 3):
                print("at", i, k, sep=":")
    print("total", total)
    for i, j in tack.ndindex(2, 3):
        print(i, j)
