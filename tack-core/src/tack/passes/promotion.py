"""Keeping an element in a cell while a serial loop updates it, as in `c[i, j] += a[i, k] * b[k, j]` over `k`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tack.analysis.footprints import Access, Footprints, Loop, footprints
from tack.analysis.inequalities import Facts
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import in_order, is_arithmetic, level_of
from tack.ir import Function, Op, Rewriter, access_indices, is_access, walk

# More cells than a processor has registers would only be spilled to memory again.
_MOST_ELEMENTS = 32


def promote_elements(function: Function) -> Function:
    """Load such elements once before their loop, and store them once after it. A loop that never runs does neither."""
    if not any(op.code == "for" and any(inner.code == "store" for inner in walk(op)) for op in function.walk()):
        return function
    tables = footprints(function)
    plans = {loop.op: elements for loop in tables.loops if (elements := list(_elements(tables, loop)))}
    return _Promoter(plans).run(function) if plans else function


def _elements(tables: Footprints, loop: Loop) -> Iterator[list[Op]]:
    """Yield the accesses to each element that can live in a cell. The first is a store that every iteration reaches."""
    if loop.op.code != "for" or any(op.code in ("parallel", "barrier") for op in walk(loop.op)):
        return
    inside = {*walk(loop.op), *loop.op.regions[0].params}
    for array, accesses in loop.by_array().items():
        groups: dict[tuple[Polynomial, ...], list[Access]] = {}
        for access in accesses:
            groups.setdefault(access.indices, []).append(access)
        if array in inside or len(groups) > _MOST_ELEMENTS:
            continue
        for indices, group in groups.items():
            if any(level_of(symbol) >= loop.level for index in indices for symbol in index.symbols):
                continue
            sure = [access.op for access in group if access.writes and _is_sure(access, loop, inside)]
            others = (access for access in accesses if access.indices != indices)
            plain = {access.op.code for access in group} == {"load", "store"}
            if sure and plain and all(_differ(tables, group[0], other) for other in others):
                yield [sure[0], *(access.op for access in group)]


def _is_sure(access: Access, loop: Loop, inside: set[Op]) -> bool:
    """Tell whether an access happens whenever its loop runs, at indices that can be computed before the loop."""
    scope = access.scope
    if scope.loops[-1] is not loop or any(guard.depth == len(scope.loops) for guard in scope.guards):
        return False
    return all(is_arithmetic(op) or op.code == "extent" for op in _computation(access.op, inside))


def _computation(access: Op, inside: set[Op]) -> list[Op]:
    """Return the ops inside a loop that an access's indices need."""
    needed = in_order(access_indices(access), lambda op: op.args if op in inside else ())
    return [op for op in needed if op in inside]


def _differ(tables: Footprints, element: Access, other: Access) -> bool:
    """Tell whether an access never touches an element that is fixed during its loop."""
    if len(element.indices) != len(other.indices):
        element, other = element.flattened, other.flattened
    gaps = [mine - theirs for mine, theirs in zip(element.indices, other.indices, strict=True)]
    if any(gap.has_no_integer_root() for gap in gaps):
        return True
    return any(map(Facts(tables.symbols, other.scope.facts).prove_nonzero, gaps))


class _Promoter(Rewriter):
    def __init__(self, plans: dict[Op, list[list[Op]]]) -> None:
        super().__init__()
        self._plans = plans
        self._cells: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if is_access(op) and op in self._cells:
            cell = self._cells[op]
            return self.builder.emit("get", cell) if op.code == "load" else self.builder.emit("set", cell, args[-1])
        # An element that an outer loop holds in a cell needs no second one.
        elements = [accesses for accesses in self._plans.get(op, ()) if accesses[0] not in self._cells]
        if not elements:
            return self.copy(op, args)
        builder, inside = self.builder, set(walk(op))
        with builder.when(builder.emit("lt", builder.const(0, args[0].dtype), args[0])):
            places = [self._load(accesses, inside) for accesses in elements]
            builder.location = op.loc
            self.copy(op, args)
            for (store, *_), place in zip(elements, places, strict=True):
                builder.location = store.loc
                builder.emit("store", *place, builder.emit("get", self._cells[store]), **store.attrs)
        return None

    def _load(self, accesses: Sequence[Op], inside: set[Op]) -> list[Op]:
        """Put an element in a new cell, and return its array and indices."""
        store = accesses[0]
        self.inline(_computation(store, inside))
        self.builder.location = store.loc
        place = [self.values[arg] for arg in store.args[:-1]]
        cell = self.builder.emit("var", self.builder.emit("load", *place, **store.attrs))
        self._cells |= dict.fromkeys(accesses, cell)
        return place
