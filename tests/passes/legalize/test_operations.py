"""Each rewrite of an op gives the op's meaning, switched on and off, and the switch decides what the backend sees."""

import re

import numpy as np
import pytest

import tack
from tack.conformance.operands import operand_rows
from tack.conformance.uses import Use
from tack.ir import FLOATS, OPS, boolean, f32, f64, i8, i32, i64, u16, u32, u64

from .support import assert_same_floats, check_use, interpreter, kernel_of, ops_in, stage_text, types_in

REWRITES = {
    "rem": (i8, i32, i64),
    **dict.fromkeys(("isnan", "isinf", "isfinite", "signbit", "copysign", "eq", "ne", "lt", "le"), FLOATS),
    **dict.fromkeys(("muladd", "fma", "trunc", "rint", "ceil", "min", "max", "div", "sqrt"), FLOATS),
    **dict.fromkeys(("clz", "rotl", "rotr", "mul_hi", "add_sat", "sub_sat"), (i8, u16, i32, u32, i64, u64)),
}
USES = [
    Use(code, operands, result)
    for code, dtypes in REWRITES.items()
    for operands, result in OPS[code].overloads
    if operands[0] in dtypes
]


def float_ops(text):
    """Return the codes of the ops whose first operand is a float."""
    floats = set(re.findall(r"(%\S+): f\d+", text))
    return {code for code, first in re.findall(r" = (\w+) (%[^\s,]+)", text) if first in floats}


@pytest.mark.parametrize("on", [False, True], ids=["off", "on"])
@pytest.mark.parametrize("use", USES, ids=lambda use: f"{use.code}-{use.operands[0]}")
def test_rewrite(use, on):
    dtype = use.operands[0]
    text = check_use(use, interpreter(grid=True, without=(f"{use.code}:{dtype}",) if on else ()))
    assert (use.code in (float_ops(text) if dtype.is_float else ops_in(text))) != on


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_truth_of_a_float_follows_its_comparisons(dtype):
    text = check_use(Use("cast", (dtype,), boolean), interpreter(without=(f"ne:{dtype}",)))
    assert float_ops(text) == {"bitcast"}


@pytest.mark.parametrize("code", ["trunc", "rint", "ceil"])
def test_rounding_comes_from_floor(code):
    assert "floor" in ops_in(check_use(Use(code, (f64,), f64), interpreter(expand=True)))


@pytest.mark.parametrize("dtype", [i32, u32], ids=str)
def test_upper_half_of_a_product_needs_no_wider_type(dtype):
    device = interpreter(grid=True, without=("mul_hi",), dtypes=("bool", "i32", "u32"))
    assert types_in(check_use(Use("mul_hi", (dtype, dtype), dtype), device)) <= {"bool", "i32", "u32"}


@tack.kernel
def with_zeros(out, x, dtype):
    for i in range(len(x)):
        for row, zero in enumerate((dtype(0.0), dtype(-0.0))):
            out[0, row, i] = x[i] + zero
            out[1, row, i] = x[i] - zero
            out[2, row, i] = zero - x[i]
            out[3, row, i] = x[i] * zero
            out[4, row, i] = x[i] / zero
            out[5, row, i] = zero / x[i]
            out[6, row, i] = zero * x[i] + dtype(2.0)


@pytest.mark.parametrize("on", [False, True], ids=["off", "on"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_constant_zeros(dtype, on):
    (x,), zero = operand_rows((dtype,)), np.array([[0.0], [-0.0]], dtype)
    out = np.empty((7, 2, len(x)), dtype)
    with interpreter(without=("add.zero", "sub.zero", "mul.zero", "div.zero") if on else ()):
        with_zeros(out, x, dtype)
        text = stage_text(with_zeros, out, x, dtype)
    with np.errstate(all="ignore"):
        expected = np.array([x + zero, x - zero, zero - x, x * zero, x / zero, zero / x, zero * x + 2])
    assert_same_floats(out.ravel(), expected.ravel())
    zeros = set(re.findall(r"(%\S+): f\d+ = const (?:value=)?-?0\.0\b(?!\d)", text, re.MULTILINE))
    operands = re.findall(r" = (?:add|sub|mul|div|muladd) (%[^\s,]+), (%[^\s,]+)", text)
    assert zeros.isdisjoint(name for pair in operands for name in pair) == on


def test_an_op_with_no_way_round_is_refused():
    x = np.ones(4, np.float32)
    with (
        interpreter(without=("div", "reciprocal_estimate")),
        pytest.raises(tack.UnsupportedError, match="'div' on f32"),
    ):
        kernel_of("div", 2)(x.copy(), x, x)


@pytest.mark.parametrize("code", ["tanh", pytest.param("exp", marks=pytest.mark.quick)])
def test_math_keeps_its_bound_under_every_rewrite(code):
    operands, result = OPS[code].overloads[-2]
    assert result is f32
    text = check_use(Use(code, operands, result), interpreter(every_rewrite=True, grid=True))
    assert float_ops(text).isdisjoint({code, "fma", "muladd", "div", "lt", "le", "eq"})
