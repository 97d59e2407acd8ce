"""Built-in functions that are written in Tack. Adding one takes a function here and nothing else."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tack.frontend.arrays import View
from tack.frontend.calls import implements, method
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of, ensure, intrinsic, select
from tack.frontend.values import Scalar
from tack.ir import i64, u8, u64

_clz, _mul_hi, _popcount = intrinsic("clz"), intrinsic("mul_hi"), intrinsic("popcount")


@implements(math.degrees, np.degrees, np.rad2deg)
@func
def _degrees(x: Any) -> Any:
    return x * (180.0 / math.pi)


@implements(math.radians, np.radians, np.deg2rad)
@func
def _radians(x: Any) -> Any:
    return x * (math.pi / 180.0)


@implements(np.square)
@func
def _square(x: Any) -> Any:
    return x * x


@implements(np.bitwise_count)
@func
def _bitwise_count(x: Any) -> Any:
    return u8(_popcount(abs(x)))


@implements(np.reciprocal)
@func
def _reciprocal(x: Any) -> Any:
    return dtype_of(x)(1 / x)


@implements(np.sign)
@func
def _sign(x: Any) -> Any:
    return dtype_of(x)(select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x))))


@implements(np.clip)
@func
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


@implements(np.heaviside)
@func
def _heaviside(x: Any, at_zero: Any) -> Any:
    return select(x > 0, 1.0, select(x < 0, 0.0, select(x == 0, at_zero, x)))


@implements(np.logaddexp)
@func
def _logaddexp(x: Any, y: Any) -> Any:
    return select(x == y, x + math.log(2.0), np.maximum(x, y) + np.log1p(np.exp(-abs(x * 1.0 - y))))


@implements(np.sinc)
@func
def _sinc(x: Any) -> Any:
    angle = math.pi * x
    return select(x == 0, 1.0, np.sin(angle) / angle)


@implements(np.fmod)
@func
def _fmod(x: Any, y: Any) -> Any:
    if dtype_of(x + y).is_float:
        return math.fmod(x, y)
    floored = x % y
    return select((floored != 0) & ((x < 0) != (y < 0)), floored - y, floored)


@implements(np.logical_and)
@func
def _logical_and(a: Any, b: Any) -> Any:
    return bool(a) & bool(b)


@implements(np.logical_or)
@func
def _logical_or(a: Any, b: Any) -> Any:
    return bool(a) | bool(b)


@implements(np.logical_xor)
@func
def _logical_xor(a: Any, b: Any) -> Any:
    return bool(a) ^ bool(b)


@implements(np.logical_not)
@func
def _logical_not(a: Any) -> Any:
    return a == 0


@implements(math.isclose)
@func
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = a * 1.0, b * 1.0
    gap = abs(a - b)
    near = gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return (a == b) | (math.isfinite(a) & math.isfinite(b) & near)


@implements(np.isclose)
@func
def _numpy_isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (a == b) | (np.isfinite(b) & (abs(a * 1.0 - b) <= atol + rtol * abs(b * 1.0)))


@implements(math.modf, np.modf)
@func
def _modf(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(select(np.isinf(x), 0.0, x - whole), x), whole


@implements(math.frexp, np.frexp)
@func
def _frexp(x: Any) -> Any:
    if x == 0 or not math.isfinite(x):
        return x, 0
    # The logarithm can round across a power of two, so the exponent may be one too high or too low.
    exponent = math.floor(math.log2(abs(x))) + 1
    size = abs(math.ldexp(x, -exponent))
    exponent += int(size >= 1) - int(size < 0.5)
    return math.ldexp(x, -exponent), exponent


@implements(math.ulp)
@func
def _ulp(x: Any) -> Any:
    size = abs(x)
    above = math.nextafter(size, math.inf)
    return size if math.isinf(size) else above - size if math.isfinite(above) else size - math.nextafter(size, 0.0)


@implements(math.dist)
@func
def _dist(p: Any, q: Any) -> Any:
    return math.hypot(*(a * 1.0 - b for a, b in zip(p, q, strict=True)))


@implements(math.gcd, np.gcd)
@func
def _gcd(a: Any, b: Any, *others: Any) -> Any:
    a, b = abs(a + 0 * b), abs(b + 0 * a)
    for other in others:
        a, b = _euclid(a, b), abs(other)
    return _euclid(a, b)


@func
def _euclid(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return a


@implements(math.lcm, np.lcm)
@func
def _lcm(a: Any, b: Any) -> Any:
    return abs(as_local(0) + a // max(math.gcd(a, b), 1)) * abs(b)


@implements(math.isqrt)
@func
def _isqrt(n: Any) -> Any:
    # Newton's method falls steadily from any start above the root.
    ensure(n >= 0, "isqrt() takes no negative number")
    square = u64(max(n, 0))
    root = u64(1) << ((65 - _clz(square)) >> 1)
    while root and square // root < root:
        root = (root + square // root) >> 1
    return int(root)


@implements(math.factorial)
@func
def _factorial(n: Any) -> Any:
    return math.perm(n, n)


@implements(math.perm)
@func
def _perm(n: Any, k: Any = None) -> Any:
    ensure(n >= 0 and (k is None or k >= 0), "factorial() and perm() take no negative numbers")
    product = 1
    for step in range(n if k is None else k):
        product *= n - step
    return product


@implements(math.comb)
@func
def _comb(n: Any, k: Any) -> Any:
    ensure(n >= 0 and k >= 0, "comb() takes no negative numbers")
    ways = int(0 <= k <= n)
    for step in range(1, min(k, n - k) + 1):
        shared = math.gcd(ways, step)  # Dividing first keeps every product within the result.
        ways = ways // shared * ((n - step + 1) // (step // shared))
    return ways


@func
def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    """Compute `pow(base, exponent, modulus)`, for an exponent that is not negative."""
    ensure(exponent >= 0 and modulus != 0, "in a kernel, pow() takes no negative exponent and no modulus of 0")
    size = u64(abs(modulus))
    result, factor = u64(1) % size, u64((as_local(0) + base) % abs(modulus))
    while exponent > 0:
        if exponent & 1:
            result = _modular_product(result, factor, size)
        factor = _modular_product(factor, factor, size)
        exponent >>= 1
    return result if dtype_of(modulus) == u64 else i64(result) + (modulus if modulus < 0 and result else 0)


@func
def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    remainder, low = _mul_hi(a, b), a * b
    if remainder == 0:
        return low % modulus
    for bit in range(63, -1, -1):
        doubled = remainder << 1 | low >> bit & 1
        remainder = doubled - modulus if remainder >> 63 or doubled >= modulus else doubled
    return remainder


@func
def nearest_multiple(n: Any, unit: Any) -> Any:
    """Round an integer to a multiple of an even unit, halves to the even multiple."""
    count, rest = divmod(n, unit)
    return (count + (rest + count % 2 > unit // 2)) * unit


@func
def as_local(literal: Any) -> Any:
    """Give an integer literal the type that a local would: a Python int, which is wide enough for sums."""
    local = literal
    return local  # noqa: RET504


@func
def sum_items(iterable: Any, start: Any) -> Any:
    """Compute `sum(iterable, start)` in order."""
    total = start
    for item in iterable:
        total = total + item
    return total


@func
def multiply_items(iterable: Any, start: Any) -> Any:
    """Compute `math.prod(iterable, start=start)` in order."""
    product = start
    for item in iterable:
        product = product * item
    return product


@func
def extreme_item(iterable: Any, better: Any) -> Any:
    """Compute `min(iterable)` or `max(iterable)`, by the function that chooses between two."""
    best, found = False, False  # A bool takes the type of whatever it merges with.
    for item in iterable:
        best, found = better(best, item) if found else item, True
    ensure(found, "an empty sequence has no least or greatest item")
    return best


@implements(np.argmax)
@method(View, "argmax")
@func
def _argmax(a: Any) -> Any:
    return _first_extreme(a, np.greater)


@implements(np.argmin)
@method(View, "argmin")
@func
def _argmin(a: Any) -> Any:
    return _first_extreme(a, np.less)


@func
def _first_extreme(view: Any, beats: Any) -> Any:
    ensure(view.size > 0, "an empty view has no least or greatest element")
    place, best = 0, view.dtype(0)
    for position, value in enumerate(view.flat):
        # As in NumPy, the first NaN wins.
        if position == 0 or beats(value, best) or (value != value and best == best):
            place, best = position, value
    return place


@method(Scalar, "bit_length")
@func
def _bit_length(n: Any) -> Any:
    return dtype_of(n).bits - int(_clz(abs(n)))


@method(Scalar, "bit_count")
@func
def _bit_count(n: Any) -> Any:
    return int(_popcount(abs(n)))


@func
def any_item(iterable: Any) -> Any:
    """Compute `any(iterable)`."""
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@func
def every_item(iterable: Any) -> Any:
    """Compute `all(iterable)`."""
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True
