"""A module of grid stages as WGSL. Each op becomes one statement, which names its value."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from string import Template
from typing import Any

from tack.emit import encode_name, entry_symbol
from tack.ir import (
    ArrayType,
    DType,
    Function,
    Module,
    Op,
    Region,
    Target,
    UnsupportedError,
    i64,
    integer_type,
    is_access,
    u64,
)
from tack.plugin import Parameter
from tack_backend_webgpu.bindings import share_bindings
from tack_backend_webgpu.spellings import ON_ATOMIC_ELEMENTS, SPELLINGS

_INDENT = "    "
_SUFFIXES = {"i32": "i", "u32": "u", "i64": "li", "u64": "lu", "f32": "f", "f64": "lf"}
_GROUP_INPUTS = "@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u"
_THREAD_INPUT = "@builtin(local_invocation_id) thread: vec3u"
_SUBGROUP_INPUTS = (
    "@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) lanes: u32, "
    "@builtin(subgroup_invocation_id) lane: u32"
)


def generate(module: Module, target: Target) -> str:
    """Return the source of a verified, legalized module. Raise UnsupportedError if a stage has too many arrays."""
    # Arrays are declared outside their entry, so all stages number their names together.
    numbers = itertools.count()
    return "\n".join(line for stage in module.stages for line in _StageWriter(stage, target, numbers).lines())


def _bindings(stage: Function, target: Target) -> list[list[Op]]:
    parameters = [Parameter(each.dtype, _is_array(each), bool(each.attrs.get("written"))) for each in stage.params]
    bindings, most = share_bindings(parameters, target), target.options["most_bindings"]
    if len(bindings) > most:
        raise UnsupportedError(
            f"{target} has {most} bindings, and this loop needs {len(bindings)}, one for each array that it writes",
            next((op.loc for op in stage.walk() if op.loc and is_access(op)), None),
            "split the loop, or stack arrays of one type along a new axis",
        )
    return [[stage.params[place] for place in places] for places in bindings]


def _is_array(value: Op) -> bool:
    return isinstance(value.type, ArrayType)


def _bits_of(value: Any, dtype: DType) -> tuple[int, DType]:
    word = integer_type(dtype.bits, signed=False)
    return int(dtype(value).view(word.numpy_dtype)), word


def _literal(value: Any, dtype: DType) -> str:
    if dtype.is_bool:
        return "true" if value else "false"
    # Infinities and NaN have no literals, nor has the least integer. A compiler may flush a subnormal one.
    if (value == 0 or 1e-30 < abs(value) < 1e30) if dtype.is_float else abs(value) <= dtype.max:
        return f"{value!r}{_SUFFIXES[dtype.name]}"
    return f"bitcast<{dtype}>({_literal(*_bits_of(value, dtype))})"


class _StageWriter:
    def __init__(self, stage: Function, target: Target, numbers: Iterator[int]) -> None:
        self._bindings = _bindings(stage, target)
        self._stage = stage
        self._numbers = numbers
        #: For an array parameter, this names its offset, and `_buffers` names its memory.
        self._names: dict[Op, str] = {}
        self._buffers: dict[Op, str] = {}
        self._arguments = f"arguments{next(numbers)}"
        self._atomic_arrays = {op.args[0] for op in stage.walk() if op.code.startswith("atomic")}
        self._tables: dict[str, str] = {}
        self._globals: list[str] = []

    def lines(self) -> list[str]:
        stage = self._stage
        assert stage.workgroup
        start, inputs = list(self._parameters()), _THREAD_INPUT
        if any(op.code == "shuffle_xor" for op in stage.walk()):
            # Tack's sub-groups are consecutive threads, but WebGPU does not say which share one. So renumber them.
            assert stage.workgroup[1:] == (1, 1)
            start.append("let thread = vec3u(subgroup * lanes + lane, 0, 0);")
            inputs = _SUBGROUP_INPUTS
        body = [*(_INDENT + line for line in start), *self._block(stage.body)]
        header = f"@compute @workgroup_size{stage.workgroup}\nfn {entry_symbol(stage.name)}({_GROUP_INPUTS}, {inputs})"
        return [*self._globals, f"{header} {{", *body, "}", ""]

    def _name(self, value: Op) -> str:
        name = value.attrs.get("name")
        self._names[value] = f"t{next(self._numbers)}" + (f"_{encode_name(name)}" if name else "")
        return self._names[value]

    def _element_type(self, array: Op) -> str:
        return f"atomic<{array.dtype}>" if array in self._atomic_arrays else array.dtype.name

    def _parameters(self) -> Iterator[str]:
        members = []
        for param in self._stage.params:
            name = self._name(param)
            members.append(f"{name}: {'i32' if _is_array(param) else param.dtype}")
            yield f"let {name} = {self._arguments}.{name};"
        for number, arrays in enumerate(self._bindings, 1):
            buffer = f"{self._names[arrays[0]]}_buffer"
            self._buffers.update(dict.fromkeys(arrays, buffer))
            # Views of one buffer may be bound together only if all are `read_write`.
            declared = f"var<storage, read_write> {buffer}: array<{self._element_type(arrays[0])}>;"
            self._globals.append(f"@group(0) @binding({number}) {declared}")
        if members:
            self._globals.append(f"struct {self._arguments.title()} {{ {', '.join(members)} }}")
            self._globals.append(f"@group(0) @binding(0) var<uniform> {self._arguments}: {self._arguments.title()};")

    def _block(self, region: Region) -> Iterator[str]:
        for op in region.ops:
            for line in self._statement(op):
                yield _INDENT + line

    def _statement(self, op: Op) -> Iterator[str]:
        if op.regions:
            yield from self._control_flow(op)
        elif op.code == "allocate":
            yield from self._allocation(op)
        elif op.code == "atomic_cas":
            yield from self._strong_swap(op)
        elif op.code == "var":
            yield f"var {self._name(op)} = {self._names[op.args[0]]};"
        elif op.type is None:
            yield f"{self._expression(op)};"
        else:
            # Constants are named too: WGSL rejects a literal divisor of zero, even where it is never reached.
            yield f"let {self._name(op)}: {op.dtype} = {self._expression(op)};"

    def _control_flow(self, op: Op) -> Iterator[str]:
        if op.code == "for":
            index = self._name(op.regions[0].params[0])
            yield f"for (var {index}: {op.args[0].dtype} = 0; {index} < {self._names[op.args[0]]}; {index} += 1) {{"
        else:
            yield f"if {self._names[op.args[0]]} {{" if op.code == "if" else "loop {"
        yield from self._block(op.regions[0])
        if op.code == "if" and op.regions[1].ops:
            yield "} else {"
            yield from self._block(op.regions[1])
        yield "}"

    def _allocation(self, op: Op) -> Iterator[str]:
        assert isinstance(op.type, ArrayType)
        declared = f"{self._name(op)}: array<{self._element_type(op)}, {math.prod(op.attrs['shape'])}>;"
        if op.type.space == "local":
            yield f"var {declared}"
        else:
            self._globals.append(f"var<workgroup> {declared}")

    def _strong_swap(self, op: Op) -> Iterator[str]:
        """WGSL's swap may fail though the element is as expected, so try until it succeeds or the element differs."""
        old, expected = self._name(op), self._names[op.args[2]]
        yield f"var {old}: {op.dtype};"
        yield "loop {"
        yield f"{_INDENT}let swap = {self._expression(op)};"
        yield f"{_INDENT}{old} = swap.old_value;"
        yield f"{_INDENT}if swap.exchanged || {old} != {expected} {{ break; }}"
        yield "}"

    def _expression(self, op: Op) -> str:
        if op.code == "const":
            return _literal(op.constant, op.dtype)
        if op.code == "table":
            return self._lookup(op)
        fields = {**op.attrs, **{field: self._names[arg] for field, arg in zip("abcd", op.args, strict=False)}}
        first = op.args[0].dtype if op.args else None
        widened = integer_type(64, first.is_signed) if first and op.type in (i64, u64) else first
        fields.update(T=first, R=op.type, W=widened)
        row = f"{op.code}.{op.attrs['operator']}" if "operator" in op.attrs else op.code
        spelling = SPELLINGS.get(f"{row}:{first}") or SPELLINGS[row]
        if is_access(op):
            array, index, buffer = fields["a"], f"i32({fields['b']})", self._buffers.get(op.args[0])
            fields["element"] = f"{buffer}[{array} + {index}]" if buffer else f"{array}[{index}]"
            if op.args[0] in self._atomic_arrays:
                spelling = ON_ATOMIC_ELEMENTS.get(row, spelling)
        assert isinstance(spelling, str)
        return Template(spelling).substitute(fields)

    def _lookup(self, op: Op) -> str:
        # A table holds bit patterns, because no constant may be infinite.
        patterns = [_literal(*_bits_of(value, op.dtype)) for value in op.attrs["values"]]
        entries = f"array({', '.join(patterns)})"
        if entries not in self._tables:
            self._tables[entries] = f"table{next(self._numbers)}"
            self._globals.append(f"var<private> {self._tables[entries]} = {entries};")
        (index,) = op.args
        place = f"u32(min(bitcast<u{index.dtype.bits}>({self._names[index]}), {len(patterns) - 1}))"
        return f"bitcast<{op.dtype}>({self._tables[entries]}[{place}])"
