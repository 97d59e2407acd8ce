"""Rows and slices of arrays, inside kernels."""

import numpy as np

import tack
from tack.conformance.case import DEBUG_MODE
from tack.conformance.trials import agrees, case, raises
from tack.ir import f32, i32, i64


@tack.func
def weighted(values):
    total = len(values)
    for k in range(len(values)):
        total += values[k] * (k + 1)
    return total


@case(agrees(lambda d: (d.whole(shape=(d.n, 3, 7)), d.out(i64, 7)), (67, 1)))
def views_are_indexed_iterated_and_passed(a, out):
    for i in range(len(a)):
        plane = a[i]
        row = plane[i % 3]
        out[i, 0] = row[2] + row[-1] + plane.shape[1] * 100 + row.ndim + plane.size
        out[i, 1], out[i, 2] = weighted(a[i, :, 4]), weighted(row[::-2])
        out[i, 3] = weighted(a[:, 1, 0][i : i + 4]) + plane[1:, 2:5].flat[4]
        total = 0
        for line in plane[:, 1:6:2]:
            for value in line:
                total = total * 2 + value
        out[i, 4], out[i, 5] = total, weighted(a[len(a) - 1 - i, -1, -3:])


@case(
    lambda d: (
        d.whole(shape=6),
        d.whole(i32, -9, 10),
        d.whole(i32, -9, 10),
        d.cycle(i32, 1, -1, 2, -3, 7),
        d.out(i64, 4),
    )
)
def slices_clamp_as_pythons_do(a, starts, stops, steps, out):
    for i in range(len(starts)):
        out[i, 0] = weighted(a[starts[i] : stops[i] : steps[i]])
        out[i, 1], out[i, 2] = weighted(a[starts[i] :]), weighted(a[: stops[i] : -1])
        out[i, 3] = weighted(a[:: steps[i]][1:])


@case(
    agrees(lambda d: (d.whole(f32, shape=(d.n, 9)), d.whole(f32, shape=9), d.out(f32, 6)), (131, 1, 0), tolerance=1e-6)
)
def views_reduce(a, weights, out):
    for i in range(len(a)):
        row = a[i]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = row.sum(), row[1:].min(), row[::2].max(), row.mean()
        out[i, 4] = np.dot(row, weights) + np.sum(row[: i % 4])
        out[i, 5] = a[max(i - 1, 0) : i + 1, 2:5].sum() + max(row) + sum(weights)


@case(agrees(lambda d: (d.whole(shape=(d.n, 8)), d.whole(f32, shape=(d.n, 2, 8)), d.whole(i32, 0, 8)), (131, 1, 0)))
def views_are_assigned(a, out, cuts):
    for i in range(len(a)):
        out[i, 0] = a[i, ::-1]
        out[i, 1, : cuts[i]] = -1
        out[i, :, 3] = a[i, 1:3]
        row = a[i]
        row[cuts[i]] = 99
        a[i, ::3] = i


@case(agrees(lambda d: (d.whole(shape=(d.n, 6)),), (67, 1)))
def assignment_between_overlapping_views_reads_first(a):
    for i in range(len(a)):
        a[i, 1:] = a[i, :-1]
        a[i, :-2] = a[i, 2:]


@case(agrees(lambda d: (d.whole(f32), d.whole(f32, shape=(d.n, 2))), (1031, 67, 1)))
def views_outside_loops(x, pairs):
    left, inner = pairs[:, 0], x[1:-1]
    for i in range(len(inner)):
        left[i] = inner[i]
    pairs[:, 1] = x[::-1]
    x[:2] = 7
    return left.sum(), x.max()


@case(
    raises(
        IndexError,
        lambda d: (d.whole(shape=(d.n, 8)), d.whole(i32, 0, 4), d.out()),
        "3",
        leaves_behind=None,
        modes=DEBUG_MODE,
    ),
    agrees(lambda d: (d.whole(shape=(d.n, 8)), d.whole(i32, 0, 3), d.out()), modes=DEBUG_MODE),
)
def an_index_past_a_view_is_reported_though_inside_the_array(a, picks, out):
    for i in range(len(a)):
        window = a[i, 2:5]
        out[i] = window[picks[i]]  # fails


@case(agrees(lambda d: (d.whole(f32, -3, 4, (d.n, 7)), d.out(f32, 7), 5), (67, 1, 0)))
def generators_run_over_views_and_ranges(a, out, width):
    for i in range(len(a)):
        row = a[i]
        out[i, 0] = sum(row[k] * k for k in range(width)) + sum(1 for value in row if value > 0)
        out[i, 1] = max(abs(value - 1) for value in row) + min(k for k in range(i % 3, width))
        out[i, 2] = any(value > 1 for value in row if value < 3) + 2 * all(row[k] > -3 for k in range(width))
        out[i, 3] = sum(sum(a[j, k] for k in range(width) if k != j) for j in range(i % 9))
        out[i, 4], out[i, 5] = row.argmax() + 10 * np.argmin(row), np.prod(row) + 0.5
        for doubled in (value * 2 for value in row if value):
            out[i, 6] += doubled
