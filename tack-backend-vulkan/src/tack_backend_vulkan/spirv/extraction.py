"""Taking one stage out of a module. Vulkan's limit on shared memory may be read as one for all the module's stages."""

from __future__ import annotations

import array
from collections.abc import Iterator

from tack_backend_vulkan.spirv.grammar import ENUMERANTS, OPCODES
from tack_backend_vulkan.spirv.interface import HEADER_WORDS

_NAMES = {opcode: name for name, opcode in OPCODES.items()}


def only_entry(binary: bytes, symbol: str) -> bytes:
    """Return a module without its other entry points, their functions, and their shared arrays."""
    words = array.array("I", binary)
    instructions = list(_instructions(words))
    name = symbol.encode() + bytes(4 - len(symbol) % 4)
    (entry,) = (each for kind, each in instructions if kind == "OpEntryPoint" and each[3:].tobytes().startswith(name))
    function, interface = entry[2], set(entry[3 + len(name) // 4 :])
    kept, is_foreign = [], False
    gone: set[int] = set()
    for kind, each in instructions:
        is_foreign = each[2] != function if kind == "OpFunction" else is_foreign
        is_shared = kind == "OpVariable" and each[3] == ENUMERANTS["Workgroup"]
        if is_foreign or (is_shared and each[2] not in interface):
            # Whatever has a decoration has a type too, so its id is the second operand.
            gone.update(each[2:3])
        elif (kind != "OpEntryPoint" or each is entry) and (kind != "OpExecutionMode" or each[1] == function):
            kept.append((kind, each))
    rest = (each.tobytes() for kind, each in kept if kind != "OpDecorate" or each[1] not in gone)
    return words[:HEADER_WORDS].tobytes() + b"".join(rest)


def _instructions(words: array.array[int]) -> Iterator[tuple[str, array.array[int]]]:
    place = HEADER_WORDS
    while place < len(words):
        length, opcode = divmod(words[place], 1 << 16)
        yield _NAMES[opcode], words[place : place + length]
        place += length
