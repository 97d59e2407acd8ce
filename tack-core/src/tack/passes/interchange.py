"""Moving an inner loop out through the serial ones around it, so that it can join the parallel loop.

A matrix product in the order `i, k, j` suits a CPU's cache, but gives a GPU one thread for a whole row. In the order
`i, j, k` each element gets the same updates in the same order, and a thread of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.effects import defined_values, jumps_among
from tack.analysis.footprints import Loop, footprints
from tack.analysis.symbols import computation
from tack.ir import Block, Effect, Function, Op, Region, Rewriter, effect
from tack.passes.idioms import runs_anywhere
from tack.passes.nests import may_join, merge_nested_loops


def interchange_loops(function: Function) -> Function:
    """Give a parallel loop one more axis, if all that it writes is written by inner loops of that one length."""
    loops = [op for op in function.walk() if op.code == "parallel" and any(map(_is_nest, op.regions[0].walk()))]
    if not loops:
        return function
    tables = {loop.op: loop for loop in footprints(function).loops}
    plans = {loop: inner for loop in loops if may_join(loop) and (inner := _writing_loops(loop, tables))}
    if not plans:
        return function
    # If the new loop's trips are independent, the old order cannot have mattered either.
    tried = merge_nested_loops(_Interchanger(plans).run(function))
    before, after = ([op for op in each.walk() if op.code == "parallel"] for each in (function, tried))
    grown = {old for old, new in zip(before, after, strict=True) if len(new.args) > len(old.args)}
    plans = {loop: inner for loop, inner in plans.items() if loop in grown}
    return merge_nested_loops(_Interchanger(plans).run(function)) if plans else function


def _is_nest(op: Op) -> bool:
    return op.code == "for" and any(inner.code == "for" for inner in op.regions[0].walk())


def _writing_loops(parallel: Op, tables: dict[Op, Loop]) -> list[Op] | None:
    """Return the innermost loop around each write, if they are alike and all else can be repeated for each trip."""
    (body,), accesses = parallel.regions, tables[parallel].accesses
    loops = list(dict.fromkeys(access.scope.loops[-1] for access in accesses if access.writes))
    if not loops or any(loop.op.code != "for" or not _stands_alone(loop.op) for loop in loops):
        return None
    within = [op for loop in loops for op in loop.op.regions[0].walk()]
    inside = defined_values(body)
    around = inside.difference(within)
    if len(within) > len(set(within)) or any(_shows(op, inside) for op in around if op.code != "param"):
        return None
    same_length = len({loop.axes[0].count for loop in loops}) == 1
    known_early = all(op.code != "param" and runs_anywhere(op) for op in computation(loops[0].op.args, inside))
    return [loop.op for loop in loops] if same_length and known_early else None


def _stands_alone(loop: Op) -> bool:
    """Tell whether a loop's trips neither jump nor pass anything on through a cell."""
    (trip,) = loop.regions
    own = defined_values(trip)
    return not any(jumps_among(trip.ops)) and all(op.args[0] in own for op in trip.walk() if op.code == "set")


def _shows(op: Op, inside: set[Op]) -> bool:
    """Tell whether it would show if an op ran several times for one iteration."""
    return effect(op) is Effect.WRITES and not (op.code == "set" and op.args[0] in inside)


class _Interchanger(Rewriter):
    def __init__(self, plans: dict[Op, list[Op]]) -> None:
        super().__init__()
        self._plans = plans
        self._indices: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op in self._indices:
            self.values[op.regions[0].params[0]] = self._indices[op]
            self.inline(op.regions[0].ops)
        elif op in self._plans:
            self.builder.nest("parallel", args, [self._with_loop_outside(op.regions[0], self._plans[op])], op.attrs)
        else:
            return self.copy(op, args)
        return None

    def _with_loop_outside(self, body: Region, loops: Sequence[Op]) -> Block:
        block, location = Block(tuple(map(self.rewrite_parameter, body.params))), self.builder.location
        self.values.update(zip(body.params, block.params, strict=True))
        with self.builder.into(block):
            self.inline(computation(loops[0].args, defined_values(body)))
            (count,), (old,) = loops[0].args, loops[0].regions[0].params
            with self.builder.counted(self.values.get(count, count), old.attrs["name"]) as index:
                self._indices.update(dict.fromkeys(loops, index))
                self.inline(body.ops)
        self.builder.location = location
        return block
