"""Keeping small local arrays in cells, which compilers hold in registers."""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, Rewriter
from tack.ir.nodes import space_of

#: A longer local array would only crowd the registers.
_MOST_CELLS = 128


def scalarize_scratch(function: Function) -> Function:
    """Turn each small local array whose offsets are all constants into a cell for each element."""
    grouped = {inner for op in function.walk() if "workgroup" in op.attrs for inner in op.regions[0].ops}
    chosen = {op for op in function.walk() if _is_small_local(op) and op not in grouped}
    for op in function.walk() if chosen else ():
        if op.args and op.args[0] in chosen:
            (length,) = op.args[0].attrs["shape"]
            if op.code not in ("load", "store") or op.args[1].constant not in range(length):
                chosen.remove(op.args[0])
    return _Scalarizer(chosen).run(function) if chosen else function


def _is_small_local(op: Op) -> bool:
    return op.code == "allocate" and space_of(op) == "local" and op.attrs["shape"][0] <= _MOST_CELLS


class _Scalarizer(Rewriter):
    def __init__(self, chosen: set[Op]) -> None:
        super().__init__()
        self._chosen = chosen
        self._cells: dict[Op, list[Op]] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        emit = self.builder.emit
        if op in self._chosen:
            zero = self.builder.const(0, op.dtype)
            self._cells[op] = [emit("var", zero, name=op.attrs["name"]) for _ in range(op.attrs["shape"][0])]
            return None
        if not op.args or op.args[0] not in self._chosen:
            return self.copy(op, args)
        cell = self._cells[op.args[0]][op.args[1].constant]
        return emit("get", cell) if op.code == "load" else emit("set", cell, args[2])
