"""A texture's texels, in the form that a device's hardware samples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tack.plugin.device import Buffer, Device

__all__ = ["Image"]


class Image(ABC):
    """What `Device.allocate_image` gives. It is freed when it is dropped, but not before queued work that uses it.

    `pointer` is what the device's launchers take for it.
    """

    def __init__(self, device: Device, pointer: Any) -> None:
        self.device = device
        self.pointer = pointer

    @abstractmethod
    def fill(self, buffer: Buffer, offset: int) -> None:
        """Queue a copy of all the texels, x fastest, from contiguous f32 that start at a byte of a buffer."""
