"""The machine's three instruction sets: what units run, what describes a task, and what drives a round."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tack.isa import Field, Format, InstructionSet

TYPES: Mapping[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"<{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu"},
    **{f"f{8 * size}": np.dtype(f"<f{size}") for size in (4, 8)},
}
#: Each argument and each result takes this many bytes, with its value in the first of them.
SLOT = 8
REGISTERS = 1 << 12
#: The operands that name registers: the destination, and the sources.
DESTINATION, SOURCES = "to", ("a", "b", "c")

UNARY = ("neg", "not", "floor", "sqrt")
CONVERSIONS = ("cast", "to_int_unchecked", "bitcast")
COMBINING = ("add", "mul", "min", "max", "minimum", "maximum", "and", "or", "xor")
BINARY = (*COMBINING, "sub", "div", "quot", "rem", "eq", "ne", "lt", "le", "shl_unchecked", "shr_unchecked")


def _numbered(width: int, opcode_bits: int, table: Mapping[str, Sequence[Field]]) -> InstructionSet:
    """Give the rows of a table opcodes from 1, so that blank memory holds no instruction."""
    rows = enumerate(table.items(), 1)
    formats = (Format(name, Field("opcode", 0, opcode_bits, constant=code), *fields) for code, (name, fields) in rows)
    return InstructionSet(width, formats)


_TYPE = Field("type", 8, 4, choices=tuple(TYPES))
_TO, _A, _B, _C = (Field(name, 12 * number, 12) for number, name in enumerate((DESTINATION, *SOURCES), 1))
_OPERATOR = Field("operator", 60, 4, choices=(*COMBINING, "exchange"))
#: The number of an argument or a result. An access takes the address of element 0 from that argument.
_SLOT = Field("slot", 64, 16)
#: Where to go on, counted from the program's first word, if no lane is left to run what follows. `repeat` goes back.
_TARGET = Field("target", 64, 32)

#: Every instruction works on all of a task's lanes. Those that change a cell or memory spare the inactive ones.
UNIT = _numbered(
    96,
    8,
    {
        # The first word of a program. `compiler.programs` explains the roles.
        "program": [
            Field("role", 8, 2, choices=("setup", "body", "combine", "finish")),
            Field("axes", 10, 6, default=0),
            Field("results", 16, 16, default=0),
            Field("stage", 32, 32),
            Field("words", 64, 32),
        ],
        "constant": [_TYPE, _TO, Field("bits", 32, 64)],
        "argument": [_TYPE, _TO, _SLOT],
        "index": [_TYPE, _TO, Field("axis", 64, 6)],
        "fold": [_OPERATOR, _A, _SLOT],
        # `type` is always that of the result.
        **dict.fromkeys((*UNARY, *CONVERSIONS), (_TYPE, _TO, _A)),
        **dict.fromkeys(BINARY, (_TYPE, _TO, _A, _B)),
        "select": [_TYPE, _TO, _A, _B, _C],
        "copy": [_TYPE, _TO, _A],
        "set": [_A, _B],
        "load": [_TYPE, _TO, _SLOT, _A],
        "store": [_TYPE, _SLOT, _A, _B],
        "atomic": [_OPERATOR, _TYPE, _TO, _SLOT, _A, _B],
        "atomic_cas": [_TYPE, _TO, _SLOT, _A, _B, _C],
        "allocate": [_TYPE, _TO, Field("length", 64, 32)],
        "load_local": [_TYPE, _TO, _A, _B],
        "store_local": [_A, _B, _C],
        "if": [_A, _TARGET],
        "else": [_TARGET],
        "end_if": [],
        "loop": [],
        # Lanes whose counter `a` has reached `b` leave the loop. The others take its value, and advance it.
        "next": [_TYPE, _TO, _A, _B, _TARGET],
        "break": [],
        "continue": [],
        "repeat": [_TARGET],
    },
)

_ADDRESS, _LENGTH = Field("address", 64, 64), Field("length", 32, 32)
_PLACE = Field("x", 4, 8, signed=True), Field("y", 12, 8, signed=True)

#: A task's record in the staging area. Its addresses are the home's.
RECORD = _numbered(
    128,
    4,
    {
        "code": [_ADDRESS, _LENGTH],
        "arguments": [_ADDRESS],
        "results": [_ADDRESS],
        # The task's range of indices along the next axis.
        "span": [Field("start", 64, 64), _LENGTH],
        # The task may touch these bytes. They lie from `local` on in the unit's memory, unless they stay `far`.
        "window": [
            *(_ADDRESS, _LENGTH, Field("local", 8, 24, default=0)),
            *(Field("written", 4, 1, default=0), Field("far", 5, 1, default=0)),
        ],
    },
)

RECORD_WORD_BYTES = RECORD.width // 8
#: Every record has one of each.
ADDRESS_WORDS = frozenset({"code", "arguments", "results"})

#: What the host sends for a round.
COMMAND = _numbered(
    128,
    4,
    {
        "describe": [Field("descriptor", 20, 8), *_PLACE, _ADDRESS, _LENGTH],
        # Read descriptor 0 once, and deliver it to the descriptors from 1 to `receivers`.
        "copy": [Field("receivers", 20, 8, default=1)],
        # Queue the task whose record is in these bytes of the staging area.
        "start": [*_PLACE, _ADDRESS, _LENGTH],
        "wait": [*_PLACE, Field("counter", 20, 1, choices=("copied", "finished")), Field("count", 32, 32)],
    },
)


def stage_number(name: str) -> int:
    """Return the number by which a stage's programs are found in a binary."""
    return zlib.crc32(name.encode(errors="surrogatepass"))
