"""Queued launches: their order, what they keep alive, threads, several devices and fork."""

import gc
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tack


@tack.kernel
def advance(x, step):
    for i in range(len(x)):
        x[i] = x[i] * 3 + step


@tack.kernel
def total(x):
    s = 0
    for i in range(len(x)):
        s += x[i]
    return s


def slow_copy(source, out, rounds):
    for i in range(len(out)):
        detour = 0.0
        for _ in range(rounds):
            detour = math.sqrt(detour + 2.0)
        out[i] += source[i + int(detour > 3.0)]


def advanced(start, steps):
    value = np.array(start, np.int32)
    for step in steps:
        value = (value.astype(np.int64) * 3 + step).astype(np.int32)
    return value


@pytest.mark.quick
def test_launches_and_copies_run_in_order(gpu):
    x = tack.array(np.arange(1000, dtype=np.int32))
    for step in range(50):
        advance(x, step)
    halfway = x.numpy()
    advance(x, 1)
    tack.copyto(x, halfway + 1)
    advance(x, 2)
    np.testing.assert_array_equal(halfway, advanced(range(1000), range(50)))
    np.testing.assert_array_equal(x.numpy(), advanced(halfway + 1, [2]))


@pytest.mark.parametrize("pooled", [True, False])
def test_arrays_and_kernels_outlive_their_queued_launches(gpu, pooled):
    kernel, out = tack.kernel(slow_copy), tack.zeros(256, tack.i32)
    for value in range(1, 11):
        kernel(tack.full(257, value, tack.i32), out, 2000)
        if not pooled:
            gpu.pool.release()
    del kernel
    gc.collect()
    tack.full(257, -1, tack.i32)
    assert out.numpy().tolist() == [55] * 256


def test_threads_share_a_device_and_its_kernels(gpu):
    def work(number):
        x = tack.array(np.full(300 + number, number, np.int32), device=gpu)
        for step in range(100):
            advance(x, step * number)
            tack.empty(300 + number, tack.i32, device=gpu)
        return total(x), x.numpy()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as threads:
            results = list(threads.map(work, range(16)))
    finally:
        sys.setswitchinterval(interval)
    for number, (returned, values) in enumerate(results):
        wanted = int(advanced(number, [step * number for step in range(100)]))
        assert values.tolist() == [wanted] * (300 + number)
        assert returned == wanted * (300 + number)


def run_python(tmp_path, script, *arguments, **environment):
    """Run a script in a new process, with the plugins, such as a stand-in driver, that this one has."""
    plugins = "".join(f"import {name}\n" for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name)
    (tmp_path / "script.py").write_text(plugins + script)
    command = [sys.executable, tmp_path / "script.py", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


KERNEL = """
import os, sys, threading, warnings
import tack

@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount
"""

TWO_DEVICES = """
if tack.device_count(sys.argv[1]) < 2:
    sys.exit()
a, b = (tack.zeros(1000, tack.i32, device=f"{sys.argv[1]}:{index}") for index in range(2))

def work():
    for _ in range(100):
        add(b, 2)
        add(a, 1)

threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
work()
for thread in threads:
    thread.join()
moved = a.to_device(b.device)
add(moved, 5)
for array in (a, b, moved):
    print(array.device.index, set(array.numpy().tolist()))
"""


def test_two_devices_at_once(gpu, tmp_path):
    lines = run_python(tmp_path, KERNEL + TWO_DEVICES, gpu.type, POCL_DEVICES="pthread pthread")
    if not lines:
        pytest.skip(f"there is one {gpu.type} device")
    assert lines == ["0 {300}", "1 {600}", "1 {305}"]


FORK = """
warnings.simplefilter("ignore", DeprecationWarning)
x = tack.zeros(10, tack.i32, device=sys.argv[1])
add(x, 1)
add(x, 1)
if os.fork() == 0:
    for use in (lambda: add(x, 1), lambda: add(x[::2], 1), x.numpy, lambda: tack.empty(10, device=x.device)):
        try:
            use()
        except RuntimeError as error:
            print(error)
    tack.sync()
    del x, add, use
    sys.stdout.flush()
    os._exit(0)
assert os.wait()[1] == 0
add(x, 1)
print(x.numpy().sum())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_is_told_what_to_do_and_its_parent_goes_on(gpu, tmp_path):
    *errors, result = run_python(tmp_path, KERNEL + FORK, str(gpu))
    assert ["before this process was forked" in error and "'spawn'" in error for error in errors] == [True] * 4
    assert result == "30"
