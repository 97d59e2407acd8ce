"""Other libraries' memory, streams and state, as AMD's bindings show them. These also run over the stand-in."""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tack

pytestmark = pytest.mark.device("hip")

SIZE = 1024


@pytest.fixture
def hip():
    from tack_backend_hip.driver import hip

    with tack.device("hip"):
        yield hip


def ok(result):
    assert not result[0], result[0]
    return result[-1]


@pytest.fixture
def rounds():
    """Enough for tens of milliseconds, so that work that was not ordered overtakes. The stand-in puts off any work."""
    return 1 if tack.device("hip").name.startswith("Stand-in") else 1 << 20


@tack.kernel
def slowly_add(x, amount, rounds):
    for i in range(len(x)):
        detour = 0.0
        for _ in range(rounds):
            detour = math.sqrt(detour + 2.0)
        x[i] += amount + int(detour > 3.0)


def page_locked(hip, value):
    address = int(ok(hip.hipHostMalloc(4 * SIZE, 0)))
    values = np.ctypeslib.as_array((ctypes.c_float * SIZE).from_address(address))
    values[:] = value
    return values


def address_of(array):
    from tack.runtime import dlpack

    return dlpack.import_array(array, dlpack.NO_STREAM).address


def queue_copy(hip, destination, source, stream):
    ok(hip.hipMemcpyAsync(destination, source, 4 * SIZE, hip.hipMemcpyKind.hipMemcpyDefault, stream))


def test_a_launch_returns_before_its_work_is_done(hip, rounds):
    x = tack.zeros(SIZE)
    slowly_add(x, 1.0, rounds)
    assert hip.hipStreamQuery(0) == (hip.hipError_t.hipErrorNotReady,)
    assert set(x.numpy()) == {1}


class Producer:
    """Another library's array, which only DLPack describes."""

    def __init__(self, array):
        self.__dlpack_device__, self._array, self.streams = array.__dlpack_device__, array, []

    def __dlpack__(self, **options):
        self.streams.append(options["stream"])
        return self._array.__dlpack__(**options)


def test_dlpack_shares_rocm_memory_on_the_null_stream(hip):
    theirs = tack.ones(SIZE)
    producer = Producer(theirs)
    slowly_add(tack.from_dlpack(producer)[::2], 2.0, 0)
    assert (producer.__dlpack_device__(), producer.streams) == ((10, 0), [0])
    assert theirs[:4].numpy().tolist() == [3, 1, 3, 1]
    assert not hasattr(theirs, "__cuda_array_interface__")


def test_an_export_makes_the_consumers_stream_wait(hip, rounds):
    stream, seen, x = ok(hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)), page_locked(hip, -1), tack.zeros(SIZE)
    address = address_of(x)
    slowly_add(x, 5.0, rounds)
    x.__dlpack__(stream=int(stream))
    queue_copy(hip, seen.ctypes.data, address, stream)
    ok(hip.hipStreamSynchronize(stream))
    assert set(seen) == {5}


def test_the_queue_waits_for_another_stream(hip):
    stream, sent, x = ok(hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)), page_locked(hip, 7), tack.zeros(SIZE)
    tack.sync()
    queue_copy(hip, address_of(x), sent.ctypes.data, stream)
    x.device.wait_for_stream(int(stream))
    slowly_add(x, 1.0, 0)
    assert set(x.numpy()) == {8}


def test_page_locked_memory_is_adopted(hip):
    values = page_locked(hip, 1)
    ours = tack.array_from_ptr(values.ctypes.data, SIZE, tack.f32, device="hip", writable=True)
    slowly_add(ours, 2.0, 0)
    assert set(ours.numpy()) == set(values) == {3}


def test_an_owner_is_let_go_only_after_queued_work(hip, rounds):
    values, x = page_locked(hip, 1), tack.zeros(SIZE)
    buffer = x.device.adopt(values.ctypes.data, values.nbytes, values)
    slowly_add(x, 2.0, rounds)
    del buffer
    assert hip.hipStreamQuery(0) == (hip.hipError_t.hipSuccess,)


def test_a_pageable_address_is_refused_and_leaves_no_error_for_other_libraries(hip):
    on_host = np.zeros(4, np.float32)
    for index in range(tack.device_count("hip")):
        with pytest.raises(ValueError, match=f"not an address of memory that hip:{index} can use"):
            tack.array_from_ptr(on_host.ctypes.data, 4, tack.f32, device=f"hip:{index}")
    assert hip.hipGetLastError() == (hip.hipError_t.hipSuccess,)


@pytest.fixture
def two_gpus():
    if tack.device_count("hip") < 2:
        pytest.skip("there is one hip device")


def test_another_gpus_address_is_refused(hip, two_gpus):
    x = tack.zeros(4, device="hip:1")
    with pytest.raises(ValueError, match="not an address of memory that hip:0 can use"):
        tack.array_from_ptr(address_of(x), 4, tack.f32, device="hip:0")


@pytest.mark.parametrize(("theirs", "ours"), [(0, 1), (1, 0)])
def test_the_threads_current_device_is_left_alone(hip, two_gpus, theirs, ours):
    def work():
        ok(hip.hipSetDevice(theirs))
        x = tack.zeros(SIZE, device=f"hip:{ours}")
        for _ in range(3):
            slowly_add(x, 1.0, 0)
        return set(x.numpy()), ok(hip.hipGetDevice())

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work).result() == ({3}, theirs)
