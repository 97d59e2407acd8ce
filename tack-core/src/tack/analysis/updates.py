"""Finding updates: stores such as `a[k] += v`, whose value is the same element's, combined with something."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tack.analysis.footprints import Access, Footprints, Loop
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import in_order
from tack.ir import COMBINERS, Effect, Op, Region, effect, walk

#: For each op that can update: the operator with whose updates it commutes, and where the element may stand.
#: Some are here because simplifying makes them, as it makes a `neg` of `a[k] *= -1`.
_UPDATING: dict[str, tuple[str, tuple[int, ...]]] = {
    **{code: (code, (0, 1)) for code in COMBINERS},
    **dict.fromkeys(("div", "neg", "shl", "shl_unchecked"), ("mul", (0,))),
    **dict.fromkeys(("floordiv", "shr", "shr_unchecked"), ("floordiv", (0,))),
    "sub": ("add", (0,)),
    "muladd": ("add", (2,)),
    "not": ("xor", (0,)),
    "mod": ("mod", (0,)),
    "pow": ("pow", (0,)),
}
_CASTS = ("cast", "to_int")
_LONGEST_SEARCH = 256


class Step(NamedTuple):
    """An op on the way from the load to the store. Its operands at `places` come from the load."""

    op: Op
    places: tuple[int, ...]

    @property
    def others(self) -> tuple[Op, ...]:
        """The rest of its operands."""
        return tuple(arg for place, arg in enumerate(self.op.args) if place not in self.places)


@dataclass(frozen=True)
class Update:
    """A store of what `steps` make of a `load` of the same element, all by one `operator`, casts aside.

    `if v > a[k]: a[k] = v` is an update by "max" with no steps. `a[k] += 0` has none either, and is a "copy".
    """

    load: Op
    operator: str
    steps: tuple[Step, ...]

    @property
    def is_guarded(self) -> bool:
        """Whether the update is the stored value itself, under a condition."""
        return not self.steps and self.operator != "copy"

    @property
    def combines(self) -> bool:
        """Whether each step is a cast, or combines the element with a term by an operator that atomics have."""
        return all(step.op.code in (*_CASTS, self.operator, "sub", "muladd") for step in self.steps) and (
            self.operator in COMBINERS
        )

    @property
    def commutes(self) -> bool:
        """Whether the order of such updates makes no difference, rounding aside."""
        return self.operator != "mod"


_Element: TypeAlias = tuple[Op, tuple[Polynomial, ...]]


def find_updates(tables: Footprints, loop: Loop) -> dict[Op, Update]:
    """Return the updates in a loop, by their stores."""
    finder = _Finder(tables)
    finder.region(loop.op.regions[0], {})
    return finder.updates


def absorbed_values(loop: Loop, replaced: Mapping[Op, Update]) -> set[Op]:
    """Return the loads and steps that a loop no longer needs once each of these updates has become a single op."""
    parts = {op for update in replaced.values() for op in (update.load, *(step.op for step in update.steps))}
    used: set[Op] = set()
    for op in reversed(list(loop.op.regions[0].walk())):
        if op in replaced and not replaced[op].is_guarded:
            used.update(op.args[:-1], *(step.others for step in replaced[op].steps))
        elif op in used or op not in parts:
            used.update(op.args)
    return parts - used


class _Finder:
    """Walks a loop, knowing for each element the loads that no store to that very element has outdated."""

    def __init__(self, tables: Footprints) -> None:
        self._tables = tables
        self.updates: dict[Op, Update] = {}

    def region(self, region: Region, loads: dict[_Element, tuple[Op, ...]]) -> set[_Element]:
        """Record a region's updates, and return the elements that it may have stored to when control leaves its end."""
        stored: set[_Element] = set()
        for op in region.ops:
            if op.code == "load":
                element = _element(self._tables.accesses[op])
                loads[element] = (*loads.get(element, ()), op)
            elif op.code == "store":
                access = self._tables.accesses[op]
                current = loads.pop(_element(access), ())
                if current and (update := self._update(access, current)):
                    self.updates[op] = update
                stored.add(_element(access))
            elif op.regions:
                inside = self._nested(op, loads)
                stored |= inside
                for element in inside:
                    loads.pop(element, None)
            elif effect(op) is Effect.JUMPS:
                return set()
        return stored

    def _nested(self, op: Op, loads: dict[_Element, tuple[Op, ...]]) -> set[_Element]:
        if op.code == "if":
            return set().union(*(self.region(region, dict(loads)) for region in op.regions))
        # A load from before a loop is outdated by the loop's own first store.
        self.region(op.regions[0], {})
        return {_element(self._tables.accesses[inner]) for inner in walk(op) if inner.code == "store"}

    def _update(self, store: Access, loads: tuple[Op, ...]) -> Update | None:
        value = store.op.args[-1]
        return _power(value, loads) or _chain(value, loads) or self._guarded_extreme(store, loads)

    def _guarded_extreme(self, store: Access, loads: tuple[Op, ...]) -> Update | None:
        """Recognize `if v > a[k]: a[k] = v`. The test stays, so NaNs behave as they did."""
        for guard in store.scope.guards:
            if guard.condition.code in ("lt", "le") and (guard.truth or store.array.dtype.is_integer):
                lesser, greater = guard.condition.args[:: 1 if guard.truth else -1]
                for operator, old, new in (("max", lesser, greater), ("min", greater, lesser)):
                    if _unwidened(old) in loads and self._same_number(new, store.op.args[-1]):
                        return Update(_unwidened(old), operator, ())
        return None

    def _same_number(self, compared: Op, stored: Op) -> bool:
        if stored is _unwidened(compared) or (stored.dtype.is_float and stored.args == (compared,) and _rounds(stored)):
            return True
        exact = self._tables.symbols.exact
        return exact(stored) is not None and exact(stored) == exact(compared)


def _element(access: Access) -> _Element:
    return access.array, access.indices


def _rounds(op: Op) -> bool:
    return op.code == "cast" and op.args[0].dtype.is_float


def _unwidened(op: Op) -> Op:
    """Look through a cast that changes no value."""
    if op.code != "cast":
        return op
    source, result = op.args[0].dtype, op.dtype
    if source.is_float or result.is_float:
        return op.args[0] if source.is_float and result.bits > source.bits else op
    return op.args[0] if result.min <= source.min and source.max <= result.max else op


def _power(value: Op, loads: tuple[Op, ...]) -> Update | None:
    """Recognize `a[k] **= 3`, which has become a product of the element alone."""
    load, *rest = in_order([value], lambda op: op.args if op.code in ("mul", *_CASTS) else ())
    if load in loads and all(op.code in ("mul", *_CASTS) for op in rest) and any(op.code == "mul" for op in rest):
        return Update(load, "pow", tuple(Step(op, (0, 1)) for op in rest))
    return None


def _chain(value: Op, loads: tuple[Op, ...]) -> Update | None:
    """Find the shortest way from a stored value back to one of these loads."""
    pending: deque[tuple[Op, str | None, tuple[Step, ...]]] = deque([(value, None, ())])
    for _ in range(_LONGEST_SEARCH):
        if not pending:
            break
        op, operator, steps = pending.popleft()
        if op in loads:
            return Update(op, operator or ("cast" if steps else "copy"), steps)
        pending += ((op.args[place], kind, (Step(op, (place,)), *steps)) for kind, place in _ways_back(op, operator))
    return None


def _ways_back(op: Op, operator: str | None) -> Iterator[tuple[str | None, int]]:
    if op.code in _CASTS:
        yield operator, 0
    elif op.code in _UPDATING:
        kind, places = _UPDATING[op.code]
        if operator in (None, kind):
            yield from ((kind, place) for place in places)
