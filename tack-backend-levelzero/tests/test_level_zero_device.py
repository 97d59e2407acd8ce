"""What is particular to a `level_zero` device. These run on a GPU, and over the test driver."""

import warnings

import numpy as np
import pytest

import tack
from tack.plugin import Entry
from tack_backend_levelzero import level_zero

pytestmark = pytest.mark.device("level_zero")


@pytest.fixture(autouse=True)
def gpu():
    with tack.device("level_zero") as device:
        yield device


@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount


def test_a_launch_sees_a_new_array_wherever_it_lies(gpu):
    for amount in (1, 1, 2):
        x = tack.zeros(1000, tack.i32)
        add(x, amount)
        assert set(x.numpy().tolist()) == {amount}
        del x
        gpu.pool.release()


def test_queued_uploads_keep_their_own_bytes_when_the_ring_wraps():
    sizes = np.random.default_rng(0).integers(1, 65537, 100)
    arrays = [tack.array(np.full(size, number, np.uint8)) for number, size in enumerate(sizes)]
    assert [np.unique(array.numpy()).tolist() for array in arrays] == [[number] for number in range(100)]


def test_more_launches_than_the_queue_holds_stay_in_order():
    @tack.kernel
    def advance(x):
        x[0] = (x[0] * 3 + 1) % 10007

    x, expected = tack.zeros(1, tack.i32), 0
    for _ in range(2500):
        advance(x)
        expected = (expected * 3 + 1) % 10007
    assert x.numpy()[0] == expected


def test_an_array_of_more_than_4_gib(gpu):
    size = 2**32 + 2**20
    if gpu.adapter.largest_allocation < 1.5 * size:
        with pytest.raises(MemoryError, match="has no room"):
            tack.empty(2 * size, tack.u8)
        return
    x = tack.empty(size, tack.u8)
    sparse = x[7 :: 2**28]
    sparse.fill(1)
    add(sparse, 1)
    add(x[2**32 + 7 : 2**32 + 8], 5)
    assert [x[place : place + 1].numpy()[0] for place in (7, 2**31 + 7, 2**32 + 7)] == [2, 2, 7]


def test_a_narrow_device_computes_f64_as_f32():
    x = np.array([1.0, 2.0**30])
    with tack.device("level_zero", narrow=True), warnings.catch_warnings(record=True, action="always") as caught:
        add(x, 0.5)
    assert x.tolist() == [1.5, 2.0**30]
    assert ["f32" in str(warning.message) for warning in caught] == [True]


def test_a_texture_uses_the_samplers_only_if_the_device_has_them(gpu):
    assert (gpu.allocate_image(4, 4, 4) is not None) == gpu.target.has("sample")
    assert gpu.allocate_image(4, 1 << 20, 4) is None


class Foreign:
    """An array that is known only through DLPack."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)


def test_memory_goes_out_and_comes_back_through_dlpack(gpu):
    x = tack.array(np.arange(10, dtype=np.int8))
    assert x.__dlpack_device__() == (14, gpu.index)
    add(Foreign(x[8:0:-3]), 10)
    shared = tack.from_dlpack(Foreign(x[1:3]))
    add(shared, 20)
    assert x.numpy().tolist() == [0, 21, 32, 3, 4, 15, 6, 7, 18, 9]


def test_memory_that_the_gpu_cannot_reach_is_refused(gpu):
    own = gpu.allocate(1000)
    for address, size in ((np.ones(9).ctypes.data, 8), (own.address, 1 << 30)):
        with pytest.raises(ValueError, match="is not an address of"):
            gpu.adopt(address, size, None)


def test_the_compilers_complaints_are_passed_on(gpu):
    with pytest.raises(RuntimeError, match=r"(?s)could not compile.*nonsense"):
        level_zero.tack_compile(gpu.target, "__kernel void f() { nonsense; }")
    with pytest.raises(RuntimeError, match="zeModuleCreate gave ZE_RESULT_ERROR_"):
        level_zero.tack_launch(gpu, b"no SPIR-V at all", Entry("f", "f", (), (1, 1, 1)))
