"""The footprint analysis: which elements each access touches, in which loops, and under which conditions.

It only describes. `overlap.py`, `witnesses.py` and `extremes.py` draw the conclusions.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tack.analysis.effects import Changes
from tack.analysis.polynomials import ONE, ZERO, Polynomial
from tack.analysis.symbols import PARALLEL_LEVEL, Origin, Symbols
from tack.ir import ArrayType, Effect, Function, Op, Region, access_indices, boolean, effect, is_access
from tack.ir.nodes import space_of
from tack.ir.signature import Signature
from tack.ir.types import Space

# Conditions add no facts past this number, or a long run of tests would take quadratic time.
_MOST_FACTS = 32


@dataclass(frozen=True, eq=False)
class Axis:
    """A loop's index, as a symbol, and the count below which it stays, as a polynomial and as an op."""

    index: int
    count: Polynomial
    count_op: Op


@dataclass(eq=False)
class Loop:
    """A `parallel`, a `for` or a `loop`, which has no `axes`. `accesses` are all those inside it, at any depth."""

    op: Op
    #: The place where it stands.
    outside: Scope
    level: int
    axes: tuple[Axis, ...]
    #: The arrays and cells that it may change.
    changed: frozenset[Op]
    #: For what each of those cells holds when an iteration begins, what that is in the first one.
    initial: dict[Op, Op] = field(default_factory=dict)
    #: Whether it has a `break`, so that later iterations may never run.
    breaks: bool = False
    accesses: list[Access] = field(default_factory=list)
    #: The first op that gives an iteration's place in its workgroup.
    place: Op | None = None

    @property
    def is_parallel(self) -> bool:
        """Whether its iterations may run in any order."""
        return self.op.code == "parallel"

    def by_array(self) -> dict[Op, list[Access]]:
        """Return its accesses, grouped by their array."""
        groups: dict[Op, list[Access]] = {}
        for access in self.accesses:
            groups.setdefault(access.array, []).append(access)
        return groups


class Guard(NamedTuple):
    """A `condition` that had to have the value `truth`, tested inside this many loops."""

    condition: Op
    truth: bool
    depth: int


@dataclass(frozen=True, eq=False)
class Scope:
    """What it takes to reach a place: the loops around it, outermost first, and the conditions on the way there."""

    loops: tuple[Loop, ...] = ()
    guards: tuple[Guard, ...] = ()
    #: Polynomials that are not negative here, because of those loops and conditions.
    facts: tuple[Polynomial, ...] = ()

    @property
    def level(self) -> int:
        """The level of the innermost loop."""
        return self.loops[-1].level if self.loops else 0

    @property
    def axes(self) -> list[Axis]:
        """The axes of all the loops, outermost first."""
        return [axis for loop in self.loops for axis in loop.axes]


@dataclass(frozen=True, eq=False)
class Access:
    """An op that touches memory. `indices` and `extents` have an entry for each axis, or just one if it is flat."""

    op: Op
    indices: tuple[Polynomial, ...]
    extents: tuple[Polynomial, ...]
    scope: Scope

    @property
    def array(self) -> Op:
        """The parameter or `allocate` op that it touches."""
        return self.op.args[0]

    @property
    def space(self) -> Space | None:
        """Whether the array is "global", "shared" or "local"."""
        return space_of(self.array)

    @property
    def writes(self) -> bool:
        """Whether it may change the element."""
        return effect(self.op) is Effect.WRITES

    @property
    def reads(self) -> bool:
        """Whether what the element held matters."""
        return self.op.code != "store"

    @cached_property
    def flattened(self) -> Access:
        """The same access with one index, in C order."""
        position = ZERO
        for index, extent in zip(self.indices, self.extents, strict=True):
            position = position * extent + index
        return replace(self, indices=(position,), extents=(math.prod(self.extents, start=ONE),))


@dataclass
class Footprints:
    """The tables for one function, each in program order."""

    symbols: Symbols
    accesses: dict[Op, Access] = field(default_factory=dict)
    loops: list[Loop] = field(default_factory=list)
    #: Where each `check` op stands.
    checks: dict[Op, Scope] = field(default_factory=dict)
    #: The `in_slice` ops, each as an access to one axis.
    slices: list[Access] = field(default_factory=list)
    #: The images that are sampled.
    images: set[Op] = field(default_factory=set)


def footprints(function: Function, signature: Signature | None = None) -> Footprints:
    """Analyse a function whose addresses are not yet computed. The signature tells which arrays are small."""
    walker = _Walker(Symbols(signature))
    for param in function.params:
        walker.symbols.declare(param, 0, Origin.ARGUMENTS)
    walker.region(function.body, Scope())
    return walker.tables


class _Walker:
    """Follows the control flow. Where paths merge it makes up a `select`, so most cells have known contents."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.tables = Footprints(symbols)
        self._contents: dict[Op, Op] = {}
        self._changes = Changes()
        self._true = self._made_up("const", value=True)
        self._false = self._made_up("const", value=False)

    def region(self, region: Region, scope: Scope) -> Op:
        """Record a region's ops, and return the condition on which control gets to its end."""
        continues = self._true
        for op in region.ops:
            if op.code == "if":
                passes = self._branches(op, scope)
                if passes is not self._true:
                    scope = self._guarded(scope, passes, True)
                    continues = self._select(continues, passes, self._false)
            elif op.regions:
                self._loop(op, scope)
            elif effect(op) is Effect.JUMPS:
                scope.loops[-1].breaks |= op.code == "break"
                return self._false
            else:
                self._straight(op, scope)
        return continues

    def _straight(self, op: Op, scope: Scope) -> None:
        if op.code == "const" or (op.args and effect(op) is Effect.NONE):
            self.symbols.compute(op)
        elif op.code == "get":
            self.symbols.alias(op, self._contents[op.args[0]])
        elif op.code == "group_place":
            self._place(op, next(loop for loop in scope.loops if loop.is_parallel))
        elif op.code == "group_size":
            self.symbols.declare(op, PARALLEL_LEVEL, Origin.EXECUTION, (1, op.attrs["size"]))
        elif op.type:
            self.symbols.declare(op, self._level(op, scope) if op.code == "load" else scope.level, Origin.EXECUTION)
        if op.code in ("var", "set"):
            self._contents[op if op.code == "var" else op.args[0]] = self.symbols.resolve(op.args[-1])
        elif op.code == "check":
            self.tables.checks[op] = scope
        elif op.code == "in_slice":
            index, length = map(self.symbols.polynomial, op.args)
            self.tables.slices.append(Access(op, (index,), (length,), scope))
        elif op.code == "sample":
            self.tables.images.add(op.args[0])
        elif is_access(op):
            self._access(op, scope)

    def _place(self, op: Op, loop: Loop) -> None:
        if loop.place:
            self.symbols.alias(op, loop.place)
        else:
            loop.place = op
            self.symbols.declare(op, loop.level, Origin.EXECUTION, (0, op.attrs["size"] - 1))

    def _level(self, load: Op, scope: Scope) -> int:
        """Return the level of the innermost loop in which a load may give a new value."""
        levels = [loop.level for loop in scope.loops if load.args[0] in loop.changed]
        return max(levels + [self.symbols.value(arg).level for arg in load.args])

    def _access(self, op: Op, scope: Scope) -> None:
        array = op.args[0]
        assert isinstance(array.type, ArrayType)
        extents = tuple(self.symbols.extent(array, axis) for axis in range(array.type.rank))
        if op.attrs.get("flat"):
            extents = (math.prod(extents, start=ONE),)
        access = Access(op, tuple(map(self.symbols.polynomial, access_indices(op))), extents, scope)
        self.tables.accesses[op] = access
        for loop in scope.loops:
            loop.accesses.append(access)

    def _branches(self, op: Op, scope: Scope) -> Op:
        condition, before = self.symbols.resolve(op.args[0]), self._contents
        ends, contents = [], []
        for region, truth in zip(op.regions, (True, False), strict=True):
            self._contents = dict(before)
            ends.append(self.region(region, self._guarded(scope, condition, truth)) if region.ops else self._true)
            contents.append(self._contents)
        self._contents = before
        for cell in self._ordered(self._changes[op]):
            first, second = contents[0][cell], contents[1][cell]
            if self._false in ends:
                before[cell] = second if ends[0] is self._false else first
            else:
                before[cell] = self._select(condition, first, second)
        return self._select(condition, ends[0], ends[1])

    def _loop(self, op: Op, scope: Scope) -> None:
        level = PARALLEL_LEVEL if op.code == "parallel" else scope.level + 1
        axes = tuple(self._axis(*pair, level) for pair in zip(op.regions[0].params, op.args, strict=True))
        loop = Loop(op, scope, level, axes, self._changes[op])
        self.tables.loops.append(loop)
        facts = [fact for axis in axes for fact in (axis.count - 1, axis.count - 1 - Polynomial.symbol(axis.index))]
        before, cells = self._contents, self._ordered(loop.changed)
        self._contents = before | self._unknown(cells, level)
        loop.initial = {self._contents[cell]: before[cell] for cell in cells}
        self.region(op.regions[0], Scope((*scope.loops, loop), scope.guards, (*scope.facts, *facts)))
        before.update(self._unknown(cells, scope.level))
        self._contents = before

    def _unknown(self, cells: Sequence[Op], level: int) -> dict[Op, Op]:
        contents = {cell: Op("get", (cell,), type=cell.dtype) for cell in cells}
        for value in contents.values():
            self.symbols.declare(value, level, Origin.EXECUTION)
        return contents

    def _axis(self, index: Op, count_op: Op, level: int) -> Axis:
        count_op = self.symbols.resolve(count_op)
        if count_op.code == "max" and 0 in [arg.constant for arg in count_op.args]:
            count_op = count_op.args[count_op.args[0].constant == 0]
        count = self.symbols.polynomial(count_op)
        most = min(count.interval(self.symbols.limits)[1], index.dtype.max)
        self.symbols.declare(index, level, Origin.INDICES, (0, max(most - 1, 0)))
        return Axis(self.symbols.polynomial(index).last_symbol, count, count_op)

    def _ordered(self, changed: frozenset[Op]) -> list[Op]:
        """Return the visible cells among these, in an order that is the same in every process."""
        return list(filter(changed.__contains__, self._contents))

    def _guarded(self, scope: Scope, condition: Op, truth: bool) -> Scope:
        guards = [Guard(*part, len(scope.loops)) for part in self._conjuncts(condition, truth)]
        facts = [fact for guard in guards for fact in self._inequalities(guard)]
        room = max(_MOST_FACTS - len(scope.facts), 0)
        return Scope(scope.loops, (*scope.guards, *guards), (*scope.facts, *facts[:room]))

    def _conjuncts(self, condition: Op, truth: bool) -> Iterator[tuple[Op, bool]]:
        """Split the statement that a condition has some value into simpler ones, which all hold."""
        pending = [(condition, truth)]
        seen = set()
        while pending:
            part = self.symbols.resolve(pending[-1][0]), pending.pop()[1]
            if part not in seen and part[0].constant is not part[1]:
                seen.add(part)
                simpler = _simpler(part[0].code, [self.symbols.resolve(arg) for arg in part[0].args], part[1])
                pending += reversed(simpler)
                if not simpler:
                    yield part

    def _inequalities(self, guard: Guard) -> list[Polynomial]:
        code, truth = guard.condition.code, guard.truth
        if code not in ("lt", "le", "eq", "ne", "cast"):
            return []
        left, right = (*map(self.symbols.exact, guard.condition.args), ZERO)[:2]
        if left is None or right is None:
            return []
        gap = right - left
        if code in ("lt", "le"):
            fact = gap - int(code == "lt")
            return [fact if truth else -fact - 1]
        if (code == "eq") == truth:
            return [gap, -gap]
        return [side - 1 for side in (gap, -gap) if side.interval(self.symbols.limits)[0] >= 0]

    def _select(self, condition: Op, if_true: Op, if_false: Op) -> Op:
        if if_true is if_false or condition is self._true:
            return if_true
        return self._made_up("select", condition, if_true, if_false)

    def _made_up(self, code: str, *args: Op, **attrs: bool) -> Op:
        op = Op(code, args, attrs, type=args[-1].type if args else boolean)
        self.symbols.compute(op)
        return op


def _simpler(code: str, args: Sequence[Op], truth: bool) -> list[tuple[Op, bool]]:
    """Return statements that together say that a logical op gives `truth`, or none if it takes an "or" to say it."""
    if code == "not":
        return [(args[0], not truth)]
    if code == ("and" if truth else "or"):
        return [(arg, truth) for arg in args]
    if code == "select":
        for taken in (True, False):
            chosen, other = (args[1], args[2]) if taken else (args[2], args[1])
            if (not taken if other is args[0] else other.constant) is (not truth):
                return [(args[0], taken), (chosen, truth)]
    return []
