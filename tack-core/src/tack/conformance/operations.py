"""A case for each op and type, made from the op table. Many ops share a kernel, since compiling is the slow part."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tack.conformance.case import BOTH_MODES, PLAIN_MODE, Arguments, Case, Subject, Trial
from tack.conformance.operands import COUNT
from tack.conformance.sources import define
from tack.conformance.uses import Use
from tack.ir import OPS, SCALARS, DType, f32, f64, i16, i32, i64, u8, u32, u64

_MOST_FAULTS_SHOWN = 12
#: Debug mode changes no arithmetic, and a check on each of so many accesses is slow to compile.
_ALSO_IN_DEBUG_MODE = ("arithmetic.i32", "arithmetic.f32", "conversions.basic")
#: Conversions share a kernel with those that need the same kinds of optional type.
_OPTIONAL_TYPES = {"i8": "narrow", "u8": "narrow", "i16": "narrow", "u16": "narrow", "i64": "wide", "u64": "wide"}


def operation_cases() -> Iterator[Case]:
    """Yield cases that between them use every overload in the table, and then some ops on constants."""
    batches: dict[str, list[Use]] = {}
    for code, spec in OPS.items():
        for operands, result in spec.overloads:
            use = Use(code, operands, result)
            batches.setdefault(_batch_name(use), []).append(use)
    for name, uses in batches.items():
        yield _case(f"ops.{name}", uses, BOTH_MODES if name in _ALSO_IN_DEBUG_MODE else PLAIN_MODE)
    for dtype in (u8, i16, i32, u32, i64, u64, f32, f64):
        yield _case(f"ops.with_constants.{dtype}", list(_uses_with_constants(dtype)), PLAIN_MODE)


def _batch_name(use: Use) -> str:
    spec = OPS[use.code]
    if spec.bind_meaning:
        kinds = {"f64" if dtype is f64 else _OPTIONAL_TYPES.get(dtype.name) for dtype in (*use.operands, use.result)}
        return f"conversions.{'_'.join(sorted(filter(None, kinds))) or 'basic'}"
    dtype = use.operands[-1 if use.code == "select" else 0]
    return f"{'elementary' if spec.ulps and dtype.is_float else 'arithmetic'}.{dtype}"


def _uses_with_constants(dtype: DType) -> Iterator[Use]:
    """Yield the uses that tempt a compiler: identities, some of them false, and cheaper ways to divide or raise."""
    right: dict[str, Sequence[Any]]
    if dtype.is_float:
        right = dict.fromkeys(["add", "sub", "mul"], (0.0, -0.0, 1, -1))
        right |= {"div": (1, 4, 3, 0.0), "pow": (0, 1, 2, 3, 0.5, -1, -2), "min": (math.nan,), "max": (0.5, math.inf)}
        right |= {"floordiv": (1, -2), "mod": (1, -2), "eq": (math.nan,), "le": (math.inf,)}
    else:
        right = dict.fromkeys(["floordiv", "mod"], (0, 1, -1, 2, 7, -8, 10, dtype.max, dtype.max // 2 + 1, dtype.min))
        right |= dict.fromkeys(["shl", "shr", "rotl"], (0, 3, dtype.bits, -1))
        right |= dict.fromkeys(["mul", "and", "or"], (0, 1, -1))
        right |= {"pow": (0, 2, 5), "lt": (dtype.min, dtype.max), "le": (dtype.max,), "min": (dtype.max,)}
    left: dict[str, Sequence[Any]] = {"sub": (0,), "div": (0, 1), "pow": (1, 2), "floordiv": (0, -1), "shl": (1,)}
    for position, table in enumerate((left, right)):
        for code, values in table.items():
            for operands, result in OPS[code].overloads:
                if operands[0] is dtype:
                    distinct = {repr(dtype(value)): dtype(value).item() for value in values}.values()
                    yield from (Use(code, operands, result, (position, value)) for value in distinct)


class _Batch(Trial):
    """Uses whose operands are rows of an array `in_TYPE`, and whose results are rows of an array `out_TYPE`."""

    def __init__(self, uses: Sequence[Use], modes: tuple[bool, ...]) -> None:
        self.modes = modes
        self._uses = uses
        self._heights: dict[str, int] = {}
        self._operands = [[self._new_row(f"in_{dtype}") for dtype in use.operands] for use in uses]
        self._results = [self._new_row(f"out_{use.result}") for use in uses]

    def _new_row(self, array: str) -> tuple[str, int]:
        self._heights[array] = self._heights.get(array, 0) + 1
        return array, self._heights[array] - 1

    def source(self) -> str:
        lines = [f"def generated({', '.join(self._heights)}):", f"    for i in range({self._results[0][0]}.shape[1]):"]
        for use, places, (out, out_row) in zip(self._uses, self._operands, self._results, strict=True):
            operands = [f"{array}[{row}, i]" for array, row in places]
            if use.constant:
                position, value = use.constant
                operands[position] = f"{use.operands[position]}({value!r})"
            if OPS[use.code].bind_meaning:
                operands.append("boolean" if use.result.is_bool else use.result.name)
            lines.append(f"        {out}[{out_row}, i] = op_{use.code}({', '.join(operands)})")
        return "\n".join(lines) + "\n"

    def arguments(self, debug: bool) -> Arguments:
        numpy_dtypes = {f"{way}_{dtype}": dtype.numpy_dtype for way in ("in", "out") for dtype in SCALARS}
        arrays = {name: np.full((height, COUNT), 77, numpy_dtypes[name]) for name, height in self._heights.items()}
        for use, places in zip(self._uses, self._operands, strict=True):
            for (array, row), values in zip(places, use.rows(debug), strict=True):
                arrays[array][row] = values
        return tuple(arrays.values())

    def run(self, subject: Subject) -> None:
        outcome = subject.call(self.arguments(subject.debug))
        if outcome.error:
            raise outcome.error
        arrays = dict(zip(self._heights, outcome.arguments, strict=True))
        faults: list[str] = []
        for use, (out, row) in zip(self._uses, self._results, strict=True):
            found = use.faults(use.rows(subject.debug), arrays[out][row], subject.target.flushes_denormals)
            faults += itertools.islice(found, 3)
        if faults:
            raise AssertionError("\n".join(faults[:_MOST_FAULTS_SHOWN]))


def _case(name: str, uses: Sequence[Use], modes: tuple[bool, ...]) -> Case:
    batch = _Batch(uses, modes)
    return Case(name, define(name, batch.source()), [batch])
