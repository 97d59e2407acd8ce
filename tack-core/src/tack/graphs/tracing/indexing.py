"""Reading and assigning by integers, slices and masks."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tack.graphs.patterns import Pattern, pattern_of
from tack.graphs.tracing.arrays import Traced, implements
from tack.graphs.tracing.masks import Mask, Selection, store_under
from tack.graphs.tracing.numbers import pinned
from tack.graphs.tracing.operands import as_array, as_value, compute, require_target, store
from tack.graphs.tracing.trace import refuse
from tack.runtime.reshaping import indexed

_WHOLE = (None, None, None)


@implements(operator.getitem)
def _get(array: Traced, index: Any) -> Traced | Selection:
    items = _items(index)
    if any(type(item) is Traced for item in items):
        view, mask = _masked(array, items)
        return Selection(view.copy("K"), mask)
    view = array.viewed(_indexed(array.pattern, items))
    # An integer for every axis gives a scalar, which keeps its value when the array changes.
    return view if view.shape or any(item is ... for item in items) else compute("copy", [view], view.element)


@implements(operator.setitem)
def _set(array: Traced, index: Any, value: Any) -> None:
    require_target(array)
    items = _items(index)
    if any(type(item) is Traced for item in items):
        view, mask = _masked(array, items)
        store_under(mask, view, value)
    elif type(value) in (list, tuple) and not any(type(each) is Traced for each in value):
        store(array.viewed(_indexed(array.pattern, items)), as_value(np.array(value, array.dtype)))
    else:
        store(array.viewed(_indexed(array.pattern, items)), as_value(value))


def _items(index: Any) -> tuple[Any, ...]:
    """Read an index: ints, None, an ellipsis, masks, and for each slice its three bounds, which can be hashed."""
    return tuple(map(_item, index if isinstance(index, tuple) else (index,)))


def _item(item: Any) -> Any:
    item = pinned(item)
    if item is None or item is ... or type(item) is int:
        return item
    if type(item) is slice:
        return tuple([None if bound is None else operator.index(bound) for bound in (item.start, item.stop, item.step)])
    value = as_value(item)
    if value.__class__ is float or value.dtype.kind == "f":
        raise IndexError("only integers, slices, an ellipsis, None and integer or boolean arrays are valid indices")
    if type(value) is not Traced and value.dtype.kind != "b":
        return int(value)
    if value.dtype.kind != "b" or type(value) is not Traced:
        raise refuse(
            "a graph indexes by Python's integers, slices and masks, but not by traced data or an array of indices",
            "gather with tack.algorithms.gather, or in a tack.kernel",
        )
    return value


@functools.lru_cache(maxsize=1024)
def _indexed(pattern: Pattern, items: tuple[Any, ...]) -> Pattern:
    layout, shift = indexed(pattern.layout(), tuple(slice(*item) if type(item) is tuple else item for item in items))
    return pattern_of(pattern.offset + shift, layout.shape, layout.strides)


def _masked(array: Traced, items: tuple[Any, ...]) -> tuple[Traced, Mask]:
    """Apply all of an index but its mask. Return that view, and the mask."""
    place, *others = (place for place, item in enumerate(items) if type(item) is Traced)
    advanced = [place for place, item in enumerate(items) if type(item) in (Traced, int)]
    if others or advanced[-1] - advanced[0] >= len(advanced):
        raise refuse("a graph takes one mask in an index, and integers only next to it", "index in two steps")
    given, before, after = items[place], items[:place], items[place + 1 :]
    view = array.viewed(_indexed(array.pattern, (*before, *[_WHOLE] * given.ndim, *after)))
    if any(item is ... for item in before):
        first = view.ndim - given.ndim - sum(type(item) is not int for item in after)
    else:
        first = sum(type(item) is not int for item in before)
    if view.shape[first : first + given.ndim] != given.shape:
        raise IndexError(f"a boolean index of shape {given.shape} does not match an array of shape {array.shape}")
    return view, Mask(given, given[(*[None] * first, ..., *[None] * (view.ndim - first - given.ndim))])


@implements(np.copyto)
def _copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    require_target(dst)
    source = as_value(src)
    if not np.can_cast(
        np.result_type(dst, source) if source.__class__ in (int, float) else source.dtype, dst.dtype, casting
    ):
        raise TypeError(f"Cannot cast the source to {dst.dtype!r} according to the rule {casting!r}")
    converted: Any = np.empty_like(dst)
    store(converted, source)
    store(dst, converted if where is True else np.where(where, converted, dst))


@implements(np.putmask)
def _put_mask(a: Any, mask: Any, values: Any) -> None:
    require_target(a)
    if np.shape(values) not in ((), a.shape):
        raise refuse("in a graph, np.putmask takes a scalar or values of the array's shape")
    _copy_to(a, values, "safe", as_array(mask).reshape(a.shape))


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    require_target(a)
    if a.ndim != 2:
        raise refuse("in a graph, np.fill_diagonal takes a matrix")
    store(a.viewed(np.diagonal(a).pattern), as_value(val))  # type: ignore[attr-defined]
