"""`tack.Array`: elements that live on a device."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, as_dtype
from tack.plugin import Device
from tack.runtime import devices, dlpack, operations
from tack.runtime.interop import ADAPTERS
from tack.runtime.layout import array_interface, layout_of
from tack.runtime.ordering import in_order
from tack.runtime.reshaping import as_shape, indexed, reshaped
from tack.runtime.sources import source_of
from tack.runtime.view import View, allocate

# A large array prints this many elements at each end of an axis, and fetches no others.
_EDGE_ITEMS, _MOST_PRINTED = 3, 1000


class Array:
    """An array on a device, made by `tack.array`, `tack.zeros` and their like. Indexing it gives views."""

    __module__ = "tack"
    __slots__ = ("__weakref__", "_view")

    def __init__(self, view: View) -> None:
        if not isinstance(view, View):
            raise TypeError("make a tack.Array with tack.array(), tack.zeros() or another constructor")
        self._view = view

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.layout.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.layout.size

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self._view.layout.nbytes

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._view.layout.dtype

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self._view.device

    def numpy(self) -> NDArray[Any]:
        """Wait for queued work, and return a copy on the host."""
        return operations.to_numpy(self._view)

    def fill(self, value: Any) -> None:
        """Set every element to a scalar."""
        if np.ndim(value):
            raise TypeError("fill() takes a scalar; tack.copyto() takes an array")
        operations.assign(self._view, source_of(value, self.dtype))

    def copy(self) -> Array:
        """Return a contiguous copy on the same device."""
        return Array(operations.duplicate(self._view))

    def astype(self, dtype: Any) -> Array:
        """Return a copy in another type. A float becomes an integer by truncating and saturating; NaN gives 0."""
        return Array(operations.duplicate(self._view, as_dtype(dtype)))

    def reshape(self, *shape: Any) -> Array:
        """Return the elements in another shape, in which one length may be -1: as a view if possible, else a copy."""
        extents = as_shape(shape[0] if len(shape) == 1 else shape, unknown=self.size)
        layout = reshaped(self._view.layout, extents)
        return Array(self._view.rearranged(layout)) if layout else self.copy().reshape(extents)

    def to_device(self, device: devices.DeviceLike) -> Array:
        """Return a copy on another device, or this very array if it is there already."""
        destination = devices.device(device)
        if destination is self.device:
            return self
        moved = allocate(destination, layout_of(self.dtype, self.shape))
        operations.assign(moved, self._view)
        return Array(moved)

    # NumPy's functions of the same names call these with `axis`, `dtype` and `out`.

    def sum(self, axis: None = None, dtype: Any = None, out: None = None) -> Any:
        """Return the sum of all elements as a Python number. Integers add in 64 bits, unless `dtype` is given."""
        return operations.total(self._whole(axis, out), dtype and as_dtype(dtype))

    def mean(self, axis: None = None, dtype: Any = None, out: None = None) -> float:
        """Return the mean of all elements, added up in `dtype` if that is given."""
        return operations.mean(self._whole(axis, out), dtype and as_dtype(dtype))

    def min(self, axis: None = None, out: None = None) -> Any:
        """Return the least element as a Python number, or NaN if any is NaN."""
        return operations.extremes(self._whole(axis, out))[0]

    def max(self, axis: None = None, out: None = None) -> Any:
        """Return the greatest element as a Python number, or NaN if any is NaN."""
        return operations.extremes(self._whole(axis, out))[1]

    def _whole(self, axis: object, out: object) -> View:
        if axis is not None or out is not None:
            raise TypeError("a tack.Array reduces all its elements to one number; for an axis or out, use its .numpy()")
        return self._view

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        has_ellipsis = any(item is Ellipsis for item in (index if isinstance(index, tuple) else [index]))
        return Array(part) if part.layout.shape or has_ellipsis else operations.to_numpy(part)[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        operations.assign(self._part(index), source_of(value, self.dtype))

    def _part(self, index: Any) -> View:
        return self._view.rearranged(*indexed(self._view.layout, index))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._only_element())

    def __int__(self) -> int:
        return int(self._only_element())

    def __float__(self) -> float:
        return float(self._only_element())

    def _only_element(self) -> Any:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not one number")
        return self.numpy().item()

    def __repr__(self) -> str:
        is_large, opening = self.size > _MOST_PRINTED, "tack.Array("
        elements = np.array2string(
            self._corners() if is_large else self.numpy(),
            separator=", ",
            prefix=opening,
            threshold=0 if is_large else _MOST_PRINTED,
            edgeitems=_EDGE_ITEMS,
        )
        return f"{opening}{elements}, shape={self.shape}, dtype={self.dtype}, device='{self.device}')"

    def _corners(self) -> NDArray[Any]:
        """Return the ends of each axis, and one more element between them to make NumPy print its dots."""
        ends = [slice(_EDGE_ITEMS + 1), slice(-_EDGE_ITEMS, None)]
        kept = 2 * _EDGE_ITEMS + 1
        corners = np.empty([min(extent, kept) for extent in self.shape], self.dtype.numpy_dtype)
        for index in itertools.product(*(ends if extent > kept else [slice(None)] for extent in self.shape)):
            corners[index] = self[index].numpy()
        return corners

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.numpy(), self.device)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._view.host is not None:
            self.device.synchronize()
            return np.array(self._view.host.view(), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device.uses_host_memory:
            return dlpack.CPU, 0
        if self.device.dlpack_type is None:
            raise BufferError(f"other libraries cannot share the memory of {self.device}; use the array's .numpy()")
        return self.device.dlpack_type, self.device.index

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device == (dlpack.CPU, 0) and not self.device.uses_host_memory and copy is not False:
            on_host = self.numpy()
            layout = layout_of(self.dtype, self.shape)
            return dlpack.export_array(layout, on_host.ctypes.data, True, on_host, dl_device, max_version)
        own_device = self.__dlpack_device__()
        if dl_device not in (None, own_device):
            raise BufferError(f"an array on {self.device} cannot be shared with DLPack's device {dl_device}")
        view = operations.duplicate(self._view) if copy else self._view
        _hand_over(view, stream)
        return dlpack.export_array(view.layout, view.address, view.writable, view.buffer, own_device, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = self._view
        if self.device.dlpack_type != dlpack.CUDA:
            raise AttributeError(f"an array on {self.device} has no __cuda_array_interface__")
        _hand_over(view, dlpack.NO_STREAM)
        address = view.address if self.size else 0
        return {**array_interface(view.layout, address, view.writable), "stream": self.device.stream}


def _hand_over(view: View, stream: int | None) -> None:
    """Let another library use a view from its stream, which is the default one if None."""
    device = view.device
    if device.stream is None:
        device.synchronize()
        return
    stream = dlpack.default_stream(device.dlpack_type) if stream is None else stream
    if stream != device.stream:
        view.buffer.used_elsewhere = True
    needs_wait = stream not in (dlpack.NO_STREAM, device.stream)
    in_order(device, (view.peer,), lambda: device.make_stream_wait(stream) if needs_wait else None, ())


def _unpickle(elements: NDArray[Any], device: Device) -> Array:
    view = allocate(device, layout_of(as_dtype(elements.dtype), elements.shape))
    operations.assign(view, elements)
    return Array(view)


ADAPTERS[Array] = operator.attrgetter("_view")
