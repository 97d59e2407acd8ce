"""A kernel as *phases*: each parallel loop, and each stretch of statements around them that changes anything.

A phase is a function of its own. It computes again whatever it needs from earlier ones, but for reductions and the
kernel's results, which pass through small arrays of their own.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from tack.frontend.definition import Definition
from tack.frontend.kernel import lower_kernel
from tack.ir import ArrayType, DType, Effect, Function, Op, Region, Rewriter, effect, i64, is_access, parameter, walk
from tack.ir.signature import ArrayArgument, ScalarArgument, Signature, TupleArgument
from tack.passes.dead_code import remove_dead_code
from tack.passes.dependences import refuse_dependences
from tack.passes.launch_checks import launch_checks
from tack.passes.pipeline import prepare_for_checks
from tack.tasks.levels import PlanError

#: Stands, in place of a phase's number, for all of them at once.
WHOLE = -1
#: The parameter of each extra array, by its role and subject.
_Arrays: TypeAlias = dict[tuple[str, Op | int], Op]


class Extra(NamedTuple):
    """An array that the phases take after the kernel's own leaves.

    `partials` has an element for each piece of a loop with a reduction. A `total` and a `result` have one element.
    """

    role: Literal["partials", "total", "result"]
    #: The reduction's cell, or the result's position.
    subject: Op | int
    dtype: DType


class Reduction(NamedTuple):
    """The operator of one of a loop's reductions, and the leaves of its two arrays."""

    operator: str
    partials: int
    total: int


@dataclass(frozen=True)
class Phase:
    """One phase. Even numbers are stretches of statements, and odd ones are parallel loops."""

    number: int
    function: Function
    reductions: tuple[Reduction, ...]

    @property
    def is_parallel(self) -> bool:
        """Whether it is one parallel loop, which can be cut into pieces."""
        return self.number != WHOLE and self.number % 2 == 1


def refusal(kernel: str, op: Op, reason: str, hint: str) -> PlanError:
    """Word why a kernel cannot be cut into pieces, showing the line at fault."""
    place, shown = (f"{op.loc}: ", f"\n{op.loc.render()}") if op.loc else ("", "")
    return PlanError(f"{place}{kernel}() cannot be cut into pieces: {reason}{shown}\nHint: {hint}, or use pieces=1")


class Phases:
    """A kernel, lowered for a signature. With `returns`, its last phase stores its results."""

    def __init__(self, kernel: Definition, signature: Signature, arguments: Sequence[Any], returns: bool) -> None:
        self.lowered = lower_kernel(kernel, signature, arguments)
        prepared = prepare_for_checks(self.lowered.function)
        refuse_dependences(prepared)
        #: What must hold of a call's arguments.
        self.check, _, _, self._function = launch_checks(prepared, signature)
        self._numbers = _numbered(self._function)
        self._operators = {op.args[0]: op.attrs["operator"] for op in self._function.walk() if op.code == "reduce"}
        results = self._function.results if returns else ()
        self.extras = [
            *(Extra(role, cell, cell.dtype) for cell in self._operators for role in ("partials", "total")),
            *(Extra("result", position, value.dtype) for position, value in enumerate(results)),
        ]
        self.first_extra = len(signature.leaves)
        #: The leaf of the piece's number. It follows the extras.
        self.piece_leaf = self.first_extra + len(self.extras)
        arrays = TupleArgument(tuple(ArrayArgument(extra.dtype, 1) for extra in self.extras))
        self.signature = replace(signature, arguments=(*signature.arguments, arrays, ScalarArgument(i64)))
        facts = [(op.code, op.constant, op.attrs.get("leaf"), op.attrs.get("name")) for op in self._everything()]
        #: Differs if the kernel means something else, as where a global has another value.
        self.digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        self._made: dict[int, Phase] = {}

    def _everything(self) -> list[Op]:
        return [*self._function.params, *self._function.walk()]

    def split(self) -> list[Phase]:
        """Return the phases that do anything, in order. Raise PlanError if they cannot run apart."""
        for outer in self._function.walk():
            if outer.code in ("for", "loop") and any(op.code == "parallel" for op in walk(outer)):
                reason = "this loop runs in order, and has a parallel loop inside it"
                raise refusal(self._function.name, outer, reason, "repeat the inner loop with tasks.iterate()")
        numbers = {self._numbers[op] for op in self._function.walk() if _is_effect(op) or op.code == "parallel"}
        if any(extra.role == "result" for extra in self.extras):
            numbers.add(max(self._numbers.values()))
        return [self[number] for number in sorted(numbers)]

    def __getitem__(self, number: int) -> Phase:
        if number not in self._made:
            arrays = [
                parameter(extra.role, ArrayType(extra.dtype, 1), leaf=leaf)
                for leaf, extra in enumerate(self.extras, self.first_extra)
            ]
            piece = parameter("piece", i64, leaf=self.piece_leaf, low=0)
            by_subject: _Arrays = {extra[:2]: array for extra, array in zip(self.extras, arrays, strict=True)}
            extractor = _Extractor(number, self._numbers, by_subject, piece)
            function = extractor.run(self._function)
            function = replace(function, body=Region(function.body.ops, (*function.params, *arrays, piece)))
            if number != WHOLE:
                function = remove_dead_code(function)
                self._refuse_stale_loads(function, number, extractor.borrowed)
            leaves = {key: array.attrs["leaf"] for key, array in by_subject.items()}
            reductions = (
                Reduction(self._operators[cell], leaves["partials", cell], leaves["total", cell])
                for cell in extractor.cells
            )
            self._made[number] = Phase(number, function, tuple(reductions))
        return self._made[number]

    def _refuse_stale_loads(self, function: Function, number: int, borrowed: dict[Op, Op]) -> None:
        """Require that reading again what an earlier phase read gives the same."""
        writes = [op for op in self._function.walk() if _is_effect(op) and is_access(op)]
        for load in (borrowed[op] for op in function.walk() if op in borrowed):
            between = range(self._numbers[load], number + 1)
            if any(write.args[0] is load.args[0] and self._numbers[write] in between for write in writes):
                name = load.args[0].attrs["name"]
                reason = f"this element of '{name}' is needed later, when '{name}' may have been written"
                raise refusal(self._function.name, load, reason, "copy it to another array in a kernel of its own")


def _numbered(function: Function) -> dict[Op, int]:
    """Give each op its phase."""
    numbers: dict[Op, int] = {}
    current = 0
    for op in function.walk():
        if op.code == "parallel":
            numbers |= dict.fromkeys(walk(op), current + 1)
            current += 2
        numbers.setdefault(op, current)
    return numbers


def _is_global(access: Op) -> bool:
    return access.args[0].code == "param"


def _is_effect(op: Op) -> bool:
    """Tell whether an op does something that the caller can see."""
    return op.code in ("print", "check") or (is_access(op) and effect(op) is Effect.WRITES and _is_global(op))


class _Extractor(Rewriter):
    def __init__(self, number: int, numbers: dict[Op, int], arrays: _Arrays, piece: Op) -> None:
        super().__init__()
        self._number, self._numbers, self._arrays, self._piece = number, numbers, arrays, piece
        #: The loads that stand for those of earlier phases, each with its original.
        self.borrowed: dict[Op, Op] = {}
        #: The cells that this phase reduces into.
        self.cells: list[Op] = []

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        is_own = self._number in (WHOLE, self._numbers[op])
        if op.code == "result":
            for position, value in enumerate(args if is_own and ("result", 0) in self._arrays else ()):
                self.builder.emit("store", self._arrays["result", position], self.builder.const(0, i64), value)
            return self.copy(op, ())
        if op.code == "parallel" and self._number != WHOLE:
            self._loop(op, args, is_own)
            return None
        if is_own or not (_is_effect(op) or is_access(op)):
            return self.copy(op, args)
        if is_access(op) and not _is_global(op):
            return self.copy(op, args) if op.type or self._numbers[op] < self._number else None
        if op.type is None:
            return None
        # An atomic that another phase does becomes a load, which is refused if its value is needed.
        flat = {"flat": True} if op.attrs.get("flat") else {}
        assert isinstance(op.args[0].type, ArrayType)
        load = self.builder.emit("load", *args[: 2 if flat else 1 + op.args[0].type.rank], type=op.type, **flat)
        self.borrowed[load] = op
        return load

    def _loop(self, op: Op, args: Sequence[Op], is_own: bool) -> None:
        builder = self.builder
        cells = list(dict.fromkeys(inner.args[0] for inner in walk(op) if inner.code == "reduce"))
        if is_own:
            self.copy(op, args)
            self.cells = cells
        for cell in cells:
            if is_own:
                partial = builder.emit("get", self.values[cell])
                builder.emit("store", self._arrays["partials", cell], self._piece, partial)
            else:
                total = builder.emit("load", self._arrays["total", cell], builder.const(0, i64))
                builder.emit("set", self.values[cell], total)
