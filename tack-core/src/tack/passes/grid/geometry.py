"""Which thread runs which iterations: the host's half, which sizes the grid, and the device's, which walks it.

A group is a row of threads. The bits of a thread's number are dealt out among the loop's axes at run time, so one
stage suits a square, a column of short rows and a few long ones, with shifts and masks alone. Where a count needs more
groups than the grid may have, threads step through it by the size of the grid.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tack.ir import Builder, Op, i32, i64, parameter
from tack.passes.grid.integers import Integer, log2

#: How many of a group's threads lie along x when both it and the other axes are long.
PREFERRED_WIDTH = 128


@dataclass(frozen=True)
class Geometry:
    """The grid of one stage. Every sequence here starts with x, which is the loop's last axis."""

    group_size: int
    #: The greatest count of each axis.
    limits: Sequence[int]
    max_groups: Sequence[int]
    #: For a stage whose groups each leave a result, the most groups in all.
    most_groups: int | None = None

    def shape_parameters(self) -> list[Op]:
        """Make the parameters by which a stage learns how many bits of a thread's number go to y and to z."""
        return [parameter(f"{axis}_bits", i32) for axis in "yz"[: len(self.limits) - 1]]

    def size_grid(self, builder: Builder, counts: Sequence[Op]) -> tuple[list[Integer], list[Op]]:
        """On the host, compute the groups along x, y and z, and the arguments for `shape_parameters`."""
        lengths = [Integer(builder, count).to(i64) for count in counts]
        outer_bits = self._deal_bits(builder, lengths)
        groups: list[Integer] = []
        room = Integer.constant(builder, self.most_groups, i64) if self.most_groups else None
        for axis, (length, bits) in enumerate(zip(lengths, self._all_bits(builder, outer_bits), strict=True)):
            wanted = (((length - 1) >> bits) + 1).max(1)
            if self._may_exceed_grid(axis):
                wanted = wanted.min(self.max_groups[axis])
            if room:
                room = room // groups[-1] if groups else room
                wanted = wanted.min(room)
            groups.append(wanted)
        groups += [Integer.constant(builder, 1, i64) for _ in self.max_groups[len(groups) :]]
        return groups, [bits.to(i32).op for bits in outer_bits]

    @contextmanager
    def iterations(self, builder: Builder, counts: Sequence[Op], shape: Sequence[Op]) -> Iterator[list[Op]]:
        """On the device, add ops that run for each of this thread's iterations, whose indices this gives."""
        all_bits = self._all_bits(builder, [Integer(builder, bits) for bits in shape])
        rest, places = Integer.position(builder, "thread_id"), []
        for bits in all_bits[:-1]:
            above = rest >> bits
            places.append(rest - (above << bits))
            rest = above
        places.append(rest)
        with ExitStack() as nest:
            indices = [
                nest.enter_context(self._along(axis, Integer(builder, counts[axis]), places[axis], all_bits[axis]))
                for axis in reversed(range(len(counts)))
            ]
            yield indices[::-1]

    def _deal_bits(self, builder: Builder, lengths: Sequence[Integer]) -> list[Integer]:
        """Give y and z the bits that they can use, of those that x can spare."""
        if len(lengths) == 1:
            return []
        spare = Integer.constant(builder, log2(self.group_size), i64)
        taken = lengths[0].bits_to_number().min(log2(self._width))
        dealt = []
        for length in lengths[1:]:
            spare = spare - taken
            taken = length.bits_to_number().min(spare)
            dealt.append(taken)
        return dealt

    def _all_bits(self, builder: Builder, outer_bits: Sequence[Integer]) -> list[Integer | int]:
        if not outer_bits:
            return [log2(self.group_size)]
        x_bits = Integer.constant(builder, log2(self.group_size), outer_bits[0].op.dtype)
        for bits in outer_bits:
            x_bits = x_bits - bits
        return [x_bits, *outer_bits]

    @property
    def _width(self) -> int:
        return self.group_size if len(self.limits) == 1 else min(self.group_size, PREFERRED_WIDTH)

    def _may_exceed_grid(self, axis: int) -> bool:
        return self.limits[axis] > self.max_groups[axis] * (self._width if axis == 0 else 1)

    @contextmanager
    def _along(self, axis: int, count: Integer, place: Integer, bits: Integer | int) -> Iterator[Op]:
        builder, index_type = count.builder, count.op.dtype
        # Neither a padding thread's position nor the size of the grid is more than a group past the count.
        dtype = i32 if self.limits[axis] + self.group_size <= i32.max else i64
        count = count.to(dtype)
        first = (Integer.position(builder, "group_id", axis).to(dtype) << bits) + place
        with builder.when(first < count):
            if not self.most_groups and not self._may_exceed_grid(axis):
                yield first.to(index_type).op
                return
            stride = Integer.position(builder, "group_count", axis).to(dtype) << bits
            cell = builder.emit("var", first.op)
            with builder.loop():
                position = Integer(builder, builder.emit("get", cell))
                yield position.to(index_type).op
                with builder.when(count - stride <= position):
                    builder.emit("break")
                builder.emit("set", cell, (position + stride).op)


@contextmanager
def shared_among_group(count: Integer, group_size: int) -> Iterator[Integer]:
    """Add ops that one of the group's threads runs for each number below a count, which this gives."""
    builder = count.builder
    cell = builder.emit("var", builder.emit("thread_id", axis=0))
    with builder.loop():
        number = Integer(builder, builder.emit("get", cell))
        with builder.when(count <= number):
            builder.emit("break")
        yield number
        builder.emit("set", cell, (number + group_size).op)
