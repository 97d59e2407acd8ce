"""Unroll and jam: several iterations of a parallel loop's body, run in step.

Each op is emitted for all the iterations before the next op is, so their loads come ahead of their stores. An op that
is the same for several is emitted once. A branch or loop on which they disagree is repeated whole for each.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tack.ir import Block, Builder, Op, parameter
from tack.passes.grid.axes import Axes
from tack.passes.grid.reductions import combine_pairwise

#: One of the iterations: for each index of the loop that differs among them, its value.
Iteration = Mapping[Op, Op]


class Jam:
    """Emits ops for many iterations. Each `lanes` in a row must be consecutive, for the sake of `wide` accesses."""

    def __init__(self, builder: Builder, axes: Axes, wide: frozenset[Op], lanes: int) -> None:
        self._builder = builder
        self._axes = axes
        self._wide = wide
        self._lanes = lanes
        self._values: dict[tuple[Op, ...], Op] = {}

    def emit(self, ops: Iterable[Op], iterations: Sequence[Iteration]) -> None:
        """Emit the ops for all the iterations."""
        for op in ops:
            self._builder.location = op.loc or self._builder.location
            if op.code in ("reduce", "accumulate"):
                self._gather(op, iterations)
            elif op in self._wide:
                for start in range(0, len(iterations), self._lanes):
                    self._wide_access(op, iterations[start : start + self._lanes])
            else:
                for sharers in self._sharing(op, iterations):
                    self._once(op, sharers)

    def _sharing(self, op: Op, iterations: Sequence[Iteration]) -> Iterable[list[Iteration]]:
        """Sort iterations into those for which an op is the same."""
        sharers: dict[tuple[Op, ...], list[Iteration]] = {}
        for iteration in iterations:
            sharers.setdefault(self._key(op, iteration), []).append(iteration)
        return sharers.values()

    def _once(self, op: Op, iterations: Sequence[Iteration]) -> None:
        builder, first = self._builder, iterations[0]
        args = tuple(self._value(arg, first) for arg in op.args)
        if not op.regions:
            self._values[self._key(op, first)] = builder.append(Op(op.code, args, op.attrs, (), op.type, op.loc))
            return
        blocks = [Block(tuple(self._inner_index(param, first) for param in region.params)) for region in op.regions]
        builder.nest(op.code, args, blocks, op.attrs)
        for region, block in zip(op.regions, blocks, strict=True):
            with builder.into(block):
                self.emit(region.ops, iterations)

    def _inner_index(self, param: Op, iteration: Iteration) -> Op:
        index = self._values[self._key(param, iteration)] = parameter(type=param.dtype, loc=param.loc, **param.attrs)
        return index

    def _gather(self, op: Op, iterations: Sequence[Iteration]) -> None:
        """Combine the values that go to one cell or element, and send them there together."""
        operator = op.attrs["operator"]
        destination, value = (0, 1) if op.code == "reduce" else (1, 2)
        for sharers in self._sharing(op.args[destination], iterations):
            args = [self._value(arg, sharers[0]) for arg in op.args]
            values = [self._value(op.args[value], iteration) for iteration in sharers]
            args[value] = combine_pairwise(self._builder, operator, values)
            self._builder.emit(op.code, *args, operator=operator)

    def _wide_access(self, op: Op, run: Sequence[Iteration]) -> None:
        emit = self._builder.emit
        array, offset = op.args[0], self._value(op.args[1], run[0])
        if op.code == "store":
            emit("store_wide", array, offset, emit("pack", *(self._value(op.args[2], each) for each in run)))
            return
        pack = emit("load_wide", array, offset, lanes=len(run))
        for lane, iteration in enumerate(run):
            self._values[self._key(op, iteration)] = emit("lane", pack, lane=lane)

    def _key(self, op: Op, iteration: Iteration) -> tuple[Op, ...]:
        indices = self._axes.of(op)
        return op, *(value for index, value in iteration.items() if index in indices)

    def _value(self, op: Op, iteration: Iteration) -> Op:
        return iteration.get(op) or self._values.get(self._key(op, iteration), op)
