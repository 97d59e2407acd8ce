"""`tack.math`, `tack.random` and `tack.algorithms`."""

import math

import numpy as np
from numpy.testing import assert_allclose, assert_equal

import tack
from tack import algorithms, random
from tack.conformance.trials import agrees, case, script
from tack.ir import f32, u32
from tack.math import clamp, distance, fract, length, mix, normalize, saturate, sign, smoothstep, step


def glsl_by_numpy(x, out):
    t, v = np.clip((x + 1) / 3, 0, 1), np.stack([x, x + 1], axis=-1)
    scalars = [
        x - np.floor(x),
        2 + 3 * x,
        np.clip(x, -1, 2),
        np.clip(x, 0, 1),
        x >= 0.5,
        t * t * (3 - 2 * t),
        np.sign(x),
    ]
    lengths = np.hypot(*v.T)
    out[:] = np.stack([*scalars, abs(x), lengths, np.hypot(x - 1, x), x / lengths, x >= -1], axis=-1)


@case(agrees(lambda d: (d.whole(f32, -12, 13) / 4, d.out(f32, 12)), (67,), reference=glsl_by_numpy, tolerance=1e-6))
def common_functions_have_glsls_meanings(x, out):
    for i in range(len(x)):
        a, v = x[i], tack.vec2(x[i], x[i] + 1)
        out[i, :7] = fract(a), mix(2, 5, a), clamp(a, -1, 2), saturate(a), step(0.5, a), smoothstep(-1, 2, a), sign(a)
        out[i, 7:] = length(a), length(v), distance(v, tack.vec2(1, 1)), normalize(v).x, step(0, v).y


def draws_by_numpy(out, states):
    state = random.np_seed(np.arange(len(out)) - 5, 2**32 + 7)
    out[:, 0], state = random.np_uniform(state)
    out[:, 1], state = random.np_normal(state)
    out[:, 2:4], state = random.np_direction2(state)
    out[:, 4:], state = random.np_direction3(state)
    states[:] = random.np_advance(state)


@case(agrees(lambda d: (d.out(f32, 7), d.out(u32)), (1031,), reference=draws_by_numpy))
def random_numbers_have_the_same_bits_as_in_numpy(out, states):
    for i in range(len(out)):
        state = random.seed(i - 5, 2**32 + 7)
        out[i, 0], state = random.uniform(state)
        out[i, 1], state = random.normal(state)
        out[i, 2:4], state = random.direction2(state)
        out[i, 4:], state = random.direction3(state)
        states[i] = random.advance(state)


@script("i32", "f32")
def scans_agree_with_numpy():
    for count in (0, 1, 4200):
        values = np.random.default_rng(count).integers(-9, 10, count, np.int32)
        sums, in_place = np.full(count + 1, -1, np.float32), tack.array(values)
        assert_equal(algorithms.inclusive_scan(values, sums), values.sum())
        assert_equal(sums, [*np.cumsum(values), -1])
        assert_equal(algorithms.exclusive_scan(in_place, in_place), values.sum())
        assert_equal(in_place.numpy(), np.cumsum(values) - values)


@script("f32", "u16", "atomics")
def sorting_is_stable_and_puts_nan_last():
    keys = np.random.default_rng(0).integers(-40, 40, 4200).astype(np.float32) / 2
    keys[::97], keys[5::401], keys[7::300], keys[11::500] = np.nan, -0.0, -np.inf, -np.nan
    order = np.argsort(keys, kind="stable")
    in_order, positions = algorithms.sort_by_key(keys, np.arange(len(keys), dtype=np.int32))
    assert_equal(positions.numpy(), order)
    assert_equal(in_order.numpy().view(np.uint32), keys[order].view(np.uint32))


@script("i32", "f32", "atomics")
def runs_segments_and_bins_agree_with_numpy():
    rng = np.random.default_rng(0)
    keys, values = np.sort(rng.integers(0, 50, 1100, np.int32)), rng.integers(-8, 9, 1100).astype(np.float32)
    distinct, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    assert_equal([array.numpy() for array in algorithms.unique(keys)], [distinct, counts])
    assert_equal(algorithms.reduce_by_key(keys, values, "max")[1].numpy(), np.maximum.reduceat(values, starts))
    assert_equal(algorithms.segment_reduce(values, [3, 1090, 1090]).numpy(), [values[3:1090].sum(), 0])
    assert_equal(algorithms.gather(values, keys[::-1]).numpy(), values[keys[::-1]])
    assert_equal([array.numpy() for array in algorithms.histogram(values, 8)], np.histogram(values, 8))
    assert_equal(algorithms.dot(values, values), np.dot(values, values))
    assert_allclose(algorithms.norm(values * 1e30), math.hypot(*values) * 1e30, 1e-6)
