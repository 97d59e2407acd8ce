"""Refusing a parallel loop whose iterations provably depend on each other through an array."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from tack.analysis.footprints import Access, Footprints, Loop, footprints
from tack.analysis.overlap import Overlap
from tack.analysis.phases import has_barrier
from tack.analysis.symbols import Symbols, in_order, level_of
from tack.analysis.updates import Update, absorbed_values, find_updates
from tack.analysis.witnesses import Witnesses
from tack.ir import CompileError, Function, Op

_HINT = (
    "run this loop in order with tack.serial(...), or mark an inner loop as the parallel one with tack.parallel(...); "
    "or write to a second array"
)
# Limits on the search in one loop, which keep the compile time of a large, correct kernel down.
_MOST_PAIRS, _MOST_EVALUATIONS = 64, 400_000
_EXTREMES = ("min", "max", "minimum", "maximum")


def refuse_dependences(function: Function) -> None:
    """Raise CompileError if one iteration of a parallel loop is sure to touch an element that another one writes.

    Updates by one operator do not depend on each other, and the user's own atomics are exempt. This must run before
    `protect_updates`, which makes the two look alike.
    """
    tables = footprints(function)
    for loop in tables.loops:
        # Iterations that wait for each other at barriers are meant to share elements.
        if loop.is_parallel and not has_barrier(loop.op):
            _refuse_companions(tables, loop)
            search = Witnesses(tables, loop, _MOST_EVALUATIONS)
            for write, other in islice(_suspects(tables, loop, search), _MOST_PAIRS):
                if search.always_collide(write, other):
                    raise _error(loop, write, other)


def _refuse_companions(tables: Footprints, loop: Loop) -> None:
    """Refuse `if v > best[0]: best[0] = v; best[1] = i`. The first store becomes atomic, but the pair cannot."""

    def is_fixed(access: Access) -> bool:
        return all(level_of(symbol) < loop.level for index in access.indices for symbol in index.symbols)

    fixed = [each for each in loop.accesses if each.op.code == "store" and each.space == "global" and is_fixed(each)]
    updates = find_updates(tables, loop) if fixed[1:] else {}
    extremes = [each for each in fixed if each.op in updates and updates[each.op].is_guarded]
    for extreme, other in product(extremes, fixed):
        varies = other.op not in updates and tables.symbols.value(other.op.args[-1]).level >= loop.level
        if varies and other.scope.guards == extreme.scope.guards:
            raise CompileError(
                f"the iterations of the parallel loop race: {_spelling(other)} may come from another one than "
                f"{_spelling(extreme)}",
                other.op.loc,
                "reduce to the extreme in one loop and find its place in a second, or loop over tack.serial(...)",
            )


def _suspects(tables: Footprints, loop: Loop, search: Witnesses) -> Iterator[tuple[Access, Access]]:
    """Yield each write with the accesses that it must be kept apart from, and is not provably."""
    groups = [group for array, group in loop.by_array().items() if array in loop.changed and len(group) > 1]
    if not groups:
        return
    updates = find_updates(tables, loop)
    absorbed = absorbed_values(loop, updates)
    for group in groups:
        if group[0].space == "global":
            loads = [access for access in group if access.op.code == "load" and access.op not in absorbed]
            stores = [access for access in group if access.op.code == "store"]
            plain = [access for access in loads + stores if search.can_evaluate(access)]
            yield from _conflicts(tables.symbols, loop, plain, updates)


def _conflicts(
    symbols: Symbols, loop: Loop, accesses: Sequence[Access], updates: Mapping[Op, Update]
) -> Iterator[tuple[Access, Access]]:
    kinds: dict[str, list[Access]] = {"load": [], "store": []}
    for access in accesses:
        update = updates.get(access.op)
        kinds.setdefault(update.operator if update else access.op.code, []).append(access)
    overlap, loads = Overlap(symbols, loop, accesses), kinds.pop("load")
    kinds.pop("copy", None)
    for kind, writes in kinds.items():
        # A relaxation that is repeated, as in a search for shortest paths, may read a value early or late.
        if kind not in _EXTREMES or writes[0].scope.loops[0] is loop:
            yield from overlap.pairs(writes, loads)
    earlier: list[Access] = []
    for kind, writes in kinds.items():
        yield from overlap.pairs(writes, earlier)
        if kind != "store" and not updates[writes[0].op].commutes:
            yield from overlap.pairs(writes, writes)
        earlier += writes
    alike: dict[object, list[Access]] = {}
    for store in kinds["store"] if len(kinds["store"]) > 1 else ():
        alike.setdefault(_ingredients(symbols, store.op.args[-1]), []).append(store)
    earlier = []
    for stores in alike.values():
        yield from overlap.pairs(stores, earlier)
        earlier += stores


def _ingredients(symbols: Symbols, value: Op) -> object:
    """Return the constant that a value is, or the arrays that it is made from.

    Two stores of like values may agree wherever they meet, as `d[i, j]` and `d[j, i]` of a symmetric matrix do.
    """
    value = symbols.resolve(value)
    if value.code == "const":
        return repr(value.constant)
    return frozenset(op.args[0] for op in in_order([value], symbols.operands) if op.code == "load")


def _error(loop: Loop, write: Access, other: Access) -> CompileError:
    where = f" at line {loop.op.loc.line}" if loop.op.loc else ""
    message = (
        f"the iterations of the parallel loop{where} depend on each other: {_spelling(other)} "
        f"{'writes' if other.writes else 'reads'} an element that {_spelling(write)} writes in another iteration"
    )
    return CompileError(message, other.op.loc or loop.op.loc, _HINT)


def _spelling(access: Access) -> str:
    place = access.op.loc
    if place is None:
        return f"a {access.op.code} of '{access.array.attrs.get('name', 'array')}'"
    return f"'{place.text[place.column : place.end_column].strip()}' (line {place.line})"
