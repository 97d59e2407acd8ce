"""Expanding each op that a target lacks into ops that it has."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tack.expansions import find_expansion
from tack.ir import OPS, Builder, DType, Function, Op, Rewriter, Target, Type, UnsupportedError, integer_type
from tack.ir.nodes import space_of
from tack.ir.ops.host import HOST_OPS
from tack.passes.legalize.atomics import swap_until_settled, updated
from tack.passes.legalize.inlining import Inliner, lowered

_ATOMICS_HINTS = {"atomics": "use another device", "wide_atomics": "use an array of 32-bit elements, or another device"}


def legalize(function: Function, target: Target, departing: Collection[DType] = ()) -> Function:
    """Expand what a target does not implement. Raise UnsupportedError for what has no expansion.

    On the `departing` types, which a later pass replaces, only the required ops count as implemented.
    """
    legalizer = _Legalizer(target, departing)
    return legalizer.run(function) if any(map(legalizer.needs_work, function.walk())) else function


def _is_private_atomic(op: Op) -> bool:
    return op.code.startswith("atomic") and space_of(op.args[0]) == "local"


def _tests_a_float(op: Op) -> bool:
    return op.code == "cast" and op.dtype.is_bool and op.args[0].dtype.is_float


class _Legalizer(Rewriter):
    def __init__(
        self,
        target: Target,
        departing: Collection[DType],
        builder: Builder | None = None,
        expanding: tuple[Function, ...] = (),
    ) -> None:
        super().__init__(builder)
        self._target = target
        self._departing = departing
        self._expanding = expanding

    def needs_work(self, op: Op) -> bool:
        if _tests_a_float(op):
            return not self._target.has("ne", op.args[0].dtype)
        if self._departing and OPS[op.code].overloads and any(v.type in self._departing for v in (op, *op.args)):
            # Such a `rem` costs a whole division either way, and this leaves one op fewer to replace.
            return op.code == "rem" or not OPS[op.code].required
        return _is_private_atomic(op) or not (op.code in HOST_OPS or op.code == "check" or self._target.implements(op))

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not self.needs_work(op):
            return self.copy(op, args)
        if _tests_a_float(op):
            return self._emit("ne", args[0], self.builder.const(0, args[0].dtype))
        if op.code == "table":
            return self._table(op, args[0])
        if op.code == "accumulate":
            self._emit("atomic", *args[:-1], **op.attrs)
            return None
        if _is_private_atomic(op):
            return self._plain_update(op, *args)
        if op.code == "atomic":
            return self._compare_and_swap(op, *args)
        return self._expand(op, args)

    def _emit(self, code: str, *args: Op, type: Type | None = None, **attrs: object) -> Op:
        """Add an op, and legalize it in its turn."""
        op = Op(code, args, attrs, (), OPS[code].rule([arg.type for arg in args], attrs, type))
        return self.rewrite(op, args) or op

    def _expand(self, op: Op, args: Sequence[Op]) -> Op:
        if op.code == "atomic_cas":
            lacked = "wide_atomics" if op.dtype.bits == 64 and "atomics" in self._target.capabilities else "atomics"
            message = f"{self._target} has no {lacked}, so it cannot update an element of {op.dtype} atomically"
            raise UnsupportedError(message, self.builder.location, _ATOMICS_HINTS[lacked], lacked)
        expansion = self._expansion(op, tuple(arg.dtype for arg in args)) if OPS[op.code].overloads else None
        if expansion is None or expansion in self._expanding:
            on_type = f" on {args[0].dtype}" if args else ""
            raise UnsupportedError(
                f"{self._target} cannot run '{op.code}'{on_type}", self.builder.location, "use another device"
            )
        inner = _LegalizingInliner(self._target, self._departing, self.builder, (*self._expanding, expansion))
        return inner.call(expansion, args)

    def _expansion(self, op: Op, operands: tuple[DType, ...]) -> Function | None:
        definition = find_expansion(op.code, operands[0], fused=self._target.has("fma", operands[0]))
        return lowered(definition, operands, op.dtype, bool(OPS[op.code].bind_meaning)) if definition else None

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

    def _updated(self, atomic: Op, old: Op, values: Sequence[Op]) -> Op:
        draft = Builder()
        draft.location = self.builder.location
        new = updated(draft, atomic, old, values)
        legalizer = _Legalizer(self._target, self._departing, self.builder)
        legalizer.inline(draft.block.freeze().ops)
        return legalizer.values.get(new, new)

    def _plain_update(self, op: Op, array: Op, offset: Op, *values: Op) -> Op:
        old = self.builder.emit("load", array, offset)
        self.builder.emit("store", array, offset, self._updated(op, old, values))
        return old

    def _compare_and_swap(self, op: Op, array: Op, offset: Op, value: Op) -> Op:
        def swap(expected: Op) -> Op:
            return self._emit("atomic_cas", array, offset, expected, self._updated(op, expected, [value]))

        # The first guess is zero, since a plain load would race with the other threads' swaps.
        return swap_until_settled(self.builder, self.builder.const(0, value.dtype), swap)


class _LegalizingInliner(_Legalizer, Inliner):
    """Inlines an expansion, and those of the ops in it."""
