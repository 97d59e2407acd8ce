"""Scratch arrays: giving each parallel loop its own, and keeping small local ones in cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from tack.ir import ArrayType, Block, CompileError, Function, Op, Region, Rewriter, is_access

#: A longer local array would only crowd the registers.
_MOST_CELLS = 128
#: For all of an iteration's local arrays. They lie on a thread's stack.
_MOST_LOCAL_BYTES = 1 << 19


def place_scratch(function: Function) -> Function:
    """Move the arrays that the frontend has allocated at the top of a function into the loops that use them."""
    if not any(op.code == "allocate" for op in function.body.ops):
        return function
    in_loops = {array for op in function.walk() if op.code == "parallel" for array in _scratch_of(op.regions[0])}
    _refuse_uses_outside(function.body, in_loops)
    _refuse_too_much(array for array in _scratch_of(function.body) if array not in in_loops)
    return _Placer(in_loops).run(function)


def _scratch_of(region: Region) -> list[Op]:
    return list(dict.fromkeys(op.args[0] for op in region.walk() if op.args and op.args[0].code == "allocate"))


def _refuse_uses_outside(region: Region, in_loops: set[Op]) -> None:
    for op in region.ops:
        array = op.args[0] if is_access(op) else None
        if array and isinstance(array.type, ArrayType) and (array in in_loops or array.type.space == "shared"):
            owner = "workgroup" if array.type.space == "shared" else "iteration"
            raise CompileError(
                f"each {owner} of the parallel loop has its own '{array.attrs['name']}', and there is none out here",
                op.loc,
                "use it inside the loop, or pass an array argument",
            )
        for inner in op.regions if op.code != "parallel" else ():
            _refuse_uses_outside(inner, in_loops)


def _refuse_too_much(arrays: Iterable[Op]) -> None:
    size = 0
    for array in filter(_is_local, arrays):
        size += math.prod(array.attrs["shape"]) * array.dtype.itemsize
        if size > _MOST_LOCAL_BYTES:
            raise CompileError(
                f"with this one, the local arrays take {size:,} bytes, past the limit of {_MOST_LOCAL_BYTES:,}",
                array.loc,
                "each call of a function has arrays of its own, so declare one and pass it in",
            )


def _refuse_unwritten(body: Region) -> None:
    accesses = [op for op in body.walk() if is_access(op) and op.args[0].code == "allocate"]
    written = {op.args[0] for op in accesses if op.code != "load"}
    for op in accesses:
        if op.args[0] not in written:
            raise CompileError(
                f"this parallel loop has its own '{op.args[0].attrs['name']}', and reads it without ever writing it",
                op.loc,
                "fill it inside this loop; a table that all iterations share is a tuple or an array argument",
            )


class _Placer(Rewriter):
    def __init__(self, in_loops: set[Op]) -> None:
        super().__init__()
        self._in_loops = in_loops

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op in self._in_loops:
            return None
        if op.code != "parallel":
            return self.copy(op, args)
        _refuse_unwritten(op.regions[0])
        _refuse_too_much(_scratch_of(op.regions[0]))
        declarations = Block()
        with self.builder.into(declarations):
            for array in _scratch_of(op.regions[0]):
                self.values[array] = self.builder.append(Op("allocate", (), array.attrs, (), array.type, array.loc))
        body = self.region(op.regions[0])
        body.items.insert(0, declarations)
        self.builder.location = op.loc
        self.builder.nest("parallel", args, [body], op.attrs)
        return None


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


def _is_local(op: Op) -> bool:
    return op.code == "allocate" and isinstance(op.type, ArrayType) and op.type.space == "local"


def _is_small_local(op: Op) -> bool:
    return _is_local(op) and op.attrs["shape"][0] <= _MOST_CELLS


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
