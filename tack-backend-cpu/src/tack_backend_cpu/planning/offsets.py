"""Offsets as sums of multiples of other values, to tell when two accesses are a fixed distance apart."""

from __future__ import annotations

from typing import NamedTuple

from tack.ir import Op

#: How deep into an offset's arithmetic to look.
_DEPTH = 8


class Sum(NamedTuple):
    """A constant plus a multiple of each of some values."""

    terms: frozenset[tuple[Op, int]]
    constant: int

    def weight(self, value: Op) -> int:
        """Return what a value is multiplied by."""
        return dict(self.terms).get(value, 0)


def as_sum(offset: Op) -> Sum:
    """Take an integer apart, through the ops that are known not to wrap."""
    weights: dict[Op | None, int] = {}
    _collect(offset, 1, weights, _DEPTH)
    terms = frozenset((value, weight) for value, weight in weights.items() if value is not None and weight)
    return Sum(terms, weights.get(None, 0))


def _collect(op: Op, weight: int, weights: dict[Op | None, int], depth: int) -> None:
    if op.code == "const":
        weights[None] = weights.get(None, 0) + weight * op.constant
        return
    parts = _parts(op) if depth and (op.attrs.get("exact") or op.dtype.bits == 64) else []
    for part, factor in parts:
        _collect(part, weight * factor, weights, depth - 1)
    if not parts:
        weights[op] = weights.get(op, 0) + weight


def _parts(op: Op) -> list[tuple[Op, int]]:
    if op.code == "mul":
        return [(a, b.constant) for a, b in (op.args, op.args[::-1]) if b.constant is not None][:1]
    if op.code == "cast" and not op.args[0].dtype.is_integer:
        return []
    factors = {"add": (1, 1), "sub": (1, -1), "neg": (-1,), "cast": (1,)}.get(op.code, ())
    return list(zip(op.args, factors, strict=False))
