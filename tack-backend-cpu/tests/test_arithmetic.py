"""The arithmetic that has paths of its own in vector lanes. The conformance suite covers each op besides."""

import numpy as np
import pytest

import tack

rng = np.random.default_rng(0)


@tack.kernel
def divide(a, b, by, out):
    for i in range(len(a)):
        out[0, i], out[1, i], out[2, i], out[3, i] = a[i] // b[i], a[i] % b[i], a[i] // by, a[i] % by
        out[4, i], out[5, i] = a[i] // 7, a[i] % 100


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_division_is_exact_next_to_every_multiple(forced_lanes, dtype):
    forced_lanes(0)
    limits = np.iinfo(dtype)
    for bits in (5, 15, 30, 31, 32, 63):
        top = min(limits.max, 2**bits)
        for by in (0, 1, 3, 7, 49, top // 3, top, *([-1, -top] if limits.min else [])):
            multiples = [k * by + off for k in (1, 2, 3, top // max(abs(by), 1)) for off in (-1, 0, 1)]
            edges = [n for n in (*multiples, limits.min, limits.max) if limits.min <= n <= limits.max]
            a = np.concatenate([rng.integers(0, top, 64, dtype, endpoint=True), np.array(edges * 4, dtype)])
            b, out = rng.permutation(a) >> dtype(2), np.zeros((6, len(a)), dtype)
            divide(a, b, dtype(by), out)
            with np.errstate(all="ignore"):
                np.testing.assert_array_equal(out, [a // b, a % b, a // dtype(by), a % dtype(by), a // 7, a % 100])


@pytest.mark.parametrize("whole", [tack.i8, tack.u16, tack.i32, tack.u32, tack.i64, tack.u64])
@pytest.mark.parametrize("real", [tack.f32, tack.f64])
def test_conversions_on_both_sides_of_32_bits(forced_lanes, whole, real):
    @tack.kernel
    def convert(x, there, back):
        for i in range(len(x)):
            there[i] = whole(x[i])
            back[i] = real(there[i])

    forced_lanes(0)
    edges = [
        sign * (2.0**bits + off) for sign in (1, -1) for bits in (0, 7, 16, 31, 32, 63, 64) for off in (-1, -0.5, 0)
    ]
    # Whole gangs of one value take the fast path wherever it is allowed.
    x = np.repeat(np.array([*edges, np.nan, np.inf, -np.inf], real.numpy_dtype), 8)
    there, back = np.zeros(len(x), whole.numpy_dtype), np.zeros_like(x)
    convert(x, there, back)
    np.testing.assert_array_equal(there, np.array([whole(value) for value in x]))
    np.testing.assert_array_equal(back, there.astype(real.numpy_dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
def test_arithmetic_on_bytes_is_short_only_while_it_fits(agrees, dtype):
    def filters(a, b, out):
        for i in range(len(a)):
            p, q = int(a[i]), int(b[i])
            out[0, i], out[1, i] = (p + 2 * q + 1) // 3, abs(p - q) % 7
            out[2, i], out[3, i] = (p * q + q) >> 4, (p * q + 3 * q) >> 4
            out[4, i], out[5, i] = min(max(5 * p - 4 * q, 0), 255), (p << 8) - q if p < q else -p * 129
            out[6, i] = (p - q) // 4 if p - q < 40000 else p
            wrapped = tack.i8(a[i] & 127) + tack.i8(100)
            out[7, i] = int(wrapped) + 1

    limits = np.iinfo(dtype)
    values = np.array([limits.min, limits.max, 0, 1, 127, *rng.integers(limits.min, limits.max, 9)], dtype)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    agrees(filters, (a, b, np.zeros((8, len(a)), np.int64)))


def test_an_iteration_gives_the_same_bits_in_a_gang_and_in_the_tail(architecture):
    @tack.kernel
    def fused(x, out):
        for i in range(len(x)):
            product = x[i] * x[i]
            out[0, i], out[1, i] = x[i] * x[i] - 0.01, product - 0.01

    x, out = np.full(67, 0.1, np.float32), np.zeros((2, 67), np.float32)
    fused(x, out)
    assert len(set(out[0])) == 1
    np.testing.assert_array_equal(out[1], x * x - np.float32(0.01))
