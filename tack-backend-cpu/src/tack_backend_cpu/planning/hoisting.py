"""Moving work out of loops. Doing it here shows the cost model, and the work estimate, what is really left inside."""

from __future__ import annotations

from tack.analysis.effects import leaves_iteration
from tack.ir import Op, Region, boolean
from tack_backend_cpu.planning.structure import can_run_anywhere, rebuilt, written_arrays


def hoist(body: Region) -> Region:
    """Move each op of a function's body out of the loops that do not change its operands, but never out of an `if`."""
    return _Hoister().region(body, floor=0)


def hoist_to_rows(body: Region) -> tuple[Region, int]:
    """Put first the ops of a `parallel` body that do not depend on its last index, and count them."""
    inner = {body.params[-1]}
    for op in body.ops:
        if not can_run_anywhere(op) or not inner.isdisjoint(op.args):
            inner.add(op)
    outer = [op for op in body.ops if op not in inner]
    return Region((*outer, *(op for op in body.ops if op in inner)), body.params), len(outer)


class _Hoister:
    """Each region under construction is a level. A `for` adds one more, for what may run only if the loop does."""

    def __init__(self) -> None:
        self._levels: list[list[Op]] = []
        self._level_of: dict[Op, int] = {}

    def region(self, region: Region, floor: int, guarded: bool = False) -> Region:
        """Rebuild a region whose ops may rise as far as the level `floor`. A `guarded` one is a counted loop's."""
        written = written_arrays(region) if guarded else set()
        level = len(self._levels)
        self._levels.append([])
        self._level_of.update(dict.fromkeys(region.params, level))
        for op in region.ops:
            if op.regions:
                self._nest(op, floor)
                guarded = guarded and not leaves_iteration(op)
            else:
                self._level_of[op] = self._destination(op, floor, guarded, written)
                self._levels[self._level_of[op]].append(op)
        return Region(tuple(self._levels.pop()), region.params)

    def _destination(self, op: Op, floor: int, guarded: bool, written: set[Op]) -> int:
        level = len(self._levels) - 1
        if op.code == "const":
            return 0
        needed = max((self._level_of.get(arg, 0) for arg in op.args), default=0)
        if can_run_anywhere(op):
            return max(needed, floor)
        repeatable = op.code in ("quot", "rem") or (op.code == "load" and op.args[0] not in written)
        return level - 1 if guarded and repeatable and needed < level else level

    def _nest(self, op: Op, floor: int) -> None:
        here = self._levels[-1]
        if op.code not in ("for", "threads"):
            inner_floor = len(self._levels) if op.code == "if" else floor
            here.append(rebuilt(op, [self.region(region, inner_floor) for region in op.regions]))
            return
        self._levels.append([])
        loop = rebuilt(op, [self.region(op.regions[0], floor, guarded=True)])
        guarded = self._levels.pop()
        if not guarded:
            here.append(loop)
            return
        zero = Op("const", (), {"value": 0}, (), op.args[0].type, op.loc)
        runs = Op("lt", (zero, op.args[0]), {}, (), boolean, op.loc)
        here += [zero, runs, Op("if", (runs,), {}, (Region((*guarded, loop)), Region()), None, op.loc)]
