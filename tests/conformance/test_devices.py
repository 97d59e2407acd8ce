"""The conformance suite, on each device that TACK_TEST_DEVICES lists. A missing device fails; it never skips.

`interpreter/minimal` and `interpreter/grid` name the interpreter's other architectures, and TACK_TEST_SHARD=3/16
runs every sixteenth case from the third.
"""

import os

import pytest

import tack
from tack import conformance
from tack.interpreter.target import ARCHITECTURES

DEVICES = os.environ["TACK_TEST_DEVICES"].split(",")
SHARD = tuple(map(int, os.environ.get("TACK_TEST_SHARD", "0/1").split("/")))
QUICK = {
    "ops.arithmetic.i32",
    "control.jumps_in_nested_loops",
    "loops.time_loop",
    "reductions.updates_under_control_flow",
    "updates.indices_that_drop_an_axis",
    "reports.a_bad_store_is_skipped_and_reported",
}


def runs():
    for case in conformance.cases(shard=SHARD):
        for debug in case.modes:
            marks = [pytest.mark.quick] if case.name in QUICK and debug == case.modes[0] else []
            yield pytest.param(case, debug, id=f"{case.name}-{'debug' if debug else 'plain'}", marks=marks)


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    name, _, architecture = request.param.partition("/")
    return tack.device(name, **(ARCHITECTURES[architecture] if architecture else {}))


@pytest.mark.parametrize(("case", "debug"), list(runs()))
def test_conformance(device, case, debug):
    conformance.check(case, device, debug)
