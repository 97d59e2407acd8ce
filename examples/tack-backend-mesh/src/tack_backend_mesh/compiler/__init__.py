"""From a module's stages to the units' assembly."""

from __future__ import annotations

from tack.ir import Module
from tack.isa import Instruction
from tack_backend_mesh.compiler.lowering import lower
from tack_backend_mesh.compiler.programs import split_stage
from tack_backend_mesh.compiler.registers import assign_registers
from tack_backend_mesh.encodings import stage_number


def generate(module: Module) -> str:
    """Return the assembly of a verified, legalized module."""
    lines = []
    for stage in module.stages:
        for program in split_stage(stage):
            code = assign_registers(lower(program), stage)
            shape = {"axes": len(program.indices), "results": len(program.results), "words": len(code)}
            header = Instruction("program", {"role": program.role, "stage": stage_number(stage.name), **shape})
            lines += [f"{header} ; {stage.name}", *(f"    {instruction}" for instruction in code), ""]
    return "\n".join(lines)
