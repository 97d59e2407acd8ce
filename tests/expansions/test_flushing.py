"""The expansions on a device that flushes denormals, but whose division is corrected and so does not."""

import pytest

import tack
from tack import conformance

EXPANDED = ("div", "fmod", "mod", "remainder", "floordiv", "min", "max", "minimum", "maximum")


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_remainders_and_extremes_take_a_denormal_for_itself_or_for_zero(dtype):
    device = tack.device("interpreter", grid=True, flush_denormals=True, without=EXPANDED)
    (case,) = conformance.cases([f"ops.arithmetic.{dtype}"])
    assert conformance.check(case, device, case.modes[0]) == "passed"
