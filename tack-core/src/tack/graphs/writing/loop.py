"""The loop over a group's elements: its axes, what changes along each, and its passes over the reduced ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tack.graphs.fusion.grouping import Group
from tack.graphs.fusion.values import Value, in_order
from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import Pattern, axis_order, join, joined_axes
from tack.graphs.writing.windows import place_in_windows


class Pass(NamedTuple):
    """One walk along the reduced axes: the reductions that it computes, and the stores that it makes."""

    reductions: list[Value]
    stores: dict[Access, Value]

    @property
    def roots(self) -> list[Value]:
        """The values that it needs at each element."""
        return [*(operand for value in self.reductions for operand in value.operands), *self.stores.values()]


class Loop:
    """A group's loop. It has the axes of `shape`, outermost first, each of which is `reduced` or `kept`."""

    def __init__(self, group: Group, homes: Mapping[Block, Block]) -> None:
        self.values = group.values
        self._group = group
        self._lay_out(group, homes)
        #: For each value, the axes along which it changes.
        self.axes: dict[Value, frozenset[int]] = {}
        for value in self.values:
            own = self._moves(value.detail) if value.op == "load" else frozenset[int]()
            inherited = own.union(*[self.axes[operand] for operand in value.operands])
            self.axes[value] = inherited.difference(self.reduced) if value.reduces else inherited
        #: The stores that happen once for each index of the kept axes, and not at each element.
        self.row_stores = {
            to: value for to, value in group.stores.items() if self.reduced and not self._moves(to) & {*self.reduced}
        }
        self.passes = self._passes()

    def _lay_out(self, group: Group, homes: Mapping[Block, Block]) -> None:
        """Order the axes as memory has them, and join those that follow each other in every array."""
        accesses = [*(value.detail for value in self.values if value.op == "load"), *group.stores]
        patterns, rank = [access.pattern for access in accesses], len(group.shape)
        in_memory = tuple(pattern.strides for block, pattern in accesses if block.role != "positions")
        order = range(rank) if group.is_product else axis_order(rank, in_memory)
        parts = itertools.groupby(order, key=group.reduced.__contains__)
        runs = [run for _, axes in parts for run in joined_axes(patterns, list(axes))]
        # With no axes at all, the kernel is the one for any other length.
        joined = [join(pattern, runs) if runs else Pattern(pattern.offset, (1,), (1,)) for pattern in patterns]
        self._accesses = {
            access: Access(homes.get(access.block, access.block), pattern)
            for access, pattern in zip(accesses, joined, strict=True)
        }
        self.shape = joined[0].shape
        self.reduced = [axis for axis, run in enumerate(runs) if run[0] in group.reduced]
        self.kept = [axis for axis in range(len(self.shape)) if axis not in self.reduced]
        in_windows = [access for access in self._accesses.values() if access.block.role != "positions"]
        written = {self._accesses[access].block for access in group.stores}
        self._elements = place_in_windows(in_windows, written)

    def _moves(self, access: Access) -> frozenset[int]:
        """Return the axes along which an access goes from one element to another."""
        return frozenset(axis for axis, stride in enumerate(self._accesses[access].pattern.strides) if stride)

    def _passes(self) -> list[Pass]:
        """Give each phase's reductions a pass. All the stores go in the last, when nothing more will be read."""
        reductions = [value for value in self.values if value.reduces]
        stores = {to: value for to, value in self._group.stores.items() if to not in self.row_stores}
        count = max([1, *(value.phase for value in reductions), *(value.phase + 1 for value in stores.values())])
        phases = range(1, count + 1)
        return [
            Pass([each for each in reductions if each.phase == phase], stores if phase == count else {})
            for phase in phases
        ]

    def size(self, axes: Iterable[int]) -> int:
        """Return the number of indices that some axes have together."""
        return math.prod(self.shape[axis] for axis in axes)

    def is_per_element(self, value: Value) -> bool:
        """Tell whether a value changes along the reduced axes."""
        return not self.axes[value].isdisjoint(self.reduced)

    def runs_along(self, value: Value, axis: int) -> bool:
        """Tell whether all that a value loads has its shortest stride on an axis."""
        loaded = (self._accesses[each.detail].pattern.strides for each in in_order([value]) if each.op == "load")
        return all(abs(strides[axis]) <= abs(other) for strides in loaded for other in strides if other)

    def is_loaded(self, store: Access) -> bool:
        """Tell whether the group reads the memory of one of its stores."""
        block = self._accesses[store].block
        return any(self._accesses[value.detail].block is block for value in self.values if value.op == "load")
