"""The one legalizer: each op that a target lacks becomes ops that it has."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from tack.expansions import find_expansion
from tack.frontend.kernel import lower_expansion
from tack.ir import OPS, ArrayType, DType, Function, Op, Rewriter, Target, Type, UnsupportedError, integer_type
from tack.ir.ops.host import HOST_OPS
from tack.passes.optimize import optimize


def legalize(function: Function, target: Target) -> Function:
    """Expand what a target does not implement. Raise UnsupportedError for what has no expansion."""
    if not any(_needs_work(op, target) for op in function.walk()):
        return function
    return _Legalizer(target).run(function)


def require_types(function: Function, target: Target) -> None:
    """Raise UnsupportedError, naming the line, if a function computes with a type that the target lacks."""
    for op in function.walk():
        for value in (*op.args, op):
            if value.type and value.dtype not in target.dtypes and op.code != "const":
                raise UnsupportedError(
                    f"{target} has no {value.dtype}",
                    op.loc,
                    f"use another device, or only these types: {', '.join(map(str, target.dtypes))}",
                )


def _needs_work(op: Op, target: Target) -> bool:
    return _is_private_atomic(op) or not (op.code in HOST_OPS or op.code == "check" or target.implements(op))


def _is_private_atomic(op: Op) -> bool:
    array = op.args[0].type if op.code.startswith("atomic") else None
    return isinstance(array, ArrayType) and array.space == "local"


@functools.cache
def _expansion(code: str, operands: tuple[DType, ...], result: DType) -> Function | None:
    definition = find_expansion(code, operands[0])
    converts = bool(OPS[code].bind_meaning)
    return optimize(lower_expansion(definition, operands, result, converts)) if definition else None


class _Legalizer(Rewriter):
    def __init__(self, target: Target, expanding: tuple[Function, ...] = ()) -> None:
        super().__init__()
        self._target = target
        self._expanding = expanding

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not _needs_work(op, self._target):
            return self.copy(op, args)
        if op.code == "table":
            return self._table(op, args[0])
        if op.code == "accumulate":
            self._emit("atomic", *args[:-1], **op.attrs)
            return None
        if _is_private_atomic(op):
            return self._plain_update(op, *args)
        if op.code == "atomic":
            return self._compare_and_swap(op.attrs["operator"], *args)
        return self._expand(op, args)

    def inline(self, ops: Iterable[Op]) -> None:
        # An expansion's ops keep the line of the user's op that they stand for.
        if not self._expanding:
            super().inline(ops)
            return
        for op in ops:
            if value := self.rewrite(op, [self.values[arg] for arg in op.args]):
                self.values[op] = value

    def _emit(self, code: str, *args: Op, type: Type | None = None, **attrs: object) -> Op:
        """Add an op, and legalize it in its turn."""
        op = Op(code, args, attrs, (), OPS[code].rule([arg.type for arg in args], attrs, type))
        return self.rewrite(op, args) or op

    def _expand(self, op: Op, args: Sequence[Op]) -> Op:
        is_scalar = bool(OPS[op.code].overloads)
        expansion = _expansion(op.code, tuple(arg.dtype for arg in args), op.dtype) if is_scalar else None
        if expansion is None or expansion in self._expanding:
            on_type = f" on {args[0].dtype}" if args else ""
            raise UnsupportedError(
                f"{self._target} cannot run '{op.code}'{on_type}", self.builder.location, "use another device"
            )
        inner = _Legalizer(self._target, (*self._expanding, expansion))
        inner.builder = self.builder
        inner.values.update(zip(expansion.params, args, strict=True))
        inner.inline(expansion.body.ops[:-1])
        return inner.values[expansion.results[0]]

    def _table(self, op: Op, index: Op) -> Op:
        builder, values = self.builder, op.attrs["values"]

        def search(start: int, end: int) -> Op:
            middle = (start + end) // 2
            if middle == start:
                return builder.const(values[start], op.dtype)
            below = builder.binary("lt", unsigned, middle)
            return builder.emit("select", below, search(start, middle), search(middle, end))

        # As an unsigned number, a negative index is past the end too.
        unsigned = builder.cast(index, integer_type(max(index.dtype.bits, 32), signed=False))
        return search(0, len(values))

    def _combined(self, operator: str, old: Op, value: Op) -> Op:
        return value if operator == "exchange" else self._emit(operator, old, value)

    def _same_bits(self, first: Op, second: Op) -> Op:
        """Compare by bits, so that a NaN equals itself."""
        if first.dtype.is_float:
            bits = integer_type(first.dtype.bits, signed=False)
            first, second = (self.builder.emit("bitcast", value, type=bits) for value in (first, second))
        return self.builder.emit("eq", first, second)

    def _plain_update(self, op: Op, array: Op, offset: Op, *values: Op) -> Op:
        old = self.builder.emit("load", array, offset)
        if op.code == "atomic_cas":
            new = self.builder.emit("select", self._same_bits(old, values[0]), values[1], old)
        else:
            new = self._combined(op.attrs["operator"], old, values[0])
        self.builder.emit("store", array, offset, new)
        return old

    def _compare_and_swap(self, operator: str, array: Op, offset: Op, value: Op) -> Op:
        builder = self.builder
        # The first guess is zero, since a plain load would race with the other threads' swaps.
        seen = builder.emit("var", builder.const(0, value.dtype), name="seen")
        with builder.loop():
            expected = builder.emit("get", seen)
            found = self._emit("atomic_cas", array, offset, expected, self._combined(operator, expected, value))
            builder.emit("set", seen, found)
            with builder.when(self._same_bits(found, expected)):
                builder.emit("break")
        return builder.emit("get", seen)
