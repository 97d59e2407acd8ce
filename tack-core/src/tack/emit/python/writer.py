"""The writer of Python source: scalars, cells and control flow. A subclass adds the ops of its own kind of function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tack.analysis.effects import free_values, jumps_among
from tack.emit.python.scalars import expression, literal
from tack.ir import CellType, DType, Op, Region

# Python compiles at most 20 nested loops and 100 indents in a function. Deeper code moves to a function of its own.
_MOST_LOOPS = 18
_MOST_INDENTS = 60


@dataclass
class _Definition:
    """A Python function that is being written."""

    lines: list[str] = field(default_factory=list)
    indents: int = 1
    loops: int = 0
    #: For code that was moved out of a deep nest, the outer cells that it hands back, as the end of a tuple.
    cells: str = ""


class Writer:
    """Writes one Python module. The op `code` is written by the method `write_code`, or else as arithmetic."""

    def __init__(self) -> None:
        self._globals: dict[str, str] = {}
        self._functions: list[str] = []
        self._names: dict[Op, str] = {}
        self._definition = _Definition()
        #: Whether any NumPy arithmetic, which may warn, has been written since this was last cleared.
        self.uses_numpy = False

    def source(self) -> str:
        """Return the module's text."""
        constants = "".join(f"{name} = {text}\n" for text, name in self._globals.items())
        return "\n\n".join([constants, *self._functions])

    def name(self, value: Op) -> str:
        """Return the variable or literal that stands for a value."""
        if value.code == "const":
            text = literal(value.constant)
            return self.hoist(f"{value.dtype}({text})") if value.dtype.is_float else text
        return self._names.setdefault(value, f"v{len(self._names)}")

    def names(self, values: Iterable[Op]) -> str:
        """Return the names of values, with commas between them."""
        return ", ".join(map(self.name, values))

    def hoist(self, text: str) -> str:
        """Return the name of a global that holds an expression, which is evaluated once, on loading."""
        return self._globals.setdefault(text, f"g{len(self._globals)}")

    def line(self, text: str) -> None:
        """Add a statement."""
        self._definition.lines.append("    " * self._definition.indents + text)

    def assign(self, op: Op, text: str) -> None:
        """Add the statement that gives an op its value."""
        self.line(f"{self.name(op)} = {text}")

    @contextmanager
    def function(self, name: str, parameters: Sequence[str], cells: str = "") -> Iterator[None]:
        """Write the body of a new function of the module."""
        outer, self._definition = self._definition, _Definition(cells=cells)
        yield
        body = self._definition.lines or ["    pass"]
        self._functions.append("\n".join([f"def {name}({', '.join(parameters)}):", *body, ""]))
        self._definition = outer

    def statement(self, text: str) -> None:
        """Add a statement to the module, after the functions so far."""
        self._functions.append(text + "\n")

    def region(self, region: Region) -> None:
        """Write the ops of a region."""
        for op in region.ops:
            if op.regions and (self._definition.loops >= _MOST_LOOPS or self._definition.indents >= _MOST_INDENTS):
                self._move_out(op)
            else:
                self.op(op)

    def op(self, op: Op) -> None:
        """Write one op."""
        getattr(self, f"write_{op.code}", self.arithmetic)(op)

    def block(self, header: str, region: Region, is_loop: bool = False) -> None:
        """Write a compound statement whose body is a region."""
        definition = self._definition
        self.line(header)
        start = len(definition.lines)
        definition.indents += 1
        definition.loops += is_loop
        self.region(region)
        if len(definition.lines) == start:
            self.line("pass")
        definition.indents -= 1
        definition.loops -= is_loop

    def arithmetic(self, op: Op) -> None:
        """Write an op that has a meaning in the op table."""
        self.assign(op, self.compute(op, [self.name(arg) for arg in op.args]))

    def compute(self, op: Op, operands: Sequence[str]) -> str:
        """Return an expression for an arithmetic op on these operands."""
        text = expression(op, operands)
        self.uses_numpy |= text is None or any(value.dtype.is_float for value in (op, *op.args))
        if text is None:
            types = "".join(f"type_{arg.dtype}, " for arg in op.args)
            table = f"'values': [{', '.join(map(literal, op.attrs['values']))}]" if "values" in op.attrs else ""
            meaning = self.hoist(f"meaning({op.code!r}, ({types}), type_{op.dtype}, {{{table}}})")
            text = f"{meaning}({', '.join(operands)})"
        return text

    def python_number(self, value: Op) -> str:
        """Return an expression for a value as it is passed to other code, where no float is NumPy's."""
        is_float = isinstance(value.type, DType) and value.dtype.is_float
        return f"float({self.name(value)})" if is_float else self.name(value)

    def call_moved(self, op: Op, function: str, arguments: Sequence[str]) -> str:
        """Return the call of the function that an op, nested too deeply, has moved to."""
        return f"{function}({', '.join(arguments)})"

    def context(self) -> list[str]:
        """Return the variables, other than values, that any op of a function may use."""
        return []

    def write_const(self, op: Op) -> None:
        """Write nothing: a constant is spelt where it is used."""

    def write_var(self, op: Op) -> None:
        """Start a cell, which is a variable like any other."""
        self.assign(op, self.name(op.args[0]))

    write_get = write_var

    def write_set(self, op: Op) -> None:
        """Assign a cell."""
        self.assign(op.args[0], self.name(op.args[1]))

    def write_if(self, op: Op) -> None:
        """Write a branch."""
        self.block(f"if {self.name(op.args[0])}:", op.regions[0])
        if op.regions[1].ops:
            self.block("else:", op.regions[1])

    def write_for(self, op: Op) -> None:
        """Write a counted loop."""
        body = op.regions[0]
        self.block(f"for {self.names(body.params)} in range({self.names(op.args)}):", body, is_loop=True)

    def write_loop(self, op: Op) -> None:
        """Write an endless loop."""
        self.block("while True:", op.regions[0], is_loop=True)

    def write_break(self, op: Op) -> None:
        """Write a jump."""
        self.line(self._jump(op.code))

    write_continue = write_break

    def write_result(self, op: Op) -> None:
        """Return a tuple of Python numbers."""
        self.line(f"return ({''.join(f'{self.python_number(arg)}, ' for arg in op.args)})")

    def _jump(self, code: str) -> str:
        return code if self._definition.loops else f"return {code!r}, {self._definition.cells}"

    def _move_out(self, op: Op) -> None:
        """Write an op as a function, which returns the jump that left it, if any, and the outer cells that it uses."""
        outer = [value for value in free_values([op]) if value.code != "const"]
        cells = self.names(value for value in outer if isinstance(value.type, CellType))
        function, arguments = f"part_{self.name(op)}", [*self.context(), *map(self.name, outer)]
        with self.function(function, arguments, cells):
            self.op(op)
            self.line(f"return None, {cells}")
        self.line(f"jump, {cells} = {self.call_moved(op, function, arguments)}")
        for code in sorted({jump.code for jump in jumps_among([op])}):
            self.line(f"if jump == {code!r}: {self._jump(code)}")
