"""The base of every pass: copy a function op by op, and let a subclass change what it cares about."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tack.ir.builder import Block, Builder
from tack.ir.nodes import Function, Op, Region


class Rewriter:
    """Copies ops into `builder`. `values` maps each old value to its new one; a value not there maps to itself."""

    def __init__(self, builder: Builder | None = None) -> None:
        self.builder = builder or Builder()
        self.values: dict[Op, Op] = {}

    def run(self, function: Function) -> Function:
        """Return the rewritten function."""
        return replace(function, body=self.region(function.body).freeze())

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Emit whatever replaces `op`, whose operands are now `args`, and return its new value. Override this."""
        return self.copy(op, args)

    def rewrite_parameter(self, param: Op) -> Op:
        """Return what replaces a parameter or loop index. By default it is a copy, so a region can be copied twice."""
        return Op("param", (), param.attrs, (), param.type, param.loc)

    def copy(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Emit the same op on new operands, rewriting its regions."""
        if not op.regions:
            return self.builder.append(Op(op.code, tuple(args), op.attrs, (), op.type, self.builder.location))
        location = self.builder.location
        blocks = [self.region(region) for region in op.regions]
        self.builder.location = location
        self.builder.nest(op.code, args, blocks, op.attrs)
        return None

    def region(self, region: Region) -> Block:
        """Rewrite a region into a new block."""
        block = Block(tuple(self.rewrite_parameter(param) for param in region.params))
        self.values.update(zip(region.params, block.params, strict=True))
        with self.builder.into(block):
            self.inline(region.ops)
        return block

    def inline(self, ops: Iterable[Op]) -> None:
        """Rewrite ops into the builder's current block."""
        values = self.values
        for op in ops:
            self.builder.location = op.loc or self.builder.location
            value = self.rewrite(op, [values.get(arg, arg) for arg in op.args])
            if value is not None:
                values[op] = value
