"""What ROCm's code object manager, the library behind hipRTC, can tell: its processors, and the text of their code."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Iterator
from ctypes import CFUNCTYPE, byref, c_char_p, c_size_t, c_uint64, c_void_p

from tack_backend_hip.bindings import library

_ISA_PREFIX = "amdgcn-amd-amdhsa--"
_READ = CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
_PRINT = CFUNCTYPE(None, c_char_p, c_void_p)
_ANNOTATE = CFUNCTYPE(None, c_uint64, c_void_p)

# ELF64. Of the header: where the sections are, and how many.
_HEADER = struct.Struct("<40xQ12xH")
#: Type, address, offset, size and linked section.
_SECTION = struct.Struct("<4xI8xQQQI20x")
#: Name, kind, section, address and size.
_SYMBOL = struct.Struct("<IBxHQQ")
_SYMBOL_TABLE = _FUNCTION = 2


def _call(name: str, *arguments: object) -> None:
    if status := getattr(library("amd_comgr"), f"amd_comgr_{name}")(*arguments):
        raise RuntimeError(f"amd_comgr_{name} failed with status {status}")


@functools.cache
def processors() -> tuple[str, ...]:
    """Return the processors that the installed ROCm compiles for."""
    count, name, names = c_size_t(), c_char_p(), []
    _call("get_isa_count", byref(count))
    for index in range(count.value):
        _call("get_isa_name", c_size_t(index), byref(name))
        names.append((name.value or b"").decode().removeprefix(_ISA_PREFIX))
    return tuple(names)


def _functions(elf: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each function's name and machine code."""
    table, count = _HEADER.unpack_from(elf)
    sections = list(_SECTION.iter_unpack(elf[table : table + count * _SECTION.size]))
    _, _, start, size, strings = next(section for section in sections if section[0] == _SYMBOL_TABLE)
    for name, kind, section, address, length in _SYMBOL.iter_unpack(elf[start : start + size]):
        if kind & 0xF == _FUNCTION:
            _, section_address, section_offset, _, _ = sections[section]
            name_at, code_at = sections[strings][2] + name, address - section_address + section_offset
            yield elf[name_at : elf.index(0, name_at)].decode(), elf[code_at : code_at + length]


def _instructions(processor: str, code: bytes) -> list[str]:
    lines: list[str] = []

    def read(start: int, destination: int, size: int, user: object) -> int:
        piece = code[start : start + size]
        ctypes.memmove(destination, piece, len(piece))
        return len(piece)

    def write(text: bytes, user: object) -> None:
        lines.append(f"{place:6x}  {text.decode().strip()}")

    def annotate(address: int, user: object) -> None:
        lines[-1] += f"  ; to {address:x}"

    callbacks = _READ(read), _PRINT(write), _ANNOTATE(annotate)
    disassembler, length, place = c_uint64(), c_uint64(), 0
    _call("create_disassembly_info", (_ISA_PREFIX + processor).encode(), *callbacks, byref(disassembler))
    try:
        while place < len(code):
            _call("disassemble_instruction", disassembler, c_uint64(place), None, byref(length))
            place += length.value
    finally:
        _call("destroy_disassembly_info", disassembler)
    return lines


def disassemble(processor: str, elf: bytes) -> str:
    """Return the instructions of each function in a code object."""
    return "\n".join("\n".join([f"{name}:", *_instructions(processor, code), ""]) for name, code in _functions(elf))
