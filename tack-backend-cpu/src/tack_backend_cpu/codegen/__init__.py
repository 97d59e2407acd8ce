"""From a module's IR to LLVM IR. `planning` has decided which loops run in lanes; this package spells the result."""

from __future__ import annotations

from tack.ir import ArrayType, Function, Module
from tack_backend_cpu.codegen.scope import Scope
from tack_backend_cpu.codegen.stages import define_stage
from tack_backend_cpu.codegen.types import from_word, to_word
from tack_backend_cpu.codegen.walker import Walker
from tack_backend_cpu.layout import CHECK, MAIN
from tack_backend_cpu.llvm_text import I32, POINTER, Code, Unit
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning import plan_stage


def generate(machine: Machine, module: Module) -> str:
    """Return the LLVM IR of a module, with the two exports that `layout` describes."""
    unit = Unit(machine.function_attributes)
    for stage in module.stages:
        define_stage(unit, machine, plan_stage(machine, stage))
    _define_host_function(unit.function(MAIN, I32, [POINTER] * 3, exported=True), machine, module.main)
    _define_host_function(unit.function(CHECK, I32, [POINTER], exported=True), machine, module.check)
    return unit.text()


def _define_host_function(code: Code, machine: Machine, function: Function) -> None:
    parameters, *outputs = code.parameters
    scope = Scope(code, machine, call=outputs[1] if outputs else None)
    for number, param in enumerate(function.params):
        word = parameters.word(number)
        scope.values.define(
            param, word.load(POINTER) if isinstance(param.type, ArrayType) else from_word(word, param.dtype)
        )
    Walker(scope).run([op for op in function.body.ops if op.code != "result"])
    for number, result in enumerate(function.results):
        outputs[0].word(number).store(to_word(scope.values.scalar(result), result.dtype))
    code.leave(0)
