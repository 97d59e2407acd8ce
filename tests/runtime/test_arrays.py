"""`tack.Array` and its constructors, against NumPy."""

import gc
import math
import pickle

import numpy as np
import pytest

import tack


def assert_is(array, want, dtype=None):
    want = np.asarray(want, dtype)
    assert (array.shape, array.dtype.numpy_dtype) == (want.shape, want.dtype)
    np.testing.assert_array_equal(array.numpy(), want)


def block():
    return np.arange(60, dtype=np.int32).reshape(3, 4, 5) - 20


@pytest.mark.quick
def test_constructors(device):
    assert_is(tack.zeros((2, 3)), np.zeros((2, 3)), np.float32)
    assert_is(tack.ones(3, np.uint8), [1, 1, 1], np.uint8)
    assert_is(tack.full([2], 2**40), [2**40] * 2, np.int64)
    assert_is(tack.full((), 0.5), 0.5, np.float32)
    assert_is(tack.full(2, 0.1, tack.f64), [0.1, 0.1])
    assert_is(tack.zeros((0, 4)), np.zeros((0, 4)), np.float32)
    prototype = tack.empty((2, 2), tack.i16)
    assert (prototype.ndim, prototype.size, prototype.nbytes, len(prototype)) == (2, 4, 8, 2)
    assert prototype.device is device
    assert_is(tack.ones_like(prototype), np.ones((2, 2)), np.int16)
    assert_is(tack.zeros_like(np.ones(2), tack.bool), [False, False])
    assert_is(tack.full_like(prototype, 7), np.full((2, 2), 7), np.int16)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 2.5], np.float32),
        ([[1], [True]], np.int32),
        ([True], np.bool_),
        ([], np.float32),
        (range(3), np.int32),
        ([-(2**31) - 1], np.int64),
        ([1, 2**64 - 1], np.uint64),
        (np.float64(0.1), np.float64),
        ([np.zeros(2), np.ones(2)], np.float64),
        (np.arange(4, dtype=">i2")[::-1], np.int16),
    ],
)
def test_the_type_that_data_makes(device, data, dtype):
    assert_is(tack.array(data), data, dtype)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: tack.zeros(-1), ValueError, "negative"),
        (lambda: tack.zeros(2.5), TypeError, "shape"),
        (lambda: tack.zeros(2, np.complex64), TypeError, "complex64"),
        (lambda: tack.empty((2**40, 2**40)), MemoryError, "bytes"),
        (lambda: tack.array([[1], [2, 3]]), ValueError, "equal lengths"),
        (lambda: tack.array([-1, 2**63]), OverflowError, "64 bits"),
        (lambda: tack.array(["a"], tack.f32), TypeError, "convert"),
        (lambda: tack.full(2, 300, tack.u8), OverflowError, "300"),
        (lambda: tack.Array([1]), TypeError, r"tack\.array"),
        (lambda: tack.arange(0, 5, 0), ValueError, "step"),
        (lambda: tack.concat([np.zeros((2, 2)), np.zeros((2, 3))]), ValueError, "joined"),
        (lambda: tack.copyto(tack.zeros(3), np.zeros(2)), ValueError, r"\(2,\).*\(3,\)"),
        (lambda: tack.copyto([0], 1), TypeError, "list"),
        (lambda: tack.zeros(6).reshape(4, -1), ValueError, "shape"),
        (lambda: tack.zeros(3)[3], IndexError, "out of bounds"),
        (lambda: tack.zeros(3)[0, 0], IndexError, "axes"),
        (lambda: tack.zeros(3)[[0, 1]], TypeError, "list"),
        (lambda: tack.zeros(0).min(), ValueError, "empty"),
        (lambda: bool(tack.zeros(2)), ValueError, "one number"),
        (lambda: tack.array_from_ptr(0, 3, tack.f32), ValueError, "address"),
    ],
)
def test_refusals(interpreter, make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_arange_and_concat(device):
    assert_is(tack.arange(4), range(4), np.int32)
    assert_is(tack.arange(5, -5, -4), [5, 1, -3], np.int32)
    assert_is(tack.arange(3, 1), [], np.int32)
    assert_is(tack.arange(2**63, 2**63 + 2), [2**63, 2**63 + 1], np.uint64)
    assert_is(tack.arange(0, 1, 0.25), [0, 0.25, 0.5, 0.75], np.float32)
    assert_is(tack.arange(3, dtype=tack.f64), [0.0, 1.0, 2.0])
    parts = [block()[0], block()[1, :, :2].astype(np.int64)]
    assert_is(tack.concat([tack.array(parts[0]), parts[1]], axis=-1), np.concatenate(parts, axis=-1))


@pytest.mark.parametrize("index", [1, np.s_[::-1, 1:3], np.s_[..., ::2], np.s_[:, -1, None], np.s_[2:1]], ids=str)
def test_views_read_and_write_their_own_elements(device, index):
    array, want = tack.array(block()), block()
    assert_is(array[index], want[index])
    array[index].fill(7)
    want[index] = 7
    assert_is(array, want)
    array[index] = want[index] = np.arange(want[index].shape[-1])
    assert_is(array, want)


def test_elements_and_iteration(device):
    array = tack.array(block())
    array[1, -1, 2] = 99
    assert array[1, 3, 2] == int(array[1, 3, 2:3]) == 99
    assert [list(row) for row in array[0]] == block()[0].tolist()


def test_overlapping_copies_read_the_old_values(device):
    array = tack.arange(40)
    tack.copyto(array[1:], array[:-1])
    tack.copyto(array, array[::-1])
    assert_is(array, [*range(38, -1, -1), 0], np.int32)


def test_copies_are_independent_and_reshapes_are_views(device):
    array = tack.array(block())
    copy, on_host, flat, gathered = array.copy(), array.numpy(), array.reshape(-1), array[:, :2].reshape(30)
    array.fill(0)
    assert_is(copy, on_host)
    assert_is(flat, np.zeros(60), np.int32)
    assert_is(gathered, block()[:, :2].ravel())


@pytest.mark.parametrize("dtype", [tack.u8, tack.i32, tack.u64, tack.bool], ids=str)
def test_every_road_converts_floats_as_a_kernel_does(device, dtype):
    values = np.array([-1.5, 2.9, 300, 2.0**31, 2.0**64, -math.inf, math.nan, 0], np.float32)
    want = np.array([dtype(value) for value in values])
    assert_is(tack.array(values).astype(dtype), want)
    assert_is(tack.array(values, dtype), want)
    got = np.empty_like(want)
    tack.copyto(got, tack.array(values))
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int32, np.float32])
def test_reductions_follow_numpy_and_are_not_counted(device, counted, dtype):
    values = block().astype(dtype)
    array, want = tack.array(values)[:, 1:], values[:, 1:]
    got = array.sum(), array.min(), array.max()
    assert repr(got) == repr((want.sum().item(), want.min().item(), want.max().item()))
    assert array.mean() == pytest.approx(want.mean())
    assert not counted()


def test_numpys_reductions_take_an_array(interpreter):
    array = tack.array([2.0**24, 1.0])
    assert (np.sum(array, dtype=np.dtype("f8")), np.max(array), np.min(array)) == (2**24 + 1, 2**24, 1)
    assert np.mean(array, dtype=np.float64) == 2**23 + 0.5
    assert np.sum(array, axis=0, dtype=np.float64).numpy() == 2**24 + 1


def test_reductions_of_nan_and_of_nothing(device):
    array = tack.array([1.0, math.nan, 3.0])
    assert all(map(math.isnan, [array.sum(), array.min(), array.max(), array.mean(), array[:0].mean()]))
    assert array[:0].sum() == 0


def test_moving_between_devices(device, interpreter):
    array = tack.array(block(), device=device)
    assert array.to_device(device) is tack.asarray(array) is array
    moved = array[::2].to_device(interpreter)
    assert moved.device is interpreter
    assert tack.zeros_like(array).device is tack.array(array).device is device
    assert_is(moved, block()[::2])
    restored = pickle.loads(pickle.dumps(array[1]))
    assert restored.device is device
    assert_is(restored, block()[1])


def test_host_memory_is_shared_and_kept_alive(interpreter):
    values = block()
    shared, copied = tack.asarray(values[::-1]), tack.array(values)
    values[0] = 5
    del values
    gc.collect()
    assert (shared[2, 0, 0], copied[0, 0, 0]) == (5, -20)
    np.asarray(shared)[0] = 6
    assert shared[0, 1, 1] == 6


def test_an_array_from_a_pointer_is_read_only_unless_asked(interpreter):
    values = block()
    with pytest.raises(ValueError, match="read-only"):
        tack.array_from_ptr(values.ctypes.data, 60, tack.i32)[:2].fill(1)
    tack.array_from_ptr(values.ctypes.data, (2, 2), np.int32, writable=True).fill(1)
    assert values[0, 0].tolist() == [1, 1, 1, 1, -16]


def test_repr_of_a_large_array_fetches_little(separate, copies):
    assert repr(tack.array([1, 2])) == "tack.Array([1, 2], shape=(2,), dtype=i32, device='interpreter:0')"
    values = np.arange(6000).reshape(3, 2000)
    array = tack.array(values)
    copies.clear()
    assert np.array2string(values, separator=", ", prefix="tack.Array(") in repr(array)
    assert sum(size for _, size in copies) == 3 * 7 * 8


def test_pythons_floats_are_stored_as_a_kernel_stores_them(device):
    array = tack.array([1.7, -1.7, float("nan"), 1e30], tack.i32)
    assert array.numpy().tolist() == [1, -1, 0, 2**31 - 1]
    array[0] = -1e30
    assert (array[0], tack.full(1, -5.0, tack.u8)[0], tack.asarray([2.5], tack.u8).dtype) == (-(2**31), 0, tack.u8)
