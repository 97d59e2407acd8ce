"""The passes in order, from the frontend's function to a module that a backend can compile."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from tack.ir import Function, Module, Target, verify
from tack.ir.program import Program
from tack.ir.signature import Signature
from tack.passes.addressing import compute_addresses, keep_used_parameters
from tack.passes.bounds import check_every_access
from tack.passes.dead_code import remove_dead_code
from tack.passes.dependences import refuse_dependences
from tack.passes.element_cells import keep_elements_in_cells
from tack.passes.hoisting import hoist
from tack.passes.journal import lower_reports
from tack.passes.launch_checks import launch_checks
from tack.passes.legalize import legalize_module, require_fit
from tack.passes.narrowing import narrow
from tack.passes.nests import merge_nested_loops
from tack.passes.optimize import optimize, tidy
from tack.passes.scratch import place_scratch
from tack.passes.simplify import simplify
from tack.passes.stages import split_stages
from tack.passes.updates import protect_updates
from tack.passes.workgroups import lower_workgroups

Subject = TypeVar("Subject", Function, Module)


def compile_program(
    function: Function,
    signature: Signature,
    target: Target,
    verify_each: bool = False,
    confine: Callable[[Function], Function] | None = None,
) -> Program:
    """Run every pass. The result is always verified; with `verify_each`, so is what each pass makes.

    `confine` makes a piece of the kernel. It runs once all that concerns safety is decided, as for the whole.
    """

    def run(step: Callable[..., Subject], subject: Subject, *arguments: Any) -> Subject:
        result = step(subject, *arguments)
        if verify_each:
            verify(result, after=step.__name__)
        return result

    function = run(prepare_for_checks, function)
    refuse_dependences(function)
    function = run(protect_updates, function, signature)
    check, overwrites, usage, function = launch_checks(function, signature)
    if signature.debug or target.always_checks_bounds:
        function = run(check_every_access, function, signature)
    function = run(merge_nested_loops, function)
    if target.grid:
        from tack.passes.interchange import interchange_loops

        function = run(interchange_loops, function)
    if confine:
        function, check, overwrites = (run(confine, each) for each in (function, check, overwrites))
    function = run(keep_elements_in_cells, function)
    function, messages = lower_reports(function)
    function = run(lower_workgroups, run(place_scratch, function), target)
    function, check, overwrites = (
        run(optimize, run(compute_addresses, each, signature, usage, target), target.always_checks_bounds)
        for each in (function, check, overwrites)
    )
    stages, main = split_stages(function)
    main, check, overwrites = keep_used_parameters([tidy(main), check, overwrites])
    module = run(_each_stage, Module(function.name, stages, main, check), _tune_stage)
    require_fit(module, signature, target)
    if target.grid:
        from tack.passes.grid import lower_to_grid  # A CPU's first compile need not wait for this import.

        module = run(lower_to_grid, module, target)
    module, warnings = legalize_module(module, target)
    if len(module.main.params) > len(main.params):
        main, legal_check, check, overwrites = keep_used_parameters([module.main, module.check, check, overwrites])
        module = replace(module, main=main, check=legal_check)
    verify(module, target, after="legalize")
    reports = any(param.attrs["source"].field == "journal" for param in main.params)
    return Program(module, check, overwrites, usage, messages if reports else (), tuple(warnings))


def prepare_for_checks(function: Function) -> Function:
    """Tidy the frontend's function for the footprint analysis, keeping whatever a check may yet refuse."""
    return remove_dead_code(simplify(function, before_checks=True), before_checks=True)


def _tune_stage(stage: Function) -> Function:
    return tidy(hoist(narrow(stage)))


def _each_stage(module: Module, step: Callable[[Function], Function]) -> Module:
    return replace(module, stages=tuple(map(step, module.stages)))
