"""Keeping an element in a cell while a serial loop updates it, as in `c[i, j] += a[i, k] * b[k, j]` over `k`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tack.analysis.footprints import Access, Footprints, Loop, footprints
from tack.analysis.inequalities import Facts
from tack.analysis.overlap import Overlap
from tack.analysis.phases import has_barrier
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import computation, is_arithmetic, level_of
from tack.ir import Function, Op, Rewriter, access_indices, is_access, walk
from tack.passes.idioms import are_inside, extents_of, joined

# More cells than a processor has registers would only be spilled to memory again.
_MOST_ELEMENTS = 32
# Comparing each element with any number of accesses would take quadratic time.
_MOST_ACCESSES = 128


def keep_elements_in_cells(function: Function) -> Function:
    """Load such elements once before their loop, and store them once after it. A loop that never runs does neither."""
    if not any(op.code == "for" and any(inner.code == "store" for inner in walk(op)) for op in function.walk()):
        return function
    tables = footprints(function)
    plans = {loop.op: elements for loop in tables.loops if (elements := list(_elements(tables, loop)))}
    return _Keeper(plans).run(function) if plans else function


class _Element(NamedTuple):
    """The loads and stores of one element in a loop. The indices of `store` can be computed before the loop."""

    store: Op
    accesses: list[Op]
    #: Whether that store happens whenever the loop runs. If not, its indices may be out of bounds.
    is_sure: bool


def _elements(tables: Footprints, loop: Loop) -> Iterator[_Element]:
    if loop.op.code != "for" or has_barrier(loop.op) or any(op.code == "parallel" for op in walk(loop.op)):
        return
    inside = {*walk(loop.op), *loop.op.regions[0].params}
    for array, accesses in loop.by_array().items():
        groups: dict[tuple[Polynomial, ...], list[Access]] = {}
        for access in accesses:
            groups.setdefault(access.indices, []).append(access)
        if array in inside or len(groups) > _MOST_ELEMENTS:
            continue
        for indices, group in groups.items():
            plain = {access.op.code for access in group} == {"load", "store"}
            if not plain or any(level_of(symbol) >= loop.level for index in indices for symbol in index.symbols):
                continue
            # Scratch memory may not be read before it is written, even if the value would go unused.
            if array.code != "param" and (group[0].writes or not _is_sure(group[0], loop)):
                continue
            stores = [access for access in group if access.writes and _can_move(access.op, inside)]
            sure = [store for store in stores if _is_sure(store, loop)]
            others = (access for access in accesses if access.indices != indices)
            alone = stores and all(_differ(tables, group[0], other) for other in others)
            if alone and (sure or _is_owned(tables, stores[0], loop)):
                yield _Element((sure or stores)[0].op, [access.op for access in group], bool(sure))


def _is_sure(access: Access, loop: Loop) -> bool:
    return access.scope.loops[-1] is loop and access.scope.guards == loop.outside.guards


def _is_owned(tables: Footprints, store: Access, loop: Loop) -> bool:
    """Tell whether no other thread would notice if an element were read and written back around a loop."""
    parallel = [outer for outer in loop.outside.loops if outer.is_parallel]
    if store.array.code != "param" or not parallel:
        return store.array.code == "param"
    moved = replace(store, scope=loop.outside)
    accesses = [moved, *(access for access in parallel[0].accesses if access.array is store.array)]
    return len(accesses) <= _MOST_ACCESSES and not Overlap(tables.symbols, parallel[0], accesses).contended([moved])


def _can_move(access: Op, inside: set[Op]) -> bool:
    return all(is_arithmetic(op) or op.code == "extent" for op in computation(access_indices(access), inside))


def _differ(tables: Footprints, element: Access, other: Access) -> bool:
    """Tell whether an access never touches an element that is fixed during its loop."""
    if len(element.indices) != len(other.indices):
        element, other = element.flattened, other.flattened
    gaps = [mine - theirs for mine, theirs in zip(element.indices, other.indices, strict=True)]
    if any(gap.has_no_integer_root() for gap in gaps):
        return True
    return any(map(Facts(tables.symbols, other.scope.facts).prove_nonzero, gaps))


class _Keeper(Rewriter):
    def __init__(self, plans: dict[Op, list[_Element]]) -> None:
        super().__init__()
        self._plans = plans
        self._cells: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if is_access(op) and op in self._cells:
            cell = self._cells[op]
            return self.builder.emit("get", cell) if op.code == "load" else self.builder.emit("set", cell, args[-1])
        # An element that an outer loop holds in a cell needs no second one.
        elements = [element for element in self._plans.get(op, ()) if element.store not in self._cells]
        if not elements:
            return self.copy(op, args)
        builder, inside = self.builder, set(walk(op))
        runs = builder.emit("lt", builder.const(0, args[0].dtype), args[0])
        # The loop stays outside the `if`s, so later passes see the same nest as if the user had kept a local.
        loaded = [self._load(element, inside, runs) for element in elements]
        builder.location = op.loc
        self.copy(op, args)
        for (store, _, _), (place, exists) in zip(elements, loaded, strict=True):
            builder.location = store.loc
            with builder.when(exists):
                builder.emit("store", *place, builder.emit("get", self._cells[store]), **store.attrs)
        return None

    def _load(self, element: _Element, inside: set[Op], runs: Op) -> tuple[list[Op], Op]:
        """Put an element in a new cell. Return its array and indices, and whether it was loaded."""
        builder, store = self.builder, element.store
        self.inline(computation(access_indices(store), inside))
        builder.location = store.loc
        array, *indices = place = [self.values[arg] for arg in store.args[:-1]]
        tests = [runs]
        if not element.is_sure:
            tests += are_inside(builder, indices, extents_of(builder, array, flat=bool(store.attrs.get("flat"))))
        exists = joined(builder, "and", tests)
        cell = builder.emit("var", builder.const(0, array.dtype))
        with builder.when(exists):
            builder.emit("set", cell, builder.emit("load", *place, **store.attrs))
        self._cells |= dict.fromkeys(element.accesses, cell)
        return place, exists
