"""The legalizer's steps in order, and which of them a target needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tack.ir import DType, Function, Location, Module, Op, Target, UnsupportedError, f64, i64, u64
from tack.ir.ops.memory import ATOMIC_OPS
from tack.ir.signature import Signature
from tack.ir.target import FEATURES
from tack.passes.legalize.ops import legalize
from tack.passes.optimize import tidy


def require_fit(module: Module, signature: Signature, target: Target) -> None:
    """Raise UnsupportedError if a module that is not yet on a grid needs features or 64 bits that a target lacks."""
    _require_features(module, target)
    if i64 not in target.dtypes:
        from tack.passes.legalize import limits

        limits.require_small_arrays(module.main, signature, target)
        for stage in () if target.narrow else module.stages:
            limits.require_32_bits_proved(stage, target)


def legalize_module(module: Module, target: Target) -> tuple[Module, list[tuple[Location, str]]]:
    """Return a module that a target can compile, and the warnings that it calls for.

    `main` may have gained parameters that `check` lacks.
    """
    warnings: list[tuple[Location, str]] = []
    if _changes_types(target) or any(_lacks_swap(op, target) for stage in module.stages for op in stage.walk()):
        from tack.passes.legalize.interfaces import represent_in_words

        module = represent_in_words(module, target)
    if target.narrow and f64 not in target.dtypes:
        from tack.passes.legalize import doubles

        warnings = doubles.precision_warnings(module, target)
        module = replace(module, stages=tuple(map(doubles.demote, module.stages)))
    stages = tuple(_finish(_without_integer_types(stage, target), target) for stage in module.stages)
    main, check = (_finish(each, target) if target.runs_main else tidy(each) for each in (module.main, module.check))
    module = Module(module.name, stages, main, check)
    if not target.grid:
        _require_features(module, target)  # Expansions bring loops and branches of their own.
    return _against_the_driver(module, target), warnings


def _against_the_driver(module: Module, target: Target) -> Module:
    """Add what no compiler may see through. No pass may simplify afterwards."""
    if "fast_math" in target.faulty:
        from tack.passes.legalize.fast_math import pin_floats

        module = replace(module, stages=tuple(map(pin_floats, module.stages)))
    if target.grid and target.grid.loop_budget:
        from tack.passes.legalize.loop_watch import watch_loops

        module = watch_loops(module, target)
    return module


def _require_features(module: Module, target: Target) -> None:
    if target.features != FEATURES.keys():
        from tack.passes.legalize import limits

        limits.require_features(module, target)


def _changes_types(target: Target) -> bool:
    return bool(target.packed or target.promoted or target.narrow) or i64 not in target.dtypes


def _lacks_swap(op: Op, target: Target) -> bool:
    return op.code in ATOMIC_OPS and not target.implements(op) and not target.has("atomic_cas", op.args[0].dtype)


def _without_integer_types(stage: Function, target: Target) -> Function:
    wide: tuple[DType, ...] = () if i64 in target.dtypes else (i64, u64)
    if target.promoted:
        from tack.passes.legalize.promotion import promote

        stage = promote(tidy(legalize(stage, target, (*target.promoted, *wide))), target.promoted)
    if wide:
        from tack.passes.legalize.pairs import split_into_pairs

        stage = split_into_pairs(stage, target)
    return stage


def _finish(function: Function, target: Target) -> Function:
    function = tidy(legalize(function, target))
    if any(".zero" in row for row in target.faulty):
        from tack.passes.legalize.zeros import guard_zeros

        function = guard_zeros(function, target)
    _require_types(function.walk(), target)
    return function


def _require_types(ops: Iterable[Op], target: Target) -> None:
    lacked = [
        (value.dtype, op.loc)
        for op in ops
        for value in (*op.args, op)
        if value.type and value.dtype not in target.dtypes and op.code != "const"
    ]
    if lacked:
        # What the compiler adds, such as a reduction's shared array, has no line of its own.
        raise missing_type(target, *min(lacked, key=lambda use: use[1] is None))


def missing_type(target: Target, dtype: DType, location: Location | None) -> UnsupportedError:
    """Return the error for a line that computes with a type that the target lacks."""
    hint = f"use another device, or only these types: {', '.join(map(str, target.dtypes))}"
    if dtype.bits == 64 and not target.narrow:
        hint += "; or open the device with narrow=True, if its backend offers that"
    return UnsupportedError(f"{target} has no {dtype}", location, hint, dtype.name)
