"""The arrays in which Tack's drivers keep a unit's buffers.

Buffers of whole rows of one array lie end to end in one *block*, without the rows between them. So a kernel can take
several far-apart windows as one argument.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tack.ir import DType
from tack.plugin import Device
from tack.runtime.array import Array
from tack.runtime.constructors import empty
from tack.tasks.boxes import Box, shape_of, whole
from tack.tasks.program import Launch, Program
from tack.tasks.window import GRAIN, Window

#: Rows of up to this many bytes are short enough to pad a block with.
_SHORT_ROW = 64


class Block(NamedTuple):
    """One allocation: its array's number, its type and shape, and its buffers."""

    array: int
    dtype: DType
    shape: tuple[int, ...]
    buffers: tuple[int, ...]

    def allocate(self, device: Device) -> Array:
        """Return the memory, with undefined contents."""
        return empty(self.shape, self.dtype, device=device)


class Blocks:
    """Where some buffers of one unit lie. Its methods take `arrays`, the memory of each block by its position."""

    def __init__(self, program: Program, buffers: Iterable[int]) -> None:
        self.blocks: list[Block] = []
        #: For each buffer, its block and its origin.
        self.places: dict[int, tuple[int, tuple[int, ...]]] = {}
        groups: dict[tuple[int, int | None], list[int]] = {}
        for number in sorted(buffers, key=lambda number: program.buffers[number].box):
            _, array, box, _, _ = program.buffers[number]
            is_rows = box and box[1:] == whole(program.arrays[array].shape[1:])
            groups.setdefault((array, None if is_rows else number), []).append(number)
        for (array, _), members in groups.items():
            self._add(array, program.arrays[array].dtype, {number: program.buffers[number].box for number in members})

    def _add(self, array: int, dtype: DType, boxes: dict[int, Box]) -> None:
        shape: tuple[int, ...] = ()
        for number, box in boxes.items():
            origin, lengths = tuple(start for start, _ in box), shape_of(box)
            if shape:
                is_padded = not origin[0] % GRAIN and math.prod(shape[1:]) * dtype.itemsize <= _SHORT_ROW
                first = shape[0] + (-shape[0] % GRAIN if is_padded else 0)
                origin, lengths = (origin[0] - first, *origin[1:]), (first + lengths[0], *lengths[1:])
            self.places[number], shape = (len(self.blocks), origin), lengths
        self.blocks.append(Block(array, dtype, shape, tuple(boxes)))

    def window(self, buffer: int, box: Box, arrays: Mapping[int, Array]) -> Window:
        """Return a box of a buffer."""
        block, origin = self.places[buffer]
        return Window(box, arrays[block], origin)

    def operands(self, launch: Launch, arrays: Mapping[int, Array]) -> list[Window]:
        """Return a launch's windows."""
        return [self.window(buffer, box, arrays) for buffer, box, _ in launch.operands]

    def holding(self, buffers: Iterable[int]) -> set[int]:
        """Return the blocks of some buffers."""
        return {self.places[buffer][0] for buffer in buffers}
