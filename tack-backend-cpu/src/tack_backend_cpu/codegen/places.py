"""The addresses of a memory access."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.types import memory_type
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import BIT, I32, I64, Value, vector_of


class Place:
    """The elements that the lanes of one access touch."""

    def __init__(self, op: Op, values: Values, gang: Gang) -> None:
        self._array, self.index = op.args[:2]
        self._values = values
        self._gang = gang
        self.pattern = gang.lanes.pattern(op)
        self.element = memory_type(self._array.dtype)
        self.type = vector_of(self.element, gang.width)
        #: Whether each lane has its own copy of the array. Those copies are interleaved, element by element.
        self.is_private = not gang.uniformity.is_uniform(self._array)
        #: Whether no other thread can see the array.
        self.is_on_stack = self._array.code == "allocate"

    def at(self, offset: Value) -> Value:
        """Return the address of an offset, or of a vector of them."""
        return self._values.scalar(self._array).offset(self.element, offset)

    def first(self) -> Value:
        """Return lane 0's address, for an index that is uniform or strided."""
        base = self._unwrapped(self._values.base(self.index))
        return self.at(base * self._gang.width if self.is_private else base)

    def stride(self) -> Value:
        """Return the distance in elements between lanes, for an index that is strided."""
        return self._unwrapped(self._values.stride(self.index))

    def _unwrapped(self, wide: Value) -> Value:
        return wide if self._gang.uniformity.of(self.index).exact else wide.resize(I32).resize(I64)

    def offsets(self) -> Value:
        """Return every lane's offset."""
        width = self._gang.width
        offsets = self._values.vector(self.index, width)
        if self.is_private:
            return offsets.resize(I32) * width + self._gang.code.constants(range(width), I32)
        return offsets

    @property
    def is_linear(self) -> bool:
        """Whether the offsets are sure to have some stride."""
        variation = self._gang.uniformity.of(self.index)
        return variation.kind == "strided" and (variation.exact or variation.stride is None)

    def guess(self) -> tuple[Value, Value]:
        """Return whether a guessed stride holds in the active lanes, and lane 0's address if it does."""
        gang, stride = self._gang, self.pattern.stride
        assert stride is not None
        if self.pattern.kind == "strided":
            return gang.code.constant(True, BIT), self.first()
        if self.is_linear:
            return self.stride().equals(stride), self.first()
        offsets = self.offsets()
        first = offsets.extract(0)
        steps = gang.code.constants([lane * stride for lane in range(gang.width)], offsets.element)
        return gang.everywhere(offsets.equals(first.splat(gang.width) + steps)), self.at(first)

    def addresses(self, first: Value, stride: Value | int) -> Iterator[Value]:
        """Yield each lane's address, for a strided access."""
        for _ in range(self._gang.width):
            yield first
            first = first.offset(self.element, stride)
