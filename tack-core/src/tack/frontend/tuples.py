"""Tuples. They exist only while a kernel is lowered: each item becomes a value of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tack.frontend.context import Context
from tack.frontend.merging import pick
from tack.frontend.promotion import as_index
from tack.frontend.values import Literal, Slice, Value, known
from tack.ir import CompileError, Op, i64, u64


@dataclass(frozen=True, eq=False)
class Tuple(Value):
    """A tuple. A named one has `fields`."""

    items: tuple[Value, ...]
    fields: tuple[str, ...] = ()

    def describe(self) -> str:
        """Say how long it is."""
        return f"a tuple of {len(self.items)}"

    def attribute(self, cx: Context, name: str) -> Value:
        """Give a field."""
        return self.items[self.fields.index(name)] if name in self.fields else super().attribute(cx, name)

    def item(self, cx: Context, index: Value) -> Value:
        """Give an item or a slice."""
        if isinstance(index, Slice):
            return Tuple(self.items[constant_slice(cx, index)])
        return item_of(cx, self.items, index, self.describe())

    def length(self, cx: Context) -> Value:
        """Give the length, which is a literal."""
        return Literal(len(self.items))

    def elements(self, cx: Context) -> Sequence[Value]:
        """Give the items."""
        return self.items

    @property
    def parts(self) -> tuple[Value, ...]:
        """The items."""
        return self.items

    @property
    def form(self) -> object:
        """The length and the fields."""
        return len(self.items), self.fields

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the items."""
        return Tuple(tuple(parts), self.fields)


def constant_slice(cx: Context, index: Slice) -> slice:
    """Return a slice whose bounds must be known now."""
    bounds = [
        None if bound is None else as_index(cx, bound, "a slice's bound").op
        for bound in (index.start, index.stop, index.step)
    ]
    if any(bound and bound.constant is None for bound in bounds):
        raise cx.error("only an array can be sliced by bounds that are computed at run time", "use constants")
    if known(index.step) == 0:
        raise cx.error("a slice's step cannot be zero")
    return slice(*(bound and bound.constant for bound in bounds))


def position_in(cx: Context, count: int, index: Value, owner: str) -> int | Op:
    """Return an index among a fixed number of items: a Python int if it is known now, and else an op."""
    position = as_index(cx, index, "an index").op
    if position.constant is not None or not count:
        if position.constant not in range(-count, count):
            raise cx.error(f"the index {position.constant} is out of range for {owner}")
        return int(position.constant) % count
    position = cx.cast(position, i64) if position.dtype.max < count else position
    check_index(cx, position, cx.const(count, i64), owner)
    return position


def check_index(cx: Context, index: Op, length: Op, owner: str) -> None:
    """In debug mode, check an index that no access to memory will check."""
    if cx.debug:
        inside = cx.emit("lt", cx.cast(index, u64), cx.cast(length, u64))
        cx.check(inside, IndexError, f"index {{}} is out of bounds for {owner}, whose length is {{}}", index, length)


def item_of(cx: Context, items: Sequence[Value], index: Value, owner: str) -> Value:
    """Give one of a fixed number of items."""
    position = position_in(cx, len(items), index, owner)
    if isinstance(position, int):
        return items[position]
    try:
        return pick(cx, position, items)
    except CompileError:
        raise cx.error(
            f"{owner} whose items have no common type needs a constant index", "loop over the tuple itself"
        ) from None
