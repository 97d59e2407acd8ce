"""Small questions about the shape of a region, and rebuilding one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tack.analysis.effects import JUMPS, defined_values, free_values
from tack.analysis.uniformity import Uniformity
from tack.ir import Effect, Op, Region, effect, is_access, is_pure

#: The backend's own op: a loop in scalar code whose iterations run in lanes. It may `reduce` into outer cells.
LANES = "lanes"

#: Testing the mask and branching around a region costs about as much as this many ops.
_CHEAP_OPS = 8
#: The most ops of an inner loop that is written both with a mask and without.
_LARGEST_BODY_TWICE = 150
_SLOW = frozenset({"div", "sqrt", "quot", "rem", "table"})


def rebuilt(op: Op, regions: Sequence[Region], **attrs: Any) -> Op:
    """Return an op like this one with other regions. It gives no value, so nothing refers to the old one."""
    return Op(op.code, op.args, {**op.attrs, **attrs}, tuple(regions), None, op.loc)


def regions_within(region: Region) -> Iterator[Region]:
    """Yield a region, and every region inside it."""
    yield region
    for op in region.walk():
        yield from op.regions


def inputs_of(region: Region) -> list[Op]:
    """Return the values that a region takes from outside, in order of first use."""
    return [value for value in free_values(region.ops) if value not in region.params]


def reduced_cells(region: Region) -> dict[Op, str]:
    """Return the operator of each cell from outside that a region reduces into."""
    ops = list(region.walk())
    inside = set(ops)
    return {op.args[0]: op.attrs["operator"] for op in ops if op.code == "reduce" and op.args[0] not in inside}


def written_arrays(region: Region) -> set[Op]:
    """Return the arrays that a region may change."""
    return {op.args[0] for op in region.walk() if not op.regions and is_access(op) and effect(op) is Effect.WRITES}


def is_repeatable(body: Region) -> bool:
    """Tell whether it is harmless to run some iterations of a loop again: they only store, and read none of that."""
    inside, written = defined_values(body), written_arrays(body)
    outer_uses = [op for op in body.walk() if op.args and op.args[0] not in inside and not op.regions]
    return not any(op.code in ("set", "reduce") or (op.args[0] in written and op.code != "store") for op in outer_uses)


def ops_behind(values: Sequence[Op], region: Region) -> list[Op]:
    """Return the ops of a region from which some values are computed, with those values themselves, in order."""
    needed, found = set(values), []
    for op in reversed(region.ops):
        if op in needed:
            needed.update(op.args)
            found.append(op)
    return found[::-1]


def size_of(region: Region) -> int:
    """Count the ops that become instructions, at any depth."""
    return sum(op.code not in ("const", "var", "get") for op in region.walk())


def has_common_trips(loop: Op, uniformity: Uniformity) -> bool:
    """Tell whether a small loop's count differs by a stride, as in a triangle, so that lanes part only near its end."""
    if loop.code != "for" or uniformity.of(loop.args[0]).kind != "strided":
        return False
    (body,) = loop.regions
    is_straight = not any(op.code in ("for", "loop", *JUMPS) for op in body.walk())
    return is_straight and size_of(body) <= _LARGEST_BODY_TWICE


def can_run_anywhere(op: Op) -> bool:
    """Tell whether an op is pure and cannot trap, whatever its operands are."""
    if op.code in ("quot", "rem"):
        return op.args[1].constant not in (None, 0, -1)
    return not op.regions and is_pure(op)


def is_cheap_to_run_masked(region: Region) -> bool:
    """Tell whether a region is harmless with no lane active, and too short to be worth skipping."""
    ops = 0
    for op in region.walk():
        if op.code not in ("const", "var", "get"):
            ops += 1
            harmless = op.code in ("if", "set", "reduce", *JUMPS) or (can_run_anywhere(op) and op.code not in _SLOW)
            if not harmless or ops > _CHEAP_OPS:
                return False
    return True
