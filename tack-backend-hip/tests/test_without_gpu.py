"""The backend under AMD's real compiler and bindings, with no GPU. Each test starts a process that has them.

Conformance on gfx942 takes a fixed sample, unless TACK_TEST_SHARD names another: 0/1 is the whole.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.stand_in

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CONFORMANCE = "tests/conformance/test_devices.py"


def python(*arguments, over_stand_in=True, **environment):
    path = [str(HERE / "stand_in")] * over_stand_in + os.environ.get("PYTHONPATH", "").split(os.pathsep)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path))} | environment
    done = subprocess.run([sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def passes(*tests, devices="hip", **environment):
    """Run pytest over the stand-in, where `hip:0` is a gfx942 and `hip:1` a gfx1100."""
    status, output = python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, TACK_TEST_DEVICES=devices, **environment
    )
    assert status == 0 and " passed" in output, output[-8000:]
    print(output.splitlines()[-1])


def shard(sample):
    return os.environ.get("TACK_TEST_SHARD", sample)


@pytest.mark.parametrize(
    ("gpu", "cases"),
    [("gfx942:sramecc+:xnack-", shard("0/6")), ("gfx90a:sramecc+:xnack+", "1/30"), ("gfx1100", "2/20")],
)
def test_conformance(gpu, cases):
    """hipRTC compiles each kernel for the GPU. It then runs as host C++, under the backend's real runtime."""
    passes(CONFORMANCE, STAND_IN_HIP_GPUS=gpu, TACK_TEST_SHARD=cases)


def test_what_every_gpu_must_do():
    passes("tests/gpu", HERE / "test_on_gpu.py", devices="hip:1")


def test_textures_with_and_without_samplers():
    passes("tests/runtime/test_textures.py", devices="hip:0,hip:1", STAND_IN_HIPRTC="off")


@pytest.mark.parametrize("subject", ["compiler", "runtime", "strictness"])
def test_over_the_stand_in(subject):
    passes(HERE / "over_stand_in" / f"{subject}.py", TACK_TEST_SHARD=shard("3/32"))


OPEN = "import tack; from tack_backend_hip import driver; {}; tack.device('hip')"


def over_real_runtime(script):
    rocm = Path(os.environ["TACK_TEST_ROCM"])
    # This build of the runtime needs the C++ library that came with it, and NumPy would load the system's first.
    return python("-c", script, over_stand_in=False, ROCM_PATH=str(rocm), LD_PRELOAD=str(rocm / "lib/libstdc++.so.6"))


def test_amds_runtime_with_no_gpu_says_what_to_do(tmp_path):
    hide = f"driver.KERNEL_DRIVER = driver.WSL_DRIVER = '{tmp_path}/kfd'"
    _, output = over_real_runtime("import os; os.environ['HIP_VISIBLE_DEVICES'] = '-1'; " + OPEN.format(hide))
    assert re.search(r"\(no driver\): ROCm is installed, but there is no .*kfd.*docker run --device", output)


def test_amds_runtime_has_every_function_that_the_backend_calls():
    sources = "".join(path.read_text() for path in (HERE.parent / "src").rglob("*.py"))
    names = sorted(set(re.findall(r"checked\(hip\.(hip\w+)\(|^ +hip\.(hip\w+)\(", sources, re.MULTILINE)))
    names = [first or second for first, second in names]
    script = f"from tack_backend_hip import driver; print(driver.version(), *map(driver.hip.has_symbol, {names}))"
    status, output = over_real_runtime(script)
    assert status == 0 and len(names) > 20, output
    assert output.split() == ["60342134", *["True"] * len(names)]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("driver.KERNEL_DRIVER = '.'", "(no device): its driver found no device"),
        ("driver.KERNEL_DRIVER = '.'; driver.WSL_DRIVER = ''; driver.os.access = lambda *_: False", "render,video"),
        ("driver.hip.has_symbol = lambda name: False", "(no driver): the installed ROCm is older than version 6"),
    ],
)
def test_a_runtime_that_offers_no_gpu_says_why(statement, expected):
    assert expected in python("-c", OPEN.format(statement), STAND_IN_HIP_GPUS="")[1]


def test_a_gpu_whose_compiler_is_incomplete_is_unavailable():
    hide = (
        "from rocm.bindings.util import paths; find = paths.get_library_path; "
        "paths.get_library_path = lambda name: b'absent' if name == 'amd_comgr' else find(name)"
    )
    assert re.search(r"\(no driver\): ROCm cannot be loaded.*libamd_comgr.so", python("-c", OPEN.format(hide))[1])


CACHED = """
import sys, numpy, tack

@tack.kernel
def double(x):
    for i in range(len(x)):
        x[i] *= 2

x = tack.array([1, 2], device="hip")
double(x)
print(x.numpy(), "compiled" if "tack.emit.c_family" in sys.modules else "cached")
"""


def test_the_disk_cache_serves_the_same_gpu_and_options_only(tmp_path):
    (tmp_path / "script.py").write_text(CACHED)

    def run(gpu, **environment):
        cache = {"TACK_CACHE": "write", "TACK_CACHE_DIR": str(tmp_path / "cache")}
        return python(tmp_path / "script.py", STAND_IN_HIP_GPUS=gpu, **cache, **environment)[1]

    assert [run("gfx90a:xnack-"), run("gfx90a:xnack-")] == ["[2 4] compiled\n", "[2 4] cached\n"]
    assert run("gfx90a:xnack+") == run("gfx90a:xnack-", HIPRTC_COMPILE_OPTIONS_APPEND="-O1") == "[2 4] compiled\n"
