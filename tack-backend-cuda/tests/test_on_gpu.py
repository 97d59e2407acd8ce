"""What only an NVIDIA GPU can check: other libraries' memory and streams, and NVIDIA's sanitizer."""

import ctypes
import gc
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tack

pytestmark = pytest.mark.device("cuda")

SIZE = 1 << 16
#: Enough for tens of milliseconds, so that work that was not ordered is sure to overtake.
ROUNDS = 1 << 20


@tack.kernel
def slowly_add(x, amount, rounds):
    for i in range(len(x)):
        detour = 0.0
        for _ in range(rounds):
            detour = math.sqrt(detour + 2.0)
        x[i] += amount + int(detour > 3.0)


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        self.from_dlpack = self.module.from_dlpack

    def full(self, value):
        return self.module.full((SIZE,), float(value), device="cuda")

    def address(self, array):
        return array.data_ptr()

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())

    def stall(self):
        self.module.cuda._sleep(100_000_000)


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.from_dlpack = self.module.from_dlpack
        spin = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 100000000;); }'
        self._spin = self.module.RawKernel(spin, "spin")

    def full(self, value):
        return self.module.full(SIZE, value, "float32")

    def address(self, array):
        return array.data.ptr

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def stall(self):
        self._spin((1,), (1,), ())


@pytest.fixture(params=[Torch, CuPy])
def library(request):
    """An array library, with every kernel that the tests use already loaded, since loading one may wait."""
    library = request.param()
    x = library.full(0)
    library.stall()
    slowly_add(x, 1.0, 0)
    x *= 2
    assert values(x + 1) == {3}
    return library


def values(array):
    return set(array.tolist())


def test_arrays_pass_in_and_out_with_no_copy(library):
    theirs = library.full(1)
    slowly_add(theirs[::2], 2.0, 0)
    assert theirs[:4].tolist() == [3, 1, 3, 1]
    ours = tack.from_dlpack(theirs)
    assert str(ours.device) == "cuda:0"
    assert library.address(library.from_dlpack(ours)) == library.address(theirs)
    made_here = tack.zeros(SIZE, device="cuda")
    shared = library.from_dlpack(made_here)
    shared += 5
    assert values(made_here.numpy()) == {5}


def test_a_launch_is_ordered_with_the_current_stream(library):
    with library.side_stream():
        x = library.full(1)
        for _ in range(3):
            library.stall()
            x *= 2
            slowly_add(x, 1.0, 0)
            x *= 2
            slowly_add(x, 1.0, ROUNDS)
        assert values(x + 1) == {128}


def test_a_launch_returns_before_its_work_is_done(library):
    from cuda.bindings import driver

    x = library.full(1)
    slowly_add(x, 1.0, 8 * ROUNDS)
    assert driver.cuStreamQuery(0) == (driver.CUresult.CUDA_ERROR_NOT_READY,)
    assert values(x) == {2}


def test_an_import_waits_for_the_producers_stream(library):
    with library.side_stream():
        x = library.full(1)
        library.stall()
        x *= 2
        ours = tack.from_dlpack(x)
    assert values(ours.numpy()) == {2}


def test_an_export_makes_the_consumers_stream_wait(library):
    ours = tack.zeros(SIZE, device="cuda")
    with library.side_stream():
        library.full(0)
        slowly_add(ours, 1.0, ROUNDS)
        assert values(library.from_dlpack(ours) + 1) == {2}


def test_an_export_is_not_reused_while_the_consumers_stream_reads_it(library):
    tack.full(SIZE, -1.0, device="cuda")
    with library.side_stream():
        shared = library.from_dlpack(tack.full(SIZE, 1.0, device="cuda"))
        library.stall()
        result = shared + 1
        del shared
        tack.full(SIZE, -1.0, device="cuda")
        assert values(result) == {2}


def test_an_import_is_not_reused_while_a_launch_writes_it(library):
    stream = library.side_stream()
    with stream:
        ours = tack.from_dlpack(library.full(1))
    slowly_add(ours, 1.0, ROUNDS)
    del ours
    with stream:
        fresh = library.full(7)
        tack.sync()
        assert values(fresh) == {7}


def test_cupy_reads_the_cuda_array_interface():
    cupy = pytest.importorskip("cupy")
    ours = tack.zeros(SIZE, device="cuda")
    slowly_add(ours, 1.0, ROUNDS)
    with cupy.cuda.Stream(non_blocking=True):
        assert values(cupy.asarray(ours)) == {1}


@pytest.mark.parametrize("kind", ["managed", "page-locked"])
def test_memory_that_the_host_shares(kind):
    from cuda.bindings import driver

    with tack.device("cuda").context:
        managed = kind == "managed"
        _, address = driver.cuMemAllocManaged(400, 1) if managed else driver.cuMemHostAlloc(400, 0)
        on_host = np.ctypeslib.as_array((ctypes.c_float * 100).from_address(int(address)))
        on_host[:] = 1
        ours = tack.array_from_ptr(int(address), 100, tack.f32, device="cuda", writable=True)
        slowly_add(ours, 2.0, 1000)
        assert values(on_host) == values(ours.numpy()) == {3}
        del ours
        gc.collect()
        (driver.cuMemFree if managed else driver.cuMemFreeHost)(address)


def test_a_host_address_is_refused():
    on_host = np.zeros(4, np.float32)
    with pytest.raises(ValueError, match="not an address of memory that cuda:0 can use"):
        tack.array_from_ptr(on_host.ctypes.data, 4, tack.f32, device="cuda")


SHARDS = 8
ROOT = Path(__file__).parents[2]


def sanitized(tool, *arguments, **environment):
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", sys.executable, *arguments]
    # The bindings ask the driver for every function that they know, which is no fault where it lacks one.
    command[1:1] = ["--report-api-errors", "no"]
    environment = os.environ | {"TACK_POOL": "off", "TACK_TEST_DEVICES": "cuda"} | environment
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


needs_sanitizer = pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="compute-sanitizer is not on PATH")


@needs_sanitizer
@pytest.mark.parametrize(
    ("tool", "shard"),
    [*(("memcheck", f"{n}/{SHARDS}") for n in range(SHARDS)), *(("racecheck", f"{n}/{SHARDS}") for n in range(SHARDS))],
)
def test_the_sanitizer_finds_nothing_in_the_conformance_suite(tool, shard):
    done = sanitized(
        tool, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/conformance/test_devices.py", TACK_TEST_SHARD=shard
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout[-4000:]


OVERRUN = """
import tack

@tack.kernel
def gather(x, index, out):
    for i in range(len(out)):
        out[i] = x[index[i]]

with tack.device("cuda"):
    gather(tack.zeros(100), tack.array([100]), tack.zeros(1))
    tack.sync()
"""


@needs_sanitizer
def test_the_sanitizer_sees_an_overrun_by_one_element(tmp_path):
    (tmp_path / "overrun.py").write_text(OVERRUN)
    done = sanitized("memcheck", tmp_path / "overrun.py")
    assert "Invalid __global__ read of size 4" in done.stdout
    assert "Run with TACK_DEBUG=1" in done.stderr
