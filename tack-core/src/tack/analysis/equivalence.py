"""Telling when two branches or loops are sure to do the same, so that the second need not run."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from tack.analysis.effects import leaves_iteration
from tack.ir import Effect, Op, effect, walk


def computation_key(nest: Op, outer: Callable[[Op], Hashable | None]) -> tuple[Hashable, list[Op]] | None:
    """Return a key that equal computations share, and the outer cells in the order in which the key numbers them.

    `outer` gives what stands for a value from outside: for a cell its contents, and None if that is not known or, for
    an array, could change. There is no key for a nest that does anything but compute and set cells.
    """
    if nest.code not in ("if", "for", "loop") or leaves_iteration(nest):
        return None
    numbers: dict[Op, Hashable] = {}
    cells, rows = [], []
    for op in walk(nest):
        if op.code not in ("var", "set") and effect(op) in (Effect.WRITES, Effect.DECLARES):
            return None
        for arg in (arg for arg in op.args if arg not in numbers):
            known = outer(arg)
            if known is None:
                return None
            numbers[arg] = (len(numbers), known) if arg.code == "var" else known
            cells += [arg] if arg.code == "var" else []
        for value in (op, *(param for region in op.regions for param in region.params)):
            numbers[value] = len(numbers)
        attributes = repr({key: value for key, value in op.attrs.items() if key != "name"})
        shape = tuple(len(region.ops) for region in op.regions)
        rows.append((op.code, op.type, attributes, shape, *map(numbers.__getitem__, op.args)))
    return tuple(rows), cells
