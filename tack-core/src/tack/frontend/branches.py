"""Lowering a choice between two paths: `if`, conditional expressions and short circuits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tack.frontend.context import Context, Edge, Names
from tack.frontend.merging import merge, select, unless_unusable
from tack.frontend.promotion import named
from tack.frontend.values import Unusable, Value, same
from tack.ir import Block, CompileError, Op

#: Ops that cannot fail and take a few cycles. A path of only a few of them runs unconditionally.
_CHEAP = frozenset(
    (
        *("add", "sub", "mul", "neg", "muladd", "fma", "abs", "min", "max", "copysign", "cast", "bitcast", "select"),
        *("eq", "ne", "lt", "le", "and", "or", "xor", "not", "shl", "shr", "isnan", "isinf", "isfinite", "signbit"),
        "var",
    )
)
_MOST_SPECULATED = 8
_SOMETIMES = Unusable("is not assigned on every path that leads here", "give it a value before the 'if'")


@dataclass
class _Path:
    block: Block
    #: None if control never gets to the end.
    end: Edge | None
    value: Value | None


def branch(
    cx: Context, condition: Op, if_true: Callable[[], Value | None], if_false: Callable[[], Value | None]
) -> Value | None:
    """Lower two paths, and merge their names and the values that they give. A constant condition drops one."""
    if condition.constant is not None:
        return if_true() if condition.constant else if_false()
    frame, builder = cx.frame, cx.builder
    start, returns = frame.names, len(frame.returns)
    before = builder.placeholder()
    paths = [_lower_path(cx, start, if_true), _lower_path(cx, start, if_false)]
    live = [path for path in paths if path.end]
    frame.live = bool(live)
    if len(live) < 2:
        _nest_with_exits(cx, condition, paths)
        return None
    if len(frame.returns) == returns and all(_is_cheap(path.block) for path in paths):
        builder.block.items += [path.block for path in paths]
        return _merge_paths(cx, before, paths, condition)
    builder.nest("if", [condition], [path.block for path in paths])
    if len(frame.returns) > returns and not frame.loops:
        skip_rest_if_returned(cx)
    return _merge_paths(cx, before, paths, None)


def skip_rest_if_returned(cx: Context) -> None:
    """After a statement in which some paths return, keep those from what follows. The IR has no jump for that."""
    if_returned, otherwise = cx.builder.branches(cx.emit("get", cx.frame.returned))
    if cx.frame.loops:
        with cx.builder.into(if_returned):
            cx.emit("break")
    else:
        cx.builder.block = otherwise


def _lower_path(cx: Context, names: Names, lower: Callable[[], Value | None]) -> _Path:
    frame, block = cx.frame, Block()
    frame.names, frame.live = dict(names), True
    with cx.builder.into(block):
        value = lower()
        return _Path(block, cx.edge() if frame.live else None, value and named(value))


def _nest_with_exits(cx: Context, condition: Op, paths: Sequence[_Path]) -> None:
    """With one path or none reaching its end there is nothing to merge: what follows just continues that path."""
    builder, in_loop = cx.builder, bool(cx.frame.loops)
    # Inside a loop the other path ended in a jump, so this one can follow the `if` rather than deepen it.
    builder.nest("if", [condition], [Block() if path.end and in_loop else path.block for path in paths])
    for path in paths:
        if path.end:
            cx.frame.names = path.end.names
            if in_loop:
                builder.block.items.append(path.block)
            else:
                builder.block = path.end.block


def _is_cheap(block: Block) -> bool:
    codes = list(_codes(block))
    return len(codes) <= _MOST_SPECULATED and _CHEAP.issuperset(codes)


def _codes(block: Block) -> Iterator[str]:
    for item in block.items:
        yield from _codes(item) if isinstance(item, Block) else [item.code]


def _merge_paths(cx: Context, before: Block, paths: Sequence[_Path], selector: Op | None) -> Value | None:
    first, second = (path.end for path in paths if path.end)

    def merged(name: str, if_true: Value, if_false: Value) -> Value:
        arrivals = [(first.block, if_true), (second.block, if_false)]
        return select(cx, selector, if_true, if_false) if selector else merge(cx, before, arrivals, name)

    def merged_name(name: str) -> Value:
        values = first.names.get(name, _SOMETIMES), second.names.get(name, _SOMETIMES)
        return values[0] if same(*values) else unless_unusable(values, merged, name, *values)

    cx.frame.names = {name: merged_name(name) for name in first.names | second.names}
    if paths[0].value is None or paths[1].value is None:
        return None
    try:
        return merged("choice", paths[0].value, paths[1].value)
    except CompileError as error:
        raise cx.error(f"this expression has no one type: {error.message}", error.hint) from None
