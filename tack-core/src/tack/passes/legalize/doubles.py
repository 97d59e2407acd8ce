"""f64 on a target that has none: arithmetic is done in f32, and a number that is only moved keeps all its bits."""

from __future__ import annotations

from collections.abc import Sequence

from tack.expansions.soft_floats import double_from_single, single_from_double
from tack.ir import OPS, DType, Function, Location, Module, Op, Rewriter, Target, f32, f64, u64
from tack.passes.legalize.inlining import call
from tack.passes.optimize import tidy

_MOVES = frozenset(("const", "table", "select", "var", "get", "set"))


def precision_warnings(module: Module, target: Target) -> list[tuple[Location, str]]:
    """Return a warning for the first line, if any, that `demote` makes less precise."""
    places = [op.loc for stage in module.stages for op in stage.walk() if _computes(op) and op.loc]
    return [
        (place, f"{target} has no f64, so this kernel computes it in f32, from this line on") for place in places[:1]
    ]


def demote(stage: Function) -> Function:
    """Remove f64 from a stage that has none in memory or among its parameters."""
    return _AsBits().run(tidy(_Twins(stage).run(stage)))


def _involves_doubles(op: Op) -> bool:
    return any(value.type and value.dtype is f64 for value in (op, *op.args))


def _computes(op: Op) -> bool:
    between_floats = op.code == "cast" and op.dtype.is_float and op.args[0].dtype.is_float
    return _involves_doubles(op) and op.code not in _MOVES and op.code != "bitcast" and not between_floats


def _emit_as(rewriter: Rewriter, op: Op, args: Sequence[Op], dtype: DType) -> Op:
    """Add an op again, with another type in the place of f64."""
    attrs = dict(op.attrs)
    if op.code in ("const", "table"):
        numbers = [f64(value) for value in attrs.get("values") or [op.constant]]
        held = tuple((f32(number) if dtype is f32 else number.view(dtype.numpy_dtype)).item() for number in numbers)
        attrs |= {"values": held} if op.code == "table" else {"value": held[0]}
    asked = dtype if op.type is f64 else op.type if OPS[op.code].overloads else None
    return rewriter.builder.emit(op.code, *args, type=asked, **attrs)


class _Twins(Rewriter):
    """Gives each f64 value and cell a twin in f32, on which arithmetic works. Most then use one of the two alone."""

    def __init__(self, stage: Function) -> None:
        super().__init__()
        self._singles: dict[Op, Op] = {}
        self._reduced = {op.args[0] for op in stage.walk() if op.code == "reduce"}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not _involves_doubles(op):
            return self.copy(op, args)
        builder = self.builder
        singles = [self._singles.get(old, new) for old, new in zip(op.args, args, strict=True)]
        if op.code == "bitcast":
            value = builder.emit("bitcast", *args, type=op.type)
            if op.type is f64:
                self._singles[op] = builder.cast(value, f32)
            return value
        single = singles[0] if op.code == "cast" and not _computes(op) else _emit_as(self, op, singles, f32)
        if op.type is None or op.dtype is f64:
            self._singles[op] = single
        if op.code in _MOVES and not (op.code == "get" and op.args[0] in self._reduced):
            return self.copy(op, args)
        return builder.cast(single, f64) if op.type is f64 else single


class _AsBits(Rewriter):
    """Holds each f64 that is left, which is only moved or converted, as a u64."""

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not _involves_doubles(op):
            return self.copy(op, args)
        if op.code == "bitcast":
            return self.builder.cast(args[0], u64 if op.type is f64 else op.dtype)
        if op.code == "cast":
            definition, result = (double_from_single, u64) if op.type is f64 else (single_from_double, f32)
            return call(self.builder, definition, args, result)
        return _emit_as(self, op, args, u64)
