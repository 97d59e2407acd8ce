"""Reads and writes DLPack capsules."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numpy as np

from tack.ir import as_dtype
from tack.runtime.layout import Layout, layout_of, numpy_over

# DLPack's device types.
CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 10, 11, 13
HOST_MEMORY = (CPU, CUDA_HOST, ROCM_HOST)
VERSION = (1, 0)
#: The stream number by which a consumer says that it needs no ordering.
NO_STREAM = -1

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_READ_ONLY = 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("steps", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since those of `ctypes.pythonapi` are shared with every other library.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Imported(NamedTuple):
    """Another library's array. The capsule is never marked as used, so dropping it releases the memory."""

    address: int
    layout: Layout
    writable: bool
    capsule: object
    #: The part of `address` that the tensor gave as an offset. On some devices the rest is a handle, and no address.
    offset: int


def default_stream(device_type: int | None) -> int:
    """Return DLPack's number for the stream whose handle is 0."""
    return 1 if device_type == CUDA else 0


def import_array(producer: Any, stream: int | None) -> Imported:
    """Ask an object for its memory, ready for work queued on a stream."""
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:
        capsule = producer.__dlpack__(stream=stream)
    tensor, writable = _open(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"Tack has no type for DLPack's code {tensor.code} with {tensor.lanes} x {tensor.bits} bits")
    dtype = as_dtype(np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}"))
    axes = range(tensor.rank)
    strides = tuple(tensor.steps[axis] * dtype.itemsize for axis in axes) if tensor.steps else None
    layout = layout_of(dtype, tuple(tensor.shape[axis] for axis in axes), strides)
    return Imported((tensor.data or 0) + tensor.byte_offset, layout, writable, capsule, tensor.byte_offset)


def export_array(
    layout: Layout,
    address: int,
    writable: bool,
    owner: object,
    device: tuple[int, int],
    max_version: tuple[int, int] | None,
    place: tuple[int, int] | None = None,
) -> Any:
    """Return a capsule that keeps the owner alive. `place` is a handle and an offset, to give instead of the address.

    NumPy builds it without reading an element, and only its device is changed. So its deleter is C code, which a
    consumer may call from any thread, even while Python shuts down.
    """
    options: dict[str, Any] = {"max_version": max_version} if max_version else {}
    capsule = numpy_over(layout, address, writable, owner).__dlpack__(**options)
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_index = device
    if place:
        tensor.data, tensor.byte_offset = place
    if not layout.size:
        tensor.data, tensor.byte_offset = None, 0
    return capsule


def _open(capsule: object) -> tuple[_Tensor, bool]:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(address), True
    if name != b"dltensor_versioned" or _VersionedTensor.from_address(address).major != VERSION[0]:
        raise TypeError(f"__dlpack__ did not give an unused capsule of DLPack version {VERSION[0]} or earlier")
    versioned = _VersionedTensor.from_address(address)
    return versioned.tensor, not versioned.flags & _READ_ONLY
