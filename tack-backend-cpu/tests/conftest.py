import copy
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tack
from tack_backend_cpu import planning
from tack_backend_cpu.machine import find_machine, host_machine
from tack_backend_cpu.planning import inner_loops, schedule


@pytest.fixture(autouse=True)
def on_the_cpu():
    with tack.device("cpu"):
        yield


@pytest.fixture(params=["sse4", "avx2", "avx512", "neon", "scalar"])
def architecture(request):
    """Run the test on each architecture that this processor can run."""
    if not host_machine().runs(find_machine(request.param)):
        pytest.skip(f"this processor has no {request.param}")
    with tack.device("cpu", architecture=request.param):
        yield request.param


@pytest.fixture
def agrees():
    """Give a function that checks a kernel against plain Python, on each of some tuples of arguments."""

    def check(function, *calls):
        kernel = tack.kernel(function)
        for arguments in calls:
            expected = copy.deepcopy(arguments)
            with np.errstate(all="ignore"):
                assert function(*expected) == kernel(*arguments)
            for actual_array, expected_array in zip(arguments, expected, strict=True):
                np.testing.assert_array_equal(actual_array, expected_array)
        return kernel

    return check


@pytest.fixture
def forced_lanes(monkeypatch):
    """Give a function of a number, which makes the planner use lanes wherever it may, in a way that varies with it."""

    def force(number):
        def in_lanes(*arguments):
            cost, chosen = schedule.in_lanes(*arguments)
            if chosen.width == 1:
                return schedule.Choice(cost, chosen)
            tail = ("masked", "merged", "scalar")[number % 3]
            return schedule.Choice(cost / 1000, chosen._replace(tail=tail, width=(8, chosen.width)[number // 3 % 2]))

        monkeypatch.setattr(inner_loops, "in_lanes", in_lanes)
        if number % 4 != 3:
            monkeypatch.setattr(planning, "in_lanes", in_lanes)

    return force


@pytest.fixture
def run_script(tmp_path):
    """Give a function that runs a script in a fresh process with some threads, and returns what it prints."""

    def run(source, threads=4, **environment):
        script = tmp_path / "script.py"
        script.write_text("import numpy as np\nimport tack\n" + textwrap.dedent(source))
        settings = {**os.environ, "TACK_DEVICE": "cpu", "TACK_CPU_THREADS": str(threads), **environment}
        done = subprocess.run([sys.executable, script], env=settings, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
