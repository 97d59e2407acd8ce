"""The type that each expression gets."""

import itertools

import numpy as np
import pytest

import tack
from tack.frontend.kernel import lower_kernel
from tack.ir import FLOATS, INTEGERS, NUMBERS, SCALARS, as_dtype, boolean, f32, f64, i32, i64, u8, u64
from tack.ir.signature import ArrayArgument, ScalarArgument, Signature

#: Scalars of some types, a Python int, float and bool, and an array whose type decides the kernel's float.
PARAMETERS = {
    **{name: ScalarArgument(as_dtype(name)) for name in ("u8", "i8", "i32", "u32", "i64", "u64", "f32", "f64")},
    "flag": ScalarArgument(boolean),
    "n": ScalarArgument(i64, python=True),
    "real": ScalarArgument(f64, python=True),
}


def lowered(run_file, body, floats=f32):
    kernel = run_file(f"@tack.kernel\ndef kernel({', '.join(PARAMETERS)}, x):\n    " + body.replace("\n", "\n    "))
    return lower_kernel(kernel["kernel"], Signature((*PARAMETERS.values(), ArrayArgument(floats, 1))))


def type_of(run_file, body, floats=f32):
    kernel = lowered(run_file, body if "return" in body else f"return {body}", floats)
    return kernel.function.results[kernel.returns].type


TYPES = {
    u8: ["u8 + 1", "255 - u8", "u8 * flag", "-u8", "u8 >> 9", "u8 ** 2", "min(u8, 3)", "abs(u8)", "u8 if flag else 7"],
    i32: ["i32 // 2", "i32 + u8", "np.int32(f64)", "tack.i32(2.5)", "tack.popcount(i32)", "v = f32\nv = i32\nreturn v"],
    i64: [
        *(
            "7",
            "n",
            "len(x)",
            "x.size",
            "x.shape[0] + u8",
            "u8 + n",
            "u8 + 256",
            "u32 + -1",
            "i32 * 2**31",
            "i32 + u32",
        ),
        *("int(u8)", "int(f32)", "round(f32)", "math.floor(f64)", "math.ceil(f32)", "math.trunc(f32)", "flag + 1"),
        "s = 0\ns += u8\nreturn s",
        "s = 0\nfor i in range(n):\n    s += u8\nreturn s",
        "v = i32\nif flag:\n    v = u32\nreturn v",
    ],
    u64: [
        *("u64 + 1", "u64 + n", "len(x) * u64", "u64 - int(f32)", "u64 + u8", "2**63", "u8 + 2**63"),
        "s = 0\nfor i in range(n):\n    s ^= u64 + i\nreturn s",
        "s = 0\nwhile s < 5:\n    s = s * 3 + u64\nreturn s",
    ],
    f32: ["f32 * 0.1", "f32 + i64", "u64 * f32", "f32 ** 2", "np.floor(f32)", "tack.floor(f32)", "np.float32(f64)"],
    f64: ["f64 * 0.1", "f32 + f64", "tack.f64(f32)", "v = f32\nwhile v < 9:\n    v = v * f64\nreturn v"],
    boolean: ["f32 < n", "not n", "flag & flag", "flag and n > 0", "bool(f32)", "math.isnan(f32)", "0 < n < u8"],
}


@pytest.mark.parametrize(("body", "dtype"), [(body, dtype) for dtype, bodies in TYPES.items() for body in bodies])
@pytest.mark.parametrize("floats", FLOATS, ids=str)
def test_types_that_do_not_depend_on_the_kernels_float(run_file, body, dtype, floats):
    assert type_of(run_file, body, floats) is dtype


@pytest.mark.parametrize(
    "body",
    [
        *("0.5", "real", "float(n)", "float(f32)", "i32 / i32", "n / 2", "u8 * 0.5", "n + real", "flag * 1.5"),
        "0.1 if flag else 2",
        "s = 0\nfor i in tack.serial(n):\n    s += 0.5\nreturn s",
    ],
)
@pytest.mark.parametrize("floats", FLOATS, ids=str)
def test_the_kernels_float(run_file, body, floats):
    assert type_of(run_file, body, floats) is floats


def promoted(left, right):
    if f32 in (left, right) and f64 not in (left, right):
        return f32
    return as_dtype(np.result_type(left.numpy_dtype, right.numpy_dtype))


@pytest.mark.quick
@pytest.mark.parametrize("expression", ["a + b", "b * a", "a // b", "a % b", "max(a, b)", "a if a > b else b"])
def test_promotion_is_numpys_but_for_f32_and_u64(run_file, expression):
    kernel = run_file(f"@tack.kernel\ndef kernel(a, b):\n    return {expression}")["kernel"]
    for left, right in itertools.product(SCALARS, NUMBERS):
        signature = Signature((ScalarArgument(left), ScalarArgument(right)))
        if left in INTEGERS and right in INTEGERS and promoted(left, right) is f64:
            with pytest.raises(tack.CompileError, match=r"Hint: .*tack.u64"):
                lower_kernel(kernel, signature)
        else:
            assert lower_kernel(kernel, signature).function.results[0].type is promoted(left, right), (left, right)


def test_math_on_an_integer_is_f32_and_warns_in_an_f64_kernel(run_file):
    for floats, warnings in [(f32, 0), (f64, 1)]:
        kernel = lowered(run_file, "return math.sqrt(i32)", floats)
        assert (kernel.function.results[0].type, len(kernel.warnings)) == (f32, warnings)


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        ("return f32 * f32 + x[0]", 1),
        ("return x[0] - f32 * f32", 1),
        ("x[0] += f32 * f32", 1),
        ("p = f32 * f32\nreturn p + x[0]", 0),
        ("return f32 * f32 + f64", 0),
        ("return i32 * i32 + f32", 0),
    ],
)
def test_a_multiply_and_add_fuse_inside_one_expression_only(run_file, body, fused):
    assert [op.code for op in lowered(run_file, body).function.walk()].count("muladd") == fused
