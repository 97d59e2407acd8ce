"""Reductions on a grid: each thread keeps a total, and a group combines its threads' totals in a fixed tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tack.ir import ArrayType, Builder, DType, Op, Target, i32, identity_of
from tack.passes.grid.costs import shared_bytes
from tack.passes.grid.integers import Integer, log2

#: How many values one thread combines between two barriers.
FAN_IN = 16


def carrier(dtype: DType) -> DType:
    """Return the type in which values are shuffled and shared. Every combiner commutes with widening to it."""
    return dtype if dtype.bits >= 32 else i32


def combine_pairwise(builder: Builder, operator: str, values: Sequence[Op]) -> Op:
    """Combine values in a balanced tree, which rounds less than a chain and does not wait on itself."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    left, right = combine_pairwise(builder, operator, values[:half]), combine_pairwise(builder, operator, values[half:])
    return builder.emit(operator, left, right)


class Total:
    """One thread's share of a reduction.

    A thread's chain of additions grows with the loop, so a sum of floats carries its rounding error along (Kahan).
    """

    def __init__(self, builder: Builder, operator: str, dtype: DType, compensated: bool = True) -> None:
        self.operator = operator
        self._builder = builder
        self._cell = builder.emit("var", builder.const(identity_of(operator, dtype), dtype))
        compensated = compensated and operator == "add" and dtype.is_float
        self._excess = builder.emit("var", builder.const(0, dtype)) if compensated else None

    def include(self, value: Op) -> None:
        """Combine a value into the total."""
        emit = self._builder.emit
        if self._excess:
            value = emit("sub", value, emit("get", self._excess))
        old = emit("get", self._cell)
        new = emit(self.operator, old, value)
        emit("set", self._cell, new)
        if self._excess:
            excess = emit("sub", emit("sub", new, old), value)
            # An infinite sum has no error to carry: subtracting one would make it NaN.
            emit(
                "set", self._excess, emit("select", emit("isfinite", excess), excess, self._builder.const(0, old.dtype))
            )

    def value(self) -> Op:
        """Return the total so far."""
        return self._builder.emit("get", self._cell)


class GroupCombiner:
    """Combines the totals of a group's threads: by shuffles where the target has them, then in shared memory."""

    def __init__(self, target: Target, group_size: int, dtypes: Iterable[DType]) -> None:
        assert target.grid
        subgroup = target.grid.subgroup_size
        self._group_size = group_size
        #: For each carrier, how many threads combine by shuffles.
        self._spans = {
            dtype: subgroup if group_size % subgroup == 0 and target.has("shuffle_xor", dtype) else 1
            for dtype in map(carrier, dtypes)
        }

    @property
    def shared_bytes(self) -> int:
        """The shared memory that this takes. Reductions with one carrier take turns with one array."""
        return sum(shared_bytes(dtype, self._group_size // span) for dtype, span in self._spans.items())

    def allocate(self, builder: Builder) -> dict[DType, Op]:
        """Declare the shared arrays, at the top of a stage."""
        return {
            dtype: builder.emit("allocate", type=ArrayType(dtype, space="shared"), shape=(self._group_size // span,))
            for dtype, span in self._spans.items()
        }

    def combine(
        self, builder: Builder, shared: dict[DType, Op], totals: Iterable[Total], for_everyone: bool = False
    ) -> list[Op]:
        """Return each reduction's result for the group, in thread 0 or in every thread. Every thread must run this.

        A barrier must come before the next use of the shared arrays.
        """
        results, used = [], set()
        for total in totals:
            value = total.value()
            array = shared[carrier(value.dtype)]
            if array in used:
                builder.emit("barrier")
            used.add(array)
            result = self._combine(builder, array, total.operator, builder.cast(value, array.dtype), for_everyone)
            results.append(builder.cast(result, value.dtype))
        return results

    def _combine(self, builder: Builder, array: Op, operator: str, value: Op, for_everyone: bool) -> Op:
        span = self._spans[value.dtype]
        for bit in range(log2(span)):
            value = builder.emit(operator, value, builder.emit("shuffle_xor", value, mask=1 << bit))
        count = self._group_size // span
        if count == 1:
            return value
        thread = Integer.position(builder, "thread_id")
        with builder.when((thread & (span - 1)) < 1):
            builder.emit("store", array, (thread >> log2(span)).op, value)
        builder.emit("barrier")
        while count > FAN_IN:
            stride = -(-count // FAN_IN)
            with builder.when(thread < stride):
                builder.emit("store", array, thread.op, _combine_elements(array, operator, thread, count, stride))
            builder.emit("barrier")
            count = stride

        result = builder.emit("var", value)
        with builder.when(thread < (self._group_size if for_everyone else 1)):
            builder.emit("set", result, _combine_elements(array, operator, Integer.constant(builder, 0), count, 1))
        return builder.emit("get", result)


def _combine_elements(array: Op, operator: str, first: Integer, stop: int, stride: int) -> Op:
    """Combine `array[first:stop:stride]`, where `first` is below the stride."""
    builder = first.builder
    whole = stop - stop % stride
    values = [builder.emit("load", array, (first + start).op) for start in range(0, whole, stride)]
    if whole < stop:
        last = builder.emit("var", values[-1])
        with builder.when(first + whole < stop):
            builder.emit(
                "set", last, builder.emit(operator, values[-1], builder.emit("load", array, (first + whole).op))
            )
        values[-1] = builder.emit("get", last)
    return combine_pairwise(builder, operator, values)
