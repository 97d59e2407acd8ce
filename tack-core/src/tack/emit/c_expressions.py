"""The expressions of a C-family module: types, literals, and ops spelt from a dialect's templates."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from string import Template
from typing import Any

import numpy as np

from tack.emit.dialect import INDENT, Dialect
from tack.emit.spellings import Helper
from tack.ir import ArrayType, DType, Effect, Op, PackType, Type, effect, f32, integer_type

__all__: list[str] = []


def unsigned_of(dtype: DType) -> DType:
    """Return the unsigned type of a type's width."""
    return integer_type(dtype.bits, signed=False)


def bits_of(value: Any, dtype: DType) -> int:
    """Return the bit pattern of a number."""
    return int(dtype(value).view(unsigned_of(dtype).numpy_dtype))


def _shortest(value: np.float32) -> str:
    """Write a float with the fewest digits that round back to it, whatever NumPy's print options are."""
    plain = value == 0 or 1e-4 <= abs(value) < 1e7
    return (np.format_float_positional if plain else np.format_float_scientific)(value, unique=True, trim="0")


class Expressions:
    """Spells values for one module, and collects the helper functions that they call."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.helpers: dict[str, str] = {}

    def type_name(self, type: Type | None) -> str:
        """Spell the type of a value, or of what a cell holds."""
        if type is None:
            return "void"
        if isinstance(type, PackType):
            return f"{self._dialect.pack_stems[type.dtype.name]}{type.lanes}"
        return self._dialect.type_names[(type if isinstance(type, DType) else type.dtype).name]

    def literal(self, value: Any, dtype: DType) -> str:
        """Spell a number exactly, as an operand of just its own type, so that no overload is ambiguous."""
        if dtype.is_bool:
            return "true" if value else "false"
        text = self._float(value, dtype) if dtype.is_float else self._integer(value, dtype)
        return f"({text})" if text.startswith("-") else text

    def _integer(self, value: int, dtype: DType) -> str:
        if dtype.bits < 32:
            return f"(({self.type_name(dtype)}){value})"
        suffix = ("" if dtype.is_signed else "U") + (self._dialect.long_suffix if dtype.bits == 64 else "")
        # A literal has no sign, and the magnitude of the least integer does not fit its type.
        return f"{value + 1}{suffix} - 1" if value and value == dtype.min else f"{value}{suffix}"

    def _float(self, value: float, dtype: DType) -> str:
        limits = np.finfo(dtype.numpy_dtype)
        if value == 0 or float(limits.smallest_normal) <= abs(value) <= float(limits.max):
            return f"{_shortest(np.float32(value))}f" if dtype is f32 else repr(value)
        # Infinities and NaN have no literals, and a compiler may flush a subnormal one.
        return self.from_bits(self.literal(bits_of(value, dtype), unsigned_of(dtype)), dtype)

    def from_bits(self, bits: str, dtype: DType) -> str:
        """Spell the number that has the pattern of an unsigned operand."""
        return self.operation(Op("bitcast", (Op("param", type=unsigned_of(dtype)),), type=dtype), [bits])

    def operation(self, op: Op, operands: Sequence[str]) -> str:
        """Spell an op on operands that are already spelt."""
        spelling = self._dialect.spelling(op)
        if isinstance(spelling, Helper):
            return f"{self._helper(op, spelling)}({', '.join(operands)})"
        return Template(spelling).substitute(self._fields(op, operands))

    def _fields(self, op: Op, operands: Sequence[str]) -> dict[str, Any]:
        fields: dict[str, Any] = {key: value for key, value in op.attrs.items() if isinstance(value, int)}
        fields.update(self._dialect.type_names, R=self.type_name(op.type), operands=", ".join(operands))
        fields.update(zip("abcd", operands, strict=False))
        fields["component"] = "xyzw"[fields.get("axis", fields.get("lane", 0))]
        if op.args:
            first = op.args[0]
            fields["T"] = self.type_name(first.dtype)
            fields["U"] = self.type_name(unsigned_of(first.dtype))
            fields["W"] = self.type_name(integer_type(max(first.dtype.bits, 32), signed=False))
            if isinstance(first.type, ArrayType):
                fields["memory"] = first.type.space
                fields["space"] = self._dialect.pointer_qualifiers.get(first.type.space, "")
        fields.update(("P", self.type_name(value.type)) for value in (op, *op.args) if isinstance(value.type, PackType))
        return fields

    def _helper(self, op: Op, helper: Helper) -> str:
        names = "abcd"[: len(op.args)]
        types = [str(value.type) for value in (*op.args, op) if value.type]
        settings = [str(op.attrs[key]) for key in ("operator", "axis", "mask", "lane") if key in op.attrs]
        words = ["".join(filter(str.isalnum, word)) for word in (*settings, *types)]
        symbol = "_".join(["tack", op.code, *words])
        if symbol not in self.helpers:
            parameters = (f"{self._parameter_type(op, arg)} {name}" for arg, name in zip(op.args, names, strict=True))
            body = Template(textwrap.dedent(helper.body).strip()).substitute(self._fields(op, names))
            header = f"{self._dialect.helper_qualifier}{self.type_name(op.type)} {symbol}({', '.join(parameters)})"
            self.helpers[symbol] = f"{header}\n{{\n{textwrap.indent(body, INDENT)}\n}}"
        return symbol

    def _parameter_type(self, op: Op, operand: Op) -> str:
        if isinstance(operand.type, ArrayType):
            return self._dialect.pointer_type(operand.type, writable=effect(op) is Effect.WRITES)
        return self.type_name(operand.type)
