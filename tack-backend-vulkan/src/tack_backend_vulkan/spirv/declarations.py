"""The part of a module that its stages share: capabilities, decorations, types, constants and global variables."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from tack.ir import DType, u32
from tack_backend_vulkan.spirv.literals import float_text

_TYPE_CAPABILITIES = {"u8": "Int8", "u16": "Int16", "u64": "Int64", "f64": "Float64"}
_SIGNS = str.maketrans({"-": "m", "+": "", ".": "_"})


class Declarations:
    """Declares each thing once, when it is first asked for, and gives its id."""

    def __init__(self) -> None:
        self.capabilities = {"Shader", "PhysicalStorageBufferAddresses"}
        self.extensions: set[str] = set()
        #: The entry points, their execution modes, and the notes on them.
        self.entries: list[str] = []
        self.modes: list[str] = []
        self.notes: list[str] = []
        self.decorations: list[str] = []
        self._definitions: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._numbers = itertools.count(1)

    def fresh(self, name: str | None = None) -> str:
        """Return a new id, which shows the plain part of a user's name. No other kind of id starts with a digit."""
        number = next(self._numbers)
        return f"%{number}_{re.sub('[^0-9A-Za-z_]', '', name)}" if name else f"%{number}"

    def declare(self, name: str, definition: str, *decorations: str) -> str:
        """Define an id, unless that has been done. A decoration holds {} in the id's place."""
        if name not in self._definitions:
            self._definitions[name] = definition
            self.decorations += (decoration.format(name) for decoration in decorations)
        return name

    def named_for(self, definition: str) -> str:
        """Return the id of a definition that has no short name of its own."""
        if definition not in self._names:
            self._names[definition] = self.declare(self.fresh(), definition)
        return self._names[definition]

    def scalar(self, dtype: DType) -> str:
        """Return a scalar type."""
        if dtype.is_bool:
            return self.declare("%bool", "OpTypeBool")
        name = f"{'f' if dtype.is_float else 'u'}{dtype.bits}"
        if name in _TYPE_CAPABILITIES:
            self.capabilities.add(_TYPE_CAPABILITIES[name])
        return self.declare(f"%{name}", f"OpTypeFloat {dtype.bits}" if dtype.is_float else f"OpTypeInt {dtype.bits} 0")

    def vector(self, dtype: DType, lanes: int) -> str:
        """Return a vector type."""
        element = self.scalar(dtype)
        return self.declare(f"{element}x{lanes}", f"OpTypeVector {element} {lanes}")

    def array(self, element: str, length: int) -> str:
        """Return an array type."""
        return self.declare(f"{element}_array{length}", f"OpTypeArray {element} {self.constant(length)}")

    def pair(self) -> str:
        """Return the struct of two words, in which wide sums and products come."""
        word = self.scalar(u32)
        return self.declare("%pair", f"OpTypeStruct {word} {word}")

    def pointer(self, storage: str, pointee: str) -> str:
        """Return a pointer type."""
        return self.declare(f"%{storage}_{pointee[1:]}", f"OpTypePointer {storage} {pointee}")

    def constant(self, value: Any, dtype: DType = u32) -> str:
        """Return a scalar constant."""
        type = self.scalar(dtype)
        if dtype.is_bool:
            return self.declare(f"%{bool(value)}".lower(), f"OpConstant{bool(value)} {type}")
        text = float_text(float(value), dtype.bits) if dtype.is_float else str(value % (1 << dtype.bits))
        return self.declare(f"{type}_{text.translate(_SIGNS)}", f"OpConstant {type} {text}")

    def lines(self) -> Iterator[str]:
        """Yield all that comes before the functions, in the order that SPIR-V demands."""
        yield from (f"OpCapability {name}" for name in sorted(self.capabilities))
        yield from (f'OpExtension "{name}"' for name in sorted(self.extensions))
        yield '%glsl = OpExtInstImport "GLSL.std.450"'
        yield "OpMemoryModel PhysicalStorageBuffer64 GLSL450"
        yield from (*self.entries, *self.modes, *self.notes, "", *self.decorations, "")
        yield from (f"{name} = {definition}" for name, definition in self._definitions.items())


class Body:
    """The instructions of one function."""

    def __init__(self, module: Declarations) -> None:
        self.module = module
        #: SPIR-V wants a function's variables before all else.
        self.variables: list[str] = []
        self.instructions: list[str] = []
        #: The global variables that it uses, which its entry point must list.
        self.interface: dict[str, None] = {}
        self.depth = 1

    def add(self, *words: object) -> None:
        """Add an instruction."""
        self.instructions.append("  " * self.depth + " ".join(map(str, words)))

    def value(self, instruction: str, type: str, *operands: object, name: str | None = None) -> str:
        """Add an instruction that has a result, and return that. It may be one of GLSL.std.450."""
        result = self.module.fresh(name)
        if instruction.startswith("Op"):
            self.add(result, "=", instruction, type, *operands)
        else:
            self.add(result, "= OpExtInst", type, "%glsl", instruction, *operands)
        return result

    def decorate(self, result: str, decoration: str) -> None:
        """Give a result a decoration."""
        self.module.decorations.append(f"OpDecorate {result} {decoration}")

    def local_variable(self, type: str, name: str | None = None) -> str:
        """Return a new variable of the function."""
        variable = self.module.fresh(name)
        self.variables.append(f"  {variable} = OpVariable {self.module.pointer('Function', type)} Function")
        return variable

    def global_variable(self, name: str, storage: str, type: str, *decorations: str, initial: str = "") -> str:
        """Use a variable of the module."""
        definition = f"OpVariable {self.module.pointer(storage, type)} {storage} {initial}".rstrip()
        self.interface[name] = None
        return self.module.declare(name, definition, *(f"OpDecorate {{}} {each}" for each in decorations))
