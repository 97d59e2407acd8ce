"""The elements of arrays: their types, and the vectors and matrices that indexing gives in plain Python."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from tack.frontend.host_tensors import MOST_COMPONENTS, HostTensor, TensorType
from tack.ir import DType, as_dtype

ElementType: TypeAlias = DType | TensorType


def as_element_type(spelling: Any) -> ElementType:
    """Return the type of scalar, vector or matrix that a `dtype` argument spells."""
    if isinstance(spelling, types.FunctionType) and spelling.__module__ == TensorType.__module__:
        raise TypeError(f"tack.{spelling.__name__} is no type until it is called, as in tack.vec3() or tack.mat(2, 3)")
    return spelling if isinstance(spelling, TensorType) else as_dtype(spelling)


def element_type(scalar: DType, shape: tuple[int, ...]) -> ElementType:
    """Return the type of elements with a shape, which for scalars is empty."""
    return TensorType(scalar, shape) if shape else scalar


def parts_of(dtype: ElementType) -> tuple[DType, tuple[int, ...]]:
    """Undo `element_type`."""
    return (dtype.scalar, dtype.shape) if isinstance(dtype, TensorType) else (dtype, ())


def is_tensor(value: object) -> TypeGuard[HostTensor]:
    """Tell whether a value is one vector or matrix. NumPy passes their class on to results of any shape."""
    return isinstance(value, HostTensor) and value.ndim in (1, 2) and 0 < value.size <= MOST_COMPONENTS


def outer_shape(shape: tuple[int, ...], element_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the axes of some numbers that are left when the last ones make elements. One number fills an element."""
    rank = len(shape) - len(element_shape)
    if shape and shape[max(rank, 0) :] != element_shape:
        kind = "vectors" if len(element_shape) == 1 else "matrices"
        raise ValueError(f"data of shape {shape} cannot make {kind} of shape {element_shape}: its last axes must match")
    return shape[:rank]


class Element(HostTensor):
    """A copy of one element of an array, which behaves as it would in a kernel.

    `a[i].x = 1` changes the array. But after `v = a[i]`, neither `v` nor the array sees a change to the other. Python
    makes the same calls for both, so what tells them apart is whether the code that assigns has a name for the copy.
    """

    #: Writes the components back to the array. A part, such as a row, has its `_whole` instead.
    _store: Callable[[NDArray[Any]], None] | None = None
    _whole: Element | None = None

    @staticmethod
    def of(components: NDArray[Any], store: Callable[[NDArray[Any]], None]) -> Element:
        """Wrap a copy of an element's components. `store` writes them back."""
        element = components.view(Element)
        element.is_typed, element._store = True, store
        return element

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(part, Element) and np.may_share_memory(part, self):
            part.is_typed, part._whole = self.is_typed, self if self._whole is None else self._whole
        return part

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        whole = self if self._whole is None else self._whole
        if whole._store and not any(known is self or known is whole for known in _callers_values()):
            whole._store(np.asarray(whole))

    def __repr__(self) -> str:
        return repr(self.view(HostTensor))


def _callers_values() -> list[object]:
    """Return what the code that is assigning to a component has names for."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, HostTensor.__module__):
        frame = frame.f_back
    names = frame.f_locals
    return [*names.values(), *(frame.f_globals.get(name) for name in frame.f_code.co_names)]
