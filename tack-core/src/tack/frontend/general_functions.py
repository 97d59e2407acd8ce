"""Built-in functions that take more than numbers: lengths, types, and reductions over a sequence."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.frontend import composites, intrinsics
from tack.frontend.arithmetic import binary, combine
from tack.frontend.arrays import ONE, ZERO, Flat, View
from tack.frontend.calls import Function, implements, method, method_of
from tack.frontend.constants import Constant, dtype_argument
from tack.frontend.context import Context
from tack.frontend.definition import Func
from tack.frontend.expressions import operate, truth_of
from tack.frontend.merging import select
from tack.frontend.names import unpacked
from tack.frontend.promotion import common_kind, convert, truth
from tack.frontend.scalar_functions import extreme, for_each_component, round_to_int, scalar_op
from tack.frontend.tensors import Tensor, per_component
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Value, known


def call(cx: Context, function: Func, *arguments: Value) -> Value:
    """Inline one of Tack's own functions."""
    return Function(function, None).call(cx, arguments, {})


@implements(len)
def _len(cx: Context, value: Value, /) -> Value:
    return value.length(cx)


@implements(tuple)
def _tuple(cx: Context, value: Value, /) -> Value:
    return Tuple(tuple(unpacked(cx, value)))


@implements(bool)
def _bool(cx: Context, value: Value, /) -> Value:
    return per_component(cx, lambda number: Scalar(truth_of(cx, number)), value)


@implements(intrinsics.dtype_of)
@method(Scalar, "get dtype")
@method(Tensor, "get dtype")
@method(View, "get dtype")
def _dtype_of(cx: Context, value: Value, /) -> Value:
    if isinstance(value, View):
        return Constant(value.array.dtype)
    return Constant(common_kind(cx, *(value.components if isinstance(value, Tensor) else [value])).dtype)


@method(Scalar, "astype")
@method(Tensor, "astype")
def _astype(cx: Context, value: Value, dtype: Value) -> Value:
    wanted = dtype_argument(cx, dtype)
    return per_component(cx, lambda number: Scalar(convert(cx, number, wanted)), value)


def _describe_type(describe: Callable[[Any], object]) -> None:
    def lower(cx: Context, dtype: Value) -> Value:
        try:
            return Constant(describe(dtype_argument(cx, dtype).numpy_dtype))
        except ValueError as error:
            raise cx.error(str(error)) from None

    implements(describe)(lower)


for _describe in (np.finfo, np.iinfo, np.dtype):
    _describe_type(_describe)


def _spell_extreme(code: str, *functions: object) -> None:
    def lower(cx: Context, first: Value, /, *others: Value) -> Value:
        if not others and isinstance(first, View):
            return method_of(first, code).call(cx, [], {})
        items = [first, *others] if others else first.components if isinstance(first, Tensor) else unpacked(cx, first)
        if not items:
            raise cx.error(f"'{code}' needs at least one value")
        return functools.reduce(functools.partial(per_component, cx, functools.partial(extreme, cx, code)), items)

    implements(*functions)(method(Tensor, code)(lower))


_spell_extreme("min", min, np.min, np.amin)
_spell_extreme("max", max, np.max, np.amax)


@implements(sum)
def _sum(cx: Context, iterable: Value, /, start: Value = ZERO) -> Value:
    if isinstance(iterable, View | Flat) or iterable.elements(cx) is None:
        return call(cx, composites.sum_items, iterable, start)
    items = unpacked(cx, iterable)
    if items and known(start) == 0 and isinstance(start, Literal) and _all_floats(cx, items[0]):
        start, items = items[0], items[1:]  # Adding a zero is no free step for floats.
    elif isinstance(start, Literal) and isinstance(start.value, int) and not all(map(_is_literal, items)):
        start = call(cx, composites.as_local, start)
    return functools.reduce(functools.partial(operate, cx, "add"), items, start)


def _is_literal(value: Value) -> bool:
    return isinstance(value, Literal)


def _all_floats(cx: Context, value: Value) -> bool:
    return common_kind(cx, *(value.components if isinstance(value, Tensor) else [value])).dtype.is_float


@implements(np.sum)
@method(Tensor, "sum")
def _total(cx: Context, value: Value, /) -> Value:
    if isinstance(value, View):
        return method_of(value, "sum").call(cx, [], {})
    return _sum(cx, Tuple(tuple(value.components)) if isinstance(value, Tensor) else value)


@implements(math.prod)
def _product(cx: Context, iterable: Value, /, *, start: Value = ONE) -> Value:
    return functools.reduce(functools.partial(operate, cx, "mul"), unpacked(cx, iterable), start)


def _spell_quantifier(name: str, code: str, *functions: object) -> None:
    def lower(cx: Context, value: Value, /) -> Value:
        items = value.components if isinstance(value, Tensor) else value.elements(cx)
        if items is None and not isinstance(value, Scalar | Literal):
            return call(cx, composites.any_item if code == "or" else composites.every_item, value)
        truths = [Scalar(truth_of(cx, item)) for item in ([value] if items is None else items)]
        return combine(cx, code, Literal(code == "and"), truths)

    implements(*functions)(method(Tensor, name)(lower))


_spell_quantifier("any", "or", any, np.any)
_spell_quantifier("all", "and", all, np.all)


@for_each_component(np.where, intrinsics.select)
def _select(cx: Context, condition: Value, if_true: Value, if_false: Value, /) -> Value:
    return select(cx, truth(cx, condition), if_true, if_false)


@implements(divmod, np.divmod)
def _divmod(cx: Context, left: Value, right: Value, /) -> Value:
    return Tuple((operate(cx, "floordiv", left, right), operate(cx, "mod", left, right)))


@implements(pow)
def _pow(cx: Context, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if mod is NONE:
        return operate(cx, "pow", base, exp)
    if common_kind(cx, base, exp, mod).dtype.is_float:
        raise cx.error("'pow' with a modulus takes integers")
    return call(cx, composites.modular_power, base, exp, mod)


@implements(round)
def _round(cx: Context, number: Value, ndigits: Value = NONE) -> Value:
    return round_to_int(cx, number) if ndigits is NONE else _round_to_digits(cx, number, ndigits)


@implements(np.round, np.around)
def _round_to_digits(cx: Context, number: Value, decimals: Value = ZERO) -> Value:
    digits = known(decimals)
    if not isinstance(digits, int) or abs(digits) > 18:
        raise cx.error("the number of digits must be a constant integer from -18 to 18")

    def rounded(number: Value) -> Value:
        scale = Literal(10 ** abs(digits))
        if isinstance(number, Literal):
            return Literal(round(number.value, digits))
        if not common_kind(cx, number).dtype.is_float:
            return number if digits >= 0 else call(cx, composites.nearest_multiple, number, scale)
        there, back = ("mul", "div") if digits >= 0 else ("div", "mul")
        whole = scalar_op(cx, "rint", binary(cx, there, number, scale) if digits else number)
        return binary(cx, back, whole, scale) if digits else whole

    return per_component(cx, rounded, number)
