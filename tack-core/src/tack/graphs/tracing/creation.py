"""NumPy's functions that make an array: empty, filled or copied."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.graphs.patterns import Shape, axis_order, dense
from tack.graphs.tracing.arrays import Traced, dispatch, implements, supported
from tack.graphs.tracing.operands import as_array, as_value, common_type, is_traced, new_array, store
from tack.runtime.reshaping import as_shape


def order_of(order: str, shape: Shape, model: Traced | None = None) -> Shape:
    """Return the axes of a new array from outermost to innermost."""
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    axes = tuple(range(len(shape)))
    if model is not None and model.ndim == len(shape) and order in ("A", "K"):
        is_fortran = model.pattern.strides == dense(model.shape, axes[::-1]).strides
        return axis_order(len(shape), (model.pattern.strides,)) if order == "K" or is_fortran else axes
    return axes[::-1] if order == "F" else axes


@implements(np.empty, np.ndarray)
def _empty(shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    extents = as_shape(shape)
    return new_array(supported(dtype), dense(extents, order_of(order, extents)))


@implements(np.empty_like)
def _empty_like(a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None) -> Traced:
    model = as_array(a)
    extents = model.shape if shape is None else as_shape(shape)
    return new_array(
        model.element if dtype is None else supported(dtype), dense(extents, order_of(order, extents, model))
    )


def _filled(array: Traced, value: Any) -> Traced:
    store(array, as_value(value))
    return array


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Traced:
    value = as_value(fill_value)
    return _filled(_empty(shape, common_type(value) if dtype is None else dtype, order), value)


@implements(np.full_like)
def _full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Traced:
    return _filled(_empty_like(a, dtype, order, subok, shape), fill_value)


def _fills(function: object, make: Callable[..., Traced], value: int) -> None:
    implements(function)(functools.wraps(make)(lambda *args, **kwargs: _filled(make(*args, **kwargs), value)))


_fills(np.zeros, _empty, 0)
_fills(np.ones, _empty, 1)
_fills(np.zeros_like, _empty_like, 0)
_fills(np.ones_like, _empty_like, 1)


def copied(array: Traced, order: str = "K", dtype: Any = None) -> Traced:
    """Record a copy, in an order of axes and a type."""
    return _filled(_empty_like(array, dtype, order), array)


implements(np.copy)(lambda a, order="K": copied(a, order))


@implements(np.array)
def _array(object: Any, dtype: Any = None, *, copy: bool | None = True, order: str | None = "K") -> Traced:
    array, order = as_array(object), order or "K"
    axes = order_of(order, array.shape, array)
    is_ordered = order in ("A", "K") or array.pattern.strides == dense(array.shape, axes).strides
    if not copy and is_ordered and not array.is_scalar and (dtype is None or array.dtype == np.dtype(dtype)):
        return array
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return copied(array, order, dtype)


@implements(np.asarray, np.asanyarray)
def _as_array(a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None) -> Traced:
    return _array(a, dtype, copy=copy, order=order)


implements(np.ascontiguousarray)(lambda a, dtype=None: np.atleast_1d(_as_array(a, dtype, "C")))


implements(np.eye)(lambda *args, **kwargs: copied(as_array(np.eye(*args, **kwargs))))
implements(np.identity)(lambda *args, **kwargs: copied(as_array(np.identity(*args, **kwargs))))

#: These always give a traced array, since it may be written. Those that convert do so only for traced data.
_MAKERS = (
    np.empty,
    np.zeros,
    np.ones,
    np.full,
    np.empty_like,
    np.zeros_like,
    np.ones_like,
    np.full_like,
    np.eye,
    np.identity,
)
_CONVERTERS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)


def substitute_for(function: object) -> Callable[..., Any] | None:
    """Return what a graph calls in place of a NumPy function that no protocol covers, or None for any other."""
    if any(function is each for each in _MAKERS):
        return functools.partial(dispatch, function)
    if not any(function is each for each in _CONVERTERS):
        return None

    def convert(data: Any, *args: Any, **kwargs: Any) -> Any:
        make: Any = functools.partial(dispatch, function) if is_traced(data) else function
        return make(data, *args, **kwargs)

    return convert
