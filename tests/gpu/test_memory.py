"""Device memory: copies, its limit, and leaks. Some of these need the GPU to themselves."""

import gc
import mmap
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tack

MEBIBYTE = 1 << 20


@tack.kernel
def double(x, out):
    for i in range(len(out)):
        out[i] = 2 * x[i]


@pytest.mark.parametrize("size", [1, 4090, 4097, 37 * MEBIBYTE + 5])
def test_copies_of_any_size_touch_only_their_own_bytes(gpu, size):
    buffer, got = gpu.allocate(size + 6), np.empty(size + 6, np.uint8)
    gpu.upload(buffer, 0, np.full(size + 6, 9, np.uint8))
    data = np.frombuffer(np.random.default_rng(0).bytes(size), np.uint8)
    sent = data.copy()
    gpu.upload(buffer, 3, sent)
    sent[:] = 0
    gpu.download(buffer, 0, got)
    assert got[:3].tolist() == got[-3:].tolist() == [9, 9, 9]
    assert np.array_equal(got[3:-3], data)
    gpu.upload(buffer, 0, data)
    gpu.download(buffer, 1, got[1:size])
    assert np.array_equal(got[1:size], data[1:])


def works():
    out = tack.empty(3)
    double(tack.array([1.0, 2.0, 3.0]), out)
    return out.numpy().tolist() == [2, 4, 6]


def test_an_array_larger_than_the_device_is_a_memory_error(gpu):
    with pytest.raises(MemoryError, match=f"{gpu} has no room for 1,125,899,906,842,624 bytes"):
        tack.empty(2**50, tack.u8)
    assert works()


def test_alone_the_device_fills_up_and_recovers(gpu, is_hardware, alone):
    if gpu.type not in ("cuda", "hip") and not is_hardware:
        pytest.skip("a CPU's driver promises more memory than there is")
    size = (2048 if is_hardware else 100) * MEBIBYTE
    counts = []
    for _ in range(2):
        # A cycle, so that only the garbage collector can free the first round's arrays.
        held = []
        held.append(held)
        with pytest.raises(MemoryError, match="has no room"):
            for _ in range(1000):
                held.append(tack.empty(size, tack.u8))
        counts.append(len(held))
    del held
    assert counts[0] > 2 and counts[1] >= counts[0] - 1
    assert works()
    gc.collect()
    gpu.pool.release()
    gpu.synchronize()


def host_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def device_bytes(gpu, is_hardware):
    """Return the memory in use, or 0 if the device's memory is the host's or cannot be seen."""
    if gpu.type == "cuda":
        from cuda.bindings import driver

        with gpu.context:
            _, free, whole = driver.cuMemGetInfo()
        return whole - free
    if gpu.type == "hip":
        from rocm.bindings import hip

        with gpu.context:
            _, free, whole = hip.hipMemGetInfo()
        return whole - free
    if is_hardware and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        return sum(map(int, subprocess.check_output(query).split())) * MEBIBYTE
    return 0


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it reads Linux's account of memory")
def test_alone_100_000_launches_on_dropped_arrays_leave_memory_flat(gpu, is_hardware, alone):
    """Without a GPU a launch is slow, so there a fifth of them stand for the rest."""
    share = 1 if is_hardware else 5
    x = tack.ones(64)

    def after(launches):
        for number in range(launches):
            out = tack.empty(64 + number % 1000 * 257)
            double(x, out[:64])
        assert out[:64].numpy().tolist() == [2] * 64
        return host_bytes(), device_bytes(gpu, is_hardware)

    (host_before, device_before), (host_after, device_after) = after(3000), after(100_000 // share)
    # A used heap takes a few of the shorter rounds to touch all its free pages. A leak would show in every round.
    for _ in range(share - 1):
        if host_after - host_before >= 4 * MEBIBYTE / share:
            host_before, (host_after, _) = host_after, after(100_000 // share)
    assert host_after - host_before < 4 * MEBIBYTE / share
    assert device_after - device_before < 4 * MEBIBYTE


@tack.kernel
def number(out):
    for i in range(len(out)):
        out[i] = i % 251


@tack.kernel
def number_rows(out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] = (i * out.shape[1] + j) % 241


@tack.kernel
def count_right(x, modulus):
    right, last = 0, 0
    for i in range(len(x)):
        right += x[i] == i % modulus
        last = max(last, i)
    return right, last


def test_more_than_2_to_the_32_iterations(gpu, is_hardware):
    if not is_hardware:
        pytest.skip("it needs a real GPU")
    size = 3 * (2**31 - 1001)
    if gpu.type == "vulkan" and size > gpu.adapter.largest_allocation:
        pytest.skip("its driver allocates less at a time")
    x = tack.zeros(size, tack.u8)
    number(x)
    assert count_right(x, 251) == (size, size - 1)
    for shape in ((size // 3, 3), (3, size // 3)):
        x.fill(255)
        number_rows(x.reshape(shape))
        assert count_right(x, 241) == (size, size - 1)
    for start in (2**31 - 5, 2**32 - 5, size - 10):
        assert x[start : start + 10].numpy().tolist() == [i % 241 for i in range(start, start + 10)]
