"""What can be checked of `level_zero` with no GPU: its source, its advice, and all of it over the test driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

import level_zero_stand_in as stand_in
import numpy as np
import pytest

import tack

HERE = Path(__file__).parent
IS_WHOLE = os.environ.get("TACK_TEST_SHARD") == "0/1"


@tack.kernel
def weigh(keys, weights, bins):
    total = 0.0
    for i in range(len(keys)):
        bins[keys[i]] += weights[i]
        total += weights[i]
    return total


def source_for(target, dtype=np.float32):
    return tack.inspect(weigh, np.zeros(9, np.int32), np.zeros(9, dtype), np.zeros(9, dtype), target=target)


@pytest.mark.quick
def test_source_needs_no_driver_and_uses_what_the_gpu_has():
    source = source_for("level_zero/pvc")
    assert "__spirv_AtomicFAddEXT(tack_var" in source and "cmpxchg" not in source
    older = source_for("level_zero/tgllp")
    assert "cmpxchg" in older and "AtomicFAdd" not in older


def test_f64_is_refused_where_the_gpu_lacks_it():
    assert "double" in source_for("level_zero/pvc", np.float64)
    with pytest.raises(tack.UnsupportedError, match="f64"):
        source_for("level_zero/dg2", np.float64)


@tack.kernel
def clear_and_add(out, arrays):
    for i in range(len(out)):
        out[i] = 0
    for i in range(len(out)):
        for array in arrays:
            out[i] += array[0]


def test_a_loop_with_too_many_arguments_is_refused_before_the_driver_sees_any_loop():
    out, *arrays = (np.zeros(9, np.float32) for _ in range(131))
    assert tack.inspect(clear_and_add, out, tuple(arrays[:120]), target="level_zero").count("__kernel") == 2
    with pytest.raises(tack.UnsupportedError, match=r"(?s)level_zero/pvc allows 2,048.*out\[i\] \+= array"):
        tack.inspect(clear_and_add, out, tuple(arrays), target="level_zero")


def test_an_unknown_architecture_or_option_is_refused():
    with pytest.raises(ValueError, match="unknown level_zero architecture 'sm_90'; the known ones are pvc"):
        source_for("level_zero/sm_90")
    with pytest.raises(TypeError, match="takes only narrow, but got fast"):
        tack.device("level_zero", fast=True)


def python(environment, *arguments):
    done = subprocess.run([sys.executable, *arguments], env=environment, cwd=HERE.parents[1], capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def refusal(environment, before=""):
    return python(environment, "-c", f"{before}\nimport tack\ntack.device('level_zero')")[1].splitlines()[-1]


HIDE = """
import ctypes

class Choosy(ctypes.CDLL):
    def __init__(self, name, *arguments, **keywords):
        super().__init__(f"absent-{{name}}" if "{}" in str(name) else name, *arguments, **keywords)

ctypes.CDLL = Choosy
"""


@pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="this system has no Level Zero")
def test_a_missing_loader_says_what_to_do():
    assert re.search(r"\(no driver\): the Level Zero loader was not found.*libze1", refusal(None, HIDE.format("ze_")))


def test_another_system_says_so():
    before = "import sys, tack, tack.plugin.staging; tack.device('interpreter'); sys.platform = 'darwin'"
    assert "(no driver): Level Zero exists only on Linux and Windows" in refusal(None, before)


@pytest.mark.stand_in
def test_a_missing_compiler_or_gpu_says_what_to_do():
    assert re.search(r"compiler was not found.*intel-ocloc", refusal(stand_in.environment(), HIDE.format("ocloc")))
    assert "(no device)" in refusal(stand_in.environment() | {"STAND_IN_GPUS": "0"})


@pytest.mark.stand_in
@pytest.mark.skipif(any(Path("/dev/dri").glob("render*")), reason="this machine may have an Intel GPU")
def test_intels_own_driver_with_no_gpu_says_what_to_do():
    assert re.search(r"\(no driver\).*no driver with a GPU.*'render'", refusal(stand_in.with_intels_libraries()))


def run_tests(environment, *arguments):
    """Run other tests on the test driver, which must have refused no call."""
    command = ["-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", *arguments]
    status, output = python(environment | {"TACK_TEST_DEVICES": "level_zero"}, *command)
    assert status == 0 and "stand-in:" not in output and "Exception ignored" not in output, output[-8000:]


ON_DEVICE = HERE / "test_level_zero_device.py"


@pytest.mark.stand_in
def test_the_runtime():
    slow = ["-k", "not 100_000"]
    run_tests(stand_in.environment(), *(["tests/gpu"] if IS_WHOLE else ["tests/gpu/test_memory.py", *slow]), ON_DEVICE)


@pytest.mark.stand_in
def test_the_runtime_on_an_old_driver_whose_queue_keeps_no_order():
    more = ["tests/runtime/test_textures.py", "tests/gpu/test_limits.py", ON_DEVICE] if IS_WHOLE else []
    run_tests(stand_in.environment("tgllp", "1.3"), "tests/gpu/test_queues.py", *more)


@pytest.mark.stand_in
@pytest.mark.parametrize("subject", ["compiler", "driver", "failures", "sharing"])
def test_what_only_the_test_driver_can_show(subject):
    environment = stand_in.environment("dg2", "1.3" if subject == "driver" else "1.14", follows_handles=False)
    run_tests(environment | {"STAND_IN_FREE_BYTES": str(1 << 30)}, HERE / "stand_in" / f"check_{subject}.py")


#: A GPU, its driver's version, and the conformance cases that it runs: in a sample, and in the whole check.
SUITES = [
    ("pvc", "1.14", "0/32", "0/2"),
    ("pvc", "1.14", "17/32", "1/2"),
    ("dg2", "1.9", "5/90", "1/6"),
    ("dg2", "1.9", "0/3 textures.*", "0/1 textures.*"),
    ("tgllp", "1.3", "7/120", "2/12"),
]


@pytest.mark.stand_in
@pytest.mark.parametrize(("gpu", "version", "sample", "whole"), SUITES)
def test_conformance(gpu, version, sample, whole):
    """libocloc compiles each kernel to SPIR-V, which runs under the real runtime, and also to the GPU's own code."""
    script = HERE / "stand_in" / "run_conformance.py"
    status, output = python(stand_in.environment(gpu, version), script, *(whole if IS_WHOLE else sample).split())
    assert status == 0 and " passed" in output and "in machine code" in output, output[-8000:]
    assert "stand-in:" not in output and "Exception ignored" not in output
    assert gpu != "pvc" or " refused" not in output


@pytest.mark.stand_in
@pytest.mark.parametrize(("gpu", "sample"), [("dg2", "textures.*"), ("tgllp", "atomics.atomics_on_shared*")])
def test_intels_own_driver_takes_each_call(gpu, sample, tmp_path):
    command = [sys.executable, HERE / "stand_in" / "run_on_intels_driver.py", "0/1", "*" if IS_WHOLE else sample]
    environment = stand_in.with_intels_driver(gpu, tmp_path)
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "'launched'" in done.stdout, (done.stdout + done.stderr)[-8000:]
