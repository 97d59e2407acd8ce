"""Division and square root come out exact, however poor the estimates, with or without fma and denormals."""

import numpy as np
import pytest

import tack
from tack.expansions import find_expansion, quotients
from tack.ir import FLOATS, f32

from .support import assert_same_floats, interpreter, kernel_of

EXACT = {"div": np.divide, "sqrt": np.sqrt}


def near_ties(code, dtype, rng, count):
    """Return operands whose exact result is as near to halfway between two floats as any can be."""
    precision = np.finfo(dtype).nmant + 1
    modulus, found = 1 << precision + 1, []
    while len(found) < count:
        if code == "div":
            # The tie is an odd number of one more bit, and times the divisor it misses the dividend by a unit or so.
            divisor = int(rng.integers(modulus // 4, modulus // 2)) | 1
            miss = int(rng.choice((-3, -1, 1, 3)))
            tie = miss * pow(divisor, -1, modulus) % modulus
            found += [((tie * divisor - miss) // modulus, divisor)] * (tie > modulus // 2)
        else:
            miss, tie = 8 * int(rng.integers(-400, 400)) + 1, 1
            for bit in range(3, precision + 2):
                tie += (tie * tie - miss) >> bit & 1 and 1 << bit - 1
            tie = max(tie % modulus, -tie % modulus)
            found.append((tie * tie - miss,))
    return [np.array(column, float).astype(dtype) for column in zip(*found, strict=True)]


def operands(code, dtype, count):
    """Mix near ties, those again at every scale, any bits at all, denormals, and all ones or a power of two."""
    rng, limits = np.random.default_rng(5), np.finfo(dtype)
    columns = []
    for tied in near_ties(code, dtype, rng, count):
        exponents = rng.integers(limits.minexp - limits.nmant, limits.maxexp, count)
        with np.errstate(all="ignore"):
            scaled = np.ldexp(tied, (exponents - np.frexp(tied)[1]) // 2 * 2)
        anything = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
        denormal = (rng.integers(1, 40, count) * limits.smallest_subnormal).astype(dtype)
        edge = np.ldexp(rng.choice(np.array([1, 1 - limits.epsneg, 1 + limits.eps, -3], dtype), count), exponents // 8)
        columns.append(np.concatenate([tied, scaled, anything, rng.permutation([*denormal, *edge]).astype(dtype)]))
    return columns


def check(kernel, code, arrays):
    out = np.empty_like(arrays[0])
    kernel(out, *arrays)
    with np.errstate(all="ignore"):
        assert_same_floats(out, EXACT[code](*arrays))


@pytest.mark.parametrize("flush", [False, True], ids=["denormals", "flushed"])
@pytest.mark.parametrize("lacking", [(), ("fma", "muladd")], ids=["fused", "unfused"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", EXACT)
def test_exact_from_estimates(code, dtype, lacking, flush):
    arrays = operands(code, dtype.numpy_dtype, 120)
    with interpreter(without=(code, *lacking), flush_denormals=flush):
        check(kernel_of(code, len(arrays)), code, arrays)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", EXACT)
def test_exact_from_estimates_of_a_few_bits(code, dtype):
    arrays = operands(code, dtype.numpy_dtype, 40)
    with interpreter(without=(code,), estimate_ulps=1 << np.finfo(dtype.numpy_dtype).nmant - 8):
        check(kernel_of(code, len(arrays)), code, arrays)


@pytest.mark.device("cpu")
@pytest.mark.parametrize("fused", [True, False], ids=["fused", "unfused"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", EXACT)
def test_on_many_operands(code, dtype, fused):
    arrays = operands(code, dtype.numpy_dtype, 4000)
    with tack.device("cpu"):
        check(kernel_of(find_expansion(code, dtype, fused), len(arrays)), code, arrays)


@pytest.mark.parametrize("fused", [True, False], ids=["fused", "unfused"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("code", EXACT)
def test_everyday_operands_take_the_short_path(code, dtype, fused, monkeypatch):
    """An f64 estimate may be no better than an f32's, and that must not cost the long way either."""

    @tack.func
    def wrong(a, b=0.0):
        return -a

    monkeypatch.setattr(quotients, "long_division", wrong)
    monkeypatch.setattr(quotients, "long_root", wrong)
    rng = np.random.default_rng(6)
    arrays = [(10 ** rng.uniform(-9, 9, 300)).astype(dtype) for _ in range(EXACT[code].nin)]
    with interpreter(estimate_ulps=4 if dtype is f32 else 4 << 29):
        check(kernel_of(find_expansion(code, dtype, fused), len(arrays)), code, arrays)


def test_the_interpreter_really_falls_short():
    x = np.linspace(1, 2, 200, dtype=np.float32)
    out = np.empty_like(x)
    with interpreter(flush_denormals=True):
        kernel_of("reciprocal_estimate", 1)(out, x)
        assert set(out.view(np.int32) - (1 / x).view(np.int32)) == set(range(-2, 3))
        kernel_of("mul", 2)(out, x * np.float32(1e-20), x * np.float32(1e-20))
        assert not out.any()
