"""Making sure that `a[k] += v` never loses an update, in the cheapest way that is exact."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.effects import free_values, leaves_iteration
from tack.analysis.footprints import Access, Footprints, Loop, footprints
from tack.analysis.overlap import Overlap
from tack.analysis.phases import phases
from tack.analysis.updates import Step, Update, absorbed_values, find_updates
from tack.ir import COMBINERS, DType, Function, Op, Rewriter, walk
from tack.ir.signature import ArrayArgument, Signature
from tack.passes.idioms import extents_of, same_bits


def protect_updates(function: Function, signature: Signature) -> Function:
    """Make atomic each update, in a parallel loop, of an element that another iteration may touch."""
    tables = footprints(function, signature)
    protector = _Protector(tables, signature)
    for loop in tables.loops:
        if loop.is_parallel:
            protector.plan(loop)
    return protector.run(function) if protector.updates or protector.accumulated else function


class _Protector(Rewriter):
    def __init__(self, tables: Footprints, signature: Signature) -> None:
        super().__init__()
        self._tables = tables
        self._leaves = signature.leaves
        #: The updates that need protection, by their stores.
        self.updates: dict[Op, Update] = {}
        self._dropped: set[Op] = set()
        #: The stores of updates whose old value is used too, by the op in whose place one atomic does both.
        self._fetches: dict[Op, Op] = {}
        #: For each parallel loop, the arrays whose updates accumulate; and their sizes for the current loop.
        self.accumulated: dict[Op, list[Op]] = {}
        self._sizes: dict[Op, Op] = {}

    def plan(self, loop: Loop) -> None:
        """Decide what becomes of the updates in a parallel loop."""
        found, groups = find_updates(self._tables, loop), loop.by_array()
        contended: dict[Op, Update] = {}
        for accesses in (rivals for group in groups.values() for rivals in _rivals(loop, group)):
            if stores := [access for access in accesses if access.op in found]:
                overlap = Overlap(self._tables.symbols, loop, accesses)
                contended |= {access.op: found[access.op] for access in overlap.contended(stores)}
        self.updates |= contended
        self._dropped |= absorbed_values(loop, contended) if contended else set()
        for store, update in contended.items():
            if update.load not in self._dropped and (moment := self._moment_to_fetch(loop, store, update)):
                self._fetches[moment] = store
        if "workgroup" not in loop.op.attrs and (contended or any(each.op.code == "atomic" for each in loop.accesses)):
            used = {arg for op in walk(loop.op) for arg in op.args}
            if arrays := [array for array, group in groups.items() if self._accumulates(array, group, used)]:
                self.accumulated[loop.op] = arrays

    def _moment_to_fetch(self, loop: Loop, store: Op, update: Update) -> Op | None:
        """Find where an update can also give its old value, so that `slot = ends[k]; ends[k] += 1` claims a slot.

        That is the load, if the term is known by then, or else the store, if nothing needs the old value before it.
        """
        region = next(region for op in walk(loop.op) for region in op.regions if store in region.ops)
        terms = [term for step in update.steps for term in step.others]
        has_one_term = sum(bool(step.others) for step in update.steps) == 1 and update.load not in terms
        if update.load not in region.ops or not has_one_term:
            return None
        between = region.ops[region.ops.index(update.load) + 1 : region.ops.index(store)]
        touches = (inner for op in between for inner in walk(op) if inner.args[:1] == store.args[:1])
        if (
            update.load.dtype.is_bool
            or not self._is_native(update)
            or any(map(leaves_iteration, between))
            or any(touches)
        ):
            return None
        if not set(between).intersection(terms):
            return update.load
        early_users = [op for op in between if op not in self._dropped and update.load in free_values([op])]
        return None if early_users else store

    def _accumulates(self, array: Op, accesses: Sequence[Access], used: set[Op]) -> bool:
        leaf = self._leaves[array.attrs["leaf"]] if "leaf" in array.attrs else None
        operators = {self._operator(access.op, used) for access in accesses if access.op not in self._dropped}
        fitting = isinstance(leaf, ArrayArgument) and leaf.contiguous and not array.dtype.is_bool
        return fitting and len(operators) == 1 and operators.issubset(COMBINERS)

    def _operator(self, access: Op, used: set[Op]) -> str | None:
        """Return the operator of an access that combines a value into its element, and gives nothing back."""
        if access in self.updates:
            return self.updates[access].operator if self._is_native(self.updates[access]) else None
        return access.attrs["operator"] if access.code == "atomic" and access not in used else None

    def _is_native(self, update: Update) -> bool:
        """Tell whether the operator on the element's own type gives exactly what the steps give."""
        element, types = update.load.dtype, {step.op.dtype for step in update.steps}
        if not update.combines:
            return False
        if types <= {element}:
            return True
        if element.is_bool or any(dtype.is_float != element.is_float or dtype.bits < element.bits for dtype in types):
            return False
        if update.operator in ("add", "mul", "and", "or", "xor"):
            return element.is_integer
        # Rounding keeps the order of floats, but wrapping does not keep that of integers.
        return element.is_float or all(self._holds(element, step) for step in update.steps)

    def _holds(self, element: DType, step: Step) -> bool:
        symbols, dtype = self._tables.symbols, step.op.dtype
        terms = [symbols.exact(term) for term in step.others]
        widens = dtype.min <= element.min and element.max <= dtype.max
        return widens and all(term is not None and symbols.fits(term, element) for term in terms)

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op in self._dropped:
            return None
        if op.code == "parallel":
            arrays = self.accumulated.get(op, ())
            self._sizes = {array: extents_of(self.builder, self.values[array], flat=True)[0] for array in arrays}
            self.copy(op, args)
            self._sizes = {}
            return None
        if op.code == "atomic" and op.args[0] in self._sizes:
            self.builder.emit("accumulate", *args, self._sizes[op.args[0]], **op.attrs)
            return None
        if op in self._fetches:
            return self._fetch(self._fetches[op], args[:-1] if op.code == "store" else args)
        if op not in self.updates:
            return self.copy(op, args)
        if self._fetches.get(self.updates[op].load) is not op:
            self._protect(op, args, self.updates[op])
        return None

    def _fetch(self, store: Op, place: Sequence[Op]) -> Op:
        update = self.updates[store]
        (term,) = (self._term(step, update.load.dtype) for step in update.steps if step.others)
        self.values[update.load] = self.builder.emit("atomic", *place, term, **store.attrs, operator=update.operator)
        return self.values[update.load]

    def _protect(self, op: Op, args: Sequence[Op], update: Update) -> None:
        if update.is_guarded:
            self._combine(op, args[:-1], update.operator, args[-1])
        elif self._is_native(update):
            # One atomic for each term keeps the grouping of floats.
            for step in update.steps:
                if step.others:
                    self._combine(op, args[:-1], update.operator, self._term(step, update.load.dtype))
        elif update.steps:
            self._retry(op, args[:-1], update)

    def _term(self, step: Step, element: DType) -> Op:
        others = [self.values[other] for other in step.others]
        term = self.builder.emit("mul", *others) if step.op.code == "muladd" else others[0]
        term = self.builder.cast(term, element)
        return self.builder.emit("neg", term) if step.op.code == "sub" else term

    def _combine(self, store: Op, place: Sequence[Op], operator: str, term: Op) -> None:
        builder = self.builder
        if term.dtype.is_bool and operator in ("and", "or"):
            # Such an update either stores one fixed value or changes nothing, so it has nothing to lose.
            with builder.into(builder.branches(term)[operator == "and"]):
                builder.emit("store", *place, term, **store.attrs)
        elif store.args[0] in self._sizes:
            builder.emit("accumulate", *place, term, self._sizes[store.args[0]], **store.attrs, operator=operator)
        else:
            builder.emit("atomic", *place, term, **store.attrs, operator=operator)

    def _retry(self, store: Op, place: Sequence[Op], update: Update) -> None:
        """Compute the new value from a guess at the old one, until a compare-and-swap confirms the guess."""
        builder = self.builder
        guess = builder.emit("var", builder.const(0, update.load.dtype))
        with builder.loop():
            old = builder.emit("get", guess)
            again = {update.load: old}
            for op, places in update.steps:
                operands = [(again if at in places else self.values)[arg] for at, arg in enumerate(op.args)]
                again[op] = builder.emit(op.code, *operands, type=op.type)
            seen = builder.emit("atomic_cas", *place, old, again[store.args[-1]], **store.attrs)
            with builder.when(same_bits(builder, seen, old, signed=True)):
                builder.emit("break")
            builder.emit("set", guess, seen)


def _rivals(loop: Loop, accesses: list[Access]) -> list[list[Access]]:
    """Group the accesses to one array with those that they must be kept apart from."""
    if accesses[0].space != "shared":
        return [accesses] if accesses[0].space == "global" else []
    # A thread may read its neighbour's element, as in a tree reduction: only a second writer could lose an update.
    numbers = phases(loop.op)
    groups: dict[int, list[Access]] = {}
    for access in accesses:
        if access.writes:
            groups.setdefault(numbers[access.op], []).append(access)
    return list(groups.values())
