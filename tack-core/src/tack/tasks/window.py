"""What a driver gives a task for each of its operands."""

from __future__ import annotations

from dataclasses import dataclass

from tack.runtime.array import Array
from tack.tasks.boxes import Box, index_of


@dataclass(frozen=True)
class Window:
    """A `box` of an array, on the device that runs the task. It lies in `buffer`, which holds the box `held`."""

    box: Box
    buffer: Array
    held: Box

    @property
    def array(self) -> Array:
        """A view of just the box."""
        part: Array = self.buffer[index_of(self.box, self.held)]
        return part
