"""The one form in which the runtime handles an array, whichever library it came from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tack.ir import as_dtype
from tack.ir.signature import ALIGNMENT
from tack.plugin import Buffer, Device
from tack.runtime.layout import Layout, layout_of, numpy_over

#: Stands for whoever else uses some device memory. It gives the stream on which they now queue work, or None if that
#: cannot be known, in which case a launch finishes before it returns.
Peer: TypeAlias = Callable[[Device], int | None]


def unknown_peer(device: Device) -> None:
    """The peer of memory that anyone may touch as soon as a call has returned."""


class View:
    """Elements in a device's buffer. It never changes, so all that a launch needs of it is computed once.

    If the elements are vectors or matrices, the layout is that of their components, and ends with `element_shape`.
    """

    __slots__ = (
        *("address", "argument", "buffer", "device", "element_shape", "end", "host", "layout"),
        *("peer", "pointer", "start", "writable"),
    )

    def __init__(
        self,
        device: Device,
        buffer: Buffer,
        offset: int,
        layout: Layout,
        writable: bool = True,
        peer: Peer | None = None,
        element_shape: tuple[int, ...] = (),
    ) -> None:
        self.device = device
        self.buffer = buffer
        self.layout = layout
        self.writable = writable
        self.peer = peer
        self.element_shape = element_shape
        self.address = address = buffer.address + offset
        self.start, self.end = address + layout.low, address + layout.high
        self.pointer = buffer.pointer(offset)
        self.argument = layout.facts(device.target.grid is not None and not address % ALIGNMENT, element_shape)
        #: The same elements as a NumPy array, if the device uses host memory.
        self.host: Any = numpy_over(layout, address, writable, buffer) if device.uses_host_memory else None

    @property
    def offset(self) -> int:
        """Where in the buffer the element whose indices are all 0 lies."""
        return self.address - self.buffer.address

    @property
    def word_pointer(self) -> Any:
        """Like `pointer`, but to the start of the aligned 32-bit word."""
        return self.buffer.pointer(self.offset - self.address % 4)

    def rearranged(self, layout: Layout, shift: int = 0, element_shape: tuple[int, ...] = ()) -> View:
        """Return another view of the same memory, which starts `shift` bytes further on."""
        offset = self.offset + (shift if layout.size else 0)
        return View(self.device, self.buffer, offset, layout, self.writable, self.peer, element_shape)

    def at_any_alignment(self, layout: Layout, shift: int) -> View:
        """Like `rearranged`, for a view that takes the same variant of a kernel wherever it starts."""
        view = self.rearranged(layout, shift)
        view.argument = layout.facts(aligned=False)
        return view

    def grouped(self, element_shape: tuple[int, ...]) -> View:
        """Return the same numbers as vectors or matrices of a shape, or for an empty shape as scalars."""
        return self if element_shape == self.element_shape else self.rearranged(self.layout, 0, element_shape)


class HostView:
    """A NumPy array, which belongs to no device. Raises TypeError if Tack has no type for its elements.

    A device that uses host memory launches on a regular one as it would on a `View`.
    """

    __slots__ = ("address", "end", "host", "layout", "pointer", "regular", "start", "writable")
    device = None
    element_shape = ()
    peer = staticmethod(unknown_peer)

    def __init__(self, array: NDArray[Any]) -> None:
        native = array.dtype.isnative
        dtype = as_dtype(array.dtype if native else array.dtype.newbyteorder())
        self.host = array
        self.layout = layout_of(dtype, array.shape, array.strides)
        self.address: int
        self.address, read_only = array.__array_interface__["data"]
        self.pointer = self.address
        self.start, self.end = self.address + self.layout.low, self.address + self.layout.high
        self.writable = not read_only
        #: Whether compiled code can use it where it lies: aligned to its elements, and in this machine's byte order.
        self.regular = native and self.layout.whole_steps and not self.address % dtype.itemsize

    @property
    def word_pointer(self) -> int:
        """Like `pointer`, but to the start of the aligned 32-bit word."""
        return self.address - self.address % 4

    def on(self, device: Device) -> View:
        """Make a regular array one of a device that uses host memory."""
        buffer = Buffer(self.address + self.layout.low, self.layout.span, self.host)
        return View(device, buffer, -self.layout.low, self.layout, self.writable, unknown_peer)


AnyView: TypeAlias = View | HostView


def allocate(device: Device, layout: Layout) -> View:
    """Return new memory with a layout, and undefined contents."""
    return View(device, device.allocate(layout.span), -layout.low, layout)


def adopt(device: Device, address: int, layout: Layout, owner: object, writable: bool, peer: Peer | None) -> View:
    """Return a view of memory that someone else allocated."""
    if not layout.size:
        return View(device, device.allocate(0), 0, layout, writable, peer)
    if not layout.whole_steps or address % layout.dtype.itemsize:
        raise ValueError(f"the address and strides of device memory must be multiples of {layout.dtype.itemsize} bytes")
    wrap = Buffer if device.uses_host_memory else device.adopt
    return View(device, wrap(address + layout.low, layout.span, owner), -layout.low, layout, writable, peer)


def host_bytes(view: HostView) -> NDArray[np.uint8]:
    """Return all the bytes from a host array's lowest element to its highest."""
    if view.layout.contiguous:
        return view.host.reshape(-1).view(np.uint8)
    span = layout_of(as_dtype(np.uint8), (view.layout.span,))
    return numpy_over(span, view.address + view.layout.low, view.writable, view.host)
