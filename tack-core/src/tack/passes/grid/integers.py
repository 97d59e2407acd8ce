"""Counts and positions in the IR, written with Python's operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tack.ir import Block, Builder, DType, Op, i32, i64, parameter


def floor_power_of_two(number: int) -> int:
    """Return the greatest power of two up to a number, and at least 1."""
    return 1 << max(number.bit_length() - 1, 0)


def log2(power_of_two: int) -> int:
    """Return the exponent of a power of two."""
    return power_of_two.bit_length() - 1


@dataclass(frozen=True, eq=False)
class Integer:
    """An integer value whose arithmetic emits ops. The caller sees to it that nothing overflows.

    The right operand takes the type of the left. A comparison gives the `Op` of its result.
    """

    builder: Builder
    op: Op

    @classmethod
    def constant(cls, builder: Builder, value: int, dtype: DType = i32) -> Integer:
        """Emit a constant."""
        return cls(builder, builder.const(value, dtype))

    @classmethod
    def position(cls, builder: Builder, code: str, axis: int = 0) -> Integer:
        """Emit `thread_id`, `group_id` or `group_count`."""
        return cls(builder, builder.emit(code, axis=axis))

    def to(self, dtype: DType) -> Integer:
        """Convert to a type that holds the value."""
        if self.op.type is dtype:
            return self
        return Integer(self.builder, self.builder.emit("cast", self.op, type=dtype, exact=True))

    def min(self, other: Integer | int) -> Integer:
        """Return the lesser of the two."""
        return self._apply("min", other)

    def max(self, other: Integer | int) -> Integer:
        """Return the greater of the two."""
        return self._apply("max", other)

    def where(self, condition: Op, otherwise: Integer | int) -> Integer:
        """Return this value if the condition holds, and else the other."""
        return Integer(self.builder, self.builder.emit("select", condition, self.op, self._operand(otherwise)))

    def bits_to_number(self) -> Integer:
        """Return the bits that it takes to number this many things from 0."""
        zeros = Integer(self.builder, self.builder.emit("clz", (self.max(1) - 1).op))
        return Integer.constant(self.builder, self.op.dtype.bits, self.op.dtype) - zeros

    def __add__(self, other: Integer | int) -> Integer:
        return self if other == 0 else self._apply("add", other, exact=True)

    def __sub__(self, other: Integer | int) -> Integer:
        return self if other == 0 else self._apply("sub", other, exact=True)

    def __mul__(self, other: Integer | int) -> Integer:
        return self if other == 1 else self._apply("mul", other, exact=True)

    def __floordiv__(self, other: Integer | int) -> Integer:
        return self._apply("quot", other)

    def __mod__(self, other: Integer | int) -> Integer:
        return self._apply("rem", other)

    def __lshift__(self, other: Integer | int) -> Integer:
        return self * (1 << other) if isinstance(other, int) else self._apply("shl_unchecked", other)

    def __rshift__(self, other: Integer | int) -> Integer:
        return self if other == 0 else self._apply("shr_unchecked", other)

    def __and__(self, other: Integer | int) -> Integer:
        return self._apply("and", other)

    def __lt__(self, other: Integer | int) -> Op:
        return self._apply("lt", other).op

    def __le__(self, other: Integer | int) -> Op:
        return self._apply("le", other).op

    def _apply(self, code: str, other: Integer | int, **attrs: bool) -> Integer:
        return Integer(self.builder, self.builder.emit(code, self.op, self._operand(other), type=None, **attrs))

    def _operand(self, other: Integer | int) -> Op:
        return other.to(self.op.dtype).op if isinstance(other, Integer) else self.builder.const(other, self.op.dtype)


def at_least(counts: Sequence[Integer], least: int) -> Op:
    """Add a test that the product of some counts reaches a number. The product may be of any size."""
    product = counts[0].to(i64).min(least)
    for count in counts[1:]:
        product = (product * count.min(least)).min(least)
    return Integer.constant(product.builder, least, i64) <= product


@contextmanager
def counted(count: Integer, name: str, unroll: int) -> Iterator[Integer]:
    """Add ops to a new `for`, whose index this gives. Left to themselves, compilers unroll up to 16 times."""
    builder = count.builder
    block = Block((parameter(name, count.op.dtype, builder.location),))
    builder.nest("for", [count.op], [block], {"unroll": unroll})
    with builder.into(block):
        yield Integer(builder, block.params[0])
