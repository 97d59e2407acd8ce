"""Functions of floats. Outside its domain each gives what C's does: NaN or an infinity, never an error."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.ir.table import declare_scalar
from tack.ir.table import uniform_overloads as over
from tack.ir.types import FLOATS, boolean, i32


def _through_f64(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compute in f64, so that the f32 meaning is as good as correctly rounded."""
    return lambda *values: type(values[0])(function(*map(np.float64, values)))


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except OverflowError:
        return math.copysign(math.inf, x)
    except ValueError:
        return math.copysign(math.inf, x) if x == 0 else math.nan


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


def _remainder(x: float, y: float) -> float:
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


declare_scalar("sqrt", "The square root, correctly rounded.", over(FLOATS, 1), meaning=np.sqrt, required=True)
declare_scalar("floor", "Round down, to a float.", over(FLOATS, 1), meaning=np.floor, required=True)
declare_scalar("ceil", "Round up, to a float.", over(FLOATS, 1), meaning=np.ceil)
declare_scalar("trunc", "Round towards zero, to a float.", over(FLOATS, 1), meaning=np.trunc)
declare_scalar("rint", "Round to the nearest whole float, halves to even.", over(FLOATS, 1), meaning=np.rint)
declare_scalar("copysign", "The magnitude of a with the sign of b.", over(FLOATS, 2), meaning=np.copysign)
declare_scalar("nextafter", "The float next to a, towards b.", over(FLOATS, 2), meaning=np.nextafter)
declare_scalar("fmod", "The exact remainder, with the sign of a.", over(FLOATS, 2), meaning=np.fmod)
declare_scalar("remainder", "The exact remainder nearest to zero.", over(FLOATS, 2), meaning=_through_f64(_remainder))
declare_scalar("ldexp", "a * 2**b", [((dtype, i32), dtype) for dtype in FLOATS], meaning=np.ldexp)

# A target whose `div` or `sqrt` is inexact lists these instead, and the expansions correct them.
_ESTIMATES: dict[str, tuple[str, Callable[..., Any]]] = {
    "reciprocal_estimate": ("1 / a", np.reciprocal),
    "rsqrt_estimate": ("1 / sqrt(a)", lambda a: 1 / np.sqrt(a)),
}
for _code, (_formula, _exact) in _ESTIMATES.items():
    declare_scalar(_code, f"About {_formula}.", over(FLOATS, 1), meaning=_through_f64(_exact), ulps=4)

for _code in ("isnan", "isinf", "isfinite", "signbit"):
    declare_scalar(_code, f"NumPy's {_code}.", over(FLOATS, 1, boolean), meaning=getattr(np, _code))

_WITHIN_FOUR_ULPS = {
    1: "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
    2: "atan2 hypot",
}
for _arity, _codes in _WITHIN_FOUR_ULPS.items():
    for _code in _codes.split():
        _meaning = _through_f64(getattr(np, _code))
        declare_scalar(_code, f"Python's math.{_code}.", over(FLOATS, _arity), meaning=_meaning, ulps=4)

for _code, _function in {"erf": math.erf, "erfc": math.erfc, "gamma": _gamma, "lgamma": _log_gamma}.items():
    declare_scalar(_code, f"Python's math.{_code}.", over(FLOATS, 1), meaning=_through_f64(_function), ulps=16)
