"""Joins statements into groups. A group reads memory as it was before the group, and stores once it has read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tack.graphs.fusion.values import Statement, Value, in_order
from tack.graphs.nodes import Access, Block, Site
from tack.graphs.patterns import Pattern, Shape, overlap

#: How many groups back a statement may move.
_REACH = 8
#: A larger kernel is slow to compile, and runs out of registers.
_MOST_VALUES, _MOST_REDUCTIONS = 400, 12


class Group:
    """Statements over one shape, and over what is left of it once the `reduced` axes are gone.

    All its accesses have that shape. Those of the second kind of statement repeat along the reduced axes.
    """

    def __init__(self, first: Statement) -> None:
        self.shape = first.target.pattern.shape
        self.reduced: Shape = ()
        self.is_product = _is_product(first)
        self.stores: dict[Access, Value] = {}
        #: What the stores need, each after its operands, and the loads among that. `keep_stores` sets these.
        self.values: list[Value] = []
        self.loads: list[Access] = []
        self.sites: list[Site] = []
        self.epoch = first.epoch
        self._loads: set[Access] = set()
        self._values: dict[tuple[Any, ...], Value] = {}
        self.add(first, in_order([first.value]))

    def keep_stores(self, is_wanted: Callable[[Block], bool]) -> None:
        """Close the group to further statements, and settle what it stores, and so what it computes and loads."""
        self.stores = {access: value for access, value in self.stores.items() if is_wanted(access.block)}
        self.values = in_order(self.stores.values())
        self.loads = [value.detail for value in self.values if value.op == "load"]
        self._loads, self._values = set(), {}

    def conflicts(self, target: Block, read: set[Block]) -> bool:
        """Tell whether a statement must come after this group."""
        is_written = any(block is target or block in read for block, _ in self.stores)
        return is_written or any(block is target for block, _ in self._loads)

    def accepts(self, statement: Statement, values: Sequence[Value]) -> bool:
        """Tell whether a statement can join, and gains from that."""
        if not (self._fits(statement) and self._has_room(statement, values)):
            return False
        target = self._lifted(statement.target)
        loads = [self._lifted(value.detail) for value in values if value.op == "load"]
        if not self._shares(target, loads):
            return False
        if _clash(loads, self.stores) or _clash([target], [*self.stores, *self._loads]):
            return False
        waits = any(self.stores[access].phase for access in loads if access in self.stores)
        # A reduction of the whole ends its kernel, but for arithmetic on the result.
        return not (waits and len(self.reduced) == len(self.shape) and statement.target.pattern.shape)

    def _has_room(self, statement: Statement, values: Sequence[Value]) -> bool:
        if statement.reduced and sum(value.reduces for value in self._values.values()) >= _MOST_REDUCTIONS:
            return False
        return len(self._values) + len(values) <= _MOST_VALUES

    def _shares(self, target: Access, loads: Iterable[Access]) -> bool:
        """Tell whether a statement touches elements that the group does.

        Those that share nothing stay apart, or two lengths that happen to be equal would change the kernels.
        So do those that share only a broadcast, which is quick to read again.
        """
        shared = (each in self.stores or (each in self._loads and not each.pattern.repeats) for each in loads)
        return target in self.stores or target in self._loads or any(shared)

    def _fits(self, statement: Statement) -> bool:
        """Tell whether a statement can run in the group's loops, at each element or once for each row."""
        shape = statement.target.pattern.shape
        if shape != self.shape:
            kept = tuple(extent for axis, extent in enumerate(self.shape) if axis not in self.reduced)
            return shape == kept and not statement.reduced
        has_other_axes = statement.reduced and self.reduced and statement.reduced != self.reduced
        return not (has_other_axes or self.is_product or _is_product(statement))

    def _lifted(self, access: Access) -> Access:
        """Give an access the reduced axes, if it lacks them."""
        if access.pattern.shape == self.shape:
            return access
        kept = iter(access.pattern.strides)
        strides = tuple(0 if axis in self.reduced else next(kept) for axis in range(len(self.shape)))
        return Access(access.block, Pattern(access.pattern.offset, self.shape, strides))

    def add(self, statement: Statement, values: Sequence[Value]) -> None:
        """Take in a statement, which shares the values that the group has computed, or is to store."""
        self.reduced = self.reduced or statement.reduced
        own: dict[Value, Value] = {}
        for value in values:
            detail = self._lifted(value.detail) if value.op == "load" else value.detail
            if value.op == "load" and detail in self.stores:
                own[value] = self.stores[detail]
                continue
            if value.op == "load":
                self._loads.add(detail)
            operands = tuple([own[operand] for operand in value.operands])
            key = value.op, value.dtype.name, operands, detail
            if key not in self._values:
                self._values[key] = Value(value.op, value.dtype, operands, detail)
            own[value] = self._values[key]
        self.stores[self._lifted(statement.target)] = own[statement.value]
        self.sites.append(statement.site)


def group_statements(statements: Iterable[Statement]) -> list[Group]:
    """Put each statement in the latest group that accepts it, or else in a new one."""
    groups: list[Group] = []
    for statement in statements:
        values = in_order([statement.value])
        host, earliest = _look_back(groups, statement, values)
        if host:
            host.add(statement, values)
        else:
            # A map into a temporary goes as early as it can, so as not to stand between its user and that one's group.
            is_preparation = not statement.reduced and statement.target.block.role == "temporary"
            groups.insert(earliest if is_preparation else len(groups), Group(statement))
    return groups


def _look_back(groups: Sequence[Group], statement: Statement, values: Sequence[Value]) -> tuple[Group | None, int]:
    """Return a group that accepts a statement, if it can reach one, and the earliest place at which it could run."""
    read = {value.detail.block for value in values if value.op == "load"}
    place = len(groups)
    while place > max(len(groups) - _REACH, 0) and (group := groups[place - 1]).epoch == statement.epoch:
        if group.accepts(statement, values):
            return group, place
        if group.conflicts(statement.target.block, read):
            break
        place -= 1
    return None, place


def _is_product(statement: Statement) -> bool:
    """Tell whether a statement is a `dot` in which each operand is shared along some axis of the result."""
    kept = [axis for axis in range(len(statement.target.pattern.shape)) if axis not in statement.reduced]

    def is_shared(operand: Value) -> bool:
        patterns = [value.detail.pattern for value in in_order([operand]) if value.op == "load"]
        return any(not any(pattern.strides[axis] for pattern in patterns) for axis in kept)

    return statement.value.op == "dot" and len(kept) > 1 and all(map(is_shared, statement.value.operands))


def _clash(some: Iterable[Access], others: Iterable[Access]) -> bool:
    """Tell whether two accesses reach one element at different indices."""
    return any(
        one.block is other.block and one != other and overlap(one.pattern, other.pattern)
        for one in some
        for other in others
    )
