"""Other layouts of the same elements, by NumPy's rules: indexing, reshaping and broadcasting."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tack.runtime.layout import Layout, layout_of


def as_shape(shape: Any, unknown: int | None = None) -> tuple[int, ...]:
    """Read a length or a sequence of lengths. One may be -1 if `unknown` gives their product."""
    try:
        extents = tuple(map(operator.index, shape if isinstance(shape, tuple | list) or np.ndim(shape) else [shape]))
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of integers, not {shape!r}") from None
    if unknown is not None and extents.count(-1) == 1 and 0 not in extents:
        known: int = math.prod(extents)
        extents = tuple(unknown // -known if extent == -1 else extent for extent in extents)
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a shape has no negative lengths, but this is {shape}")
    return extents


def indexed(layout: Layout, index: Any, kept: int = 0) -> tuple[Layout, int]:
    """Apply integers, slices, None and an ellipsis. Return the new layout, and how many bytes further on it starts.

    The last `kept` axes are out of the index's reach.
    """
    shape: list[int] = []
    strides: list[int] = []
    shift = 0
    axes = enumerate(zip(layout.shape, layout.strides, strict=True))
    items = _one_item_per_axis(index if isinstance(index, tuple) else (index,), len(layout.shape) - kept)
    for item in (*items, *[slice(None)] * kept):
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(item, slice):
            chosen = range(extent)[item]
            shape.append(len(chosen))
            strides.append(stride * chosen.step)
            shift += stride * chosen.start
        else:
            shift += stride * _position(item, axis, extent)
    return layout_of(layout.dtype, tuple(shape), tuple(strides)), shift


def _one_item_per_axis(items: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    given = sum(item is not None for item in items) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if given > rank:
        raise IndexError(f"the array has {rank} axes, but {given} were indexed")
    place = ellipses[0] if ellipses else len(items)
    return (*items[:place], *[slice(None)] * (rank - given), *items[place + 1 :])


def _position(item: Any, axis: int, extent: int) -> int:
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        kind = type(item).__name__
        raise TypeError(f"a tack.Array takes integers, slices, None and ... as indices, not {kind!r}; use its .numpy()")
    if not -extent <= item < extent:
        raise IndexError(f"index {item} is out of bounds for axis {axis} with length {extent}")
    return int(item) % extent


def reshaped(layout: Layout, shape: tuple[int, ...]) -> Layout | None:
    """Return the layout of the same elements in another shape, or None if strides cannot express it."""
    if layout.contiguous:
        return layout_of(layout.dtype, shape)
    [runs] = collapsed([layout])
    remaining = list(zip(runs.shape, runs.strides, strict=True))
    extent, stride = 1, 0
    strides = []
    for wanted in reversed(shape):
        if extent == 1 and remaining:
            extent, stride = remaining.pop()
        if extent % wanted:
            return None
        strides.append(stride)
        extent, stride = extent // wanted, stride * wanted
    return layout_of(layout.dtype, shape, tuple(reversed(strides)))


def collapsed(layouts: Sequence[Layout]) -> list[Layout]:
    """Merge axes as far as all these layouts of one shape allow. The order of elements stays, and so does one axis."""
    shape: list[int] = []
    strides: list[tuple[int, ...]] = []
    for extent, *inner in zip(layouts[0].shape, *(layout.strides for layout in layouts), strict=True):
        if shape and strides[-1] == tuple(stride * extent for stride in inner):
            shape[-1] *= extent
            strides[-1] = tuple(inner)
        elif extent != 1:
            shape.append(extent)
            strides.append(tuple(inner))
    return [
        layout_of(layout.dtype, tuple(shape or [1]), tuple(axis[number] for axis in strides) or None)
        for number, layout in enumerate(layouts)
    ]


@functools.lru_cache(maxsize=256)
def broadcast(layout: Layout, shape: tuple[int, ...]) -> Layout:
    """Return the layout that repeats elements to fill a shape."""
    padding = (1,) * (len(shape) - len(layout.shape))
    extents, strides = (*padding, *layout.shape), (*padding, *layout.strides)
    extra = len(extents) - len(shape)
    if any(extent not in (1, wanted) for extent, wanted in zip(extents, (1,) * extra + shape, strict=True)):
        raise ValueError(f"an array of shape {layout.shape} cannot be copied into one of shape {shape}")
    moving = tuple(0 if extent == 1 else stride for extent, stride in zip(extents, strides, strict=True))
    return layout_of(layout.dtype, shape, moving[extra:])
