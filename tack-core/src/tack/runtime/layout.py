"""Where an array's elements lie relative to its first, and which arrays share elements."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, as_dtype
from tack.ir.signature import SMALL, ArrayArgument

# One object for each set of facts, so that a warm check compares them by identity.
_array_argument = functools.cache(ArrayArgument)


class Layout:
    """An element type, a shape and strides in bytes. Get one from `layout_of`.

    Strides that move to no other element are made canonical, so views of the same elements have equal strides.
    """

    __slots__ = ("_facts", "contiguous", "dtype", "high", "low", "shape", "size", "steps", "strides", "whole_steps")

    def __init__(self, dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...] | None) -> None:
        itemsize = dtype.itemsize
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        packed = tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        moving = _moving_strides(shape, strides or packed)
        self.contiguous = not self.size or moving == _moving_strides(shape, packed)
        self.strides = packed if self.contiguous else moving
        #: The strides in elements, which are exact if `whole_steps`.
        self.steps = tuple(stride // itemsize for stride in self.strides)
        self.whole_steps = not any(stride % itemsize for stride in self.strides)
        reaches = [(extent - 1) * stride for extent, stride in zip(shape, self.strides, strict=True)]
        #: The offsets of the lowest byte, and of the byte after the highest.
        self.low = sum(reach for reach in reaches if reach < 0) if self.size else 0
        self.high = sum(reach for reach in reaches if reach > 0) + itemsize if self.size else 0
        unit_axes = [axis for axis, step in enumerate(self.steps) if step == 1 and not self.contiguous]
        distance = (self.high - self.low) // self.dtype.itemsize - 1
        small = max(self.size, distance, *self.shape) <= SMALL
        self._facts = dtype, len(shape), self.contiguous, max(unit_axes, default=None), small

    def facts(self, aligned: bool, element_shape: tuple[int, ...] = ()) -> ArrayArgument:
        """Return what a variant knows of an array with this layout."""
        return _array_argument(*self._facts, aligned, None, element_shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements would take if they were packed."""
        return self.size * self.dtype.itemsize

    @property
    def span(self) -> int:
        """The bytes from the lowest element to the end of the highest."""
        return self.high - self.low


def _moving_strides(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(stride if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True))


@functools.lru_cache(maxsize=1024)
def layout_of(dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...] | None = None) -> Layout:
    """Return the layout with these strides in bytes, or else in C order."""
    return Layout(dtype, shape, strides)


class _Memory:
    """Presents an address to NumPy. Arrays made from it keep the owner alive."""

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


def array_interface(layout: Layout, address: int, writable: bool) -> dict[str, Any]:
    """Describe memory in the terms of NumPy's array interface, and of CUDA's."""
    return {
        "version": 3,
        "shape": layout.shape,
        "typestr": layout.dtype.numpy_dtype.str,
        "strides": None if layout.contiguous else layout.strides,
        "data": (address, not writable),
    }


def numpy_over(layout: Layout, address: int, writable: bool = False, owner: object = None) -> NDArray[Any]:
    """Return a NumPy array of the memory at an address. Unless that is host memory, its elements must not be read."""
    # NumPy refuses a null address, which an empty array may have.
    return np.asarray(_Memory(array_interface(layout, address or 16, writable), owner))


@functools.lru_cache(maxsize=1024)
def share_elements(first: Layout, second: Layout, distance: int) -> bool:
    """Tell exactly whether two arrays have a byte in common, when the second starts `distance` bytes further on."""
    if not first.size or not second.size or first.high <= distance + second.low or distance + second.high <= first.low:
        return False
    # NumPy solves this from addresses and strides alone, so any address that keeps both spans positive will do.
    origin = 16 - min(first.low, distance + second.low)
    return bool(np.shares_memory(numpy_over(first, origin), numpy_over(second, origin + distance)))


@functools.lru_cache(maxsize=1024)
def overlaps_itself(layout: Layout) -> bool:
    """Tell exactly whether two indices of an array name the same bytes, as they do in a broadcast."""
    if layout.contiguous:
        return False
    # Two such indices first differ along some axis, and they can be shifted so that one of them is 0 up to there.
    for axis, (extent, stride) in enumerate(zip(layout.shape, layout.strides, strict=True)):
        first = layout_of(layout.dtype, layout.shape[axis + 1 :], layout.strides[axis + 1 :])
        others = layout_of(layout.dtype, (extent - 1, *first.shape), layout.strides[axis:])
        if share_elements(first, others, stride):
            return True
    return False


def repeats_elements(array: NDArray[Any]) -> bool:
    """Like `overlaps_itself`, for a NumPy array."""
    return _repeats_elements(array.dtype, array.shape, array.strides)


@functools.lru_cache(maxsize=1024)
def _repeats_elements(dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return overlaps_itself(layout_of(as_dtype(dtype), shape, strides))
