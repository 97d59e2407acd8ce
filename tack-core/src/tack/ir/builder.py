"""Building IR: ops go into mutable blocks, which are frozen into regions at the end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tack.ir.errors import Location, VerificationError
from tack.ir.nodes import NO_ATTRIBUTES, Op, Region, parameter
from tack.ir.table import OPS
from tack.ir.types import DType, Type


@dataclass(eq=False)
class Block:
    """A region under construction. A block among the items is spliced in, so it can be filled later."""

    params: tuple[Op, ...] = ()
    items: list[Op | Block | _Nest] = field(default_factory=list)

    def freeze(self) -> Region:
        """Return the finished region."""
        return Region(tuple(self._ops()), self.params)

    def _ops(self) -> Iterator[Op]:
        for item in self.items:
            if isinstance(item, Op):
                yield item
            elif isinstance(item, Block):
                yield from item._ops()
            else:
                yield Op(
                    item.code, item.args, item.attrs, tuple(block.freeze() for block in item.blocks), None, item.loc
                )


@dataclass
class _Nest:
    """An op whose regions are still blocks. Such ops give no value, so nothing needs them to exist yet."""

    code: str
    args: tuple[Op, ...]
    attrs: Mapping[str, Any]
    blocks: Sequence[Block]
    loc: Location | None


class Builder:
    """Appends type-checked ops to `block`, marking each with `location`."""

    def __init__(self, params: Sequence[Op] = ()) -> None:
        self.block = Block(tuple(params))
        self.location: Location | None = None

    def append(self, op: Op) -> Op:
        """Add a finished op."""
        self.block.items.append(op)
        return op

    def emit(self, code: str, *args: Op, type: Type | None = None, **attrs: Any) -> Op:
        """Add an op without regions. `type` is needed only where the operands do not decide it."""
        try:
            type = OPS[code].rule([arg.type for arg in args], attrs, type)
        except VerificationError as error:
            raise VerificationError(f"'{code}' {error}") from None
        return self.append(Op(code, args, attrs, (), type, self.location))

    def const(self, value: Any, dtype: DType) -> Op:
        """Add a constant, converted to the type."""
        return self.append(Op("const", (), {"value": dtype(value).item()}, (), dtype, self.location))

    def cast(self, value: Op, dtype: DType) -> Op:
        """Convert a scalar to any type, as the language does."""
        if value.type is dtype:
            return value
        return self.emit("to_int" if value.dtype.is_float and dtype.is_integer else "cast", value, type=dtype)

    def binary(self, code: str, left: Op, right: Op | float) -> Op:
        """Add an op on two scalars. A Python number on the right takes the type of the left."""
        return self.emit(code, left, right if isinstance(right, Op) else self.const(right, left.dtype))

    def nest(
        self, code: str, args: Sequence[Op], blocks: Sequence[Block], attrs: Mapping[str, Any] = NO_ATTRIBUTES
    ) -> None:
        """Add an op with regions. Its blocks may be filled before or after."""
        self.block.items.append(_Nest(code, tuple(args), attrs, blocks, self.location))

    def placeholder(self) -> Block:
        """Reserve this spot for ops that are added later, through `into`."""
        block = Block()
        self.block.items.append(block)
        return block

    @contextmanager
    def into(self, block: Block) -> Iterator[None]:
        """Add to another block for a while."""
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def branches(self, condition: Op) -> tuple[Block, Block]:
        """Add an `if`, and return its blocks for true and false."""
        blocks = Block(), Block()
        self.nest("if", [condition], blocks)
        return blocks

    @contextmanager
    def when(self, condition: Op) -> Iterator[None]:
        """Add ops that run only if the condition is true."""
        with self.into(self.branches(condition)[0]):
            yield

    @contextmanager
    def counted(self, count: Op, name: str = "index") -> Iterator[Op]:
        """Add ops to a new `for`, whose index this gives."""
        block = Block((parameter(name, count.dtype, self.location),))
        self.nest("for", [count], [block])
        with self.into(block):
            yield block.params[0]

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Add ops to a new `loop`."""
        block = Block()
        self.nest("loop", [], [block])
        with self.into(block):
            yield
