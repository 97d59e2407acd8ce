"""What compiles in, and what happens once it is rebound."""

import math
import types

import numpy as np
import pytest

import tack


@pytest.mark.quick
def test_a_rebound_global_is_seen_by_the_next_call(run_file):
    names = run_file("""
        @tack.func
        def scaled(v):
            return v * GAIN

        @tack.kernel
        def kernel(v):
            return scaled(v)
    """)
    for gain in (2, 3, 3.0, 0.0, -0.0, True, np.float32(0.5), np.int8(4), math.inf, 2):
        names["GAIN"] = gain
        assert repr(names["kernel"](5)) == repr(np.asarray(5 * gain).item())
    del names["GAIN"]
    with pytest.raises(tack.CompileError, match="'GAIN' is not defined"):
        names["kernel"](5)


def test_rebound_closure_values_attributes_and_functions():
    settings = types.ModuleType("settings")
    settings.taps = (1, 2)
    offset, operation, storage = 10, abs, tack.i32

    @tack.kernel
    def kernel(v):
        return storage(operation(v) * settings.taps[-1] + offset)

    assert kernel(-100) == 210
    offset = 20
    assert kernel(-100) == 220
    settings.taps = (1, 2, 3)
    assert kernel(-100) == 320
    operation = tack.func(lambda v: v // 2)
    assert kernel(-100) == -130
    storage = np.uint8
    assert kernel(-100) == 126


def test_a_global_may_come_to_shadow_a_builtin(run_file):
    names = run_file("@tack.kernel\ndef kernel(v):\n    return abs(v) + sqrt(v * v)")
    assert names["kernel"](-4.0) == 8
    names["abs"] = names["sqrt"] = tack.func(lambda v: v)
    assert names["kernel"](-4.0) == 12


@pytest.mark.parametrize(
    "condition",
    [
        *("ON", "not not ON", "MODE == 'fast'", "MODE in ('fast', 'faster')", "x.ndim == 2", "len(x.shape) > 1"),
        *("mask is not None", "ON and n", "x.dtype == tack.f64", "SIZE > 3 > n"),
    ],
)
def test_a_branch_that_constants_rule_out_is_not_checked(run_file, condition):
    names = run_file(f"""
        ON, MODE, SIZE = False, "exact", 2

        @tack.kernel
        def kernel(x, n, mask=None):
            if {condition}:
                x[0, 0] = undefined({{}})
            return nonsense if {condition} else 7
    """)
    assert names["kernel"](np.zeros(1, np.float32), 1) == 7


def test_keywords_and_defaults():
    @tack.kernel
    def digits(a, /, b=2, *, c=3):
        return 100 * a + 10 * b + c

    assert [digits(1), digits(1, 5), digits(1, c=7), digits(1, c=7, b=0)] == [123, 153, 127, 107]


def test_functions_and_loops_work_in_plain_python():
    @tack.func
    def corners(n):
        return [*tack.parallel(tack.ndindex(n, (1, 3))), *tack.serial(n, 0, -1), *tack.ndindex(1)]

    assert corners(2) == [(0, 1), (0, 2), (1, 1), (1, 2), 2, 1, 0]
