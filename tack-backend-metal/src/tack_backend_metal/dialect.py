"""The Metal Shading Language as a dialect of the common emitter: its types, and the shape of a kernel function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tack.emit import encode_name
from tack.emit.dialect import INDENT, Dialect
from tack.emit.spellings import Helper
from tack.emit.stage_text import StageText, Variable
from tack.ir import ArrayType, Effect, Function, Op, UnsupportedError, effect, f32, is_access, u8, walk
from tack_backend_metal.slots import ARGUMENTS_SLOT, ARRAY_SLOTS, TEXTURE_SLOTS
from tack_backend_metal.spellings import ADD_BY_SWAPPING, POSITIONS, SPELLINGS

_TYPES = {
    "bool": "bool",
    "i8": "char",
    "u8": "uchar",
    "i16": "short",
    "u16": "ushort",
    "i32": "int",
    "u32": "uint",
    "i64": "long",
    "u64": "ulong",
    "f32": "float",
}


@dataclass
class _Interface:
    """How a kernel function takes a stage's parameters, as `slots` describes."""

    members: list[str] = field(default_factory=list)
    buffers: list[str] = field(default_factory=list)
    textures: list[str] = field(default_factory=list)
    #: The statements that give each parameter its name.
    unpacking: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class MetalDialect(Dialect):
    """The language, for a GPU with or without some features."""

    #: Whether a stage that stores inside a loop has its statements in a function that is never inlined.
    #: Apple's compiler is reported to get some such loops wrong in the kernel function itself.
    outlines_storing_loops: bool = True
    #: Whether the GPU adds floats atomically in device memory.
    has_float_atomics: bool = True
    #: Whether a struct of arguments may hold a buffer's address.
    has_addresses: bool = True

    def spelling(self, op: Op) -> str | Helper:
        """Return the spelling of an op, which for an atomic addition of floats depends on the memory."""
        adds_floats = op.code == "atomic" and op.attrs["operator"] == "add" and op.dtype is f32
        if adds_floats and not (self.has_float_atomics and _space(op.args[0]) == "global"):
            return ADD_BY_SWAPPING
        return super().spelling(op)

    def define(self, text: StageText) -> list[str]:
        """Return a stage's struct of arguments, the function of its statements if they move out, and its kernel."""
        name = encode_name(text.stage.name)
        interface = self._interface(text.parameters)
        parameters = [*interface.buffers, *interface.textures]
        parameters += [f"uint3 {position} [[{attribute}]]" for position, attribute in POSITIONS.items()]
        before: list[str] = []
        if interface.members:
            before += [f"struct tack_arguments_{name} {{", *_indented(interface.members), "};", ""]
            parameters.insert(0, f"constant tack_arguments_{name}& arguments [[buffer({ARGUMENTS_SLOT})]]")
        # Only a kernel function may declare threadgroup memory.
        shared = [variable for variable in text.outermost if variable.value.code == "allocate"]
        body = [*_indented([each.declaration for each in text.outermost if each not in shared]), *text.body]
        if self.outlines_storing_loops and _stores_in_a_loop(text.stage):
            function, body = _outlined(f"tack_body_{name}", [*text.parameters, *shared], body)
            before += [*function, ""]
        opening = _indented([*interface.unpacking, *(variable.declaration for variable in shared)])
        return [*before, *self.entry(text.stage, parameters, [*opening, *body])]

    def _interface(self, parameters: Sequence[Variable]) -> _Interface:
        interface = _Interface()
        for parameter in parameters:
            space = _space(parameter.value)
            if space == "image":
                self._bind_texture(parameter, interface)
            elif space and len(interface.buffers) < len(ARRAY_SLOTS):
                self._bind_buffer(parameter, interface)
            elif space and not self.has_addresses:
                raise _too_many(parameter, f"{len(ARRAY_SLOTS)} arrays on a GPU without Metal 3")
            else:
                interface.members.append(f"{parameter.type} {parameter.name};")
                interface.unpacking.append(f"{parameter.as_parameter} = arguments.{parameter.name};")
        return interface

    def _bind_texture(self, image: Variable, interface: _Interface) -> None:
        if len(interface.textures) == len(TEXTURE_SLOTS):
            raise _too_many(image, f"{len(TEXTURE_SLOTS)} textures")
        interface.members.append(f"long {image.name};")
        interface.textures.append(f"{image.as_parameter} [[texture({TEXTURE_SLOTS[len(interface.textures)]})]]")

    def _bind_buffer(self, array: Variable, interface: _Interface) -> None:
        # A whole buffer is bound, so a view may start at any byte and run backwards, and a binding seldom changes.
        slot = ARRAY_SLOTS[len(interface.buffers)]
        of_bytes = self.pointer_type(ArrayType(u8), array.value.attrs.get("written", False))
        interface.members.append(f"long {array.name};")
        interface.buffers.append(f"{of_bytes} buffer{slot} [[buffer({slot})]]")
        interface.unpacking.append(f"{array.as_parameter} = ({array.type})(buffer{slot} + arguments.{array.name});")


def _space(value: Op) -> str | None:
    return value.type.space if isinstance(value.type, ArrayType) else None


def _indented(lines: Sequence[str]) -> list[str]:
    return [INDENT + line for line in lines]


def _too_many(parameter: Variable, limit: str) -> UnsupportedError:
    return UnsupportedError(f"a loop may use at most {limit}", parameter.value.loc, "split it into several loops")


def _stores_in_a_loop(stage: Function) -> bool:
    """Tell whether a loop writes to memory, as one with a bounds check does when it reports."""
    loops = (op for op in stage.walk() if op.code in ("for", "loop"))
    return any(is_access(op) and effect(op) is Effect.WRITES for loop in loops for op in walk(loop))


def _outlined(symbol: str, variables: Sequence[Variable], body: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return a function of some statements, and the statement that calls it."""
    parameters = [*(variable.as_parameter for variable in variables), *(f"uint3 {name}" for name in POSITIONS)]
    header = f"static __attribute__((noinline)) void {symbol}(\n" + ",\n".join(_indented(parameters)) + ")"
    names = [*(variable.name for variable in variables), *POSITIONS]
    return [header, "{", *body, "}"], _indented([f"{symbol}({', '.join(names)});"])


DIALECT = MetalDialect(
    spellings=SPELLINGS,
    entry_header="[[max_total_threads_per_threadgroup($threads)]]\nkernel void $symbol($parameters)",
    prelude="#include <metal_stdlib>\nusing namespace metal;\n#pragma STDC FP_CONTRACT OFF",
    type_names=_TYPES,
    pack_stems=_TYPES,
    long_suffix="L",
    pointer_qualifiers={"global": "device ", "shared": "threadgroup ", "local": "thread "},
    image_type="texture3d<float>",
    shared_qualifier="threadgroup ",
    # A function may have no static variable.
    table_qualifier="const ",
    restrict="__restrict ",
)
