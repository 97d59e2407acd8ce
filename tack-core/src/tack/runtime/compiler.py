"""Runs the frontend and the passes. Only a cache miss and `tack.inspect` import this module, and so the compiler."""

from __future__ import annotations

from typing import NamedTuple

from tack.emit.python.host import host_source
from tack.emit.python.work import work_source
from tack.frontend.definition import Definition
from tack.frontend.kernel import LoweredKernel, lower_kernel
from tack.ir import ArrayType, Function, Op
from tack.ir.program import Program
from tack.passes.pipeline import compile_program
from tack.plugin import Entry, Parameter
from tack.runtime.arguments import Call
from tack.runtime.manifest import Estimate, Manifest
from tack.runtime.settings import is_on


class Translation(NamedTuple):
    """A variant as the core leaves it, ready for a backend."""

    lowered: LoweredKernel
    program: Program
    manifest: Manifest


def translate(definition: Definition, call: Call) -> Translation:
    """Take a kernel from Python source to a verified, legalized module."""
    signature, target = call.signature, call.target
    lowered = lower_kernel(definition, signature, call.arguments)
    program = compile_program(lowered.function, signature, target, verify_each=is_on("TACK_VERIFY"))
    name = definition.__name__
    manifest = Manifest(
        main=_entry(name, program.module.main),
        stages=() if target.runs_main else tuple(_entry(name, stage) for stage in program.module.stages),
        host=host_source(program, with_main=not target.runs_main),
        usage=program.usage,
        messages=program.messages,
        returns=lowered.returns,
        warnings=tuple((place.file, place.line, text) for place, text in (*lowered.warnings, *program.warnings)),
        work=None if target.grid else Estimate(*work_source(program.module)),
    )
    return Translation(lowered, program, manifest)


def _entry(kernel: str, function: Function) -> Entry:
    results = tuple(result.dtype for result in function.results)
    return Entry(kernel, function.name, tuple(map(_parameter, function.params)), function.workgroup, results)


def _parameter(param: Op) -> Parameter:
    is_array = isinstance(param.type, ArrayType)
    return Parameter(param.dtype, is_array, bool(param.attrs.get("written")), param.attrs.get("source"))
