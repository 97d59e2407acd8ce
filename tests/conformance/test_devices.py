"""The conformance suite, on each device that TACK_TEST_DEVICES lists. A missing device fails; it never skips.

`interpreter/minimal` and `interpreter/grid` name the interpreter's other architectures. TACK_TEST_SHARD=3/16 runs
every sixteenth case from the third, in both modes, and 0/1 runs everything. Without it, every case runs, but only the
CPU repeats them all in debug mode: its checks are the core's, and are the same ops on every device.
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


def has_every_mode(device, number, case):
    if case.topic in ("reports", "workgroups"):
        return True
    # The interpreter's other architectures are slow, and there for their own passes, which most checks never meet.
    return "/" not in device and (device == "cpu" or "TACK_TEST_SHARD" in os.environ or number % 10 == 0)


def runs(device):
    for number, case in enumerate(conformance.cases(shard=SHARD)):
        for debug in case.modes if has_every_mode(device, number, case) else case.modes[:1]:
            marks = [pytest.mark.quick] if case.name in QUICK and debug == case.modes[0] else []
            yield pytest.param(
                device, case, debug, id=f"{device}-{case.name}-{'debug' if debug else 'plain'}", marks=marks
            )


@pytest.mark.parametrize(("device", "case", "debug"), [run for device in DEVICES for run in runs(device)])
def test_conformance(device, case, debug):
    name, _, architecture = device.partition("/")
    conformance.check(case, tack.device(name, **ARCHITECTURES[architecture or "full"]), debug)
