"""Moves elements between NumPy arrays and device memory."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Device
from tack.plugin.discovery import open_backend
from tack.runtime.ordering import in_order
from tack.runtime.view import HostView, View, host_bytes


def upload(view: View, array: NDArray[Any]) -> None:
    """Fill a view from an array of its shape and type. The view is contiguous, or has the array's gapless layout."""
    if view.host is not None:
        _assign(view.device, "upload", view.host, array)
        return
    source = HostView(array)
    if not _is_laid_out_alike(source, view):
        source = HostView(np.array(array, view.layout.dtype.numpy_dtype, order="C"))
    _copy(open_backend(view.device.type).upload, view, source)


def download(view: View, array: NDArray[Any]) -> None:
    """Fill an array from a view, on the same terms as `upload`. Nothing between the array's elements is touched."""
    if view.host is not None:
        _assign(view.device, "download", array, view.host)
        return
    target = HostView(array)
    if _is_laid_out_alike(target, view):
        _copy(open_backend(view.device.type).download, view, target)
    else:
        packed = np.empty(view.layout.shape, view.layout.dtype.numpy_dtype)
        download(view, packed)
        array[...] = packed


def _assign(device: Device, direction: str, destination: NDArray[Any], source: NDArray[Any]) -> None:
    device.synchronize()
    start = time.perf_counter()
    destination[...] = source
    if destination.size:
        open_backend(device.type).report_copy(device, direction, destination.nbytes, start)


def _is_laid_out_alike(host: HostView, view: View) -> bool:
    return host.regular and host.layout.strides == view.layout.strides


def _copy(method: Any, view: View, host: HostView) -> None:
    arguments = view.device, view.buffer, view.offset + view.layout.low, host_bytes(host)
    in_order(view.device, (view.peer,), method, arguments)
