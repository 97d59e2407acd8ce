"""The conformance suite's random kernels give Python's answer in lanes that the planner would not have chosen.

`TACK_TEST_SEEDS=2000` tries that many.
"""

import os

import pytest

from tack import conformance
from tack.conformance.random_kernels import random_case

SEEDS = range(int(os.environ.get("TACK_TEST_SEEDS", "12")))


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.quick] * (seed < 3)) for seed in SEEDS])
def test_a_random_kernel_in_forced_lanes_agrees_with_python(seed, forced_lanes):
    forced_lanes(seed)
    case = random_case(seed)
    assert conformance.check(case, "cpu", case.modes[0]) == "passed"
