"""Recognizing the cells in which a sequential loop only keeps a total, so that each lane may keep its own.

If an iteration takes a cell from `c` to `c + x`, perhaps in several steps or under conditions, then it takes the
identity to `x`. So its read of the cell becomes that constant, and its assignment a `reduce`.
"""

from __future__ import annotations

from collections import defaultdict

from tack.analysis.effects import defined_values
from tack.ir import COMBINERS, Op, Region, identity_of
from tack_backend_cpu.planning.structure import rebuilt, regions_within


def with_reductions(body: Region) -> Region | None:
    """Return a loop's body with no assignment of an outer cell left, or None if that would change a result."""
    inside = defined_values(body)
    users: dict[Op, list[Op]] = defaultdict(list)
    for op in body.walk():
        for arg in op.args:
            users[arg].append(op)
    home = {op: region for region in regions_within(body) for op in region.ops}
    replacements: dict[Op, Op] = {}
    for assignment in body.walk():
        if assignment.code != "set" or assignment.args[0] in inside:
            continue
        cell, (read, *others) = assignment.args[0], users[assignment.args[0]]
        if read.code != "get" or others != [assignment]:
            return None
        operator = _operator(read, assignment, home[read], users)
        if operator is None:
            return None
        replacements[read] = Op("const", (), {"value": identity_of(operator, cell.dtype)}, (), cell.dtype, read.loc)
        replacements[assignment] = Op("reduce", assignment.args, {"operator": operator}, (), None, assignment.loc)
    return _replaced(body, replacements) if replacements else body


def _operator(read: Op, assignment: Op, region: Region, users: dict[Op, list[Op]]) -> str | None:
    """Return how the assigned value is combined from the read one, if nothing else uses either or a step between."""
    steps, operators = {read}, set()
    for op in region.ops:
        tainted = [arg in steps for arg in op.args]
        if op is assignment or not any(tainted):
            continue
        if op.code == "set" and _is_temporary(op, users):
            steps.add(op.args[0])
        elif (op.code in COMBINERS and sum(tainted) == 1) or (op.code, tainted) == ("sub", [True, False]):
            operators.add("add" if op.code == "sub" else op.code)
        elif op.code != "get" and (op.code, tainted) != ("select", [False, True, True]):
            return None
        steps.add(op)
    closed = all(user in steps or user is assignment for step in steps for user in users[step])
    if not closed or assignment not in region.ops or assignment.args[1] not in steps or len(operators) != 1:
        return None
    (operator,) = operators
    # Python rounds a float sum or product in order, and so must we, unless the sum waives that.
    is_ordered = any(op.code in ("add", "sub", "mul") and not op.attrs.get("unordered") for op in steps)
    return None if read.dtype.is_float and is_ordered else operator


def has_unordered_sum(body: Region) -> bool:
    """Tell whether a loop's own ops add in any order. Such a loop goes in lanes, whose totals are more accurate."""
    return any(op.attrs.get("unordered") for op in body.ops)


def _is_temporary(assignment: Op, users: dict[Op, list[Op]]) -> bool:
    """Tell whether a cell is assigned just once, before all of its reads."""
    first, *rest = users[assignment.args[0]]
    return first is assignment and all(op.code == "get" for op in rest)


def _replaced(region: Region, replacements: dict[Op, Op]) -> Region:
    ops = []
    for old in region.ops:
        op = replacements.get(old, old)
        if not replacements.keys().isdisjoint(op.args):
            args = tuple(replacements.get(arg, arg) for arg in op.args)
            op = replacements[old] = Op(op.code, args, op.attrs, op.regions, op.type, op.loc)
        ops.append(rebuilt(op, [_replaced(inner, replacements) for inner in op.regions]) if op.regions else op)
    return Region(tuple(ops), region.params)
