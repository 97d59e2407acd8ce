"""`tack.constant`, and `tack.device_class`: the marks by which Python values tell the compiler how to take them."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from tack.frontend.host_tensors import HostTensor, TensorType
from tack.ir import NUMBERS, DType, as_dtype

Class = TypeVar("Class", bound=type)


class TypedNumber:
    """An ordinary Python number that has the type `scalar` in a kernel."""

    __slots__ = ()
    scalar: DType

    def __reduce__(self) -> tuple[Any, ...]:
        return constant, (+self, self.scalar)  # type: ignore[operator]  # Each subclass is a number.


# A class for each type, so that whatever tells numbers apart by their class tells these apart too.
_NUMBER_CLASSES = {
    dtype: type(f"{dtype}_constant", (TypedNumber, float if dtype.is_float else int), {"scalar": dtype})
    for dtype in NUMBERS
}


def constant(value: Any, dtype: Any = None) -> Any:
    """Give a number, a vector or a matrix the type that it has in kernels. On the host a number stays an ordinary one.

    Without a type, a NumPy value keeps its own, and Python's numbers act as literals do.
    """
    array = np.array(value)
    if array.ndim > 2 or array.dtype.kind not in "biuf" or not array.size:
        raise TypeError(f"a constant is a number, a vector or a matrix, not {value!r}")
    if isinstance(dtype, TensorType):
        array, dtype = np.broadcast_to(array, dtype.shape), dtype.scalar
    elif dtype is None and isinstance(value, np.ndarray | np.generic):
        dtype = value.compiled_form[0] if isinstance(value, HostTensor) else value.dtype
    scalar = None if dtype is None else as_dtype(dtype)
    if (
        scalar
        and scalar.is_integer
        and not all(scalar.min <= number <= scalar.max for number in array.ravel().tolist())
    ):
        raise ValueError(f"{scalar} cannot hold {value!r}")
    if array.ndim == 0:
        return value if scalar is None else _NUMBER_CLASSES.get(scalar, bool)(array.item())
    tensor = array.astype(scalar.numpy_dtype if scalar else array.dtype).view(HostTensor)
    tensor.is_typed = scalar is not None
    tensor.flags.writeable = False
    return tensor


def device_class(cls: Class) -> Class:
    """Let kernels take instances of a class, and of its subclasses.

    An instance's numbers and arrays are read at each call. The class's own numbers compile in.
    """
    if not isinstance(cls, type):
        raise TypeError(f"device_class decorates a class, not a {type(cls).__name__}")
    cls.__tack_device_class__ = True  # type: ignore[attr-defined]
    return cls


def is_device_object(value: object) -> bool:
    """Tell whether a value is an instance of a device class."""
    return hasattr(type(value), "__tack_device_class__")
