"""What an op uses, what it may change and where it may jump, counting the ops inside it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tack.ir import Effect, Op, effect, is_access, walk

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
        return frozenset([ALL_MEMORY]) if op.code in ("barrier", "group_reduce", "launch", "launch_grid") else _NOTHING


def free_values(ops: Iterable[Op]) -> list[Op]:
    """Return what some ops, and the ops inside them, use from outside."""
    nested = [inner for op in ops for inner in walk(op)]
    inside = set(nested).union(*(region.params for op in nested for region in op.regions))
    return list(dict.fromkeys(arg for op in nested for arg in op.args if arg not in inside))


def jumps_among(ops: Iterable[Op]) -> Iterator[Op]:
    """Yield each `break` and `continue`, among some ops or in their branches, of the loop that they stand in."""
    for op in ops:
        if op.code == "if":
            for region in op.regions:
                yield from jumps_among(region.ops)
        elif effect(op) is Effect.JUMPS:
            yield op


def leaves_iteration(op: Op) -> bool:
    """Tell whether an op may `break` or `continue` the loop that it stands in."""
    return next(jumps_among([op]), None) is not None
