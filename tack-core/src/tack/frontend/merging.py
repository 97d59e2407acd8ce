"""Merging the values that several paths bring to one point.

Their *layout* is a value of the form that they share, with a `Kind` wherever the numbers differ. Those numbers travel
through cells, or through a `select` where the paths are cheap enough to run both.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

from tack.frontend.context import Context
from tack.frontend.promotion import common_kind, convert, is_number, truth
from tack.frontend.values import Guarded, Kind, Literal, Scalar, Unusable, Value, known, same
from tack.ir import Block, CompileError, Op, boolean


def join(cx: Context, first: Value, second: Value) -> Value:
    """Return the layout of two values or layouts. Raise CompileError if they have none."""
    if same(first, second):
        return first
    if is_number(first) and is_number(second):
        return common_kind(cx, first, second)
    first, second = _broadcast(first, second), _broadcast(second, first)
    if type(first) is not type(second) or first.form != second.form:
        alike = first.describe() == second.describe()
        raise cx.error(
            f"{first.describe()} on one path, and {'another' if alike else second.describe()} on another",
            "a name stays with one array or object: write out both cases, such as two steps for a swap of buffers"
            if alike
            else "give each its own name",
        )
    return first.with_parts([join(cx, *pair) for pair in zip(first.parts, second.parts, strict=True)])


def _broadcast(value: Value, like: Value) -> Value:
    """Let a sure value stand for a guarded one, and a number for a vector, as in a sum that starts from 0.0."""
    if isinstance(like, Guarded) and not isinstance(value, Guarded):
        return Guarded(value, Literal(True))
    return like.map(lambda _: value) if is_number(value) and like.broadcasts else value


def join_all(cx: Context, values: Iterable[Value]) -> Value:
    """Return the layout of one or more values."""
    return functools.reduce(functools.partial(join, cx), values)


def loosened(cx: Context, value: Value, constants: bool) -> Value:
    """Return the layout in which a value's numbers, and perhaps even its constants, may change."""

    def loosen(part: Value) -> Value:
        if part.stays_in_region:
            raise cx.error(f"{part.describe()} cannot leave the loop or branch that made it", "use it where it is made")
        changes = isinstance(part, Scalar | Literal) and (constants or known(part) is None)
        return common_kind(cx, part) if changes else part

    return value.map(loosen)


def flatten(cx: Context, value: Value, layout: Value) -> Iterator[Op]:
    """Yield a value's number for each `Kind` of a layout, converted to it."""
    if isinstance(layout, Kind):
        yield convert(cx, value, layout.dtype)
    elif layout.parts:
        for part, inner in zip(_broadcast(value, layout).parts, layout.parts, strict=True):
            yield from flatten(cx, part, inner)


def fill(layout: Value, ops: Iterable[Op]) -> Value:
    """Return the value that has these numbers in place of a layout's `Kind`s."""
    remaining = iter(ops)
    return layout.map(lambda part: Scalar(next(remaining), part.weak) if isinstance(part, Kind) else part)


def kinds_of(layout: Value) -> Iterator[Kind]:
    """Yield the `Kind`s of a layout."""
    if isinstance(layout, Kind):
        yield layout
    for part in layout.parts:
        yield from kinds_of(part)


def select(cx: Context, condition: Op, if_true: Value, if_false: Value) -> Value:
    """Choose between two values that have both been computed."""
    layout = join(cx, if_true, if_false)
    pairs = zip(flatten(cx, if_true, layout), flatten(cx, if_false, layout), strict=True)
    if condition.constant is not None:
        return fill(layout, [pair[not condition.constant] for pair in pairs])
    return fill(layout, [cx.emit("select", condition, *pair) for pair in pairs])


def pick(cx: Context, index: Op, values: Sequence[Value]) -> Value:
    """Choose among values by a run-time index. One out of range gives the last."""
    layout = join_all(cx, values)
    columns = zip(*(list(flatten(cx, value, layout)) for value in values), strict=True)
    return fill(layout, [_pick_number(cx, index, column) for column in columns])


def _pick_number(cx: Context, index: Op, options: Sequence[Op]) -> Op:
    if all(option.constant is not None for option in options):
        return cx.emit("table", index, type=options[0].dtype, values=tuple(option.constant for option in options))
    chosen = options[-1]
    for position, option in enumerate(options[:-1]):
        chosen = cx.emit("select", cx.emit("eq", index, cx.const(position, index.dtype)), option, chosen)
    return chosen


class Cells:
    """The cells that hold a value of one layout."""

    def __init__(self, cx: Context, layout: Value, name: str, start: Value | None = None) -> None:
        self._cx = cx
        self.layout = layout
        zeros = (cx.const(0, kind.dtype) for kind in kinds_of(layout))
        self._cells = [cx.emit("var", op, name=name) for op in (flatten(cx, start, layout) if start else zeros)]

    def store(self, value: Value) -> None:
        """Put a value in."""
        for cell, op in zip(self._cells, flatten(self._cx, value, self.layout), strict=True):
            self._cx.emit("set", cell, op)

    def load(self) -> Value:
        """Take the value out."""
        return fill(self.layout, [self._cx.emit("get", cell) for cell in self._cells])


def merge(
    cx: Context, before: Block, arrivals: Sequence[tuple[Block, Value]], name: str, nested: bool = False
) -> Value:
    """Return the value that paths bring here. Its cells are declared in `before`, and set at the end of each path.

    With `nested`, even a number that all paths share may have been computed in a region that has ended.
    """
    layout = join_all(cx, (value for _, value in arrivals))
    with cx.builder.into(before):
        cells = Cells(cx, loosened(cx, layout, constants=False) if nested else layout, name)
    for block, value in arrivals:
        with cx.builder.into(block):
            cells.store(value)
    return cells.load()


def merge_guarded(cx: Context, before: Block, arrivals: Sequence[tuple[Block, Value]], name: str) -> Guarded:
    """Like `merge`, where control may also get here without passing any of them, or they may be `Guarded`."""
    with cx.builder.into(before):
        bound = cx.emit("var", cx.const(False, boolean), name=f"{name}_bound")
    certain = []
    for block, value in arrivals:
        with cx.builder.into(block):
            inner = cx.builder.branches(truth(cx, value.bound))[0] if isinstance(value, Guarded) else block
        with cx.builder.into(inner):
            cx.emit("set", bound, cx.const(True, boolean))
        certain.append((inner, value.value if isinstance(value, Guarded) else value))
    return Guarded(merge(cx, before, certain, name, nested=True), Scalar(cx.emit("get", bound)))


def unless_unusable(values: Iterable[Value], merged: Callable[..., Value], *arguments: object) -> Value:
    """Merge what a name holds. A failure matters only if the name is read again, so it waits until then."""
    for value in values:
        if isinstance(value, Unusable):
            return value
    try:
        return merged(*arguments)
    except CompileError as error:
        return Unusable(f"has no one type here: {error.message}", error.hint or "give each value its own name")
