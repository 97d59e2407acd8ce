"""`accumulate` on a grid: into a group's own bins in shared memory if the array is small, else straight into it."""

from __future__ import annotations

from tack.ir import ArrayType, Builder, Op, i32, identity_of
from tack.passes.grid.geometry import shared_among_group
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.reductions import carrier
from tack.passes.idioms import as_bits

#: The most copies of each bin. Neighbouring threads use different copies, so that they do not wait for each other.
MOST_COPIES = 32


def merge_into(builder: Builder, array: Op, offset: Op, operator: str, value: Op) -> None:
    """Combine a private total into an element, unless it is still the identity. Then the element is not touched."""
    identity = builder.const(identity_of(operator, value.dtype), value.dtype)
    # The identities of floats are -0.0 and NaN, which only their bits tell from other numbers.
    with builder.when(builder.emit("ne", as_bits(builder, value), as_bits(builder, identity))):
        builder.emit("atomic", array, offset, value, operator=operator)


class Bins:
    """A group's private stand-in for one array. A barrier must come after `clear` and before `merge`."""

    def __init__(
        self, builder: Builder, array: Op, operator: str, size: Op, shared_bytes: int, group_size: int
    ) -> None:
        self._builder = builder
        self._array = array
        self._operator = operator
        self._group_size = group_size
        dtype = carrier(array.dtype)
        capacity = floor_power_of_two(shared_bytes // dtype.itemsize)
        self._bins = builder.emit("allocate", type=ArrayType(dtype, space="shared"), shape=(capacity,))
        self._fits = Integer(builder, size) <= capacity
        #: The bins in use, which are none for an array that does not fit.
        self._size = Integer(builder, size).where(self._fits, 0).to(i32)
        spare_bits = Integer.constant(builder, log2(capacity)) - self._size.bits_to_number()
        self._copy_bits = spare_bits.min(log2(min(MOST_COPIES, group_size)))
        self._copies = Integer.constant(builder, 1) << self._copy_bits
        self._own_copy = Integer.position(builder, "thread_id") & (self._copies - 1)

    def clear(self) -> None:
        """Fill the bins with the operator's identity."""
        with shared_among_group(self._size << self._copy_bits, self._group_size) as place:
            self._builder.emit("store", self._bins, place.op, self._identity())

    def include(self, offset: Op, value: Op) -> None:
        """Combine a value into an element."""
        builder = self._builder
        private, direct = builder.branches(self._fits)
        with builder.into(private):
            place = (Integer(builder, offset).to(i32) << self._copy_bits) + self._own_copy
            builder.emit("atomic", self._bins, place.op, builder.cast(value, self._bins.dtype), operator=self._operator)
        with builder.into(direct):
            builder.emit("atomic", self._array, offset, value, operator=self._operator)

    def merge(self) -> None:
        """Combine the bins into the array."""
        builder = self._builder
        with shared_among_group(self._size, self._group_size) as element:
            total = builder.emit("var", self._identity())
            with counted(self._copies, "copy", unroll=4) as step:
                # Each thread starts at its own copy, or they would all read from one bank of shared memory.
                place = (element << self._copy_bits) + ((self._own_copy + step) & (self._copies - 1))
                value = builder.emit("load", self._bins, place.op)
                builder.emit("set", total, builder.emit(self._operator, builder.emit("get", total), value))
            value = builder.cast(builder.emit("get", total), self._array.dtype)
            merge_into(builder, self._array, element.op, self._operator, value)

    def _identity(self) -> Op:
        return self._builder.const(identity_of(self._operator, self._array.dtype), self._bins.dtype)
