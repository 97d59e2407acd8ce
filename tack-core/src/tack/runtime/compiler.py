"""Runs the frontend and the passes. Only a cache miss and `tack.inspect` import this module, and so the compiler."""

from __future__ import annotations

import functools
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


@functools.singledispatch
def lower_and_run_passes(definition: Definition, call: Call) -> tuple[LoweredKernel, Program]:
    """Return the IR before and after the passes. A class of kernels that derive from others registers its own way."""
    lowered = lower_kernel(definition, call.signature, call.arguments)
    return lowered, compile_program(lowered.function, call.signature, call.target, verify_each=is_on("TACK_VERIFY"))


def translate(definition: Definition, call: Call) -> Translation:
    """Take a kernel from Python source to a verified, legalized module."""
    lowered, program = lower_and_run_passes(definition, call)
    name, target = definition.__name__, call.target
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
