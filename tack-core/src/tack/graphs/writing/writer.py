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
from tack.graphs.patterns import Shape, dense
from tack.graphs.writing.loop import Loop, Pass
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


def loops_over(axes: Iterable[int]) -> list[str]:
    """Write the headers of serial loops over the whole of some axes."""
    return [f"for i{axis} in range(n{axis})" for axis in axes]


class Writer(Loop):
    """Writes a group's loop. In the text, the index of axis K is `iK` and its length `nK`."""

    def __init__(self, group: Group, homes: Mapping[Block, Block], grid: Grid | None) -> None:
        super().__init__(group, homes)
        self.grid = grid
        self.workgroup = DEFAULT_WORKGROUP
        #: What each value is called, in the block that is being written and those around it.
        self.names: ChainMap[Value, str] = ChainMap()
        self._lines: list[str] = []
        self._depth = 1
        self._parameters: dict[str, Any] = {}
        self._given: dict[object, str] = {}
        self._counter = itertools.count()
        for axis, extent in enumerate(self.shape):
            self.parameter(f"n{axis}", extent)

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
        if value.op == "load":
            return self.assign("v", self.element(value.detail))
        return self.assign("v", spellings.spelled(value.op, operands, value.dtype, value.detail))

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
        cost = sum(spellings.cost_of(value.op) for value in self.values if value.op != "constant")
        operations = (cost + len(self._group.stores)) * math.prod(self.shape)
        arguments = tuple(self._parameters.values())
        return Launch(source, self.workgroup, arguments, kind, self._group, operations)
