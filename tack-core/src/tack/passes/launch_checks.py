"""What the host can tell before a launch: which accesses would be out of bounds, and how each array is used."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tack.analysis.extremes import covered_lengths, decided_by_arguments, has_known_counts, highest, is_known_at_launch
from tack.analysis.footprints import Access, Footprints, Scope, footprints
from tack.analysis.inequalities import Facts
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import Symbols, level_of
from tack.ir import Function, Op, Rewriter, i64
from tack.ir.program import Usage
from tack.ir.signature import Signature
from tack.passes.bounds import index_error_text
from tack.passes.launch_values import LaunchValues

# Comparing each requirement with all the others would take quadratic time.
_MOST_COMPARED = 8


class LaunchChecks(NamedTuple):
    """The parts of a `Program` of the same names. Both functions take the kernel's own parameters."""

    check: Function
    overwrites: Function
    usage: dict[int, Usage]
    #: The kernel, less the `check` ops that have moved into `check`.
    function: Function


def launch_checks(function: Function, signature: Signature) -> LaunchChecks:
    """Work out what to check once, before the launch."""
    tables = footprints(function, signature)
    values = LaunchValues(function, tables)
    moved = _move_checks(tables, values) | {access.op for access in tables.slices}
    for requirement in _requirements(tables, values):
        _emit(requirement, tables.symbols, values)
    groups: dict[Op, list[Access]] = {param: [] for param in function.params}
    for access in tables.accesses.values():
        groups.get(access.array, []).append(access)
    groups = {array: group for array, group in groups.items() if group or array in tables.images}
    usage = {
        array.attrs["leaf"]: Usage(
            array in tables.images or any(access.reads for access in group), any(access.writes for access in group)
        )
        for array, group in groups.items()
    }
    answers = LaunchValues(function, tables)
    answers.builder.emit("result", *[_overwrites(group, tables.symbols, answers) for group in groups.values()])
    remaining = _Without(moved).run(function) if moved else function
    return LaunchChecks(values.finish("check"), answers.finish("overwrites"), usage, remaining)


class _Without(Rewriter):
    def __init__(self, ops: set[Op]) -> None:
        super().__init__()
        self._ops = ops

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        return None if op in self._ops else self.copy(op, args)


def _move_checks(tables: Footprints, values: LaunchValues) -> set[Op]:
    moved = set()
    for op, scope in tables.checks.items():
        if decided_by_arguments(tables.symbols, scope, *op.args):
            moved.add(op)
            values.builder.location = op.loc
            passed, *shown = map(values.copy, op.args)
            unreached = values.statements(scope.guards, _not_empty(tables.symbols, scope), truth=False)
            values.builder.emit("check", values.joined("or", [passed, *unreached]), *shown, **op.attrs)
    return moved


def _not_empty(symbols: Symbols, scope: Scope) -> list[Polynomial]:
    facts = Facts(symbols)
    return [axis.count - 1 for axis in scope.axes if not facts.prove(axis.count - 1)]


class _Requirement(NamedTuple):
    """An access at `position` on an axis needs `slack` >= 0, if its guards hold and no condition is negative."""

    access: Access
    axis: int
    position: Polynomial
    slack: Polynomial
    conditions: tuple[Polynomial, ...]


def _requirements(tables: Footprints, values: LaunchValues) -> list[_Requirement]:
    symbols = tables.symbols
    reached: dict[Scope, bool] = {}
    in_loops = []
    fixed_slices = [access for access in tables.slices if values.is_available(access.op.args[1])]
    for access in (*tables.accesses.values(), *fixed_slices):
        scope = access.scope
        if scope not in reached:
            decided = all(values.is_available(guard.condition) for guard in scope.guards)
            reached[scope] = decided and has_known_counts(symbols, scope)
        for axis, (index, extent) in enumerate(zip(access.indices, access.extents, strict=True)):
            if reached[scope] and is_known_at_launch(symbols, index, scope):
                not_empty = tuple(loop_axis.count - 1 for loop_axis in scope.axes)
                in_loops += [
                    _Requirement(access, axis, index, slack, not_empty) for slack in (index, extent - 1 - index)
                ]
    at_launch = (each for requirement in _tightest(in_loops, symbols) for each in _at_corners(requirement, symbols))
    return _tightest(at_launch, symbols)


def _tightest(requirements: Iterable[_Requirement], symbols: Symbols) -> list[_Requirement]:
    """Drop the requirements that have more slack than another in the same circumstances."""
    kinds: dict[tuple[object, ...], list[_Requirement]] = {}
    for requirement in requirements:
        access, axis, index, slack, conditions = requirement
        in_loops = slack.part(lambda monomial: any(map(level_of, monomial)))
        guards = frozenset((guard.condition, guard.truth) for guard in access.scope.guards)
        end = None if slack == index else access.extents[axis]
        kinds.setdefault((guards, frozenset(conditions), in_loops, end), []).append(requirement)
    tightest = []
    for kind in kinds.values():
        facts = Facts(symbols, kind[0].conditions)
        kept: list[_Requirement] = []
        for new in kind:
            recent = kept[-_MOST_COMPARED:]
            if not any(facts.prove(new.slack - old.slack) for old in recent):
                kept[-_MOST_COMPARED:] = [*(old for old in recent if not facts.prove(old.slack - new.slack)), new]
        tightest += kept
    return tightest


def _at_corners(requirement: _Requirement, symbols: Symbols) -> Iterator[_Requirement]:
    """Yield the requirement for the iterations in which it is tightest, without whatever goes without saying."""
    access, axis, index, slack, _ = requirement
    when_reached, always = Facts(symbols, access.scope.facts), Facts(symbols)
    if when_reached.prove(slack):
        return
    for excess, conditions in highest(symbols, -slack, access.scope):
        if not when_reached.assuming(conditions).prove(-excess):
            needed = [
                condition
                for condition in conditions
                if not always.prove(condition) and not always.assuming([-condition - 1]).prove(-excess)
            ]
            at_corner = -excess if slack is index else excess + access.extents[axis] - 1
            yield _Requirement(access, axis, at_corner, -excess, tuple(needed))


def _emit(requirement: _Requirement, symbols: Symbols, values: LaunchValues) -> None:
    access, axis, index, slack, conditions = requirement
    values.builder.location = access.op.loc
    unreached = values.statements(access.scope.guards, conditions, truth=False)
    passed = values.joined("or", [values.is_not_negative(slack), *unreached])
    extent = values.evaluate(access.extents[axis])
    if not symbols.fits(index, i64):
        text = index_error_text(access.op, axis, "an index beyond 64 bits")
        values.builder.emit(
            "check", values.emit("or", passed, values.fits(index)), extent, error="IndexError", text=text
        )
    text = index_error_text(access.op, axis)
    values.builder.emit("check", passed, values.evaluate(index), extent, error="IndexError", text=text)


def _overwrites(accesses: Sequence[Access], symbols: Symbols, values: LaunchValues) -> Op:
    """Compute whether some of the accesses to one array are sure to fill it, while none reads it."""
    # Stores that differ by constants alone, such as those of a vector's components, fill an array together.
    families: dict[tuple[object, ...], list[Access]] = {}
    if not any(access.reads for access in accesses):
        for access in accesses:
            scope, parts = access.scope, (index.variable_part for index in access.indices)
            if decided_by_arguments(symbols, scope) and not any(loop.breaks for loop in scope.loops):
                families.setdefault((scope.loops, scope.guards, *parts), []).append(access)
    ways = []
    for family in families.values():
        first = family[0]
        offsets = {tuple(index.offset for index in access.indices) for access in family}
        runs = [max(along) + 1 for along in zip(*offsets, strict=True)]
        if len(offsets) == math.prod(runs) and all(offset >= 0 for each in offsets for offset in each):
            lengths = covered_lengths([index.variable_part for index in first.indices], runs, first.scope)
            if lengths is not None:
                enough = [length - extent for length, extent in zip(lengths, first.extents, strict=True)]
                conditions = [*_not_empty(symbols, first.scope), *filter(None, enough)]
                ways.append(values.joined("and", values.statements(first.scope.guards, conditions)))
    return values.joined("or", ways)
