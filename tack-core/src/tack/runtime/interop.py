"""Turns other libraries' arrays into NumPy arrays or views of device memory, with no copy."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, as_dtype
from tack.plugin import Device
from tack.runtime import dlpack
from tack.runtime.devices import usable_devices
from tack.runtime.layout import layout_of, numpy_over
from tack.runtime.view import Peer, View, adopt, unknown_peer

#: Takes an array. What it gives is valid for as long as the caller holds that array.
Adapter: TypeAlias = Callable[[Any], NDArray[Any] | View]

#: The adapter of `tack.Array`. A warm check reads the attribute itself, which saves a call for each array.
view_of_array: Adapter = operator.attrgetter("_view")
#: The adapters of types that are known in advance.
ADAPTERS: dict[type, Adapter] = {View: lambda view: view}


def adapter_of(value: object) -> Adapter | None:
    """Return the adapter for an array's type, or None if it is not an array."""
    kind = type(value)
    if kind in ADAPTERS:
        return ADAPTERS[kind]
    if isinstance(value, np.ndarray):
        return _refuse_mask if is_a(value, "numpy.ma", "MaskedArray") else np.asarray
    if is_a(value, "torch", "Tensor"):
        return _from_torch
    if is_a(value, "cupy", "ndarray"):
        return _from_cupy
    if hasattr(kind, "__dlpack__"):
        return share
    return share if hasattr(value, "__cuda_array_interface__") else None


def is_a(value: object, module: str, name: str) -> bool:
    """Test against a library's class without importing it: no instance exists until someone else has."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _refuse_mask(array: object) -> View:
    raise TypeError("a kernel would ignore the mask of a masked array; pass its .filled() or its .data")


def share(array: Any) -> NDArray[Any] | View:
    """Return another library's array in a form that keeps its memory alive, by DLPack or CUDA's array interface."""
    if not hasattr(array, "__dlpack__"):
        return _from_cuda_interface(array)
    if is_a(array, "torch", "Tensor"):
        _check_tensor(array)
    device_type, index = map(int, array.__dlpack_device__())
    if device_type in dlpack.HOST_MEMORY:
        address, layout, writable, capsule, _ = dlpack.import_array(array, None)
        return numpy_over(layout, address, writable, capsule)
    device = _device_at(device_type, index)
    address, layout, writable, capsule, offset = dlpack.import_array(array, device.stream)
    if layout.size and (whole := device.adopt_handle(address - offset, capsule)):
        if not 0 <= offset + layout.low <= whole.size - layout.span or offset % layout.dtype.itemsize:
            raise ValueError("the array's elements do not lie, aligned, inside the buffer that it names")
        return View(device, whole, offset, layout, writable, _peer_of(array))
    return adopt(device, address, layout, capsule, writable, _peer_of(array))


def _peer_of(array: Any) -> Peer:
    if is_a(array, "torch", "Tensor"):
        return _torch_queue if getattr(array, "is_mps", False) else _torch_stream
    return _cupy_stream if is_a(array, "cupy", "ndarray") else unknown_peer


def _devices_sharing(device_type: int) -> Iterator[Device]:
    wanted = dlpack.CUDA if device_type == dlpack.CUDA_MANAGED else device_type
    return (device for device in usable_devices() if device.dlpack_type == wanted)


@functools.cache
def _device_at(device_type: int, index: int) -> Device:
    for device in _devices_sharing(device_type):
        if device.index == index:
            return device
    raise ValueError(f"no usable backend shares the memory of DLPack device {device_type, index}; run `tack devices`")


def _from_cuda_interface(array: Any) -> View:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        _refuse_mask(array)
    address, read_only = interface["data"]
    strides = interface.get("strides")
    layout = layout_of(as_dtype(np.dtype(interface["typestr"])), tuple(interface["shape"]), strides and tuple(strides))
    stream = interface.get("stream")
    # This interface does not name the device, so offer the address to each until one owns it.
    refusal = ValueError("no usable backend shares CUDA memory; run `tack devices`")
    for device in _devices_sharing(dlpack.CUDA):
        try:
            return adopt(device, address, layout, array, not read_only, lambda device: stream)
        except ValueError as error:
            refusal = error
    raise refusal


# DLPack costs several launches' worth of time, so PyTorch's and CuPy's arrays are read directly and their views are
# remembered. Such a view owns nothing: both allocators reuse memory in the order of the stream that a launch joins.


@functools.lru_cache(maxsize=1024)
def _borrowed(
    peer: Peer, index: int, address: int, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]
) -> View:
    if peer is _torch_stream:
        element, is_rocm = _torch_dtype(dtype), sys.modules["torch"].version.hip
        strides = tuple(step * element.itemsize for step in strides)
    else:
        element, is_rocm = as_dtype(dtype), sys.modules["cupy"].cuda.runtime.is_hip
    device = _device_at(dlpack.ROCM if is_rocm else dlpack.CUDA, index)
    return adopt(device, address, layout_of(element, tuple(shape), strides), None, True, peer)


def _from_torch(tensor: Any) -> NDArray[Any] | View:
    _check_tensor(tensor)
    if tensor.is_cuda:
        index = tensor.get_device()
        return _borrowed(_torch_stream, index, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
    return tensor.numpy() if tensor.is_cpu else share(tensor)


def _check_tensor(tensor: Any) -> None:
    if tensor.requires_grad:
        raise ValueError("a kernel records no gradient, so it refuses a tensor that requires one; pass its .detach()")
    if tensor.is_neg():
        raise ValueError("the tensor's memory holds the negatives of its values; pass its .resolve_neg()")


def _torch_dtype(dtype: object) -> DType:
    name = str(dtype).removeprefix("torch.")
    if name not in np.sctypeDict:
        raise TypeError(f"Tack has no type for {dtype}")
    return as_dtype(np.dtype(name))


@functools.cache
def _torch_stream_reader() -> Callable[[int], int]:
    torch = sys.modules["torch"]
    # PyTorch's own compiler uses the private function, which is many times quicker than the public one.
    quick = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return quick or (lambda index: torch.cuda.current_stream(index).cuda_stream)


def _torch_stream(device: Device) -> int:
    return _torch_stream_reader()(device.index) or dlpack.default_stream(device.dlpack_type)


def _torch_queue(device: Device) -> None:
    """On a Mac, PyTorch's queue is no stream that another can follow, so each side finishes before the other starts."""
    sys.modules["torch"].mps.synchronize()


def _from_cupy(array: Any) -> View:
    memory = array.data
    return _borrowed(_cupy_stream, memory.device_id, memory.ptr, array.dtype, array.shape, array.strides)


def _cupy_stream(device: Device) -> int:
    return sys.modules["cupy"].cuda.get_current_stream(device.index).ptr or dlpack.default_stream(device.dlpack_type)
