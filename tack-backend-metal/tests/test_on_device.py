"""What is particular to Metal's runtime. These run on a Mac, and over the stand-in."""

import ctypes
import gc
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import tack

pytestmark = pytest.mark.device("metal")

DLPACK_METAL = 8
#: Where `data`, the device and `byte_offset` lie in a DLTensor.
DATA, DEVICE, BYTE_OFFSET = 0, 8, 40


@pytest.fixture(autouse=True)
def gpu():
    with tack.device("metal") as device:
        yield device


@pytest.fixture
def framework():
    from tack_backend_metal import framework

    return framework


@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount


@tack.kernel
def add_to_each(arrays, amounts):
    for i in range(len(arrays[0])):
        for array, amount in zip(arrays, amounts):  # noqa: B905
            array[i] += amount


def test_more_arrays_than_slots_are_read_and_written(gpu):
    if gpu.target.architecture == "mac2":
        pytest.skip("its GPU has no addresses")
    wholes = [tack.arange(30 + number) for number in range(40)]
    views = tuple(whole[::-1][number:] for number, whole in enumerate(wholes))
    for _ in range(2):
        add_to_each(views, tuple(range(40)))
    # What a queued launch reaches by address must outlive its array.
    add_to_each(tuple(tack.arange(30 + number)[::-1][number:] for number in range(40)), tuple(range(40)))
    gpu.pool.release()
    for number, whole in enumerate(wholes):
        assert whole.numpy().tolist() == [k + 2 * number * (k < 30) for k in range(30 + number)]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_remainders_of_negative_integers(dtype):
    @tack.kernel
    def remainders(a, b, out):
        for i in range(len(out)):
            out[i] = a[i] % b[i]

    least = np.iinfo(dtype).min
    a, b = np.array([7, -7, 7, -7, least, least, 5], dtype), np.array([3, 3, -3, -3, 3, -1, least], dtype)
    out = np.empty_like(a)
    remainders(a, b, out)
    assert out.tolist() == [x % y for x, y in zip(a.tolist(), b.tolist(), strict=True)]


@tack.kernel
def polynomial(x, coefficients):
    for i in range(len(x)):
        value = 0
        for coefficient in coefficients:
            value = value * x[i] + coefficient
        x[i] = value


def test_more_scalars_than_an_encoder_takes():
    coefficients = tuple(np.random.default_rng(0).integers(-99, 99, 520).tolist())
    x = np.array([-1, 0, 1])
    polynomial(x, coefficients)
    assert x.tolist() == np.polyval(coefficients, [-1, 0, 1]).tolist()


@tack.kernel
def tally(keys, amounts, bins):
    for i in range(len(keys)):
        bins[keys[i]] += amounts[i]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float32, np.int64])
@pytest.mark.parametrize("length", [7, 20_000], ids=["in_threadgroup_memory", "in_device_memory"])
def test_updates_of_types_that_metal_has_few_atomics_for(dtype, length):
    rng = np.random.default_rng(0)
    most = 2**50 if dtype is np.int64 else 100
    keys, amounts = rng.integers(0, 7, 3000), rng.integers(-most, most, 3000).astype(dtype)
    bins, wanted = np.ones(length, dtype), np.ones(length, dtype)
    tally(keys, amounts, bins)
    np.add.at(wanted, keys, amounts)
    np.testing.assert_array_equal(bins, wanted)


def test_f64_runs_as_f32_with_a_warning_only_on_request():
    x = np.array([1 / 3, 1e10])
    with pytest.raises(tack.UnsupportedError, match="has no f64"):
        add(x, 0.5)
    with tack.device("metal", narrow=True), pytest.warns(UserWarning, match="computes it in f32"):
        add(x, 0.5)
    assert x.tolist() == (np.array([1 / 3, 1e10], np.float32) + np.float32(0.5)).tolist()


@tack.kernel(workgroup=64)
def rotate(x, turns):
    for i in range(len(x)):
        tile = tack.shared(tack.i32, 64)
        for _ in range(turns):
            tile[tack.thread_id()] = x[i]
            tack.barrier()
            x[i] = tile[(tack.thread_id() + 1) % 64]
            tack.barrier()


@pytest.mark.parametrize("noinline", [True, False])
def test_shared_memory_reaches_a_body_wherever_it_is(noinline):
    x = np.arange(128, dtype=np.int32)
    with tack.device("metal", noinline=noinline):
        assert ("noinline" in tack.inspect(rotate, x, 5)) == noinline
        rotate(x, 5)
    np.testing.assert_array_equal(x.reshape(2, 64), np.roll(np.arange(128).reshape(2, 64), -5, axis=1))


def test_an_upload_does_not_overtake_the_last_user_of_pooled_memory():
    out = tack.zeros(100, tack.i32)
    keys = tack.arange(100)
    for value in range(1, 80):
        tally(keys, tack.array(np.full(100, value, np.int32)), out)
    assert out.numpy().tolist() == [sum(range(80))] * 100


def test_a_launch_starts_though_nobody_waits(gpu):
    x = tack.zeros(9)
    for _ in range(5):
        add(x, 1.0)
    deadline = time.monotonic() + 60
    while gpu.queue._open and time.monotonic() < deadline:
        time.sleep(0.001)
    assert gpu.queue._open is None and x.numpy().tolist() == [5] * 9


@tack.kernel
def sample_centre(texture, out):
    for i in range(len(out)):
        out[i] = texture.sample(0.5, 0.5, 0.5)


def test_dropped_buffers_and_textures_are_freed(gpu):
    def settled():
        gc.collect()
        gpu.synchronize()
        gpu.pool.release()
        return gpu.gpu.currentAllocatedSize()

    def work():
        out = tack.zeros(1 << 20)
        sample_centre(tack.texture3d(tack.ones((128, 128, 64))), out[:1])
        assert out[0] == 1

    work()
    before = settled()
    for _ in range(4):
        work()
    assert settled() - before < 1 << 22


def field(capsule, offset, kind=ctypes.c_uint64):
    read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return kind.from_address(read(capsule, b"dltensor") + offset)


class Foreign:
    """Another library's array of bytes, at an offset in an MTLBuffer, as PyTorch and MLX give one by DLPack."""

    def __init__(self, framework, gpu, options, length=16, offset=5):
        self.buffer = gpu.gpu.newBufferWithLength_options_(32, options)
        self.identity, self.length, self.offset = framework.objc.pyobjc_id(self.buffer), length, offset

    def __dlpack_device__(self):
        return DLPACK_METAL, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream is None
        capsule = np.empty(self.length, np.uint8).__dlpack__()
        field(capsule, DATA).value, field(capsule, BYTE_OFFSET).value = self.identity, self.offset
        field(capsule, DEVICE, ctypes.c_int32).value = DLPACK_METAL
        return capsule


def test_an_export_names_its_buffer_and_has_finished(framework):
    x = tack.arange(10)
    add(x, 100)
    capsule = x[3:].__dlpack__()
    assert x.__dlpack_device__() == (DLPACK_METAL, 0) and field(capsule, DEVICE, ctypes.c_int32).value == DLPACK_METAL
    buffer = framework.objc.objc_object(c_void_p=ctypes.c_void_p(field(capsule, DATA).value))
    seen = np.frombuffer(buffer.contents().as_buffer(40), np.int32, offset=field(capsule, BYTE_OFFSET).value)
    assert seen.tolist() == list(range(103, 110))
    # The other library's queued work may hold the buffer for longer than its array, so Tack must not use it again.
    del x, capsule
    assert tack.zeros(10, tack.i32).numpy().tolist() == [0] * 10
    assert seen.tolist() == list(range(103, 110))


def test_an_import_shares_the_memory(framework, gpu):
    foreign = Foreign(framework, gpu, framework.Metal.MTLResourceStorageModeShared)
    contents = np.frombuffer(foreign.buffer.contents().as_buffer(32), np.uint8)
    contents[:] = 1
    add(foreign, 2)
    add(tack.from_dlpack(foreign)[::2], 4)
    assert contents.tolist() == [1] * 5 + [7, 3] * 8 + [1] * 11


def test_a_private_buffer_is_copied_through_the_gpu(framework, gpu):
    options = framework.Metal.MTLResourceStorageModePrivate | framework.Metal.MTLResourceHazardTrackingModeUntracked
    foreign = Foreign(framework, gpu, options, length=32, offset=0)
    whole = tack.from_dlpack(foreign)
    tack.copyto(whole, np.arange(32, dtype=np.uint8))
    tack.copyto(whole[5:11], np.zeros(6, np.uint8))
    add(whole, 1)
    assert whole.numpy().tolist() == [1 + k * (not 5 <= k < 11) for k in range(32)]
    assert whole[10:13].numpy().tolist() == [1, 12, 13]


def test_an_import_outside_its_buffer_is_refused(framework, gpu):
    with pytest.raises(ValueError, match="inside the buffer"):
        tack.from_dlpack(Foreign(framework, gpu, 0, offset=17))


def test_an_address_is_refused():
    with pytest.raises(TypeError, match="from_dlpack"):
        tack.array_from_ptr(4096, 4, tack.f32, device="metal")


def test_pytorchs_queue_finishes_before_each_launch(framework, gpu, monkeypatch):
    class Tensor(Foreign):
        is_mps, is_cpu, is_cuda, requires_grad = True, False, False, False

        def is_neg(self):
            return False

    tensor = Tensor(framework, gpu, 0)
    contents = np.frombuffer(tensor.buffer.contents().as_buffer(32), np.uint8)
    mps = SimpleNamespace(synchronize=lambda: contents.fill(10))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, mps=mps))
    add(tensor, 1)
    assert contents[4:7].tolist() == [10, 11, 11]
