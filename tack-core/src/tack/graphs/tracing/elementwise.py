"""Ufuncs, and NumPy's other functions that go element by element."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tack.graphs.nodes import Constant
from tack.graphs.spellings import UFUNCS
from tack.graphs.tracing.arrays import Traced, implements, supported
from tack.graphs.tracing.creation import copied
from tack.graphs.tracing.masks import Selection, on_selections
from tack.graphs.tracing.numbers import on_host, pinned, plain
from tack.graphs.tracing.operands import (
    Value,
    as_array,
    as_value,
    common_type,
    compute,
    converted,
    deliver,
    ensure,
    require_target,
    type_of,
)
from tack.graphs.tracing.trace import refuse
from tack.ir import DType, boolean

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
#: The exponents that kernels turn into a few multiplications or a square root.
_EASY_EXPONENTS = (2, 3, 4, 0.5, -1, -2)
_NEGATIVE_POWER = "Integers to negative integer powers are not allowed."
_UNSET: Any = object()


@on_selections
def call_ufunc(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, dtype: Any = None, where: Any = True, casting: Any = "same_kind"
) -> Any:
    """Record a ufunc's call."""
    if ufunc is np.divmod and out is None:
        return tuple(call_ufunc(part, *inputs, dtype=dtype, where=where) for part in (np.floor_divide, np.remainder))
    if ufunc.__name__ not in UFUNCS or getattr(np, ufunc.__name__) is not ufunc:
        raise refuse(f"the ufunc '{ufunc.__name__}' is not supported in a graph", "write it as a tack.func")
    (out,) = out or (None,)
    if type(out) is Traced and out.is_scalar:
        out = None  # This is `total += x`, which on a scalar gives a new one.
    values = list(map(as_value, inputs))
    if ufunc in _COMPARISONS:
        values = [_comparable(*values), _comparable(*values[::-1])]
    *types, result_type = _loop(ufunc, tuple(map(type_of, values)), dtype and np.dtype(dtype), casting)
    if ufunc is np.power:
        result = _power(values[0], values[1], result_type)
    else:
        result = compute(ufunc.__name__, list(map(converted, values, types)), result_type)
    if where is not True:
        if out is None:
            raise refuse("'where' with no 'out' leaves elements undefined", "pass out=, or use np.where")
        require_target(out)
        result = select(where, deliver(result, np.empty_like(out), casting, broadcasts=True), out)
    return deliver(result, out, casting, broadcasts=True)


@implements("__call__")
@functools.wraps(call_ufunc)
def _call(ufunc: np.ufunc, *inputs: Any, **keywords: Any) -> Any:
    if ufunc is np.power and isinstance(exponent := inputs[1], Traced | Selection) and exponent.dtype.kind == "i":
        # A negative exponent is an error only among the elements that take part.
        if type(exponent) is Selection:
            exponent = Selection(select(exponent.mask.elements, exponent.values, 1), exponent.mask)
        elif "where" in keywords:
            exponent = select(keywords["where"], exponent, 1)
        inputs = inputs[0], exponent
    return call_ufunc(ufunc, *inputs, **keywords)


def _loop(ufunc: np.ufunc, types: tuple[Any, ...], dtype: Any, casting: Any) -> list[DType]:
    """Return the types of the operands and the result in the loop that NumPy would run."""
    *operands, result = _resolved(ufunc, dtype, casting, *types)
    return [supported(np.float32 if each == np.float16 else each) for each in operands] + [supported(result)]


@functools.lru_cache(maxsize=1024, typed=True)  # A dtype equals the Python type that it is the default for.
def _resolved(ufunc: np.ufunc, dtype: Any, casting: Any, *types: Any) -> tuple[Any, ...]:
    return ufunc.resolve_dtypes((*types, None), signature=(*[None] * len(types), dtype), casting=casting)


def _comparable(value: Value, other: Value) -> Value:
    """Give a type of its own to a Python int that the other side's cannot hold."""
    if type(plain(value)) is not int or type(other) is not Traced or not other.element.is_integer:
        return value
    if other.element.min <= value <= other.element.max:
        return value
    value = pinned(value)
    return np.array(value)[()] if -(2**63) <= value < 2**64 else np.float64(np.inf if value > 0 else -np.inf)


def _power(base: Value, exponent: Value, dtype: DType) -> Traced:
    raised, by = converted(base, dtype), converted(pinned(exponent), dtype)
    if isinstance(by, Constant):
        if dtype.is_signed and by.value < 0:
            raise ValueError(_NEGATIVE_POWER)
        if by.value in _EASY_EXPONENTS:
            return compute("raise_to", [raised], dtype, by.value.item())
    elif dtype.is_signed and exponent.element.is_signed:
        by = ensure(call_ufunc(np.greater_equal, by, 0), by, _NEGATIVE_POWER)
    return compute("power", [raised, by], dtype)


@implements("outer")
def _outer(ufunc: np.ufunc, first: Any, second: Any, **keywords: Any) -> Any:
    first, second = as_array(first), as_array(second)
    return call_ufunc(ufunc, first[(..., *[None] * second.ndim)], second, **keywords)


@implements(np.where)
@on_selections
def select(condition: Any, x: Any = _UNSET, y: Any = _UNSET, /) -> Traced:
    """Record `np.where`."""
    if y is _UNSET:
        raise refuse("np.where with one argument gives arrays whose length depends on the data", "use the mask itself")
    x, y = as_value(x), as_value(y)
    dtype = common_type(x, y)
    if dtype.is_integer:
        # Here NumPy has a rule of its own for a Python int that does not fit.
        x, y = (
            each if type(each) is Traced else on_host(lambda n: np.where(True, n, dtype(0))[()], each)
            for each in (x, y)
        )
    result = compute(
        "where", [converted(as_value(condition), boolean), converted(x, dtype), converted(y, dtype)], dtype
    )
    result.is_scalar = False
    return result


@implements(np.clip)
@on_selections
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Traced:
    array = as_array(a)
    low, high = (first if second is None else second for first, second in ((a_min, min), (a_max, max)))
    if array.element.is_integer:
        # NumPy ignores a Python int that no element could pass.
        low = None if type(plain(low)) is int and low <= array.element.min else low
        high = None if type(plain(high)) is int and high >= array.element.max else high
    bounds = [(op, as_value(bound)) for op, bound in (("maximum", low), ("minimum", high)) if bound is not None]
    dtype = common_type(array, *(bound for _, bound in bounds))
    result = compute("copy", [converted(array, dtype)], dtype)
    for op, bound in bounds:
        result = compute(op, [result, converted(bound, dtype)], dtype)
    return deliver(result, out, broadcasts=True)


@implements(np.astype)
def _astype(array: Traced, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True) -> Traced:
    if not np.can_cast(array.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data from {array.dtype!r} to {np.dtype(dtype)!r} by the rule {casting!r}")
    if not copy and array.dtype == np.dtype(dtype) and order == "K":
        return array
    result = copied(array, order, dtype)
    result.is_scalar = array.is_scalar
    return result


@implements(np.round, np.around)
@on_selections
def _round(a: Traced, decimals: int = 0, out: Any = None) -> Traced:
    decimals = pinned(decimals)
    if a.element.is_integer and decimals >= 0:
        return deliver(+a, out)
    there, back = (np.multiply, np.divide) if decimals >= 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    result: Any = back(np.rint(there(a, scale)), scale) if decimals else np.rint(a)
    return deliver(result.astype(a.dtype), out)


@implements(np.result_type)
def _result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    return np.result_type(*(each.dtype if type(each) is Traced else plain(each) for each in arrays_and_dtypes))
