"""How a program's generated code allocates blocks and takes views of them: as NumPy arrays, or on a device."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import axis_order, dense
from tack.graphs.tracing.guards import Script
from tack.graphs.tracing.recording import Output
from tack.plugin import Device
from tack.runtime.array import Array
from tack.runtime.view import HostView, allocate, host_bytes


class HostMemory:
    """Writes expressions for NumPy arrays, which a device that uses host memory takes as they are."""

    def __init__(self, script: Script) -> None:
        self._script = script

    def allocation(self, block: Block) -> str:
        """Write a new array for a block."""
        order = axis_order(len(block.pattern.shape), (block.pattern.strides,))
        is_plain = block.pattern == dense(block.pattern.shape)
        shape = block.pattern.shape if is_plain else block.pattern.along(order).shape
        made = self._script.call(np.empty, shape, self._script.constant(block.dtype.numpy_dtype))
        return made if is_plain else f"{made}.transpose({tuple(map(order.index, range(len(order))))})"

    def view(self, access: Access, whole: str) -> str:
        """Write some elements of a block, given the name of its array."""
        block, (offset, shape, strides) = access
        own, size = block.pattern, block.dtype.itemsize
        is_plain = own == dense(own.shape)
        if _is_whole(access):
            return whole
        if is_plain and access.pattern.size == own.size and access.pattern.layout().contiguous:
            return f"{whole}.reshape({shape})" if len(shape) != 1 else f"{whole}.ravel()"
        if 0 in shape:
            return self._script.call(np.empty, shape, self._script.constant(block.dtype.numpy_dtype))
        memory = whole if is_plain else self._script.call(_bytes_of, whole)
        start, steps = (offset - own.layout().low) * size, tuple(stride * size for stride in strides)
        return self._script.call(
            np.ndarray, shape, self._script.constant(block.dtype.numpy_dtype), memory, start, steps
        )

    def result(self, output: Output, whole: str) -> str:
        """Write a returned array or scalar."""
        view = self.view(output.access, whole)
        return (
            f"{view}[()]" if output.is_scalar else view if output.is_writable else self._script.call(_read_only, view)
        )


class DeviceMemory:
    """Writes expressions for views of a device's memory."""

    def __init__(self, script: Script, device: Device) -> None:
        self._script, self._device = script, device

    def allocation(self, block: Block) -> str:
        """Write new memory for a block."""
        constant = self._script.constant
        return self._script.call(allocate, constant(self._device), constant(block.pattern.layout(block.dtype)))

    def view(self, access: Access, whole: str) -> str:
        """Write some elements of a block, given the name of its view."""
        # Whether a later start is aligned depends on lengths, of which a new one must compile nothing.
        return self._rearranged(access, whole, "at_any_alignment" if access.pattern.offset else "rearranged")

    def result(self, output: Output, whole: str) -> str:
        """Write a returned array. A scalar stays on the device, as an array with no axes."""
        return self._script.call(Array, self._rearranged(output.access, whole, "rearranged"))

    def _rearranged(self, access: Access, whole: str, method: str) -> str:
        block, pattern = access
        layout = self._script.constant(pattern.layout(block.dtype))
        return whole if _is_whole(access) else f"{whole}.{method}({layout}, {pattern.offset * block.dtype.itemsize})"


def _is_whole(access: Access) -> bool:
    return access.pattern == access.block.pattern


def _bytes_of(array: NDArray[Any]) -> NDArray[Any]:
    """Return the memory from an array's lowest element to its highest, as an array that exports a buffer."""
    return array.T if array.flags.f_contiguous else host_bytes(HostView(array))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
