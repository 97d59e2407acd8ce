"""Unrolling short loops, so that constant tables fold and local arrays become registers."""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, Rewriter
from tack_backend_cpu.planning.structure import own_jumps

_MOST_TRIPS = 16
#: The most ops that one loop may become.
_MOST_OPS = 400


def unroll(function: Function) -> Function:
    """Unroll each `for` that has a small constant count and no jump. The same function comes back if there is none."""
    return _Unroller().run(function) if any(map(_unrolls, function.walk())) else function


def _unrolls(op: Op) -> bool:
    if op.code != "for" or op.args[0].constant not in range(_MOST_TRIPS + 1) or any(own_jumps(op.regions[0])):
        return False
    body = op.regions[0]
    counts = (inner.args[0].constant if inner.args else None for inner in body.walk() if inner.code in ("for", "loop"))
    return None not in counts and op.args[0].constant * _unrolled_size(body.ops) <= _MOST_OPS


def _unrolled_size(ops: Sequence[Op]) -> int:
    size = 0
    for op in ops:
        trips = max(op.args[0].constant or 1, 1) if op.code == "for" else 1
        size += (op.code not in ("const", "get")) + trips * sum(_unrolled_size(region.ops) for region in op.regions)
    return size


class _Unroller(Rewriter):
    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not _unrolls(op):
            return self.copy(op, args)
        (body,) = op.regions
        for trip in range(args[0].constant):
            self.values[body.params[0]] = self.builder.const(trip, args[0].dtype)
            self.inline(body.ops)
        return None
