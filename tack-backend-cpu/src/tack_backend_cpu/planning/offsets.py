"""Offsets as sums of multiples of other values, to tell when two accesses are a fixed distance apart."""

from __future__ import annotations

from typing import NamedTuple

from tack.ir import Op

#: How deep into an offset's arithmetic to look.
_DEPTH = 8


class Sum(NamedTuple):
    """A constant plus a multiple of each of some values, wrapped to the type of the offset."""

    terms: frozenset[tuple[Op, int]]
    constant: int

    def weight(self, value: Op) -> int:
        """Return what a value is multiplied by."""
        return dict(self.terms).get(value, 0)

    def changes_only_with(self, index: Op, inside: set[Op]) -> bool:
        """Tell whether a loop's index is the only term that is defined inside that loop."""
        return all(value is index or value not in inside for value, _ in self.terms)


def as_sum(offset: Op) -> Sum:
    """Take an offset apart, through the ops that do not wrap, or that wrap only as the offset itself would."""
    weights: dict[Op | None, int] = {}
    pending = [(offset, 1, _DEPTH)]
    while pending:
        op, weight, depth = pending.pop()
        transparent = depth and (op.attrs.get("exact") or op.dtype.bits >= offset.dtype.bits)
        if op.code == "const":
            weights[None] = weights.get(None, 0) + weight * op.constant
        elif transparent and (parts := _parts(op)):
            pending += [(part, weight * factor, depth - 1) for part, factor in parts]
        else:
            weights[op] = weights.get(op, 0) + weight
    terms = frozenset((value, weight) for value, weight in weights.items() if value is not None and weight)
    return Sum(terms, weights.get(None, 0))


def _parts(op: Op) -> list[tuple[Op, int]]:
    if op.code == "mul":
        return [(a, b.constant) for a, b in (op.args, op.args[::-1]) if b.constant is not None][:1]
    if op.code == "cast" and not op.args[0].dtype.is_integer:
        return []
    factors = {"add": (1, 1), "sub": (1, -1), "neg": (-1,), "cast": (1,)}.get(op.code, ())
    return list(zip(op.args, factors, strict=False))
