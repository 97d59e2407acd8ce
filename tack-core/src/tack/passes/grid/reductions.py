"""Reductions on a grid: each thread keeps a total, and a group combines its threads' totals in a fixed tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tack.ir import ArrayType, Builder, DType, Op, Target, i32, identity_of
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

    def __init__(self, builder: Builder, operator: str, dtype: DType) -> None:
        self.operator = operator
        self._builder = builder
        self._cell = builder.emit("var", builder.const(identity_of(operator, dtype), dtype))
        self._excess = builder.emit("var", builder.const(0, dtype)) if operator == "add" and dtype.is_float else None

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
        return sum(self._group_size // span * dtype.itemsize for dtype, span in self._spans.items())

    def allocate(self, builder: Builder) -> dict[DType, Op]:
        """Declare the shared arrays, at the top of a stage."""
        return {
            dtype: builder.emit("allocate", type=ArrayType(dtype, space="shared"), shape=(self._group_size // span,))
            for dtype, span in self._spans.items()
        }

    def combine(self, builder: Builder, shared: dict[DType, Op], totals: Sequence[Total]) -> list[Op]:
        """Return each reduction's result for the group, which thread 0 alone holds. Every thread must run this."""
        results, used = [], set()
        for total in totals:
            value = total.value()
            array = shared[carrier(value.dtype)]
            if array in used:
                builder.emit("barrier")
            used.add(array)
            result = self._combine(builder, array, total.operator, builder.cast(value, array.dtype))
            results.append(builder.cast(result, value.dtype))
        return results

    def _combine(self, builder: Builder, array: Op, operator: str, value: Op) -> Op:
        span = self._spans[value.dtype]
        thread = Integer.position(builder, "thread_id")
        for bit in range(log2(span)):
            value = builder.emit(operator, value, builder.emit("shuffle_xor", value, mask=1 << bit))
        with builder.when((thread & (span - 1)) < 1):
            builder.emit("store", array, (thread >> log2(span)).op, value)

        result = builder.emit("var", value)
        count = self._group_size // span
        while count > 1:
            remaining = max(count // FAN_IN, 1)
            builder.emit("barrier")
            with builder.when(thread < remaining):
                values = [builder.emit("load", array, (thread + start).op) for start in range(0, count, remaining)]
                value = combine_pairwise(builder, operator, values)
                if remaining > 1:
                    builder.emit("store", array, thread.op, value)
                else:
                    builder.emit("set", result, value)
            count = remaining
        return builder.emit("get", result)
