"""Showing that two accesses do touch one element in two iterations, whatever a call's arguments are.

The indices and conditions are evaluated for some iterations at both ends of each loop. That is repeated for many
values of the *inputs*, the values that are fixed during the parallel loop: all alike, each in turn tiny or much
greater than the rest, and scattered. A trial in which the loops run, but no element is shared, clears the pair.
"""

from __future__ import annotations

import random
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tack.analysis.footprints import Access, Axis, Footprints, Guard, Loop
from tack.analysis.symbols import PARALLEL_LEVEL, in_order, is_arithmetic
from tack.ir import Op, access_indices, meaning_of

_Values: TypeAlias = dict[Op, Any]
_Point: TypeAlias = tuple[int, ...]

_USUAL_SIZE = 16
_SCATTERED_TRIALS = 4
#: A trial without a collision counts if each loop has a second iteration, and one has this many.
_LONG = 4
#: How many iterations are taken from each end of a loop, by the number of loops whose index matters.
_SAMPLES = {1: 8, 2: 3, 3: 2}


class Witnesses:
    """Searches one parallel loop. After `effort` evaluations of an op in all, it finds nothing more."""

    def __init__(self, tables: Footprints, loop: Loop, effort: int) -> None:
        self.tables = tables
        self.loop = loop
        self.effort = effort
        self._programs: dict[Op, list[tuple[Op, Any, list[Op]]]] = {}

    def can_evaluate(self, access: Access) -> bool:
        """Tell whether the inputs and the loops' indices decide where an access goes, and when."""
        scope = access.scope
        deciding = [*access_indices(access.op), *(guard.condition for guard in scope.guards)]
        leaves = self.leaves([*deciding, *(axis.count_op for axis in scope.axes)])
        return all(leaf.code == "param" or self.tables.symbols.value(leaf).level < PARALLEL_LEVEL for leaf in leaves)

    def always_collide(self, write: Access, other: Access) -> bool:
        """Tell whether every trial shows two iterations in which these touch one element."""
        pair = _Pair(self, write, other)
        if not pair.is_decidable:
            return False
        collisions, misses = [], []
        with np.errstate(all="ignore"):
            for trial in pair.trials():
                if pair.collides(trial):
                    collisions.append(pair.lengths)
                elif self.effort > 0 and self._too_short(pair.lengths):
                    misses.append(pair.lengths)
                else:
                    return False
        # A loop that is short in every trial is no excuse.
        long = {axis for lengths in collisions + misses for axis, length in lengths.items() if length >= _LONG}
        return bool(collisions) and all(self._too_short(lengths, long) for lengths in misses)

    def _too_short(self, lengths: dict[Axis, int], among: Container[Axis] | None = None) -> bool:
        """Tell whether a trial says nothing: any kernel is free of dependences if its loops are short enough."""
        if self.loop.axes[0] not in lengths:
            return True
        axes = [axis for axis in lengths if not axis.count.is_constant and (among is None or axis in among)]
        return bool(axes) and (min(map(lengths.__getitem__, axes)) < 2 or max(map(lengths.__getitem__, axes)) < _LONG)

    def leaves(self, values: Iterable[Op]) -> dict[Op, None]:
        """Return the inputs and the indices from which values are computed."""
        return {op: None for value in values for op, meaning, _ in self._program(value) if meaning is None}

    def evaluate(self, value: Op, known: _Values) -> Any:
        """Compute a value from known leaves, and remember the values on the way."""
        program = self._program(value)
        self.effort -= len(program)
        for op, meaning, args in program:
            if op not in known:
                known[op] = meaning(*[known[arg] for arg in args])
        return known[program[-1][0]]

    def _program(self, value: Op) -> list[tuple[Op, Any, list[Op]]]:
        if value not in self._programs:
            self._programs[value] = [
                (op, meaning_of(op.code, op.type, op.attrs) if is_arithmetic(op) else None, self._operands(op))
                for op in in_order([self._canonical(value)], self._operands)
            ]
        return self._programs[value]

    def _operands(self, op: Op) -> list[Op]:
        return list(map(self._canonical, self.tables.symbols.operands(op)))

    def _canonical(self, op: Op) -> Op:
        """Give all the ops for one extent the same leaf."""
        symbols = self.tables.symbols
        op = symbols.resolve(op)
        if op.code != "extent":
            return op
        length = symbols.polynomial(op)
        if length.is_constant:
            return Op("const", (), {"value": length.offset}, type=op.type)
        return symbols[length.last_symbol].op or op


class _Pair:
    """The trials of two accesses."""

    def __init__(self, search: Witnesses, write: Access, other: Access) -> None:
        self._search = search
        self._accesses = write, other
        loops = write.scope.loops
        depth = loops.index(search.loop)
        self._outer = [(loop, axis) for loop in loops[:depth] for axis in loop.axes]
        self._guards = {access: [g for g in access.scope.guards if g.depth > depth] for access in self._accesses}
        axes = [axis for access in self._accesses for axis in access.scope.axes]
        self._constants = [abs(axis.count.offset) for axis in axes if not axis.count.is_constant]
        sizes = search.leaves(axis.count_op for axis in axes)
        tested = search.leaves(guard.condition for guards in self._guards.values() for guard in guards)
        indices = {self._index(axis) for axis in axes}
        #: A condition on any other input may be what keeps the accesses apart.
        self.is_decidable = all(leaf in sizes or leaf in indices or leaf.code == "extent" for leaf in tested)
        self.is_decidable &= write.op.attrs.get("flat") == other.op.attrs.get("flat")
        self._leaves = sizes | tested | search.leaves(i for each in self._accesses for i in access_indices(each.op))
        self._outer_guards = self._related([guard for guard in write.scope.guards if guard.depth <= depth])
        self._inputs = [leaf for leaf in self._leaves if leaf not in indices]
        varying = max(sum(self._index(axis) in self._leaves for axis in each.scope.axes) for each in self._accesses)
        self._samples = _SAMPLES.get(max(varying, 1), 1)
        self._gaps: set[int] = set()
        #: The greatest count that each loop has had in the latest trial.
        self.lengths: dict[Axis, int] = {}

    def _index(self, axis: Axis) -> Op:
        index = self._search.tables.symbols[axis.index].op
        assert index is not None
        return index

    def _related(self, guards: list[Guard]) -> list[Guard]:
        """Return the conditions around the loop that constrain the leaves, and add their own. The rest may hold."""
        related: list[Guard] = []
        while found := [g for g in guards if self._search.leaves([g.condition]).keys() & self._leaves.keys()]:
            related += found
            guards = [guard for guard in guards if guard not in found]
            self._leaves |= self._search.leaves(guard.condition for guard in found)
        return related

    def trials(self) -> Iterator[_Values]:
        """Yield values for the inputs."""
        usual = _USUAL_SIZE + 2 * max(self._constants, default=0)
        alike = dict.fromkeys(self._inputs, usual)
        scatter = random.Random(0)
        trials = [
            alike,
            *(alike | {leaf: size} for size in (8 * usual + 1, 3 * usual // 2, 0, 1, 2, 3) for leaf in self._inputs),
            *({leaf: scatter.randrange(usual, 4 * usual) for leaf in self._inputs} for _ in range(_SCATTERED_TRIALS)),
        ]
        return ({leaf: leaf.dtype(size) for leaf, size in trial.items()} for trial in trials)

    def collides(self, inputs: _Values) -> bool:
        """Tell whether two iterations touch one element."""
        self.lengths, self._gaps = {}, set()
        write, other = self._accesses
        for known in self._iterations(self._outer, inputs):
            if self._hold(self._outer_guards, known):
                self._gaps = self._distances(known)
                writers: dict[_Point, set[_Point]] = {}
                for element, iteration in self._touched(write, known):
                    writers.setdefault(element, set()).add(iteration)
                if any(writers.get(element, set()) - {iteration} for element, iteration in self._touched(other, known)):
                    return True
        return False

    def _distances(self, known: _Values) -> set[int]:
        """Return how far apart the accesses start: the iteration of that number is worth a try."""
        starts = []
        for access in self._accesses:
            first = {self._index(axis): self._index(axis).dtype(0) for axis in access.scope.axes} | known
            starts.append(self._element(access.op, first))
        return {abs(mine - theirs) for mine, theirs in zip(*starts, strict=True)}

    def _touched(self, access: Access, outside: _Values) -> Iterator[tuple[_Point, _Point]]:
        parallel = self._search.loop
        axes = [(loop, axis) for loop in access.scope.loops for axis in loop.axes][len(self._outer) :]
        copied = self._copied(access)
        for known in self._iterations(axes, outside):
            if self._hold(self._guards[access], known):
                element = self._element(access.op, known)
                if not copied or self._element(copied, known) != element:
                    yield element, tuple(int(known[self._index(axis)]) for axis in parallel.axes)

    def _copied(self, access: Access) -> Op | None:
        """Return the load whose value a store puts back in its array. Copying an element to itself changes nothing."""
        if access.op.code != "store":
            return None
        value = self._search.tables.symbols.resolve(access.op.args[-1])
        if value.code != "load" or value.args[0] is not access.array:
            return None
        known = self._leaves.keys() | set(map(self._index, access.scope.axes))
        return value if self._search.leaves(access_indices(value)).keys() <= known else None

    def _element(self, op: Op, known: _Values) -> _Point:
        return tuple(int(self._search.evaluate(index, known)) for index in access_indices(op))

    def _hold(self, guards: Sequence[Guard], known: _Values) -> bool:
        return all(self._search.evaluate(guard.condition, known) == guard.truth for guard in guards)

    def _iterations(self, axes: Sequence[tuple[Loop, Axis]], outside: _Values) -> Iterator[_Values]:
        if not axes:
            yield outside
            return
        loop, axis = axes[0]
        index, count = self._index(axis), int(self._search.evaluate(axis.count_op, outside))
        self.lengths[axis] = max(count, self.lengths.get(axis, 0))
        if loop.breaks or index not in self._leaves:
            numbers = {0, int(loop.is_parallel)}
        else:
            numbers = {*range(self._samples), self._samples, *range(count - self._samples, count), *self._gaps}
        for number in sorted(numbers):
            if 0 <= number < count and self._search.effort > 0:
                yield from self._iterations(axes[1:], outside | {index: index.dtype(number)})
