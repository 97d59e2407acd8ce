"""What a driver gives a task for each of its operands."""

from __future__ import annotations

from dataclasses import dataclass

from tack.runtime.array import Array
from tack.tasks.boxes import Box, index_of

#: If a window of short rows starts on a multiple of this, a driver tries to make its origin one too.
GRAIN = 16


@dataclass(frozen=True)
class Window:
    """A `box` of an array, on the device that runs the task. An element's index in `buffer` is its own less `origin`.

    A task's windows on whole rows of one array all have the same `buffer`.
    """

    box: Box
    buffer: Array
    origin: tuple[int, ...]

    @property
    def array(self) -> Array:
        """A view of just the box."""
        part: Array = self.buffer[index_of(self.box, self.origin)]
        return part
