"""NumPy's functions that are a few of its others, and so are traced as a user's would be."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tack.graphs.tracing.arrays import Traced, implements
from tack.graphs.tracing.operands import as_array, as_value


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = as_value(a), as_value(b)
    b = b * 1.0
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@implements(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return _isclose(a, b, rtol, atol, equal_nan).all()


@implements(np.nan_to_num)
def _nan_to_num(x: Traced, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    result = x.copy("K")
    if x.element.is_float:
        limits = np.finfo(x.dtype)
        for found, given, default in (
            (x != x, nan, 0),
            (x == np.inf, posinf, limits.max),
            (x == -np.inf, neginf, limits.min),
        ):
            result = np.where(found, x.dtype.type(default if given is None else given), result)
    return result[()]


@implements(np.sinc)
def _sinc(x: Traced) -> Any:
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = as_array(x)
    total = np.zeros_like(x)
    for coefficient in as_array(p):
        total = total * x + coefficient
    return total


@implements(np.real)
def _real(val: Traced) -> Traced:
    return val


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    first, second = as_array(a1), as_array(a2)
    return first.shape == second.shape and (first == second).all()


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = np.result_type(*map(as_value, choicelist), default)
    result = as_array(default).astype(dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, as_array(choice).astype(dtype), result)
    return result


def _extreme_of_numbers(extreme: Any, loser: float, a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    if not a.element.is_float:
        return extreme(a, axis, keepdims=keepdims)
    found = extreme(np.where(a == a, a, loser), axis, keepdims=keepdims)
    return np.where((a == a).any(axis, keepdims=keepdims), found, np.nan)[()]


implements(np.nanmin)(functools.partial(_extreme_of_numbers, np.min, np.inf))
implements(np.nanmax)(functools.partial(_extreme_of_numbers, np.max, -np.inf))
