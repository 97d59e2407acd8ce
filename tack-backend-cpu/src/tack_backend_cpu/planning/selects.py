"""Turning short branches that only assign cells into selects, which need no mask."""

from __future__ import annotations

from tack.ir import Op, Region
from tack_backend_cpu.planning.structure import can_run_anywhere, is_cheap_to_run_masked, rebuilt


def flatten_branches(region: Region) -> Region:
    """Return a region in which each such `if` has become the ops of both branches, and a select for each cell."""
    ops: list[Op] = []
    for op in region.ops:
        if not op.regions:
            ops.append(op)
            continue
        regions = [flatten_branches(inner) for inner in op.regions]
        flat = op.code == "if" and all(map(_only_assigns, regions))
        ops += _selects(op, regions) if flat else [rebuilt(op, regions)]
    return Region(tuple(ops), region.params)


def _only_assigns(branch: Region) -> bool:
    """Tell whether a branch is short and harmless, and never reads a cell from outside after assigning it."""
    assigned = set()
    for op in branch.ops:
        if op.code == "set" and op.args[0] not in branch.ops:
            assigned.add(op.args[0])
        elif op.args[0] in assigned if op.code == "get" else not (op.code in ("var", "set") or can_run_anywhere(op)):
            return False
    return is_cheap_to_run_masked(branch)


def _selects(choice: Op, branches: list[Region]) -> list[Op]:
    ops: list[Op] = []
    assigned: list[dict[Op, Op]] = []
    for branch in branches:
        outward = [op for op in branch.ops if op.code == "set" and op.args[0] not in branch.ops]
        ops += [op for op in branch.ops if op not in outward]
        assigned.append({op.args[0]: op.args[1] for op in outward})
    for cell in assigned[0] | assigned[1]:
        old = Op("get", (cell,), {}, (), cell.dtype, choice.loc)
        values = [side.get(cell, old) for side in assigned]
        new = Op("select", (choice.args[0], *values), {}, (), cell.dtype, choice.loc)
        ops += [*[old] * (old in values), new, Op("set", (cell, new), {}, (), None, choice.loc)]
    return ops
