"""The host's side of a device: arrays, the order of its queue, and calls from several threads."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose, assert_equal

import tack
from tack.conformance.trials import script
from tack.ir import SCALARS, f32, i32


@tack.kernel
def advance(source, target, step):
    for i in range(len(source)):
        target[i] = source[i] * 3 % 1009 + step


@script()
def bytes_of_every_type_go_there_and_back():
    device = tack.get_default_device()
    for dtype in set(SCALARS) & set(device.target.dtypes):
        for shape in [(0,), (), (3,), (5, 67)]:
            values = np.asarray(np.random.default_rng(0).integers(0, 100, shape), dtype.numpy_dtype)
            array = tack.array(values)
            assert_equal((array.device, array.dtype, array.shape, array.nbytes), (device, dtype, shape, values.nbytes))
            assert_equal(array.numpy(), values)
            assert_equal(array.to_device("interpreter").to_device(device).numpy(), values)


@script("i32", "f32")
def constructors_fill_and_convert():
    assert_equal(tack.zeros((3, 67)).numpy(), np.zeros((3, 67)))
    assert_equal(tack.full(67, -2.5).numpy(), np.full(67, -2.5))
    assert_equal(tack.arange(5, 300, 7).astype(f32).numpy(), np.arange(5, 300, 7))
    assert_equal(tack.concat([tack.ones(3, i32), tack.array([4, 5])]).numpy(), [1, 1, 1, 4, 5])
    vectors = tack.full(5, 2, tack.vec3())
    tack.copyto(vectors[1:3], np.arange(6).reshape(2, 3))
    assert_equal(vectors.numpy(), [[2, 2, 2], [0, 1, 2], [3, 4, 5], [2, 2, 2], [2, 2, 2]])


@script("i32")
def slices_are_views():
    want = np.arange(7 * 11, dtype=np.int32).reshape(7, 11)
    array = tack.array(want)
    snapshot = array.copy()
    for grid in (want, array):
        grid[1:3, ::-2] = 5
        grid[-1] = grid[0]
        grid[3, 4] = -1
    advance(array[:, 1], array[::-1, 2], 1)
    advance.py_func(want[:, 1], want[::-1, 2], 1)
    assert_equal(array.numpy(), want)
    assert_equal(array[2:, 3].numpy(), want[2:, 3])
    assert_equal(snapshot.reshape(77).numpy(), np.arange(77))


@script("f32")
def arrays_reduce_on_their_device():
    values = np.random.default_rng(0).random(5003, np.float32)
    array = tack.array(values)
    assert_allclose([array.sum(), array.mean()], [values.sum(), values.mean()], rtol=1e-6)
    assert_equal((array.min(), array.max()), (values.min(), values.max()))
    array[4000] = np.nan
    assert_equal((array.min(), array.max(), array.sum()), (np.nan,) * 3)


def _chain(first_step, steps=12):
    """Queue launches and copies that each depend on the last, dropping every array as soon as it is used."""
    want = np.arange(300, dtype=np.int32)
    array = tack.array(want)
    for step in range(first_step, first_step + steps):
        array, source = tack.empty_like(array), array
        advance(source, array, step)
        want = want * 3 % 1009 + step
        if step % 5 == 0:
            patch = np.full(7, step, np.int32)
            tack.copyto(array[:7], patch)
            want[:7], patch[:] = step, -1
    gc.collect(0)
    assert_equal(array.numpy(), want)


@script("i32")
def the_queue_keeps_order_and_dropped_arrays():
    _chain(0, steps=60)


@script("i32")
def several_threads_share_a_device():
    device = tack.get_default_device()

    def work(number):
        with device:
            _chain(number * 100)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


@script("i32")
def host_and_device_arrays_mix_in_one_call():
    host, array = np.arange(67, dtype=np.int32), tack.empty(67, i32)
    advance(host, array, 1)
    host[:] = 0
    advance(array, host, 2)
    assert_equal(host, (np.arange(67) * 3 + 1) * 3 % 1009 + 2)
