"""Nested loops as axes of the parallel loop around them, where their trips are provably independent.

`for i in range(h): for j in range(w):` has only h parallel iterations, and neighbouring ones are a row apart. As one
loop over both axes it fills the device and its accesses are contiguous. This runs before addresses are computed.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.footprints import Access, Loop, footprints
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import level_of
from tack.ir import Block, Function, Op, Rewriter, is_pure
from tack.passes.idioms import runs_anywhere

#: Ops whose order within an iteration shows, or that tie its inner trips together.
_ORDERED = frozenset({"print", "check", "allocate"})
#: A loop of a constant count up to this is better unrolled than made an axis.
_SHORT = 16


def merge_nested_loops(function: Function) -> Function:
    """Make each perfectly nested, independent `for` an axis of its parallel loop."""
    loops = [op for op in function.walk() if op.code == "parallel" and _nested_loop(op) and may_join(op)]
    if not loops:
        return function
    tables = {loop.op: loop for loop in footprints(function).loops}
    return _Merger({loop: nest for loop in loops if len(nest := _nest(loop, tables)) > 1}).run(function)


def may_join(parallel: Op) -> bool:
    """Tell whether nothing in a parallel loop ties the trips of its inner loops to one thread."""
    return "workgroup" not in parallel.attrs and not any(op.code in _ORDERED for op in _inside(parallel))


def _inside(loop: Op) -> list[Op]:
    return [*loop.regions[0].params, *loop.regions[0].walk()]


def _nested_loop(loop: Op) -> Op | None:
    """Return the `for` that ends a loop's body, if each of its trips can repeat the ops before it."""
    ops = loop.regions[0].ops
    if not ops or ops[-1].code != "for" or (ops[-1].args[0].constant or _SHORT + 1) <= _SHORT:
        return None
    return ops[-1] if all(is_pure(op) or op.code in ("load", "get") for op in ops[:-1]) else None


def _nest(parallel: Op, tables: dict[Op, Loop]) -> list[Op]:
    """Return a parallel loop and the loops inside it that can join it, outermost first."""
    nest = [parallel]
    while (inner := _nested_loop(nest[-1])) and inner in tables:
        stale = any(op.code == "load" and op.args[0] in tables[inner].changed for op in nest[-1].regions[0].ops)
        if stale or _count_ops(inner, nest) is None or not _is_independent(tables[inner]):
            break
        nest.append(inner)
    return nest


def _count_ops(loop: Op, around: Sequence[Op]) -> list[Op] | None:
    """Return the ops inside a nest that compute an inner loop's count, or None if they cannot run before it."""
    needed, found = {loop.args[0]}, []
    for outer in reversed(around):
        for op in reversed([*outer.regions[0].params, *outer.regions[0].ops]):
            if op in needed:
                if not runs_anywhere(op):
                    return None
                needed.update(op.args)
                found.append(op)
    return found[::-1]


def _is_independent(loop: Loop) -> bool:
    inside = _inside(loop.op)
    own = set(inside)
    if loop.breaks or any(op.code == "set" and op.args[0] not in own for op in inside):
        return False
    used = {arg for op in inside for arg in op.args}
    return all(
        not any(access.writes for access in accesses) or _commute(accesses, used) or _keep_apart(accesses, loop)
        for accesses in loop.by_array().values()
    )


def _commute(accesses: Sequence[Access], used: set[Op]) -> bool:
    """Tell whether accesses only combine values into elements, by one operator."""
    operators = {access.op.attrs.get("operator") for access in accesses}
    unseen = used.isdisjoint(access.op for access in accesses)
    return unseen and len(operators) == 1 and operators.isdisjoint([None, "exchange"])


def _keep_apart(accesses: Sequence[Access], loop: Loop) -> bool:
    """Tell whether all the accesses have one index, on some axis, that no two trips share."""
    (axis,) = loop.axes

    def differs_by_trip(index: Polynomial) -> bool:
        step = index.slope(axis.index)
        rest = index - step * Polynomial.symbol(axis.index)
        return bool(step) and step.is_constant and all(level_of(symbol) < loop.level for symbol in rest.symbols)

    if len({len(access.indices) for access in accesses}) > 1:
        return False
    by_axis = zip(*(access.indices for access in accesses), strict=True)
    return any(len(set(indices)) == 1 and differs_by_trip(indices[0]) for indices in by_axis)


class _Merger(Rewriter):
    def __init__(self, nests: dict[Op, list[Op]]) -> None:
        super().__init__()
        self._nests = nests

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op not in self._nests:
            return self.copy(op, args)
        nest, counts = self._nests[op], list(args)
        for depth, inner in enumerate(nest[1:], 1):
            self.inline(_count_ops(inner, nest[:depth]) or ())
            counts.append(self.values[inner.args[0]])
        indices = [index for loop in nest for index in loop.regions[0].params]
        body = Block(tuple(map(self.rewrite_parameter, indices)))
        self.values.update(zip(indices, body.params, strict=True))
        self.builder.location = op.loc
        self.builder.nest("parallel", counts, [body], op.attrs)
        with self.builder.into(body):
            self.inline(each for loop in nest for each in loop.regions[0].ops if each not in nest)
        return None
