"""Instruction sets from tables: declare each format's fields, and get an encoder, a decoder and a disassembler.

A table that could not work is refused when it is declared, so every word decodes in at most one way, and decoding
undoes encoding.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

__all__ = ["EncodingError", "Field", "Format", "FormatError", "Instruction", "InstructionSet"]


class FormatError(ValueError):
    """A field, a format or an instruction set is declared in a way that cannot work."""


class EncodingError(ValueError):
    """An instruction does not fit its format, or a word is no instruction."""


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise FormatError(complaint)


def _repeated(names: Iterable[str]) -> str | None:
    ordered = sorted(names)
    return next((first for first, second in itertools.pairwise(ordered) if first == second), None)


@dataclass(frozen=True)
class Field:
    """`width` bits of a word, from bit `start` upwards. Bit 0 is the least significant.

    A `constant` field tells its format from the others. Any other is an operand, which may be left out if it has a
    `default`. A `signed` one is in two's complement. One with `choices` takes those names, and holds their places.
    """

    name: str
    start: int
    width: int
    _: KW_ONLY
    signed: bool = False
    constant: int | str | None = None
    default: int | str | None = None
    choices: Sequence[str] = ()

    def __post_init__(self) -> None:
        name = self.name
        _require(name.isidentifier(), f"a field's name must be an identifier, not {name!r}")
        _require(self.start >= 0 and self.width > 0, f"the field '{name}' needs a start from 0, and at least one bit")
        _require(None in (self.constant, self.default), f"the field '{name}' has both a constant and a default")
        _require(not (self.signed and self.choices), f"the field '{name}' is signed and has choices")
        _require(
            len(self.choices) <= 1 << self.width, f"the field '{name}' is too narrow for {len(self.choices)} choices"
        )
        are_names = not isinstance(self.choices, str) and all(choice.isidentifier() for choice in self.choices)
        _require(are_names and not _repeated(self.choices), f"the choices of '{name}' must be distinct identifiers")
        object.__setattr__(self, "choices", tuple(self.choices))
        try:
            for value in {self.constant, self.default} - {None}:
                self.encode(value)
        except EncodingError as error:
            raise FormatError(str(error)) from None

    @property
    def mask(self) -> int:
        """The bits of a word that it takes."""
        return ((1 << self.width) - 1) << self.start

    def encode(self, value: Any) -> int:
        """Return a word with a value in this field and zeros elsewhere. Raise EncodingError if it does not fit."""
        if self.choices:
            if value not in self.choices:
                raise EncodingError(f"the field '{self.name}' takes one of {', '.join(self.choices)}, not {value!r}")
            return self.choices.index(value) << self.start
        least = -(1 << (self.width - 1)) if self.signed else 0
        most = least + (1 << self.width) - 1
        if not (hasattr(value, "__index__") and least <= operator.index(value) <= most):
            raise EncodingError(f"the field '{self.name}' takes an integer from {least} to {most}, not {value!r}")
        return (operator.index(value) << self.start) & self.mask

    def decode(self, word: int) -> int | str:
        """Return this field's value in a word. Raise EncodingError if it is none of the choices."""
        bits = (word & self.mask) >> self.start
        if not self.choices:
            return bits - (1 << self.width) if self.signed and bits >> (self.width - 1) else bits
        if bits >= len(self.choices):
            raise EncodingError(f"the field '{self.name}' has no choice number {bits}")
        return self.choices[bits]


class Format:
    """The layout of one instruction. Bits that no field takes are zero."""

    def __init__(self, name: str, *fields: Field) -> None:
        _require(name.isidentifier(), f"a format's name must be an identifier, not {name!r}")
        twice = _repeated(field.name for field in fields)
        _require(not twice, f"the format '{name}' has two fields named '{twice}'")
        for first, second in itertools.combinations(fields, 2):
            if both := first.mask & second.mask:
                place = both.bit_length() - 1
                raise FormatError(f"in '{name}', the fields '{first.name}' and '{second.name}' overlap at bit {place}")
        self.name = name
        self.fields = fields
        self._operands = {field.name: field for field in fields if field.constant is None}
        #: A word is of this format if it equals the pattern in every bit that no operand takes.
        self._fixed = ~sum(field.mask for field in self._operands.values())
        self._pattern = sum(field.encode(field.constant) for field in fields if field.constant is not None)

    def __repr__(self) -> str:
        return f"<Format {self.name}: {' '.join(self._operands)}>"

    def _encode(self, operands: Mapping[str, Any]) -> int:
        if unknown := operands.keys() - self._operands.keys():
            raise EncodingError(f"it has no operand '{min(unknown)}'")
        word = self._pattern
        for name, field in self._operands.items():
            if name not in operands and field.default is None:
                raise EncodingError(f"it needs the operand '{name}'")
            word |= field.encode(operands.get(name, field.default))
        return word


def _require_distinct(first: Format, second: Format) -> None:
    """Require that two formats differ in some bit that both of them fix."""
    if not (first._pattern ^ second._pattern) & first._fixed & second._fixed:
        word = first._pattern | second._pattern
        raise FormatError(f"the formats '{first.name}' and '{second.name}' are ambiguous: {word:#x} fits both")


class Instruction(NamedTuple):
    """A decoded word: its format's name, and each operand's value. As a string it is a line of assembly."""

    name: str
    operands: dict[str, Any]

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{name}={value}" for name, value in self.operands.items())])


class InstructionSet:
    """Formats for words of `width` bits, a multiple of 8. In memory, a word's least significant byte comes first."""

    def __init__(self, width: int, formats: Iterable[Format]) -> None:
        _require(width > 0 and width % 8 == 0, f"a word must be a whole number of bytes, not {width} bits")
        self.width = width
        listed = list(formats)
        twice = _repeated(each.name for each in listed)
        _require(not twice, f"two formats are named '{twice}'")
        self.formats: Mapping[str, Format] = {each.name: each for each in listed}
        #: For each set of fixed bits, the format of each pattern in them.
        self._by_pattern: dict[int, dict[int, Format]] = {}
        for each in listed:
            for field in each.fields:
                _require(not field.mask >> width, f"in '{each.name}', the field '{field.name}' ends past {width} bits")
            self._by_pattern.setdefault(each._fixed, {})[each._pattern] = each
        for first, second in itertools.combinations(listed, 2):
            _require_distinct(first, second)

    def encode(self, name: str, /, **operands: Any) -> int:
        """Return an instruction's word. Raise EncodingError for an operand that is missing, unknown or out of range."""
        if name not in self.formats:
            raise EncodingError(f"there is no instruction '{name}'")
        try:
            return self.formats[name]._encode(operands)
        except EncodingError as error:
            raise EncodingError(f"cannot encode '{name}': {error}") from None

    def decode(self, word: int) -> Instruction:
        """Return the instruction in a word. Raise EncodingError if there is none."""
        word = operator.index(word)
        for fixed, formats in self._by_pattern.items():
            if found := formats.get(word & fixed):
                return Instruction(found.name, {name: field.decode(word) for name, field in found._operands.items()})
        raise EncodingError(f"{word:#x} is no instruction")

    def to_bytes(self, words: Iterable[int]) -> bytes:
        """Return words as they lie in memory."""
        return b"".join(operator.index(word).to_bytes(self.width // 8, "little") for word in words)

    def from_bytes(self, data: bytes) -> list[int]:
        """Undo `to_bytes`. Raise EncodingError if the data end inside a word."""
        size = self.width // 8
        if len(data) % size:
            raise EncodingError(f"{len(data)} bytes are not a whole number of {self.width}-bit words")
        return [int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size)]

    def disassemble(self, words: Iterable[int]) -> str:
        """Return a line for each word. One that is no instruction shows as `.word` and its value."""
        return "".join(f"{self._show(word)}\n" for word in words)

    def _show(self, word: int) -> str:
        try:
            return str(self.decode(word))
        except EncodingError:
            return f".word {word:#x}"

    def assemble(self, text: str) -> list[int]:
        """Undo `disassemble`. A semicolon starts a comment. Raise EncodingError, with the line, for bad text."""
        words = []
        for number, line in enumerate(text.splitlines(), 1):
            if parts := line.partition(";")[0].split():
                try:
                    words.append(self._read(*parts))
                except EncodingError as error:
                    raise EncodingError(f"line {number}: {error}") from None
        return words

    def _read(self, name: str, *parts: str) -> int:
        if name == ".word":
            return Field("word", 0, self.width).encode(_number_or_name(" ".join(parts)))
        pairs = [part.partition("=")[::2] for part in parts]
        if twice := _repeated(operand for operand, _ in pairs):
            raise EncodingError(f"the operand '{twice}' is given twice")
        return self.encode(name, **{operand: _number_or_name(value) for operand, value in pairs})


def _number_or_name(text: str) -> int | str:
    try:
        return int(text, 0)
    except ValueError:
        return text
