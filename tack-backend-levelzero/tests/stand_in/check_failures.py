"""How the runtime takes a driver's failures. Other programs hold all but 1 GiB of the GPU's memory here."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import tack
from tack.plugin import Entry
from tack_backend_levelzero import level_zero
from tack_backend_levelzero.level_zero import compiler
from tack_backend_levelzero.level_zero.target import named_target


def test_memory_that_cannot_be_made_resident_is_a_memory_error_and_comes_back():
    gpu = tack.device("level_zero")
    for _ in range(2):
        # A cycle, so that only the garbage collector can free the first round's arrays.
        held = []
        held.append(held)
        with pytest.raises(MemoryError, match="level_zero:0 has no room for 314,572,800 bytes"):
            while True:
                held.append(gpu.allocate(300 << 20))
        assert len(held) == 1 + 3
    del held
    gc.collect()
    assert tack.ones(3, device=gpu).numpy().tolist() == [1, 1, 1]


def test_a_launch_that_finds_no_room_empties_the_pool_and_runs_once():
    @tack.kernel
    def count(x):
        x[0] += 1

    gpu = tack.device("level_zero")
    gpu.pool.release()
    x = tack.zeros(1, tack.i32, device=gpu)
    count(x)
    held = [gpu.allocate(size) for size in (1022 << 20, 1 << 20)]
    with pytest.raises(MemoryError):
        count(x)
    held.clear()
    count(x)
    assert x.numpy()[0] == 2


def test_a_modules_build_log_is_passed_on():
    spirv = compiler.spirv(named_target("pvc", False), "__kernel void f(__global double* x) { *x += 1; }")
    with pytest.raises(RuntimeError, match=r"MODULE_BUILD_FAILURE\. this GPU has no f64"):
        level_zero.tack_launch(tack.device("level_zero"), spirv, Entry("f", "f", (), (1, 1, 1)))


def test_too_many_arguments_are_refused():
    @tack.kernel
    def total(out, numbers):
        for i in range(len(out)):
            for number in numbers:
                out[i] += number

    with tack.device("level_zero"), pytest.raises(tack.UnsupportedError, match=r"level_zero/0x\w+ allows 2,048"):
        total(np.zeros(2, np.int64), tuple(np.arange(260)))


def run(script, **environment):
    command = [sys.executable, "-c", f"import tack\ngpu = tack.device('level_zero')\n{script}"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


OVERCOMMIT = """
held = [gpu.allocate(3 << 30) for _ in range(2)]
try:
    gpu.allocate(3 << 30)
except MemoryError as error:
    print(error)
"""


def test_no_more_is_allocated_than_the_gpu_has_even_if_its_driver_allows_it():
    assert "no room for 3,221,225,472 bytes of its 8,589,934,592" in run(OVERCOMMIT, STAND_IN_FREE_BYTES=str(1 << 40))


HANG = """
x = tack.empty(9, device=gpu)
x.fill(2)
for use in (gpu.synchronize, x.numpy):
    try:
        use()
    except RuntimeError as error:
        print(error)
del x, use
gpu.pool.release()
"""


def test_a_lost_gpu_points_to_debug_mode_each_time_and_destructors_stay_quiet():
    lines = run(HANG, STAND_IN_HANGS="1").splitlines()
    assert ["DEVICE_LOST" in line and "TACK_DEBUG=1" in line for line in lines] == [True, True]
