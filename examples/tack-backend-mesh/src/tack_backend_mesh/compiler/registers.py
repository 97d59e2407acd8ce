"""Giving each value a register, from its instruction to its last use."""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, UnsupportedError
from tack.isa import Instruction
from tack_backend_mesh.encodings import DESTINATION, REGISTERS, SOURCES


def assign_registers(code: Sequence[Instruction], stage: Function) -> list[Instruction]:
    """Put numbers in place of values. Raise UnsupportedError if too many are needed at once."""
    dying: dict[int, list[Op]] = {}
    for value, place in _last_uses(code).items():
        dying.setdefault(place, []).append(value)
    free = list(reversed(range(REGISTERS)))
    numbers: dict[Op, int] = {}
    numbered = []
    for place, (name, operands) in enumerate(code):
        if result := operands.get(DESTINATION):
            if not free:
                complaint = f"'{stage.name}' needs more than a mesh unit's {REGISTERS} registers at once"
                raise UnsupportedError(complaint, result.loc, "split the loop")
            numbers[result] = free.pop()
        fields = {field: numbers[value] if isinstance(value, Op) else value for field, value in operands.items()}
        numbered.append(Instruction(name, fields))
        free += [numbers[value] for value in dying.get(place, ())]
    return numbered


def _last_uses(code: Sequence[Instruction]) -> dict[Op, int]:
    """Return where each value is last needed. One that a loop takes from outside is needed until the loop ends."""
    born: dict[Op, int] = {}
    last: dict[Op, int] = {}
    #: For each open loop, outermost first, where it starts and the values that must outlast it.
    loops: list[tuple[int, list[Op]]] = []
    for place, (name, operands) in enumerate(code):
        for value in filter(None, map(operands.get, SOURCES)):
            last[value] = place
            next((held for start, held in loops if start > born[value]), []).append(value)
        if result := operands.get(DESTINATION):
            born[result] = last[result] = place
        if name == "loop":
            loops.append((place, []))
        elif name == "repeat":
            last.update(dict.fromkeys(loops.pop()[1], place))
    return last
