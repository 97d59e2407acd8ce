"""The expansions of exact ops give the very bits that the op table means."""

import numpy as np
import pytest

import tack
from tack.ir import INTEGERS, OPS, meaning_of

from .running import OVERLOADS, kernel_for, label, run
from .samples import SCALE, operands

EXACT = [overload for overload in OVERLOADS if not (OPS[overload[0]].ulps and overload[2].is_float)]
EITHER_ZERO = ("min", "max", "minimum", "maximum")
QUICK = ("floordiv-i32", "mod-f32", "to_int-f32-i32")


def check(device, overload, count):
    code, dtypes, result = overload
    arrays, domain = operands(code, dtypes, count), OPS[code].domain
    if domain:
        defined = [domain(result, *case) for case in zip(*arrays, strict=True)]
        arrays = [array[defined] for array in arrays]
    with np.errstate(all="ignore"):
        expected = np.array(list(map(meaning_of(code, result, {}), *arrays)), result.numpy_dtype)
    actual = run(device, overload, arrays)
    right = actual == expected
    if result.is_float:
        right &= (np.signbit(actual) == np.signbit(expected)) | (code in EITHER_ZERO)
        right |= np.isnan(actual) & np.isnan(expected)
    wrong = [([array[i] for array in arrays], actual[i], expected[i]) for i in np.flatnonzero(~right)[:5]]
    assert not wrong


@pytest.mark.parametrize(
    "overload",
    [pytest.param(each, marks=[pytest.mark.quick] if label(each) in QUICK else []) for each in EXACT],
    ids=label,
)
def test_from_required_ops_alone(overload):
    check("minimal", overload, 100 * SCALE)


@pytest.mark.parametrize("device", ["fused", "unfused"])
@pytest.mark.parametrize(
    "overload",
    [
        each
        for each in EXACT
        if each[0] in ("fma", "fmod", "remainder", "mod", "floordiv", "ldexp") and each[2].is_float
    ],
    ids=label,
)
def test_long_float_expansions_on_many_operands(overload, device):
    check(device, overload, 5000 * SCALE)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_mod_where_rem_is_faulty(dtype):
    kernel, (a, b) = kernel_for(("mod", (dtype, dtype), dtype)), operands("mod", (dtype, dtype), 100)
    out = np.empty_like(a)
    with tack.device("interpreter", expand=True, without=("rem",)), np.errstate(all="ignore"):
        kernel(out, a, b)
        np.testing.assert_array_equal(out, a % b)


@pytest.mark.parametrize("code", ["floordiv", "mod"])
@pytest.mark.parametrize("dtype", [tack.i64, tack.u64], ids=str)
def test_division_where_64_bit_quotients_are_faulty(code, dtype):
    kernel, (a, b) = kernel_for((code, (dtype, dtype), dtype)), operands(code, (dtype, dtype), 100)
    out = np.empty_like(a)
    with tack.device("interpreter", without=(f"quot:{dtype}", f"rem:{dtype}")), np.errstate(all="ignore"):
        kernel(out, a, b)
        assert "digit" in tack.inspect(kernel, out, a, b, mode="ir")
        np.testing.assert_array_equal(out, a // b if code == "floordiv" else a % b)
