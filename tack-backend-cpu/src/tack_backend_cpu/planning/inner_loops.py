"""Running an inner `for` of scalar code in lanes, where its iterations provably do not depend on each other.

That is what makes `for i in range(h): for j in range(w): ...` as fast as the same loop over `ndindex(h, w)`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable

from tack.analysis.effects import defined_values, jumps_among
from tack.ir import Op, Region, is_access
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.offsets import as_sum
from tack_backend_cpu.planning.schedule import in_lanes, in_one_lane
from tack_backend_cpu.planning.structure import LANES, can_run_anywhere, rebuilt, written_arrays
from tack_backend_cpu.planning.totals import has_unordered_sum, with_reductions

#: Lanes must promise this much, since the loop may turn out to be short.
_LEAST_GAIN = 1.3


def vectorize_inner_loops(machine: Machine, region: Region) -> Region:
    """Turn the loops that gain most from it into `LANES` ops. Of those in one nest, at most one."""
    return Region(tuple(_vectorized(machine, op) if op.regions else op for op in region.ops), region.params)


def _vectorized(machine: Machine, op: Op) -> Op:
    if op.code == "parallel":
        return op
    scalar = rebuilt(op, [vectorize_inner_loops(machine, region) for region in op.regions])
    if op.code == "threads":
        vector, plain = in_lanes(machine, op.regions[0], op.args[0]), in_one_lane(machine, scalar.regions[0])
        chosen, loop = (vector, op) if vector.cost < plain.cost else (plain, scalar)
        return Op(LANES, op.args, {"schedule": chosen.schedule}, loop.regions, None, op.loc)
    body = with_reductions(op.regions[0]) if op.code == "for" else None
    if body is None or any(inner.code == "threads" for inner in body.walk()):
        return scalar
    if any(jump.code == "break" for jump in jumps_among(body.ops)):
        return scalar
    cost, schedule = in_lanes(machine, body, op.args[0])
    gains = cost * _LEAST_GAIN <= in_one_lane(machine, scalar.regions[0]).cost
    if not (gains or (has_unordered_sum(body) and schedule.width > 1)) or not _is_independent(body, schedule.width):
        return scalar
    return Op(LANES, op.args, {"schedule": schedule}, (body,), None, op.loc)


def _is_independent(body: Region, width: int) -> bool:
    """Tell whether no lane of a gang touches an element that another writes."""
    (index,), inside = body.params, defined_values(body)
    shared = written_arrays(body) - inside
    accesses: dict[Op, list[Op]] = defaultdict(list)
    for op in body.walk():
        if op.code in ("atomic", "atomic_cas"):
            return False
        if not op.regions and is_access(op) and op.code != "accumulate" and op.args[0] in shared:
            accesses[op.args[0]].append(op)
    return all(_lie_apart(group, index, inside, width) for group in accesses.values())


def _formula(value: Op, inside: set[Op], depth: int = 4) -> Hashable | None:
    """Return a key that equal values share, even in different branches, or None if the loop may change this one."""
    if value not in inside:
        return value
    if not depth or not can_run_anywhere(value) or value.code in ("const", "table"):
        return None
    operands = tuple(_formula(arg, inside, depth - 1) for arg in value.args)
    return None if None in operands else (value.code, value.type, operands)


def _lie_apart(accesses: list[Op], index: Op, inside: set[Op], width: int) -> bool:
    sums = {op: as_sum(op.args[1]) for op in accesses}
    stride = sums[accesses[0]].weight(index)
    if any(lane * stride % 2**32 == 0 for lane in range(1, width)):
        return False
    shapes = [
        Counter((value is index or _formula(value, inside), weight) for value, weight in each.terms)
        for each in sums.values()
    ]
    if any(shape != shapes[0] for shape in shapes) or any(formula is None for formula, _ in shapes[0]):
        return False
    constants = {other.constant for other in sums.values()}
    written = {sums[op].constant for op in accesses if op.code == "store"}
    # Offsets may wrap on the way, so distances are compared as the narrowest would.
    colliding = {lane * stride % 2**32 for lane in range(1 - width, width) if lane}
    return all((a - b) % 2**32 not in colliding for a in written for b in constants)
