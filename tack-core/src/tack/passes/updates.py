"""Making sure that `a[k] += v` never loses an update, in the cheapest way that is exact."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.footprints import Access, Footprints, Loop, footprints
from tack.analysis.overlap import Overlap
from tack.analysis.updates import Step, Update, find_updates, used_values
from tack.ir import ArrayType, DType, Function, Op, Rewriter, integer_type, is_pure
from tack.ir.signature import ArrayArgument, Signature
from tack.passes.bounds import extents_of


def protect_updates(function: Function, signature: Signature) -> Function:
    """Make atomic each update, in a parallel loop, of an element that another iteration may touch."""
    tables = footprints(function, signature)
    protector = _Protector(tables, signature)
    for loop in tables.loops:
        if loop.is_parallel:
            protector.plan(loop)
    return protector.run(function) if protector.updates else function


class _Protector(Rewriter):
    def __init__(self, tables: Footprints, signature: Signature) -> None:
        super().__init__()
        self._tables = tables
        self._leaves = signature.leaves
        #: The updates that need protection, by their stores.
        self.updates: dict[Op, Update] = {}
        self._dropped: set[Op] = set()
        #: For each parallel loop, the arrays whose updates accumulate; and their sizes for the current loop.
        self._accumulated: dict[Op, list[Op]] = {}
        self._sizes: dict[Op, Op] = {}

    def plan(self, loop: Loop) -> None:
        """Decide what becomes of the updates in a parallel loop."""
        found, groups = find_updates(self._tables, loop), loop.by_array()
        contended: dict[Op, Update] = {}
        for array, accesses in groups.items():
            stores = [access for access in accesses if access.op in found]
            if stores and _space(array) != "local":
                overlap = Overlap(self._tables.symbols, loop, accesses)
                contended |= {access.op: found[access.op] for access in overlap.contended(stores)}
        if contended:
            self.updates |= contended
            used = used_values(loop, contended)
            self._dropped |= {op for op in loop.op.regions[0].walk() if is_pure(op) or op.code == "load"} - used
            self._accumulated[loop.op] = [array for array, group in groups.items() if self._accumulates(array, group)]

    def _accumulates(self, array: Op, accesses: Sequence[Access]) -> bool:
        leaf = self._leaves[array.attrs["leaf"]] if "leaf" in array.attrs else None
        remaining = [self.updates.get(access.op) for access in accesses if access.op not in self._dropped]
        operators = {update.operator if update and self._is_native(update) else None for update in remaining}
        fitting = isinstance(leaf, ArrayArgument) and leaf.contiguous and not array.dtype.is_bool
        return fitting and len(operators) == 1 and None not in operators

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
            arrays = self._accumulated.get(op, ())
            self._sizes = {array: extents_of(self.builder, self.values[array], flat=True)[0] for array in arrays}
        if op not in self.updates:
            return self.copy(op, args)
        update = self.updates[op]
        if update.is_guarded:
            self._combine(op, args[:-1], update.operator, args[-1])
        elif self._is_native(update):
            # One atomic for each term keeps the grouping of floats.
            for step in update.steps:
                if step.others:
                    self._combine(op, args[:-1], update.operator, self._term(step, update.load.dtype))
        elif update.steps:
            self._retry(op, args[:-1], update)
        return None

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
            with builder.when(builder.emit("eq", self._bits(seen), self._bits(old))):
                builder.emit("break")
            builder.emit("set", guess, seen)

    def _bits(self, value: Op) -> Op:
        if not value.dtype.is_float:
            return value
        return self.builder.emit("bitcast", value, type=integer_type(value.dtype.bits, signed=True))


def _space(array: Op) -> str:
    assert isinstance(array.type, ArrayType)
    return array.type.space
