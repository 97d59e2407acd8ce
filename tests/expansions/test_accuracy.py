"""The math library keeps within its bounds. Run with `-s` to see each function's worst error."""

import math

import numpy as np
import pytest

import tack
from tack.ir import FLOATS, OPS, f32

from .reference import errors_in_ulps, needs_mpmath
from .running import OVERLOADS, label, run
from .samples import SCALE, operands

APPROXIMATE = [overload for overload in OVERLOADS if OPS[overload[0]].ulps and overload[2].is_float]
QUICK = ("exp-f32", "log-f32", "sin-f64")


def check(device, overload, count):
    code, dtypes, result = overload
    arrays = operands(code, dtypes, count)
    errors = errors_in_ulps(code, result, arrays, run(device, overload, arrays))
    worst = errors.argmax()
    where = ", ".join(repr(float(array[worst])) for array in arrays)
    print(f"\n{device} {result} {code}({where}) is off by {errors[worst]:.2f} ulp, the worst of {len(errors)}")
    assert errors[worst] <= OPS[code].ulps


@pytest.mark.parametrize("device", ["fused", "unfused"])
@pytest.mark.parametrize(
    "overload",
    [pytest.param(each, marks=[pytest.mark.quick] if label(each) in QUICK else []) for each in APPROXIMATE],
    ids=label,
)
def test_within_the_bound(overload, device):
    check(device, overload, (400 if needs_mpmath(overload[0], overload[2]) else 20_000) * SCALE)


@pytest.mark.parametrize("overload", APPROXIMATE, ids=label)
def test_within_the_bound_from_required_ops_alone(overload):
    check("minimal", overload, 20)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("exponent", [-0.5, 1.5, -1.5])
def test_a_power_through_a_square_root(dtype, exponent):
    def power(x, out):
        for i in range(len(x)):
            out[i] = x[i] ** exponent

    (x,) = operands("log", (dtype,), 20_000)
    out = np.empty_like(x)
    with tack.device("cpu"):
        tack.kernel(power)(x, out)
    assert errors_in_ulps("pow", dtype, [x, np.full_like(x, exponent)], out).max() < 3


@pytest.mark.device("vulkan")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", ["sin", "cos", "tan", "exp", "log", "pow"])
def test_within_the_bound_on_vulkan(code, dtype):
    """A GPU may flush denormals, so this leaves out those operands, and the results that are that small."""
    dtypes, tiny = (dtype,) * (2 if code == "pow" else 1), np.finfo(dtype.numpy_dtype).tiny
    arrays = operands(code, dtypes, (400 if needs_mpmath(code, dtype) else 20_000) * SCALE)
    with np.errstate(all="ignore"):
        sizes = np.abs([*arrays, getattr(np, "power" if code == "pow" else code)(*arrays)])
    kept = ~((sizes > 0) & (sizes <= tiny)).any(axis=0)
    arrays = [array[kept] for array in arrays]
    errors = errors_in_ulps(code, dtype, arrays, run("vulkan", (code, dtypes, dtype), arrays))
    print(f"\nvulkan {dtype} {code} is off by {errors.max():.2f} ulp, the worst of {len(errors)}")
    assert errors.max() <= OPS[code].ulps


def exact_cases(dtype):
    """Return, for each op, the operands and then the result of cases that people compare with `==`."""
    limits = np.finfo(dtype.numpy_dtype)
    exponents = range(limits.minexp - limits.nmant, limits.maxexp)
    powers = [(b, e, b**e) for b in range(-40, 41) for e in range(60) if abs(b**e) <= 2**limits.nmant]
    return {
        "exp": [(0, 1)],
        "exp2": [(k, 2.0**k) for k in exponents],
        "log": [(1, 0)],
        "log2": [(2.0**k, k) for k in exponents],
        "log10": [(float(f"1e{k}"), k) for k in range(-limits.precision * 6, limits.precision * 6)],
        "pow": [*powers, *((k * k, 0.5, k) for k in range(2000)), *((2, k, 2.0**k) for k in exponents)],
        "cbrt": [(k**3, k) for k in range(-255, 256)],
        "hypot": [(3 * k, 4 * k, 5 * k) for k in range(500)],
        "sin": [(math.pi / 2, 1)],
        "cos": [(0, 1), (math.pi, -1)],
        "cosh": [(0, 1)],
        "asin": [(1, math.pi / 2)],
        "acos": [(1, 0), (0, math.pi / 2), (-1, math.pi)],
        "atan": [(1, math.pi / 4), (math.inf, math.pi / 2)],
        "atan2": [(1, 1, math.pi / 4), (1, 0, math.pi / 2), (1, -1, 3 * math.pi / 4), (0, -1, math.pi)],
        "tanh": [(math.inf, 1)],
        "erf": [(math.inf, 1)],
        "erfc": [(0, 1), (-math.inf, 2)],
        "gamma": [(n + 1, float(math.factorial(n))) for n in range(14 if dtype is f32 else 23)],
        "lgamma": [(1, 0), (2, 0)],
    }


@pytest.mark.parametrize("device", ["fused", "unfused"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", exact_cases(f32))
def test_familiar_values_are_exact(code, dtype, device):
    *arrays, expected = np.array(exact_cases(dtype)[code], dtype.numpy_dtype).T.copy()
    np.testing.assert_array_equal(run(device, (code, (dtype,) * len(arrays), dtype), arrays), expected)
