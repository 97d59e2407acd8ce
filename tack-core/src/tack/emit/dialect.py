"""What sets one language of the C family apart: tables, which a backend can import without the emitter."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import Template

from tack.emit import encode_name, entry_symbol
from tack.emit.spellings import Helper, Spellings
from tack.emit.stage_text import StageText
from tack.ir import OPS, ArrayType, DType, Function, Op, i64, u8

__all__ = ["INDENT", "Dialect"]

INDENT = "    "

_CPP_TYPES = {
    "bool": "bool",
    "i8": "signed char",
    "u8": "unsigned char",
    "i16": "short",
    "u16": "unsigned short",
    "i32": "int",
    "u32": "unsigned",
    "i64": "long long",
    "u64": "unsigned long long",
    "f32": "float",
    "f64": "double",
}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """A language of the C family. The defaults are C++'s. A qualifier that is not empty ends in a space."""

    #: How to write each op that the language has: `COMMON_SPELLINGS` and its own rows.
    spellings: Spellings
    #: A template for the line that opens an entry: `$symbol`, `$parameters`, and a group's `$threads`, `$x $y $z`.
    entry_header: str
    #: One to use instead for a stage that has a `groups_per_core`, which is `$groups`.
    hinted_entry_header: str = ""
    #: Text that starts every module.
    prelude: str = ""
    type_names: Mapping[str, str] = field(default_factory=_CPP_TYPES.copy)
    #: By element type, the name of a vector type without its length.
    pack_stems: Mapping[str, str] = field(default_factory=dict)
    #: The suffix of a 64-bit integer literal.
    long_suffix: str = "LL"
    #: By memory space, the qualifier of a pointer into it.
    pointer_qualifiers: Mapping[str, str] = field(default_factory=dict)
    #: The type of a parameter that `sample` reads.
    image_type: str = ""
    shared_qualifier: str = ""
    table_qualifier: str = "static const "
    helper_qualifier: str = "static inline "
    restrict: str = "__restrict__ "
    #: Whether an entry takes its arrays' buffers and then one struct, with each scalar's value or each array's i64
    #: offset in bytes (0 for an image), in the parameters' order. It suits drivers that bind buffers.
    bundles_arguments: bool = False
    #: Whether each branch or loop that holds a barrier is followed by another, for compilers that turn a group into
    #: loops between its barriers and go wrong where paths from several of them join.
    joins_at_barriers: bool = False

    @property
    def native(self) -> frozenset[str]:
        """The rows for a `Target`: what is spelt here or by the emitter, so that the core expands all the rest."""
        spelt = (row for row in self.spellings if not OPS[row.partition(":")[0].partition(".")[0]].required)
        return frozenset((*spelt, "table", "allocate"))

    def spelling(self, op: Op) -> str | Helper:
        """Return the most specific spelling of an op."""
        dtype = (op.args[0] if op.args else op).dtype if op.args or op.type else None
        operator = op.attrs.get("operator") or ("exact" if op.attrs.get("exact") else None)
        for row in (f"{op.code}.{operator}:{dtype}", f"{op.code}.{operator}", f"{op.code}:{dtype}", op.code):
            if row in self.spellings:
                return self.spellings[row]
        raise LookupError(f"the target has '{op.code}' on {dtype}, but its dialect has no spelling for that")

    def stored_name(self, dtype: DType) -> str:
        """Return the name of a type in memory and in parameters, where a bool is one byte."""
        return self.type_names["u8" if dtype.is_bool else dtype.name]

    def pointer_type(self, array: ArrayType, writable: bool) -> str:
        """Return the type of a pointer to an array's elements, or of an image."""
        if array.space == "image":
            return self.image_type
        space = self.pointer_qualifiers.get(array.space, "")
        return f"{space}{'' if writable else 'const '}{self.stored_name(array.dtype)}*"

    def define(self, text: StageText) -> list[str]:
        """Return all the lines of a stage. Override this for another way to pass arguments, or to place variables."""
        body = [*(INDENT + variable.declaration for variable in text.outermost), *text.body]
        if self.bundles_arguments and text.parameters:
            return self._define_with_bundle(text, body)
        return self.entry(text.stage, [parameter.as_parameter for parameter in text.parameters], body)

    def _define_with_bundle(self, text: StageText, body: Sequence[str]) -> list[str]:
        members: list[str] = []
        buffers: list[str] = []
        unpacking: list[str] = []
        for parameter in text.parameters:
            value, name, pointer = parameter.value, parameter.name, parameter.type
            if not isinstance(value.type, ArrayType):
                members.append(f"{INDENT}{parameter.as_parameter};")
                unpacking.append(f"{INDENT}const {self.type_names[value.dtype.name]} {name} = arguments.{name};")
                continue
            members.append(f"{INDENT}{self.stored_name(i64)} {name};")
            if value.type.space == "image":
                buffers.append(parameter.as_parameter)
                continue
            buffer, of_bytes = (
                f"buffer{len(buffers)}",
                self.pointer_type(ArrayType(u8), value.attrs.get("written", False)),
            )
            buffers.append(f"{of_bytes} {parameter.restrict}{buffer}")
            unpacking.append(f"{INDENT}{pointer} {name} = ({pointer})({buffer} + arguments.{name});")
        struct = f"tack_arguments_{encode_name(text.stage.name)}"
        entry = self.entry(text.stage, [*buffers, f"{struct} arguments"], [*unpacking, *body])
        return ["typedef struct {", *members, f"}} {struct};", "", *entry]

    def entry(self, stage: Function, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
        """Return the lines of a stage's entry. Override this for a signature that `entry_header` cannot express."""
        assert stage.workgroup, "the C-family emitter writes grid stages"
        template = (stage.groups_per_core and self.hinted_entry_header) or self.entry_header
        header = Template(template).substitute(
            dict(zip("xyz", stage.workgroup, strict=True)),
            threads=math.prod(stage.workgroup),
            groups=stage.groups_per_core,
            symbol=entry_symbol(stage.name),
            parameters=",".join(f"\n{INDENT}{parameter}" for parameter in parameters),
        )
        return [header, "{", *body, "}"]
