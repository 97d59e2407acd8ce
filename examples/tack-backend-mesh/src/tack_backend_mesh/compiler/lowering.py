"""A program's ops as instructions, in which each register is still the op whose value it holds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tack.analysis.effects import free_values
from tack.ir import ArrayType, Op, is_access
from tack.isa import Instruction
from tack_backend_mesh.compiler.programs import Program
from tack_backend_mesh.encodings import DESTINATION, SOURCES

_RENAMED = {"var": "copy", "get": "copy"}


def lower(program: Program) -> list[Instruction]:
    """Return the instructions of a program."""
    return _Lowering(program).code


class _Lowering:
    def __init__(self, program: Program) -> None:
        self.code: list[Instruction] = []
        self._slots = {argument: slot for slot, argument in reversed(list(enumerate(program.arguments)))}
        used = {*free_values(program.ops), *(value for value, _ in program.results)}
        for argument, slot in self._slots.items():
            if argument in used and argument not in program.ops and not isinstance(argument.type, ArrayType):
                self._add("argument", argument, slot=slot)
        for axis, index in enumerate(program.indices):
            self._add("index", index, axis=axis)
        self._block(program.ops)
        for slot, (value, operator) in enumerate(program.results):
            self._add("fold", None, value, operator=operator, slot=slot)

    def _add(self, name: str, result: Op | None = None, *sources: Op, **fields: Any) -> Instruction:
        destination = {"type": result.dtype.name, DESTINATION: result} if result else {}
        self.code.append(Instruction(name, {**destination, **dict(zip(SOURCES, sources, strict=False)), **fields}))
        return self.code[-1]

    def _aim_here(self, jump: Instruction) -> None:
        jump.operands["target"] = len(self.code)

    def _block(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if op.code == "if":
                self._branch(op)
            elif op.regions:
                self._loop(op)
            elif is_access(op):
                self._access(op)
            elif op.code == "const":
                self._constant(op, op.constant)
            elif op.code == "allocate":
                self._add("allocate", op, length=op.attrs["shape"][0])
            elif op.code == "reduce":
                cell, combined = op.args[0], Op("param", type=op.args[0].dtype)
                self._add(op.attrs["operator"], combined, *op.args)
                self._add("set", None, cell, combined)
            else:
                self._add(_RENAMED.get(op.code, op.code), op if op.type else None, *op.args)

    def _constant(self, result: Op, value: Any) -> None:
        self._add("constant", result, bits=int.from_bytes(result.dtype(value).tobytes(), "little"))

    def _access(self, op: Op) -> None:
        array, *operands = op.args
        result = op if op.type else None
        if array.code == "allocate":
            self._add(f"{op.code}_local", result, *op.args)
            return
        operator = {"operator": op.attrs["operator"]} if op.code == "atomic" else {}
        self._add(op.code, result, *operands, type=array.dtype.name, slot=self._slots[array], **operator)

    def _branch(self, op: Op) -> None:
        jump = self._add("if", None, op.args[0])
        self._block(op.regions[0].ops)
        if op.regions[1].ops:
            self._aim_here(jump)
            jump = self._add("else")
            self._block(op.regions[1].ops)
        self._aim_here(jump)
        self._add("end_if")

    def _loop(self, op: Op) -> None:
        counter = Op("param", type=op.args[0].dtype) if op.code == "for" else None
        if counter:
            self._constant(counter, 0)
        self._add("loop")
        start = len(self.code)
        jump = self._add("next", op.regions[0].params[0], counter, op.args[0]) if counter else None
        self._block(op.regions[0].ops)
        if jump:
            self._aim_here(jump)
        self._add("repeat", target=start)
