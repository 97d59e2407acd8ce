"""Which thread runs which iterations: the host's half, which sizes the grid, and the device's, which walks it.

A group is a row of threads. The bits of a thread's number are dealt out among the loop's axes at run time, so one
stage suits a square, a column of short rows and a few long ones, with shifts and masks alone.

A thread normally has one iteration, and a loop too large for the grid takes several launches. A loop around the body
would do that too, but compilers then hoist its addresses and run out of registers for its loads. Only where the groups
must be few, because each leaves a result, do threads step through the loop by the size of the grid.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tack.ir import Builder, DType, Op, i32, i64, parameter
from tack.passes.grid.integers import Integer, counted, log2


class Shape(NamedTuple):
    """How a group's threads lie when all the axes are long: `width` along x, and the rest along y or, if `deep`, z."""

    width: int
    deep: bool = False


class Launch(NamedTuple):
    """The groups along x, y and z, and the arguments for `Geometry.parameters`."""

    groups: list[Integer]
    arguments: list[Op]


@dataclass(frozen=True)
class Geometry:
    """The grid of one stage. Every sequence here starts with x, which is the loop's last axis."""

    #: The iterations that a group runs at once: one for each thread, or 1 for all its threads together.
    per_group: int
    shape: Shape
    #: The greatest count of each axis.
    limits: Sequence[int]
    max_groups: Sequence[int]
    #: For a stage whose groups each leave a result, the most groups in all. It is launched once.
    most_groups: int | None = None

    def parameters(self) -> list[Op]:
        """Make a stage's parameters: the bits of a thread's number for y and z, then where a launch's groups start."""
        bits = [parameter(f"{name}_bits", i32) for name in "yz"[: len(self.limits) - 1]]
        return bits + [parameter(f"{'xyz'[axis]}_start", self._position_type(axis)) for axis in self._split_axes]

    @contextmanager
    def launches(self, builder: Builder, counts: Sequence[Op]) -> Iterator[Launch]:
        """On the host, add ops that run for each launch that the counts take."""
        lengths = [Integer(builder, count).to(i64) for count in counts]
        outer_bits = self._deal_bits(builder, lengths)
        all_bits = self._all_bits(builder, outer_bits)
        groups = [(((length - 1) >> bits) + 1).max(1) for length, bits in zip(lengths, all_bits, strict=True)]
        if self.most_groups:
            groups = self._few_groups(Integer.constant(builder, self.most_groups, i64), groups)
        groups += [Integer.constant(builder, 1, i64) for _ in self.max_groups[len(groups) :]]
        arguments = [bits.to(i32).op for bits in outer_bits]
        with ExitStack() as nest:
            for axis in self._split_axes:
                most = Integer.constant(builder, self.max_groups[axis], i64)
                start = nest.enter_context(_stepping(Integer.constant(builder, 0, i64), groups[axis], most))
                groups[axis] = (groups[axis] - start).min(most)
                arguments.append(start.to(self._position_type(axis)).op)
            yield Launch(groups, arguments)

    @contextmanager
    def iterations(self, builder: Builder, counts: Sequence[Op], parameters: Sequence[Op]) -> Iterator[list[Op]]:
        """On the device, add ops that run for each of this thread's iterations, whose indices this gives."""
        given = [Integer(builder, param) for param in parameters]
        all_bits = self._all_bits(builder, given[: len(counts) - 1])
        starts = dict(zip(self._split_axes, given[len(counts) - 1 :], strict=True))
        thread = Integer.position(builder, "thread_id") if self.per_group > 1 else Integer.constant(builder, 0)
        places = _split_bits(thread, all_bits)
        indices = []
        with ExitStack() as nest:
            for axis in reversed(range(len(counts))):
                dtype, bits = self._position_type(axis), all_bits[axis]
                count = Integer(builder, counts[axis]).to(dtype)
                group = Integer.position(builder, "group_id", axis).to(dtype) + starts.get(axis, 0)
                position = (group << bits) + places[axis]
                nest.enter_context(builder.when(position < count))
                if self.most_groups:
                    stride = Integer.position(builder, "group_count", axis).to(dtype) << bits
                    position = nest.enter_context(_stepping(position, count, stride))
                indices.append(position.to(counts[axis].dtype).op)
            yield indices[::-1]

    @property
    def _width(self) -> int:
        return self.per_group if len(self.limits) == 1 else min(self.per_group, self.shape.width)

    @property
    def _split_axes(self) -> list[int]:
        """The axes that may need more groups than one launch can have."""
        axes = () if self.most_groups else range(len(self.limits))
        return [axis for axis in axes if self.limits[axis] > self.max_groups[axis] * (1 if axis else self._width)]

    def _position_type(self, axis: int) -> DType:
        # Neither a padding thread's position nor the size of the grid is more than a group past the count.
        return i32 if self.limits[axis] + self.per_group <= i32.max else i64

    def _few_groups(self, room: Integer, wanted: Sequence[Integer]) -> list[Integer]:
        groups: list[Integer] = []
        for count, most in zip(wanted, self.max_groups, strict=False):
            room = room // groups[-1] if groups else room
            groups.append(count.min(room.min(most)))
        return groups

    def _deal_bits(self, builder: Builder, lengths: Sequence[Integer]) -> list[Integer]:
        """Give y and z the bits that they can use, of those that x can spare."""
        spare = Integer.constant(builder, log2(self.per_group), i64)
        taken = lengths[0].bits_to_number().min(log2(self._width))
        order = -1 if self.shape.deep else 1
        dealt = []
        for length in lengths[1:][::order]:
            spare = spare - taken
            taken = length.bits_to_number().min(spare)
            dealt.append(taken)
        return dealt[::order]

    def _all_bits(self, builder: Builder, outer_bits: Sequence[Integer]) -> list[Integer | int]:
        if not outer_bits:
            return [log2(self.per_group)]
        x_bits = Integer.constant(builder, log2(self.per_group), outer_bits[0].op.dtype)
        for bits in outer_bits:
            x_bits = x_bits - bits
        return [x_bits, *outer_bits]


@contextmanager
def shared_among_group(count: Integer, group_size: int, unroll: int = 1) -> Iterator[Integer]:
    """Add ops that one of the group's threads runs for each number below a count, which this gives."""
    thread = Integer.position(count.builder, "thread_id")
    with counted((count - thread + (group_size - 1)) // group_size, "turn", unroll) as turn:
        yield turn * group_size + thread


def _split_bits(number: Integer, widths: Sequence[Integer | int]) -> list[Integer]:
    fields = []
    for bits in widths[:-1]:
        fields.append(number & ((Integer.constant(number.builder, 1) << bits) - 1))
        number = number >> bits
    return [*fields, number]


@contextmanager
def _stepping(first: Integer, stop: Integer, stride: Integer) -> Iterator[Integer]:
    """Add ops that run for each of `range(first, stop, stride)`, which is not empty. No sum goes past `stop`."""
    builder = first.builder
    cell = builder.emit("var", first.op)
    with builder.loop():
        position = Integer(builder, builder.emit("get", cell))
        yield position
        with builder.when(stop - stride <= position):
            builder.emit("break")
        builder.emit("set", cell, (position + stride).op)
