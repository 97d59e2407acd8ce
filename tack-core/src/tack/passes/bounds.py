"""Checking every access where it happens: for debug mode, and for targets that always do."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.extremes import is_settled_at_launch
from tack.analysis.footprints import Access, Footprints, Scope, footprints
from tack.analysis.inequalities import Facts
from tack.ir import Function, Op, Rewriter, access_indices, is_access
from tack.ir.journal import escaped
from tack.ir.signature import Signature
from tack.passes.idioms import are_inside, extents_of, joined


def check_every_access(function: Function, signature: Signature) -> Function:
    """Skip and report each access that is out of bounds. In debug mode, report integer division by zero too.

    An index needs no check here if it is always in bounds, or if `launch_checks` makes sure of it.
    """
    return _Checker(footprints(function, signature), signature.debug).run(function)


def located(op: Op, text: str) -> str:
    """Put an op's file and line before the text of a `check`."""
    return f"{escaped(str(op.loc))}: {text}" if op.loc else text


def index_error_text(access: Op, axis: int, index: str = "index {}") -> str:
    """Return the text of the `check` for a bad index. It takes the index, unless that is described, and the extent."""
    if access.code == "in_slice":
        name = escaped(access.attrs["name"])
        return located(access, f"{index} is out of bounds for this slice of '{name}', whose length is {{}}")
    name = escaped(access.args[0].attrs.get("name", "array"))
    if access.attrs.get("flat"):
        return located(access, f"{index} is out of bounds for '{name}.flat', whose size is {{}}")
    return located(access, f"{index} is out of bounds for axis {axis} of '{name}', whose extent is {{}}")


class _Checker(Rewriter):
    def __init__(self, tables: Footprints, debug: bool) -> None:
        super().__init__()
        self._tables = tables
        self._facts: dict[Scope, Facts] = {}
        self._debug = debug

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if is_access(op):
            return self._checked(op, args)
        if self._debug and op.code in ("floordiv", "mod") and op.dtype.is_integer and not args[1].constant:
            text = located(op, f"integer {'modulo' if op.code == 'mod' else 'division'} by zero")
            self.builder.emit("check", self.builder.binary("ne", args[1], 0), error="ZeroDivisionError", text=text)
        return self.copy(op, args)

    def _is_safe(self, access: Access, axis: int) -> bool:
        symbols, scope, index = self._tables.symbols, access.scope, access.indices[axis]
        if is_settled_at_launch(symbols, index, scope):
            return True
        if symbols.exact(access_indices(access.op)[axis]) is None:
            return False
        if scope not in self._facts:
            self._facts[scope] = Facts(symbols, scope.facts)
        return self._facts[scope].prove(index) and self._facts[scope].prove(access.extents[axis] - 1 - index)

    def _checked(self, op: Op, args: Sequence[Op]) -> Op | None:
        builder = self.builder
        axes = [axis for axis in range(len(access_indices(op))) if not self._is_safe(self._tables.accesses[op], axis)]
        if not axes:
            return self.copy(op, args)
        shape = extents_of(builder, args[0], flat=bool(op.attrs.get("flat")))
        indices, extents = [args[1 + axis] for axis in axes], [shape[axis] for axis in axes]
        inside = are_inside(builder, indices, extents)
        # A skipped access gives 0. A skipped compare-and-swap seems to succeed, so that nobody retries it.
        result = op.type and builder.emit("var", args[-2] if op.code == "atomic_cas" else builder.const(0, op.dtype))
        good, bad = builder.branches(joined(builder, "and", inside))
        with builder.into(good):
            value = self.copy(op, args)
            if result and value:
                builder.emit("set", result, value)
        with builder.into(bad):
            for axis, *operands in zip(axes, inside, indices, extents, strict=True):
                builder.emit("check", *operands, error="IndexError", text=index_error_text(op, axis))
        return builder.emit("get", result) if result else None
