"""Removing the ops on which nothing that a call does depends."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from tack.ir import Effect, Function, Op, Region, effect, is_access


def remove_dead_code(function: Function, before_checks: bool = False) -> Function:
    """Return the function without its unused ops. `before_checks` keeps those that a check may yet refuse."""
    liveness = _Liveness(before_checks)
    liveness.survey(function.body, None, None)
    return replace(function, body=_pruned(function.body, liveness.live()))


class _Liveness:
    def __init__(self, before_checks: bool) -> None:
        self._before_checks = before_checks
        self._roots: list[Op] = []
        #: Besides its operands, what must stay if an op does: its enclosing op, a cell's writes, a loop's jumps.
        self._needs: defaultdict[Op, list[Op]] = defaultdict(list)

    def survey(self, region: Region, parent: Op | None, loop: Op | None) -> None:
        for op in region.ops:
            if parent:
                self._needs[op].append(parent)
            kind = effect(op)
            if kind is Effect.NESTS:
                for inner in op.regions:
                    self.survey(inner, op, loop if op.code == "if" else op)
            elif kind is Effect.JUMPS and loop:
                self._needs[loop].append(op)
            elif op.code in ("set", "reduce"):
                self._needs[op.args[0]].append(op)
            elif kind is Effect.WRITES or (self._before_checks and (is_access(op) or op.code in ("floordiv", "mod"))):
                self._roots.append(op)

    def live(self) -> set[Op]:
        found, pending = set(self._roots), list(self._roots)
        while pending:
            op = pending.pop()
            for needed in (*op.args, *self._needs.get(op, ())):
                if needed not in found:
                    found.add(needed)
                    pending.append(needed)
        return found


def _pruned(region: Region, live: set[Op]) -> Region:
    # An op with regions gives no value, so it can be replaced while every other op stays as it is.
    ops = (
        Op(op.code, op.args, op.attrs, tuple(_pruned(inner, live) for inner in op.regions), None, op.loc)
        if op.regions
        else op
        for op in region.ops
        if op in live
    )
    return Region(tuple(ops), region.params)
