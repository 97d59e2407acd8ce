"""Putting a function that is written in Tack in the place of an op."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from tack.frontend.definition import Func
from tack.frontend.kernel import lower_expansion
from tack.ir import Builder, DType, Function, Op, Rewriter
from tack.passes.optimize import optimize


@functools.cache
def lowered(definition: Func, operands: tuple[DType, ...], result: DType, converts: bool) -> Function:
    """Return a function's IR for some types. One that `converts` takes its result's type last."""
    return optimize(lower_expansion(definition, operands, result, converts))


class Inliner(Rewriter):
    """Copies a function into a builder. Its ops keep the line of the user's op that they stand for."""

    def call(self, function: Function, args: Sequence[Op]) -> Op:
        """Add the function's ops, and return its result."""
        self.values.update(zip(function.params, args, strict=True))
        self.inline(function.body.ops[:-1])
        return self.values[function.results[0]]

    def inline(self, ops: Iterable[Op]) -> None:
        """Rewrite ops, leaving the builder's location as it is."""
        for op in ops:
            if value := self.rewrite(op, [self.values[arg] for arg in op.args]):
                self.values[op] = value


def call(builder: Builder, definition: Func, args: Sequence[Op], result: DType, converts: bool = False) -> Op:
    """Add the ops of a function, which may need legalizing in their turn, and return its result."""
    return Inliner(builder).call(lowered(definition, tuple(arg.dtype for arg in args), result, converts), args)
