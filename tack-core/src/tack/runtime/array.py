"""`tack.Array`: elements that live on a device."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.frontend.host_tensors import HostTensor
from tack.ir import as_dtype
from tack.plugin import Device
from tack.runtime import devices, dlpack, operations
from tack.runtime.elements import Element, ElementType, as_element_type, element_type, outer_shape, parts_of
from tack.runtime.interop import ADAPTERS, view_of_array
from tack.runtime.layout import array_interface, layout_of
from tack.runtime.operators import Operators, run_operation
from tack.runtime.ordering import in_order
from tack.runtime.reshaping import as_shape, indexed, reshaped
from tack.runtime.sources import shape_of, source_of
from tack.runtime.view import View, allocate

# A large array prints this many elements at each end of an axis, and fetches no others.
_EDGE_ITEMS, _MOST_PRINTED = 3, 1000


class Array(Operators):
    """An array on a device, made by `tack.array`, `tack.zeros` and their like. Indexing it gives views.

    If its elements are vectors or matrices, their axes are not its own, but other libraries see them as its last.
    """

    __module__ = "tack"
    __slots__ = ("__weakref__", "_view")

    def __init__(self, view: View) -> None:
        if not isinstance(view, View):
            raise TypeError("make a tack.Array with tack.array(), tack.zeros() or another constructor")
        self._view = view

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return outer_shape(self._view.layout.shape, self._view.element_shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self._view.layout.nbytes

    @property
    def dtype(self) -> ElementType:
        """The type of the elements."""
        return element_type(self._view.layout.dtype, self._view.element_shape)

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self._view.device

    @property
    def flat(self) -> Flat:
        """The elements in C order, to be indexed by one integer."""
        return Flat(self)

    @property
    def T(self) -> Array:
        """A view with the axes in reverse order."""
        layout, rank = self._view.layout, self.ndim
        shape, strides = ((*each[:rank][::-1], *each[rank:]) for each in (layout.shape, layout.strides))
        return Array(self._view.rearranged(layout_of(layout.dtype, shape, strides), 0, self._view.element_shape))

    def numpy(self) -> NDArray[Any]:
        """Wait for queued work, and return a copy on the host."""
        return operations.to_numpy(self._view)

    def fill(self, value: Any) -> None:
        """Set every element to one value. A scalar fills every component of a vector or a matrix."""
        source = source_of(value, self._view.layout.dtype)
        if len(shape_of(source)) > len(self._view.element_shape):
            raise TypeError("fill() takes a scalar, or one vector or matrix; tack.copyto() takes an array")
        store(self._view, source)

    def copy(self) -> Array:
        """Return a contiguous copy on the same device."""
        return self._like(operations.duplicate(self._view))

    def astype(self, dtype: Any) -> Array:
        """Return a copy in another type. A float becomes an integer by truncating and saturating; NaN gives 0.

        A scalar type converts each component of vectors or matrices. Their own types take scalars from the last axes.
        """
        scalar, element_shape = parts_of(as_element_type(dtype))
        element_shape = element_shape or self._view.element_shape
        converted = allocate(self.device, layout_of(scalar, self._view.layout.shape))
        operations.assign(converted, self._view)
        return grouped(converted, element_shape)

    def reshape(self, *shape: Any) -> Array:
        """Return the elements in another shape, in which one length may be -1: as a view if possible, else a copy."""
        given = shape[0] if len(shape) == 1 else shape
        extents = as_shape(given, unknown=self.size)
        if math.prod(extents) != self.size:
            raise ValueError(f"an array of shape {self.shape} cannot take the shape {given}")
        layout = reshaped(self._view.layout, (*extents, *self._view.element_shape))
        return self._like(self._view.rearranged(layout)) if layout else self.copy().reshape(extents)

    def to_device(self, device: devices.DeviceLike) -> Array:
        """Return a copy on another device, or this very array if it is there already."""
        destination = devices.device_or_default(device)
        if destination is self.device:
            return self
        moved = allocate(destination, layout_of(self._view.layout.dtype, self._view.layout.shape))
        operations.assign(moved, self._view)
        return self._like(moved)

    def _like(self, components: View) -> Array:
        return Array(components.grouped(self._view.element_shape))

    # NumPy's functions of the same names call these. With no axis, each gives a Python number, or for an array of
    # vectors or matrices reduces every component apart, and gives one of those. Otherwise it gives an array.

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Return the sum of all elements, or along axes. Integers add in 64 bits, unless `dtype` is given."""
        if axis is None and out is None and not keepdims:
            return self._reduced(lambda view: operations.total(view, dtype and as_dtype(dtype)))
        return run_operation(np.sum, self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Return the mean of all elements, or along axes, added up in `dtype` if that is given."""
        if axis is None and out is None and not keepdims:
            return self._reduced(lambda view: operations.mean(view, dtype and as_dtype(dtype)))
        return run_operation(np.mean, self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def min(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Return the least of all elements, or along axes. It is NaN if any is NaN."""
        if axis is None and out is None and not keepdims:
            return self._reduced(lambda view: operations.extremes(view)[0])
        return run_operation(np.min, self, axis=axis, out=out, keepdims=keepdims)

    def max(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Return the greatest of all elements, or along axes. It is NaN if any is NaN."""
        if axis is None and out is None and not keepdims:
            return self._reduced(lambda view: operations.extremes(view)[1])
        return run_operation(np.max, self, axis=axis, out=out, keepdims=keepdims)

    def prod(self, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Return the product of all elements, or along axes. Integers multiply in 64 bits, unless `dtype` is given."""
        return self._by_graph(np.prod, axis, out, keepdims, dtype=dtype)

    def any(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Tell whether any element is other than zero, among all or along axes."""
        return self._by_graph(np.any, axis, out, keepdims)

    def all(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Tell whether every element is other than zero, among all or along axes."""
        return self._by_graph(np.all, axis, out, keepdims)

    def _by_graph(self, function: Callable[..., Any], axis: Any, out: Any, keepdims: bool, **options: Any) -> Any:
        result = run_operation(function, self, axis=axis, out=out, keepdims=keepdims, **options)
        if axis is not None or out is not None or keepdims:
            return result
        return result.numpy().view(HostTensor) if self._view.element_shape else result._only_element()

    def _reduced(self, reduce: Callable[[View], Any]) -> Any:
        view, shape = self._view, self._view.element_shape
        if not shape:
            return reduce(view)
        components = (view.rearranged(*indexed(view.layout, (..., *index))) for index in np.ndindex(shape))
        return np.reshape([reduce(component) for component in components], shape).view(HostTensor)

    def __getitem__(self, index: Any) -> Any:
        view, items = self._view, _items(index)
        if self._is_host_element(items):
            view.device.synchronize()
            components = view.host[items].copy()
        else:
            part = self._part(items)
            if len(part.layout.shape) > len(part.element_shape) or any(item is Ellipsis for item in items):
                return Array(part)
            components = operations.to_numpy(part)[()]
        return Element.of(components, functools.partial(self.__setitem__, items)) if view.element_shape else components

    def __setitem__(self, index: Any, value: Any) -> None:
        view, items = self._view, _items(index)
        source = source_of(value, view.layout.dtype)
        if self._is_host_element(items) and type(source) is np.ndarray and source.shape in ((), view.element_shape):
            view.device.synchronize()
            operations.require_writable(view)
            view.host[items] = operations.converted(source, view.layout.dtype)
        else:
            store(self._part(items), source)

    def _is_host_element(self, items: tuple[Any, ...]) -> bool:
        """Tell whether NumPy can do the indexing, which makes a loop in plain Python many times quicker."""
        is_whole = self._view.host is not None and len(items) == self.ndim
        return is_whole and all(type(item) is int or isinstance(item, np.integer) for item in items)

    def _part(self, items: tuple[Any, ...]) -> View:
        view = self._view
        layout, shift = indexed(view.layout, items, kept=len(view.element_shape))
        return view.rearranged(layout, shift, view.element_shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (
            map(self.__getitem__, range(len(self)))
            if self.ndim != 1 or self._view.element_shape
            else iter(self.numpy())
        )

    def __bool__(self) -> bool:
        return bool(self._only_element())

    def __int__(self) -> int:
        return int(self._only_element())

    def __float__(self) -> float:
        return float(self._only_element())

    def _only_element(self) -> Any:
        if self._view.layout.size != 1:
            raise ValueError(f"an array of shape {self._view.layout.shape} is not one number")
        return self.numpy().item()

    def __repr__(self) -> str:
        is_large, opening = self._view.layout.size > _MOST_PRINTED, "tack.Array("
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
        numbers = Array(self._view.grouped(()))
        corners = np.empty([min(extent, kept) for extent in numbers.shape], self.dtype.numpy_dtype)
        for index in itertools.product(*(ends if extent > kept else [slice(None)] for extent in numbers.shape)):
            corners[index] = numbers[index].numpy()
        return corners

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.numpy(), self.device, self._view.element_shape)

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
            layout = layout_of(self._view.layout.dtype, on_host.shape)
            return dlpack.export_array(layout, on_host.ctypes.data, True, on_host, dl_device, max_version)
        own_device = self.__dlpack_device__()
        if dl_device not in (None, own_device):
            raise BufferError(f"an array on {self.device} cannot be shared with DLPack's device {dl_device}")
        view = operations.duplicate(self._view) if copy else self._view
        _hand_over(view, stream)
        handle = self.device.export_handle(view.buffer)
        place = None if handle is None else (handle, view.offset)
        return dlpack.export_array(
            view.layout, view.address, view.writable, view.buffer, own_device, max_version, place
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = self._view
        if self.device.dlpack_type != dlpack.CUDA:
            raise AttributeError(f"an array on {self.device} has no __cuda_array_interface__")
        _hand_over(view, dlpack.NO_STREAM)
        address = view.address if self.size else 0
        return {**array_interface(view.layout, address, view.writable), "stream": self.device.stream}


class Flat:
    """An array's elements, numbered in C order."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __getitem__(self, position: int) -> Any:
        return self._array[self._index(position)]

    def __setitem__(self, position: int, value: Any) -> None:
        self._array[self._index(position)] = value

    def _index(self, position: int) -> tuple[Any, ...]:
        if not -len(self) <= operator.index(position) < len(self):
            raise IndexError(f"index {position} is out of bounds for {len(self)} elements")
        return np.unravel_index(int(position) % len(self), self._array.shape)


def grouped(view: View, element_shape: tuple[int, ...]) -> Array:
    """Return the array whose elements are a view's last axes, which must have their shape."""
    if len(view.layout.shape) < len(element_shape):
        raise ValueError(
            f"data of shape {view.layout.shape} has too few axes to make elements of shape {element_shape}"
        )
    outer_shape(view.layout.shape, element_shape)
    return Array(view.grouped(element_shape))


def store(target: View, source: View | NDArray[Any]) -> None:
    """Copy whole elements into a view, or one number into all their components."""
    outer_shape(shape_of(source), target.element_shape)
    operations.assign(target, source)


def _items(index: Any) -> tuple[Any, ...]:
    """Return an index as a tuple. An integer vector has an item for each axis, as it does in a kernel."""
    if isinstance(index, HostTensor) and index.ndim == 1:
        return tuple(index.tolist())
    return index if isinstance(index, tuple) else (index,)


def _hand_over(view: View, stream: int | None) -> None:
    """Let another library use a view from its stream, which is the default one if None."""
    device = view.device
    if device.stream is None:
        view.buffer.used_elsewhere = True
        device.synchronize()
        return
    stream = dlpack.default_stream(device.dlpack_type) if stream is None else stream
    if stream != device.stream:
        view.buffer.used_elsewhere = True
    needs_wait = stream not in (dlpack.NO_STREAM, device.stream)
    in_order(device, (view.peer,), lambda: device.make_stream_wait(stream) if needs_wait else None, ())


def _unpickle(elements: NDArray[Any], device: Device, element_shape: tuple[int, ...]) -> Array:
    view = allocate(device, layout_of(as_dtype(elements.dtype), elements.shape))
    operations.assign(view, elements)
    return Array(view.grouped(element_shape))


ADAPTERS[Array] = view_of_array
