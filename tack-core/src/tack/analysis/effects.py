"""Which cells and arrays an op may change, counting the ops inside it."""

from __future__ import annotations

from tack.ir import Effect, Op, effect, is_access

#: Stands for all memory, which a barrier or a launch may change.
ALL_MEMORY = Op("all memory")
_NOTHING: frozenset[Op] = frozenset()


class Changes:
    """A table, filled on demand, of what each op may change."""

    def __init__(self) -> None:
        self._nested: dict[Op, frozenset[Op]] = {}

    def __getitem__(self, op: Op) -> frozenset[Op]:
        if op.regions:
            if op not in self._nested:
                self._nested[op] = _NOTHING.union(*(self[inner] for region in op.regions for inner in region.ops))
            return self._nested[op]
        if op.code in ("set", "reduce") or (is_access(op) and effect(op) is Effect.WRITES):
            return frozenset(op.args[:1])
        return frozenset([ALL_MEMORY]) if op.code in ("barrier", "launch", "launch_grid") else _NOTHING


def leaves_iteration(op: Op) -> bool:
    """Tell whether an op may `break` or `continue` the loop that it stands in."""
    if op.code == "if":
        return any(leaves_iteration(inner) for region in op.regions for inner in region.ops)
    return effect(op) is Effect.JUMPS
