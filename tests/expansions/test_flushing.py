"""The expansions on a device that flushes denormals, but whose division is corrected and so does not."""

import math

import numpy as np
import pytest

import tack
from tack import conformance

EXPANDED = ("div", "fmod", "mod", "remainder", "floordiv", "min", "max", "minimum", "maximum")


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_remainders_and_extremes_take_a_denormal_for_itself_or_for_zero(dtype):
    device = tack.device("interpreter", grid=True, flush_denormals=True, without=EXPANDED)
    (case,) = conformance.cases([f"ops.arithmetic.{dtype}"])
    assert conformance.check(case, device, case.modes[0]) == "passed"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erf_of_the_least_normal_numbers_needs_no_denormal_product(dtype):
    @tack.kernel
    def erf(x):
        for i in range(len(x)):
            x[i] = math.erf(x[i])

    x = np.finfo(dtype).smallest_normal * np.array([1, -3, 7, 100], dtype)
    wanted = np.array([math.erf(value) for value in x], dtype)
    with tack.device("interpreter", grid=True, flush_denormals=True, without=("erf", "muladd", "fma")):
        erf(x)
    np.testing.assert_array_max_ulp(x, wanted, 2)
