"""Assembles what the generator writes, with no tool but Python. `spirv-as` makes the same words of it."""

from __future__ import annotations

import array
import itertools
import re
from collections import defaultdict

from tack_backend_vulkan.spirv.grammar import CAPABILITIES, ENUMERANTS, EXTENDED, OPCODES
from tack_backend_vulkan.spirv.literals import float_bits

MAGIC, VERSION_1_5 = 0x07230203, 0x00010500
_TOKEN = re.compile(r'"[^"]*"|\S+')
_WORDS = ENUMERANTS | EXTENDED
#: Besides those that declare a type, the instructions that have a result but no type for it.
_UNTYPED = ("OpLabel", "OpExtInstImport", "OpString")


def assemble(source: str) -> bytes:
    """Return the binary module. Ids are numbered in the order in which they appear."""
    return _Assembler().run(source)


class _Assembler:
    def __init__(self) -> None:
        self._ids: dict[str, int] = defaultdict(itertools.count(1).__next__)
        #: For each type of number, whether it is a float, and its width.
        self._numbers: dict[str, tuple[bool, int]] = {}

    def run(self, source: str) -> bytes:
        words = array.array("I", [MAGIC, VERSION_1_5, 0, 0, 0])
        for line in source.splitlines():
            tokens = _TOKEN.findall(line) if '"' in line else line.split()
            if tokens and not tokens[0].startswith(";"):
                words.extend(self._instruction(tokens))
        words[3] = len(self._ids) + 1
        return words.tobytes()

    def _instruction(self, tokens: list[str]) -> list[int]:
        if tokens[0].startswith("%"):
            result, _, name, *operands = tokens
            number = self._ids[result]
            words = self._constant(*operands) if name == "OpConstant" else self._operands(operands)
            words.insert(0 if name in _UNTYPED or name.startswith("OpType") else 1, number)
            if name in ("OpTypeInt", "OpTypeFloat"):
                self._numbers[result] = name == "OpTypeFloat", int(operands[0])
        else:
            name, *operands = tokens
            words = [CAPABILITIES[operands[0]]] if name == "OpCapability" else self._operands(operands)
        return [len(words) + 1 << 16 | OPCODES[name], *words]

    def _constant(self, type_name: str, text: str) -> list[int]:
        is_float, bits = self._numbers[type_name]
        pattern = float_bits(text, bits) if is_float else int(text)
        return [self._ids[type_name], *([pattern % (1 << 32), pattern >> 32] if bits == 64 else [pattern])]

    def _operands(self, tokens: list[str]) -> list[int]:
        words: list[int] = []
        for token in tokens:
            if token[0] == "%":
                words.append(self._ids[token])
            elif token[0] == '"':
                text = token[1:-1].encode()
                words.extend(array.array("I", text + bytes(4 - len(text) % 4)))
            else:
                words.append(int(token) if token.isdigit() else sum(_WORDS[flag] for flag in token.split("|")))
        return words
