"""What an op uses, what it may change and where it may jump, counting the ops inside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tack.ir import Effect, Op, Region, effect, is_access, walk

#: Stands for all memory, which a barrier or a launch may change.
ALL_MEMORY = Op("all memory")
JUMPS = ("break", "continue")
_NOTHING: frozenset[Op] = frozenset()


class Changes:
    """A table, filled on demand, of what each op may change."""

    def __init__(self) -> None:
        self._nested: dict[Op, frozenset[Op]] = {}

    def __getitem__(self, op: Op) -> frozenset[Op]:
        if op.regions:
            if op not in self._nested:
                self._nested[op] = self.among(inner for region in op.regions for inner in region.ops)
            return self._nested[op]
        if op.code in ("set", "reduce") or (is_access(op) and effect(op) is Effect.WRITES):
            return frozenset(op.args[:1])
        return frozenset([ALL_MEMORY]) if op.code in ("barrier", "group_reduce", "launch", "launch_grid") else _NOTHING

    def among(self, ops: Iterable[Op]) -> frozenset[Op]:
        """Return what any of some ops may change."""
        return _NOTHING.union(*map(self.__getitem__, ops))


def defined_values(region: Region) -> set[Op]:
    """Return the ops and indices of a region, at any depth."""
    defined = set(region.params)
    for op in region.walk():
        defined.add(op)
        for inner in op.regions:
            defined.update(inner.params)
    return defined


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
        elif op.code in JUMPS:  # Not by the op table, since a backend may add ops of its own.
            yield op


def leaves_iteration(op: Op) -> bool:
    """Tell whether an op may `break` or `continue` the loop that it stands in."""
    return next(jumps_among([op]), None) is not None


def can_move_accesses(array: Op, trip: Region, form_of: Callable[[Op], object]) -> bool:
    """Tell whether a loop's loads of an array may come early and its store late: no trip reads what one has written.

    `form_of` gives equal results for offsets that are sure to be equal.
    """
    *earlier, last = (op for op in trip.walk() if not op.regions and is_access(op) and op.args[0] is array)
    if any(op.code != "load" for op in earlier):
        return False
    one_element = all(form_of(op.args[1]) == form_of(last.args[1]) for op in earlier)
    return last.code == "load" or (last.code == "store" and one_element)
