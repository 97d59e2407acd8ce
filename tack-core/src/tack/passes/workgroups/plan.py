"""Cutting the body of a workgroup loop into what the group does as one and the segments that its threads run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from tack.analysis.effects import Changes, jumps_among, leaves_iteration
from tack.analysis.uniformity import VARYING, analyze_uniformity
from tack.ir import CompileError, Effect, Op, Region, effect, is_pure


@dataclass(eq=False)
class Segment:
    """Ops that every live thread runs with no barrier among them."""

    ops: list[Op] = field(default_factory=list)
    #: Whether a loop of the group runs it again and again.
    repeats: bool = False


@dataclass(eq=False)
class Together:
    """An op of the group as a whole, with a plan for each of its regions."""

    op: Op
    plans: Sequence[Plan] = ()


Plan: TypeAlias = list[Segment | Together]


def plan_body(body: Region) -> Plan:
    """Plan a body. Raise CompileError if the threads of a group may disagree on reaching a barrier."""
    return _Planner(body).plan(body, repeats=False)


def segments_of(plan: Plan) -> Iterator[Segment]:
    """Yield the segments at any depth, in order."""
    for item in plan:
        if isinstance(item, Segment):
            yield item
        else:
            for inner in item.plans:
                yield from segments_of(inner)


class _Planner:
    def __init__(self, body: Region) -> None:
        self._changes = Changes()
        self._parents = {inner: op for op in body.walk() for region in op.regions for inner in region.ops}
        places = {op: VARYING for op in body.walk() if op.code == "group_place"}
        self._uniformity = analyze_uniformity(body, places)
        self._together = self._needed_together(body)
        #: The values that only threads have.
        self._private: set[Op] = set()

    def _needed_together(self, body: Region) -> set[Op]:
        """Find the barriers, the control flow that decides whether they are reached, and all that it depends on."""
        writers: dict[Op, list[Op]] = {}
        for op in body.walk():
            if op.code == "set":
                writers.setdefault(op.args[0], []).append(op)
        inside, needed = set(body.walk()), set()
        pending = [(op, op) for op in body.walk() if op.code == "barrier"]
        pending += [(op.args[0], op) for op in body.walk() if op.code == "reduce"]
        while pending:
            op, cause = pending.pop()
            if op in inside and op not in needed:
                self._require_uniform(op, cause)
                needed.add(op)
                causes = [*op.args, *writers.get(op, ()), *self._jumps_over(op, body), self._parents.get(op, op)]
                pending += [(other, cause) for other in causes]
        return needed

    def _jumps_over(self, op: Op, body: Region) -> list[Op]:
        """Return the jumps that decide whether an op runs, or how often a loop does."""
        parent = self._parents.get(op)
        siblings = next(region.ops for region in (parent.regions if parent else [body]) if op in region.ops)
        found = list(jumps_among(siblings[: siblings.index(op)]))
        if op.code == "if":
            found += jumps_among([op])  # A segment ends with its branch, so only the group can jump out of one.
        elif op.regions:
            found += [jump for jump in jumps_among(op.regions[0].ops) if jump.code == "break"]
        return found

    def _require_uniform(self, op: Op, cause: Op) -> None:
        facts = self._uniformity
        if op in facts.masked or op in facts.divergent or not facts.is_uniform(op):
            raise CompileError(
                "every iteration of the workgroup must get here, but that depends on something that varies among them",
                cause.loc,
                "move it out of the branch or the loop, and guard only the work around it",
            )

    def plan(self, region: Region, repeats: bool) -> Plan:
        plan: Plan = []
        segment = Segment(repeats=repeats)
        for op in region.ops:
            # Once a thread may have skipped the rest of an iteration, all the rest is the threads' to do.
            if op not in self._together and (not self._may_join_group(op) or any(map(leaves_iteration, segment.ops))):
                segment.ops.append(op)
                self._private.add(op)
                continue
            if segment.ops and not self._can_precede(op, segment):
                plan.append(segment)
                segment = Segment(repeats=repeats)
            plan.append(Together(op, [self.plan(inner, repeats or op.code != "if") for inner in op.regions]))
        return [*plan, segment] if segment.ops else plan

    def _may_join_group(self, op: Op) -> bool:
        """Tell whether the group can compute a value once, which spares its threads from carrying it over barriers."""
        if op.code == "allocate":
            return self._uniformity.is_uniform(op)
        computes = (is_pure(op) or effect(op) is Effect.READS) and op.code != "group_place"
        return computes and self._private.isdisjoint(op.args)

    def _can_precede(self, op: Op, segment: Segment) -> bool:
        if is_pure(op) or effect(op) is Effect.DECLARES:
            return True
        return effect(op) is Effect.READS and not any(op.args[0] in self._changes[other] for other in segment.ops)
