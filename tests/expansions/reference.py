"""True values of the approximate ops, and distances from them."""

import mpmath
import numpy as np

from tack.ir import OPS, f32

_NOT_IN_NUMPY = ("erf", "erfc", "gamma", "lgamma")
_IN_MPMATH = {
    "lgamma": lambda x: mpmath.loggamma(x).real,
    "exp2": lambda x: 2**x,
    "log2": lambda x: mpmath.log(x, 2),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "pow": mpmath.power,
    "reciprocal_estimate": lambda x: 1 / x,
    "rsqrt_estimate": lambda x: 1 / mpmath.sqrt(x),
}
_IN_NUMPY = {"reciprocal_estimate": np.reciprocal, "rsqrt_estimate": lambda x: 1 / np.sqrt(x)}


def needs_mpmath(code, dtype):
    """Tell whether no wider float is exact enough. Python's lgamma is not even good for f32, near its zeros."""
    if dtype is f32:
        return code == "lgamma"
    return code in _NOT_IN_NUMPY or np.finfo(np.longdouble).nmant < 63


def _in_wider_float(code, dtype, operands):
    wide = np.float64 if dtype is f32 else np.longdouble
    if code in _NOT_IN_NUMPY:
        return np.vectorize(OPS[code].meaning, [np.float64])(operands[0].astype(np.float64)).astype(wide)
    values = (_IN_NUMPY.get(code) or getattr(np, code))(*(operand.astype(wide) for operand in operands))
    # In long double, glibc has pow(-inf, -2**63) wrong.
    return np.where(np.isinf(operands[0]), np.power(*operands), values) if code == "pow" else values


def _refine(code, operands, rounded, excess):
    """Correct values in place. mpmath has no signed zeros and no overflow, so those stay as they are."""
    function = _IN_MPMATH.get(code) or getattr(mpmath, code)
    ordinary = np.isfinite([rounded, *operands]).all(axis=0) & np.all(operands, axis=0)
    ordinary &= ((rounded != 0) | (code == "lgamma")) & ((np.abs(operands[0]) < 30) | (code != "erfc"))
    with mpmath.workprec(130):
        for index in np.flatnonzero(ordinary):
            true = function(*(mpmath.mpf(float(operand[index])) for operand in operands))
            rounded[index] = float(true)
            excess[index] = (true - float(rounded[index])) / float(_ulp(rounded[index]))


def _ulp(values):
    return np.spacing(np.minimum(np.abs(values), np.nextafter(np.finfo(values.dtype).max, 0)))


def errors_in_ulps(code, dtype, operands, results):
    """Return each result's error. It is infinite for a wrong sign, even of zero, and a wrong NaN or infinity."""
    with np.errstate(all="ignore"):
        truth = _in_wider_float(code, dtype, operands)
        rounded = truth.astype(dtype.numpy_dtype)
        excess = ((truth - rounded) / _ulp(rounded)).astype(np.float64)
        if needs_mpmath(code, dtype):
            _refine(code, operands, rounded, excess)
        errors = np.abs((results - rounded) / _ulp(rounded) - excess)
    errors[np.isinf(results) & (results == rounded)] = 0
    errors[np.isnan(errors) | (np.signbit(results) != np.signbit(rounded))] = np.inf
    errors[np.isnan(results) & np.isnan(rounded)] = 0
    return errors
