"""Passing arrays and scalars as words: each stage's parameters, and the launches in `main` that supply them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tack.ir import ArrayType, Block, Function, Module, Op, Rewriter, Target, i32, parameter, u32
from tack.ir.signature import Source
from tack.passes.legalize.elements import ElementRewriter, held_as
from tack.passes.legalize.storage import Halved, Packed, Storage, from_halves, from_word, to_halves, to_word
from tack.passes.optimize import tidy

#: In `main`, turns the argument for one of a stage's old parameters into those for the new ones.
Supply = Callable[["_Launches", Op], Sequence[Op]]


def represent_in_words(module: Module, target: Target) -> Module:
    """Leave in memory and among the stages' parameters only the types that the target can have there."""
    rewriters = {stage.name: _Stage(stage, target) for stage in module.stages}
    stages = tuple(tidy(rewriters[stage.name].run(stage)) for stage in module.stages)
    main = _Launches({name: rewriter.supplies for name, rewriter in rewriters.items()}).run(module.main)
    return replace(module, stages=stages, main=main)


def _unchanged(host: _Launches, value: Op) -> Sequence[Op]:
    return [value]


class _Stage(ElementRewriter):
    def __init__(self, stage: Function, target: Target) -> None:
        super().__init__(stage, target)
        self.supplies: list[Supply] = []
        self._parameters: list[Op] = []

    def run(self, function: Function) -> Function:
        for param in function.params:
            self.builder.location = param.loc
            self.supplies.append(self._array(param) if isinstance(param.type, ArrayType) else self._scalar(param))
        self.inline(function.body.ops)
        return replace(function, body=Block(tuple(self._parameters), self.builder.block.items).freeze())

    def _added(self, param: Op) -> Op:
        self._parameters.append(param)
        return param

    def _array(self, param: Op) -> Supply:
        kind = self.chosen.get(param) or held_as(param.dtype, self.target)
        if kind is None:
            self._added(param)
            return _unchanged
        array = self._added(Op("param", (), param.attrs, (), ArrayType(kind.word_type(param.dtype)), param.loc))
        if kind is not Packed or param.attrs.get("aligned"):
            self.storages[param] = kind(self.builder, array, param.dtype)
            return _unchanged
        skew = self._added(parameter(f"{param.attrs['name']}_skew", i32, param.loc, low=0, high=3))
        self.storages[param] = Packed(self.builder, array, param.dtype, skew)
        return _Launches.words_and_skew

    def _scalar(self, param: Op) -> Supply:
        builder, name, dtype = self.builder, param.attrs["name"], param.dtype
        kind = held_as(dtype, self.target)
        if kind is None:
            self._added(param)
            return _unchanged
        if (
            dtype.is_integer
            and i32.min <= param.attrs.get("low", dtype.min) <= param.attrs.get("high", dtype.max) <= i32.max
        ):
            self.values[param] = builder.cast(self._added(Op("param", (), param.attrs, (), i32, param.loc)), dtype)
            return lambda host, value: [host.builder.cast(value, i32)]
        if kind is Halved:
            halves = [self._added(parameter(f"{name}_{half}", u32, param.loc)) for half in ("low", "high")]
            self.values[param] = from_halves(builder, halves, dtype)
            return lambda host, value: to_halves(host.builder, value)
        word = Storage.word_type(dtype)
        self.values[param] = from_word(builder, self._added(parameter(name, word, param.loc)), dtype)
        return lambda host, value: [to_word(host.builder, value, word)]


class _Launches(Rewriter):
    def __init__(self, supplies: Mapping[str, Sequence[Supply]]) -> None:
        super().__init__()
        self._supplies = supplies
        self._new_parameters: dict[Op, tuple[Op, Op]] = {}

    def run(self, function: Function) -> Function:
        body = self.region(function.body).freeze()
        added = [param for pair in self._new_parameters.values() for param in pair]
        return replace(function, body=replace(body, params=(*body.params, *added)))

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code not in ("launch", "launch_grid"):
            return self.copy(op, args)
        supplies = self._supplies[op.attrs["entry"]]
        counts = len(args) - len(supplies)
        given = [new for supply, old in zip(supplies, args[counts:], strict=True) for new in supply(self, old)]
        return self.copy(op, [*args[:counts], *given])

    def words_and_skew(self, array: Op) -> Sequence[Op]:
        """Return a pointer to the word in which an array starts, and the byte of that word."""
        if array.code == "scratch":
            return array, self.builder.const(0, i32)
        if array not in self._new_parameters:
            name, leaf, written = array.attrs["name"], array.attrs["source"].leaf, array.attrs["written"]
            self._new_parameters[array] = (
                parameter(f"{name}_words", ArrayType(u32), array.loc, source=Source("words", leaf), written=written),
                parameter(f"{name}_skew", i32, array.loc, source=Source("skew", leaf)),
            )
        return self._new_parameters[array]
