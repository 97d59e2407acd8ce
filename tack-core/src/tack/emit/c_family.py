"""The common emitter: a module of grid stages as source in any dialect of the C family.

Each op becomes one statement, which names its value. So nothing is computed twice or out of order, a compiler that
contracts only inside expressions contracts nothing, and a region's scope is a block's.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from tack.emit import encode_name
from tack.emit.c_expressions import Expressions, bits_of, unsigned_of
from tack.emit.dialect import INDENT, Dialect
from tack.emit.stage_text import StageText, Variable
from tack.ir import ArrayType, DType, Function, Module, Op, Region, u32, u64, walk
from tack.ir.ops.memory import IMAGE
from tack.ir.signature import ALIGNMENT

__all__ = ["emit_module"]


def emit_module(module: Module, dialect: Dialect) -> str:
    """Return the source of a verified, legalized module, with an entry for each stage."""
    expressions = Expressions(dialect)
    entries = ["\n".join(dialect.define(_StageWriter(stage, dialect, expressions).text())) for stage in module.stages]
    return "\n\n".join(filter(None, [dialect.prelude.strip(), *expressions.helpers.values(), *entries])) + "\n"


def _restricted_arrays(stage: Function) -> set[Op]:
    """Return the parameters that are declared `restrict`. No written array overlaps another, but two things forbid it.

    Across a barrier other threads write an array too, and a compiler would move accesses past that barrier.
    And NVIDIA's compiler merges the loads of `a[i] if c else b[i]` into one, which goes through the read-only cache if
    either array is a `const restrict` one, and so misses the latest stores to the other.
    """
    ops = list(stage.walk())
    written = {param for param in stage.params if param.attrs.get("written")}
    restricted = set(stage.params)
    if any(op.code in ("load", "load_wide") and op.args[0] in written for op in ops):
        restricted = written
    return restricted - written if any(op.code == "barrier" for op in ops) else restricted


class _StageWriter:
    def __init__(self, stage: Function, dialect: Dialect, expressions: Expressions) -> None:
        self._stage = stage
        self._dialect = dialect
        self._expressions = expressions
        self._spelt: dict[Op, str] = {}
        self._uses_of_name: Counter[str | None] = Counter()
        self._restricted = _restricted_arrays(stage)
        self._outermost: list[Variable] = []
        self._tables: dict[tuple[DType, tuple[int, ...]], str] = {}

    def text(self) -> StageText:
        parameters = list(map(self._parameter, self._stage.params))
        body = list(self._block(self._stage.body))
        return StageText(self._stage, parameters, self._outermost, body)

    def _name(self, value: Op) -> str:
        """Give a value a name of its own: the user's, encoded and numbered if it repeats, or else a fresh one."""
        name = value.attrs.get("name") or None
        count = self._uses_of_name[name]
        self._uses_of_name[name] += 1
        spelt = f"t{count}" if name is None else f"tack_var_{encode_name(name)}" + (f"_{count}" if count else "")
        self._spelt[value] = spelt
        return spelt

    def _parameter(self, param: Op) -> Variable:
        if not isinstance(param.type, ArrayType):
            return Variable(param, self._name(param), self._dialect.stored_name(param.dtype))
        pointer = self._dialect.pointer_type(param.type, bool(param.attrs.get("written")))
        restricted = param in self._restricted and param.type != IMAGE
        return Variable(param, self._name(param), pointer, self._dialect.restrict if restricted else "")

    def _block(self, region: Region) -> Iterator[str]:
        for op in region.ops:
            for line in self._statement(op):
                yield INDENT + line

    def _statement(self, op: Op) -> Iterator[str]:
        operands = [self._spelt[arg] for arg in op.args]
        if op.regions:
            yield from self._control_flow(op, operands)
            if self._dialect.joins_at_barriers and any(inner.code == "barrier" for inner in walk(op)):
                yield from self._statement(Op("barrier"))
        elif op.code == "const":
            self._spelt[op] = self._expressions.literal(op.constant, op.dtype)
        elif op.code == "allocate":
            yield from self._allocation(op)
        elif op.code == "var":
            yield f"{self._expressions.type_name(op.type)} {self._name(op)} = {operands[0]};"
        elif op.type is None:
            yield f"{self._expressions.operation(op, operands)};"
        else:
            value = self._lookup(op, *operands) if op.code == "table" else self._expressions.operation(op, operands)
            yield f"const {self._expressions.type_name(op.type)} {self._name(op)} = {value};"

    def _control_flow(self, op: Op, operands: list[str]) -> Iterator[str]:
        if op.code == "if":
            yield f"if ({operands[0]}) {{"
        elif op.code == "loop":
            yield "for (;;) {"
        else:
            assert op.code == "for", f"a grid stage cannot hold '{op.code}'"
            if "unroll" in op.attrs:
                yield f"#pragma unroll {op.attrs['unroll']:d}"
            type_name, index = self._expressions.type_name(op.args[0].type), self._name(op.regions[0].params[0])
            yield f"for ({type_name} {index} = 0; {index} < {operands[0]}; ++{index}) {{"
        yield from self._block(op.regions[0])
        if op.code == "if" and op.regions[1].ops:
            yield "} else {"
            yield from self._block(op.regions[1])
        yield "}"

    def _allocation(self, op: Op) -> Iterator[str]:
        assert isinstance(op.type, ArrayType)
        length, name = math.prod(op.attrs["shape"]), self._name(op)
        declared = f"{self._dialect.stored_name(op.dtype)} {name}"
        if op.type.space == "local":
            yield f"{declared}[{length}];"
            return
        # An atomic on a small element touches the whole word around it.
        length += -length % max(4 // op.dtype.itemsize, 1)
        statement = f"{self._dialect.shared_qualifier}{declared}[{length}] __attribute__((aligned({ALIGNMENT})));"
        self._outermost.append(Variable(op, name, self._dialect.pointer_type(op.type, True), declaration=statement))

    def _lookup(self, op: Op, index: str) -> str:
        # A table holds bit patterns, because an infinity or a NaN would need a call, which no initializer may hold.
        unsigned, patterns = unsigned_of(op.dtype), tuple(bits_of(value, op.dtype) for value in op.attrs["values"])
        if (unsigned, patterns) not in self._tables:
            name = self._tables[unsigned, patterns] = f"table{len(self._tables)}"
            entries = ", ".join(f"{pattern:#x}" for pattern in patterns)
            element = self._dialect.table_qualifier + self._dialect.stored_name(unsigned)
            statement = f"{element} {name}[{len(patterns)}] = {{{entries}}};"
            self._outermost.append(Variable(op, name, f"{element}*", declaration=statement))
        wide = self._expressions.type_name(u64 if op.args[0].dtype.bits == 64 else u32)
        inside = f"({wide}){index} < {len(patterns)}"
        entry = f"{self._tables[unsigned, patterns]}[{inside} ? {index} : {len(patterns) - 1}]"
        if op.dtype.is_float:
            return self._expressions.from_bits(entry, op.dtype)
        return f"({self._expressions.type_name(op.type)}){entry}"
