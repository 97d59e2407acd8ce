"""The text of one kernel as it is written: its parameters, its lines, and the names that values have so far."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tack.graphs import spellings
from tack.graphs.fusion.grouping import Group
from tack.graphs.fusion.values import Value, in_order
from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import Pattern, Shape, axis_order, dense, join, joined_axes
from tack.graphs.writing.windows import place_in_windows
from tack.ir import DType, Grid, f64
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP


class Launch(NamedTuple):
    """A kernel's source, and the arguments of one call: an `Access` for an array, a `Constant`, or the thing itself."""

    source: str
    workgroup: int
    arguments: tuple[Any, ...]
    kind: str
    group: Group
    #: About how many additions it is worth.
    operations: int


class Pass(NamedTuple):
    """One walk along the reduced axes: the reductions that it computes, and the stores that it makes."""

    reductions: list[Value]
    stores: dict[Access, Value]

    @property
    def roots(self) -> list[Value]:
        """The values that it needs at each element."""
        return [*(operand for value in self.reductions for operand in value.operands), *self.stores.values()]


class Writer:
    """Writes a group. Its loop has the axes of `shape`, outermost first, whose index is `iK` and length `nK`."""

    def __init__(self, group: Group, homes: Mapping[Block, Block], grid: Grid | None) -> None:
        self.grid = grid
        self.workgroup = DEFAULT_WORKGROUP
        self.values = group.values
        #: What each value is called, in the block that is being written and those around it.
        self.names: ChainMap[Value, str] = ChainMap()
        self._group = group
        self._lines: list[str] = []
        self._depth = 1
        self._parameters: dict[str, Any] = {}
        self._given: dict[object, str] = {}
        self._counter = itertools.count()
        self._lay_out(group, homes)
        #: For each value, the axes along which it changes.
        self.axes: dict[Value, frozenset[int]] = {}
        for value in self.values:
            own = self._moves(value.detail) if value.op == "load" else frozenset[int]()
            inherited = own.union(*[self.axes[operand] for operand in value.operands])
            self.axes[value] = inherited.difference(self.reduced) if value.reduces else inherited
        #: The stores that happen once for each index of the kept axes, and not at each element.
        self.row_stores = {
            to: value for to, value in group.stores.items() if self.reduced and not self._moves(to) & {*self.reduced}
        }
        self.passes = self._passes()

    def _lay_out(self, group: Group, homes: Mapping[Block, Block]) -> None:
        """Order the axes as memory has them, and join those that follow each other in every array."""
        accesses = [*(value.detail for value in self.values if value.op == "load"), *group.stores]
        patterns, rank = [access.pattern for access in accesses], len(group.shape)
        in_memory = tuple(pattern.strides for block, pattern in accesses if block.role != "positions")
        order = range(rank) if group.is_product else axis_order(rank, in_memory)
        parts = itertools.groupby(order, key=group.reduced.__contains__)
        runs = [run for _, axes in parts for run in joined_axes(patterns, list(axes))]
        # With no axes at all, the kernel is the one for any other length.
        joined = [join(pattern, runs) if runs else Pattern(pattern.offset, (1,), (1,)) for pattern in patterns]
        self._accesses = {
            access: Access(homes.get(access.block, access.block), pattern)
            for access, pattern in zip(accesses, joined, strict=True)
        }
        self.shape = joined[0].shape
        self.reduced = [axis for axis, run in enumerate(runs) if run[0] in group.reduced]
        self.kept = [axis for axis in range(len(self.shape)) if axis not in self.reduced]
        in_windows = [access for access in self._accesses.values() if access.block.role != "positions"]
        written = {self._accesses[access].block for access in group.stores}
        self._elements = place_in_windows(in_windows, written)
        for axis, extent in enumerate(self.shape):
            self.parameter(f"n{axis}", extent)

    def _moves(self, access: Access) -> frozenset[int]:
        return frozenset(axis for axis, stride in enumerate(self._accesses[access].pattern.strides) if stride)

    def _passes(self) -> list[Pass]:
        """Give each phase's reductions a pass. All the stores go in the last, when nothing more will be read."""
        reductions = [value for value in self.values if value.reduces]
        stores = {to: value for to, value in self._group.stores.items() if to not in self.row_stores}
        count = max([1, *(value.phase for value in reductions), *(value.phase + 1 for value in stores.values())])
        phases = range(1, count + 1)
        return [
            Pass([each for each in reductions if each.phase == phase], stores if phase == count else {})
            for phase in phases
        ]

    def size(self, axes: Iterable[int]) -> int:
        """Return the number of indices that some axes have together."""
        return math.prod(self.shape[axis] for axis in axes)

    def is_per_element(self, value: Value) -> bool:
        """Tell whether a value changes along the reduced axes."""
        return not self.axes[value].isdisjoint(self.reduced)

    def runs_along(self, value: Value, axis: int) -> bool:
        """Tell whether all that a value loads has its shortest stride on an axis."""
        loaded = (self._accesses[each.detail].pattern.strides for each in in_order([value]) if each.op == "load")
        return all(abs(strides[axis]) <= abs(other) for strides in loaded for other in strides if other)

    def is_loaded(self, store: Access) -> bool:
        """Tell whether the group reads the memory of one of its stores."""
        block = self._accesses[store].block
        return any(self._accesses[value.detail].block is block for value in self.values if value.op == "load")

    def parameter(self, name: str, argument: Any) -> str:
        """Add a parameter, and return its name."""
        self._parameters[name] = argument
        return name

    def _parameter_for(self, prefix: str, argument: Any) -> str:
        if argument not in self._given:
            self._given[argument] = self.parameter(self.fresh(prefix), argument)
        return self._given[argument]

    def scratch(self, prefix: str, dtype: DType, shape: Shape) -> str:
        """Add an array that only this launch uses, and return its name."""
        return self._parameter_for(prefix, Access(Block(dtype, dense(shape)), dense(shape)))

    def fresh(self, prefix: str) -> str:
        """Return a name that is not yet in use."""
        return f"{prefix}{next(self._counter)}"

    def line(self, text: str) -> None:
        """Add a statement."""
        self._lines.append("    " * self._depth + text)

    def assign(self, prefix: str, expression: str) -> str:
        """Give an expression a new name. In a kernel that also rounds it, as NumPy would."""
        name = self.fresh(prefix)
        self.line(f"{name} = {expression}")
        return name

    @contextlib.contextmanager
    def block(self, *headers: str) -> Iterator[None]:
        """Open nested blocks. The names that are given inside are forgotten at their end."""
        depth, names = self._depth, self.names
        for header in headers:
            self.line(f"{header}:")
            self._depth += 1
        self.names = names.new_child()
        yield
        self._depth, self.names = depth, names

    def parallel(
        self, *loops: int | tuple[str, str], around: Sequence[str] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """Open a parallel loop, within some blocks. Each of its axes is one of `shape`'s, or an index and a length."""
        indices, lengths = zip(
            *((f"i{each}", f"n{each}") if isinstance(each, int) else each for each in loops), strict=True
        )
        return self.block(*around, f"for {', '.join(indices)} in tack.parallel(tack.ndindex({', '.join(lengths)}))")

    def element(self, access: Access) -> str:
        """Write an access's element at the loop's indices."""
        block, pattern = joined = self._accesses[access]
        if block.role == "positions":
            terms = [
                f"i{axis} * {self.parameter(self.fresh('step'), stride)}"
                for axis, stride in enumerate(pattern.strides)
                if stride
            ]
            return spellings.cast(" + ".join(terms) or "0", block.dtype)
        window, index = self._elements[joined]
        return f"{self._parameter_for('a', window)}[{index}]"

    def compute(self, roots: Iterable[Value], only: Callable[[Value], bool] | None = None) -> None:
        """Name whatever some values need that has no name yet, or only a part of that."""
        for value in in_order(roots, self.names):
            if only is None or only(value):
                self.names[value] = self._named(value, [self.names[operand] for operand in value.operands])

    def hoist(self, roots: Iterable[Value]) -> None:
        """Name what some values need that stays the same along the reduced axes."""
        self.compute(roots, lambda value: not self.is_per_element(value))

    def _named(self, value: Value, operands: Sequence[str]) -> str:
        if value.op == "constant":
            return self._parameter_for("c", value.detail)
        if value.op == "ensure":
            self.line(f"ensure({operands[0]}, {value.detail!r})")
            return operands[1]
        if value.op == "call":
            return self.assign("v", self._call(value, operands))
        text = (
            self.element(value.detail)
            if value.op == "load"
            else spellings.spelled(value.op, operands, value.dtype, value.detail)
        )
        return self.assign("v", text)

    def _call(self, value: Value, operands: Sequence[str]) -> str:
        function, item = value.detail
        if any(operand.dtype is f64 for operand in value.operands):
            self.scratch("wide", f64, (1,))  # With an array of f64, the func's own floats are f64 too.
        call = f"{self._parameter_for('f', function)}({', '.join(operands)})"
        return spellings.cast(call if item is None else f"{call}[{item}]", value.dtype)

    def start(self, reductions: Iterable[Value]) -> dict[Value, str]:
        """Begin a total for each of some reductions, and return their names."""
        return {value: self.assign("total", spellings.identity(value.detail, value.dtype)) for value in reductions}

    def walk(self, step: Pass, totals: Mapping[Value, str], in_any_order: bool = False) -> None:
        """Write what a pass does at one element."""
        self.compute(step.roots)
        for value, total in totals.items():
            operands = [self.names[operand] for operand in value.operands]
            term = spellings.spelled("multiply", operands, value.dtype) if value.op == "dot" else operands[0]
            if in_any_order and value.detail == "add" and value.dtype.is_float:
                self.line(f"{total} = add_in_any_order({total}, {term})")
            else:
                self.combine(value, total, term)
        self.store(step.stores)

    def combine(self, reduction: Value, total: str, term: str) -> None:
        """Take a term into one of a reduction's totals."""
        self.line(spellings.combined(reduction.detail, total, term, reduction.dtype))

    def store(self, stores: Mapping[Access, Value]) -> None:
        """Compute some values, and only then store them."""
        self.compute(stores.values())
        for access, value in stores.items():
            self.line(f"{self.element(access)} = {self.names[value]}")

    def launch(self, name: str, kind: str) -> Launch:
        """Return the finished kernel."""
        source = "\n".join([f"def {name}({', '.join(self._parameters)}):", *self._lines, ""])
        per_element = sum(spellings.cost_of(value.op) for value in self.values if value.op != "constant") + len(
            self._group.stores
        )
        arguments = tuple(self._parameters.values())
        return Launch(source, self.workgroup, arguments, kind, self._group, per_element * math.prod(self.shape))
