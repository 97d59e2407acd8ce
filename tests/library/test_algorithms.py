"""The algorithms against NumPy: every type, many pieces, and bad input."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import tack
from tack import algorithms

rng = np.random.default_rng(0)


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("opencl", marks=pytest.mark.device("opencl")),
        pytest.param("cuda", marks=pytest.mark.device("cuda")),
        pytest.param("vulkan", marks=pytest.mark.device("vulkan")),
    ]
)
def device(request):
    with tack.device(request.param) as device:
        yield device


def any_bits(dtype, count):
    return rng.integers(0, 2 if dtype == "?" else 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def test_a_scan_of_three_levels_wraps_in_the_type_of_its_target(device):
    values, sums = any_bits("u1", 4096 * 4096 + 77), tack.empty(4096 * 4096 + 77, tack.i16)
    wanted = np.cumsum(values, dtype=np.int16)
    assert algorithms.inclusive_scan(values, sums) == wanted[-1]
    assert_equal(sums.numpy(), wanted)


def test_a_scan_of_floats_stays_accurate(device):
    values = rng.random(3_000_000, np.float32)
    sums = np.empty_like(values)
    algorithms.inclusive_scan(values, sums)
    assert_allclose(sums, np.cumsum(values, dtype=float), rtol=3e-6)


def test_a_scan_takes_the_first_n_of_strided_arrays(device):
    flags, table = any_bits("?", 20_000)[::-2], np.full((10_000, 2), -1, np.int64)
    assert algorithms.exclusive_scan(flags, table[:, 1], 9000) == flags[:9000].sum()
    assert_equal(table[:9000, 1], np.cumsum(flags[:9000]) - flags[:9000])
    assert (table[9000:] == -1).all() and (table[:, 0] == -1).all()


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8"])
def test_argsort_is_numpys_stable_one(device, dtype):
    keys = any_bits(dtype, 70_001)
    keys[::3] = keys[1::3]
    for count in (0, 1, 2, 70_001):
        assert_equal(algorithms.argsort(keys[:count]).numpy(), np.argsort(keys[:count], kind="stable"))


def test_sorting_leaves_its_arguments_and_carries_rows_and_vectors(device):
    keys, rows = rng.integers(0, 99, 500, np.int32) << 9, rng.random((500, 3), np.float32)
    on_device, order = tack.array(keys), np.argsort(keys, kind="stable")
    assert_equal(algorithms.sort_by_key(on_device).numpy(), keys[order])
    for values in (rows, tack.array(rows, tack.vec3())):
        assert_equal(algorithms.sort_by_key(on_device, values)[1].numpy(), rows[order])
    assert_equal(on_device.numpy(), keys)


def test_unique_joins_nans_and_takes_no_keys(device):
    keys, counts = algorithms.unique(np.array([-0.0, 0.0, 1, np.nan, np.nan]))
    assert_equal((keys.numpy(), counts.numpy()), ([-0.0, 1, np.nan], [2, 1, 2]))
    assert [len(array) for array in algorithms.unique(np.zeros(0))] == [0, 0]


@pytest.mark.parametrize("length", [6, 3000])
@pytest.mark.parametrize(("op", "neutral"), [("sum", 0), ("prod", 1), ("min", 2**31 - 1), ("max", -(2**31))])
def test_segments_reduce_in_the_values_type(device, op, neutral, length):
    values, offsets = any_bits("i4", 4 * length) | 1, np.array([1, 1, length, 3 * length + 2], np.uint64)
    reduce = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}[op].reduce
    wanted = [reduce(values[a:b], dtype="i4", initial=neutral) for a, b in itertools.pairwise(offsets)]
    assert_equal(algorithms.segment_reduce(values, offsets, op).numpy(), wanted)


def test_runs_reduce_bools_vectors_and_nans(device):
    keys = [4, 4, 4, 9]
    assert_equal(algorithms.reduce_by_key(keys, [True, True, False, True])[1].numpy(), [2, 1])
    assert_equal(algorithms.reduce_by_key(keys, [1.0, np.nan, 0.0, 5.0], "min")[1].numpy(), [np.nan, 5])
    vectors = tack.array(np.arange(8).reshape(4, 2), tack.vec2())
    assert_equal(algorithms.reduce_by_key(keys, vectors)[1].numpy(), [[6, 9], [6, 7]])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_histograms_agree_with_numpy_on_the_edges_too(device, dtype):
    data = (np.arange(-300, 300).reshape(3, -1) / 10).astype(dtype)
    for options in [{}, {"bins": 70, "range": (-3.5, 3.5)}, {"bins": [-40, -1, -1, 0.3, 29.9]}]:
        assert_equal([array.numpy() for array in algorithms.histogram(data, **options)], np.histogram(data, **options))
    for few in (data[0, :0], data[0, :1]):
        assert_equal(algorithms.histogram(few)[0].numpy(), np.histogram(few)[0])


def test_products_neither_wrap_nor_underflow(device):
    pixels = any_bits("u1", 999).reshape(-1, 3)
    assert algorithms.dot(pixels, pixels) == (pixels.astype(int) ** 2).sum()
    assert algorithms.norm(tack.array([[3e-30, 4e-30]], tack.vec2())) == pytest.approx(5e-30, rel=1e-6, abs=0)
    assert algorithms.norm(np.array([3e300, -4e300])) == pytest.approx(5e300)
    assert (algorithms.norm(np.zeros(0)), algorithms.norm([3, 4])) == (0, 5)


ROW, TABLE = np.arange(4), np.zeros((2, 2))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: algorithms.inclusive_scan(ROW, ROW[:3].copy()), ValueError, "'dst' has 3"),
        (lambda: algorithms.inclusive_scan(ROW, ROW.copy(), -1), ValueError, "cannot scan -1"),
        (lambda: algorithms.inclusive_scan(ROW, [0] * 4), TypeError, "'dst' must be an array"),
        (lambda: algorithms.exclusive_scan(ROW, ROW > 0), TypeError, "not bool"),
        (lambda: algorithms.argsort(TABLE), ValueError, "'keys' must have one axis"),
        (lambda: algorithms.argsort(tack.zeros(2, tack.vec2())), TypeError, "'keys' must hold numbers"),
        (lambda: algorithms.sort_by_key(ROW, TABLE), ValueError, "4 keys"),
        (lambda: algorithms.gather(ROW, [0, 4]), IndexError, "index 4"),
        (lambda: algorithms.gather(ROW, [-1]), IndexError, "index -1"),
        (lambda: algorithms.gather(ROW, [0.5]), TypeError, "integers"),
        (lambda: algorithms.segment_reduce(ROW, [0, 5]), ValueError, "from 0 to 4"),
        (lambda: algorithms.segment_reduce(ROW, [0, 3, 2]), ValueError, "never decrease"),
        (lambda: algorithms.reduce_by_key(ROW, ROW, "mean"), ValueError, "'op' must be one of"),
        (lambda: algorithms.histogram([1.0, np.nan]), ValueError, "not finite"),
        (lambda: algorithms.dot(ROW, TABLE), ValueError, "one shape"),
        (lambda: algorithms.dot(tack.ones(1), tack.ones(1, device="interpreter")), ValueError, "different devices"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
