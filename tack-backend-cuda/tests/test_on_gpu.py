"""What only an NVIDIA GPU can check: memory that it shares with the host, and NVIDIA's sanitizer."""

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


@tack.kernel
def add_roots(x, rounds):
    for i in range(len(x)):
        root = 0.0
        for _ in range(rounds):
            root = math.sqrt(root + 2.0)
        x[i] += round(root)


def values(array):
    return set(array.tolist())


def test_a_launch_returns_before_its_work_is_done():
    from cuda.bindings import driver

    x = tack.ones(1 << 16, device="cuda")
    add_roots(x, 8 << 20)
    with x.device.context:
        assert driver.cuStreamQuery(0) == (driver.CUresult.CUDA_ERROR_NOT_READY,)
    assert values(x.numpy()) == {3}


@pytest.mark.parametrize("kind", ["managed", "page-locked"])
def test_memory_that_the_host_shares(kind):
    from cuda.bindings import driver

    with tack.device("cuda").context:
        managed = kind == "managed"
        _, address = driver.cuMemAllocManaged(400, 1) if managed else driver.cuMemHostAlloc(400, 0)
        on_host = np.ctypeslib.as_array((ctypes.c_float * 100).from_address(int(address)))
        on_host[:] = 1
        ours = tack.array_from_ptr(int(address), 100, tack.f32, device="cuda", writable=True)
        add_roots(ours, 1000)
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
