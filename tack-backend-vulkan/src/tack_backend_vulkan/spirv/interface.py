"""How a launch passes a stage its arguments. The generator and the launcher both follow this.

The arguments form one struct: in push constants if it fits, and otherwise in a buffer whose address is pushed. An array
is its 64-bit device address, and a scalar takes at least 32 bits. An image's member is unused: it has a descriptor.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tack.ir import DType, i32, u32
from tack.plugin import ArgumentLayout, Parameter
from tack_backend_vulkan.spirv.grammar import OPCODES

ADDRESS_BYTES = 8
HEADER_WORDS = 5


def passed_type(dtype: DType) -> DType:
    """Return the type in which a scalar is passed."""
    return dtype if dtype.bits >= 32 else i32 if dtype.is_signed else u32


def layout_of(parameters: Iterable[Parameter]) -> ArgumentLayout:
    """Return the layout of the struct."""
    return ArgumentLayout([Parameter(passed_type(each.dtype), each.is_array) for each in parameters])


class Note(NamedTuple):
    """What a launcher must know of a stage beyond its `Entry`. It travels in the module, as an `OpString`."""

    symbol: str
    #: The places of the images among the parameters.
    images: tuple[int, ...]
    shared_bytes: int

    def __str__(self) -> str:
        return f"{self.symbol} images={','.join(map(str, self.images))} shared={self.shared_bytes}"


def read_notes(binary: bytes) -> dict[str, Note]:
    """Return a module's notes, by symbol."""
    words, place, notes = memoryview(binary).cast("I"), HEADER_WORDS, {}
    while place < len(words) and words[place] % (1 << 16) != OPCODES["OpDecorate"]:
        length, opcode = divmod(words[place], 1 << 16)
        if opcode == OPCODES["OpString"]:
            text = words[place + 2 : place + length].tobytes().rstrip(b"\0").decode()
            symbol, images, shared = (field.rpartition("=")[2] for field in text.split())
            notes[symbol] = Note(symbol, tuple(map(int, filter(None, images.split(",")))), int(shared))
        place += length
    return notes
