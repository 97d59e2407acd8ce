"""Giving each parallel loop its own scratch arrays, and refusing the uses of them that have no meaning."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from tack.ir import Block, CompileError, Function, Op, Region, Rewriter, is_access
from tack.ir.nodes import space_of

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
        if array and (array in in_loops or space_of(array) == "shared"):
            owner = "workgroup" if space_of(array) == "shared" else "iteration"
            raise CompileError(
                f"each {owner} of the parallel loop has its own '{array.attrs['name']}', and there is none out here",
                op.loc,
                "use it inside the loop, or pass an array argument",
            )
        for inner in op.regions if op.code != "parallel" else ():
            _refuse_uses_outside(inner, in_loops)


def _refuse_too_much(arrays: Iterable[Op]) -> None:
    size = 0
    for array in (array for array in arrays if space_of(array) == "local"):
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
