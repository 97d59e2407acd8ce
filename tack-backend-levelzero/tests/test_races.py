"""Kernels under Oclgrind, a simulated OpenCL device that reports races, divergent barriers and bad accesses."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.stand_in


def complaints(tmp_path, script, *arguments):
    """Run a script on the simulator, which exits with 0 whatever it finds, and return its log."""
    log, path = tmp_path / "log", tmp_path / "script.py"
    path.write_text(f"import sys, tack\ndevice = tack.device('opencl')\nassert 'Oclgrind' in device.name\n{script}")
    environment = os.environ | {"OCLGRIND_LOG": str(log), "PYOPENCL_NO_CACHE": "1", "TACK_POOL": "off"}
    command = ["oclgrind", "--data-races", "--check-api", sys.executable, path, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return log.read_text()


CONFORMANCE = """
from tack import conformance

cases = conformance.cases(sys.argv[1:])
assert len(cases) >= len(sys.argv[1:])
for case in cases:
    assert conformance.check(case, device, case.modes[0]) == "passed", case.name
"""


@pytest.mark.parametrize(
    "patterns",
    [
        "workgroups.*",
        "reductions.every_float_operator.f32 reductions.updates_under_control_flow reductions.reductions_over_a_grid",
        "updates.histogram updates.sums_and_extremes_by_key.u8 updates.sums_and_extremes_by_key.f32 atomics.*shared*",
        # The simulator has no exact f32 division, so this checks the way through f64.
        "ops.arithmetic.f32",
    ],
    ids=["workgroups", "reductions", "updates", "division"],
)
def test_the_simulator_finds_nothing(tmp_path, patterns):
    assert complaints(tmp_path, CONFORMANCE, *patterns.split()) == ""


RACE = """
@tack.kernel
def scatter(index, out):
    for i in range(len(index)):
        out[index[i]] = i

scatter(tack.zeros(600, tack.i32, device=device), tack.zeros(1, device=device))
tack.sync()
"""


def test_the_simulator_sees_a_race(tmp_path):
    assert "Write-write data race" in complaints(tmp_path, RACE)
