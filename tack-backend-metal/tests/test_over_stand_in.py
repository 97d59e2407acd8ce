"""The whole backend with no Mac, over the stand-in for the framework. Each test starts a process that has it.

Of the conformance suite a fixed sample runs, unless TACK_TEST_SHARD names another part: 0/1 is all of it.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.stand_in

HERE = Path(__file__).parent
SHARD, SHARDS = map(int, os.environ.get("TACK_TEST_SHARD", "0/6").split("/"))
#: The sample is run in this many parts, so that no process takes long.
PARTS = 2


def python(*arguments, **environment):
    path = os.pathsep.join(filter(None, [str(HERE / "stand_in"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "TACK_TEST_DEVICES": "metal"} | environment
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    return done.stdout


@pytest.mark.parametrize(
    "path",
    [
        "tack-backend-metal/tests/stand_in/check_strictness.py",
        "tack-backend-metal/tests/stand_in/check_runtime.py",
        "tack-backend-metal/tests/test_on_device.py",
        "tests/gpu",
        "tests/runtime/test_textures.py",
    ],
)
def test_these_pass(path):
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", path)


def conformance(*arguments, **environment):
    summary = python("-m", "tack", "conformance", "metal", *arguments, **environment).splitlines()[-1]
    assert " 0 passed" not in summary and summary.endswith(" 0 failed")


@pytest.mark.parametrize("part", range(PARTS))
def test_conformance(part):
    """Each kernel passes the check of address spaces, and then runs as host C++ under the backend's real runtime."""
    conformance("--shard", f"{SHARD + part * SHARDS}/{PARTS * SHARDS}")


@pytest.mark.parametrize(("family", "macos"), [("metal3", "15.0"), ("mac2", "13.0")])
def test_what_differs_on_the_gpus_of_intel_macs(family, macos):
    cases = "atomics.float*", "reductions.*", "textures.*", "workgroups.block*"
    shard = f"{SHARD}/{SHARDS}"
    conformance(*cases, "--shard", shard, METAL_STAND_IN_FAMILY=family, METAL_STAND_IN_MACOS=macos)


# Conformance counts the warning of a narrowed kernel as a refusal, which comes before the kernel is compiled.
NARROWED = """
import sys, tack
from Metal.language import check_address_spaces
from tack import conformance

target, checked = tack.device("metal", narrow=True).target, 0
wide = [case for case in conformance.cases() if "f64" in case.capabilities()]
for case in wide[int(sys.argv[1]) :: int(sys.argv[2])]:
    for arguments in list(case.examples())[:1]:
        try:
            check_address_spaces(tack.inspect(case.kernel(), *arguments, target=target))
            checked += 1
        except tack.UnsupportedError as error:
            assert error.capability == "wide_atomics", error
print(checked)
"""


def test_narrowed_kernels_pass_the_check_of_address_spaces():
    assert int(python("-c", NARROWED, SHARD, SHARDS)) > 0
