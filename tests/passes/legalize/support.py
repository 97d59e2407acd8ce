"""Running one op on an interpreter with some options, and seeing what the backend was given."""

import functools
import re

import numpy as np

import tack
from tack.frontend.intrinsics import intrinsic
from tack.ir import OPS, SCALARS

WORDS_ONLY = tuple(dtype.name for dtype in SCALARS if dtype.bits < 64)
SMALL_INTEGERS = ("i8", "u8", "i16", "u16")
NARROW = {"grid": True, "narrow": True, "dtypes": WORDS_ONLY}


def interpreter(**options):
    return tack.device("interpreter", **options)


def stage_text(kernel, *arguments):
    """Return the IR of the stages that the current device would be given, without the host's functions."""
    return tack.inspect(kernel, *arguments, mode="ir").partition("function main(")[0]


def ops_in(text):
    return set(re.findall(r"^ *(?:%\S+: [^=]+ = )?(\w+) ", text, re.MULTILINE))


def types_in(text):
    return set(re.findall(r"(?:: |<)([iuf]\d+|bool)\b", text))


@functools.cache
def kernel_of(function, arity, result=None):
    """Return a kernel that applies a function, or the op of a code, to arrays after its output."""
    function = intrinsic(function) if isinstance(function, str) else function

    def unary(out, a):
        for i in range(len(out)):
            out[i] = function(a[i]) if result is None else function(a[i], result)

    def binary(out, a, b):
        for i in range(len(out)):
            out[i] = function(a[i], b[i])

    def ternary(out, a, b, c):
        for i in range(len(out)):
            out[i] = function(a[i], b[i], c[i])

    return tack.kernel((unary, binary, ternary)[arity - 1])


def check_use(use, device):
    """Check an op against its meaning, bit for bit, on edge values and seeded ones. Return its stages' IR."""
    rows, out = use.rows(debug=False), np.empty(len(use.rows(debug=False)[0]), use.result.numpy_dtype)
    kernel = kernel_of(use.code, len(rows), use.result if OPS[use.code].bind_meaning else None)
    with device:
        kernel(out, *rows)
        assert list(use.faults(rows, out))[:5] == []
        return stage_text(kernel, out, *rows)


def assert_same_floats(actual, expected):
    """Compare bits, except that any NaN stands for any other."""
    bits = f"u{actual.itemsize}"
    wrong = np.flatnonzero((actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected)))
    assert [(i, actual[i], expected[i]) for i in wrong[:5]] == []
