"""Unrolling short loops of constant length, so that what they index by their variable becomes constant too."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.effects import leaves_iteration
from tack.ir import Function, Op, Rewriter, is_access, is_pure
from tack.ir.nodes import space_of

_MOST_ITERATIONS = 64
#: The most ops that a loop may become: any loop, and one whose copies then lose their tables, selects or scratch.
_MOST_OPS, _MOST_OPS_THAT_FOLD = 256, 4096
#: A loop over the few components of a record, such as a pixel, may become more: its accesses can then go together.
_MOST_COMPONENTS, _MOST_OPS_OF_COMPONENTS = 4, 2048


def unroll(function: Function) -> Function:
    """Return the function with its short constant loops written out."""
    chosen: set[Op] = set()
    _size(function.body.ops, chosen)
    return _Unroller(chosen).run(function) if chosen else function


def _size(ops: Sequence[Op], chosen: set[Op]) -> int:
    """Choose among some ops' loops, innermost first, and return how many ops they then amount to."""
    total = len(ops)
    for op in ops:
        size = sum(_size(region.ops, chosen) for region in op.regions)
        count = op.args[0].constant if op.code == "for" else None
        if count and 0 < count <= _MOST_ITERATIONS and _is_worthwhile(op, size * count, chosen):
            chosen.add(op)
            size *= count
        total += size
    return total


def _is_worthwhile(loop: Op, size: int, chosen: set[Op]) -> bool:
    body = loop.regions[0]
    if size > _MOST_OPS_THAT_FOLD or any(map(leaves_iteration, body.ops)):
        return False
    inner = {op.code for op in body.walk() if op not in chosen}
    if not inner.isdisjoint(("parallel", "threads", "barrier")):
        return False
    fills_record = loop.args[0].constant <= _MOST_COMPONENTS and any(op.code == "store" for op in body.ops)
    most = _MOST_OPS_OF_COMPONENTS if fills_record else _MOST_OPS
    return (size <= most and inner.isdisjoint(("for", "loop"))) or _index_chooses(loop)


def _index_chooses(loop: Op) -> bool:
    """Tell whether a loop's index picks from a table, a vector or a local array."""
    derived = set(loop.regions[0].params)
    for op in loop.regions[0].walk():
        if derived.isdisjoint(op.args):
            continue
        if op.code == "table" or (op.code == "select" and op.args[0] in derived):
            return True
        if is_access(op) and space_of(op.args[0]) == "local":
            return True
        if is_pure(op) and all(arg in derived or arg.code in ("const", "param") for arg in op.args):
            derived.add(op)
    return False


class _Unroller(Rewriter):
    def __init__(self, chosen: set[Op]) -> None:
        super().__init__()
        self._chosen = chosen

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op not in self._chosen:
            return self.copy(op, args)
        (index,) = op.regions[0].params
        for position in range(op.args[0].constant):
            self.values[index] = self.builder.const(position, index.dtype)
            self.inline(op.regions[0].ops)
        return None
