"""Built-in functions that take more than numbers: lengths, types, and reductions over a sequence."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.frontend import composites, intrinsics, marks, views
from tack.frontend.arithmetic import binary, combine
from tack.frontend.arrays import Flat, View
from tack.frontend.calls import call, implements, method, method_of
from tack.frontend.constants import Constant, dtype_argument
from tack.frontend.context import Context
from tack.frontend.counting import ONE, ZERO
from tack.frontend.expressions import operate, truth_of
from tack.frontend.host_tensors import TensorType
from tack.frontend.iteration import Iteration
from tack.frontend.merging import select
from tack.frontend.names import unpacked
from tack.frontend.printing import text_of
from tack.frontend.promotion import common_kind, convert, is_number, truth
from tack.frontend.scalar_functions import call_intrinsic, extreme, for_each_component, round_to_int, scalar_op
from tack.frontend.tensors import Tensor, components_of, per_component
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Value, known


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
        return Constant(
            TensorType(value.array.dtype, value.element_shape) if value.element_shape else value.array.dtype
        )
    return Constant(common_kind(cx, *components_of(value)).dtype)


@method(Scalar, "astype")
@method(Tensor, "astype")
def _astype(cx: Context, value: Value, dtype: Value) -> Value:
    wanted = dtype_argument(cx, dtype)
    return per_component(cx, lambda number: Scalar(convert(cx, number, wanted)), value)


@method(Scalar, "view")
def _view(cx: Context, number: Value, dtype: Value) -> Value:
    return call_intrinsic(cx, "bitcast", [number, dtype])


def _describe_type(describe: Callable[[Any], object]) -> None:
    def lower(cx: Context, dtype: Value) -> Value:
        try:
            return Constant(describe(dtype_argument(cx, dtype).numpy_dtype))
        except ValueError as error:
            raise cx.error(str(error)) from None

    implements(describe)(lower)


for _describe in (np.finfo, np.iinfo, np.dtype):
    _describe_type(_describe)


@implements(marks.constant)
def _constant(cx: Context, value: Value, dtype: Value = NONE) -> Value:
    return value if dtype is NONE else dtype.call(cx, [value], {})


@implements(intrinsics.require)
def _require(cx: Context, condition: Value, message: Value) -> Value:
    if not known(condition):
        raise cx.error(text_of(cx, message).template.format())
    return NONE


@implements(intrinsics.ensure)
def _ensure(cx: Context, condition: Value, message: Value) -> Value:
    text = text_of(cx, message)
    cx.check(truth(cx, condition), ValueError, text.template, *text.values)
    return NONE


@implements(intrinsics.add_in_any_order)
def _add_in_any_order(cx: Context, total: Value, term: Value) -> Value:
    dtype = common_kind(cx, total, term).dtype
    return Scalar(cx.emit("add", convert(cx, total, dtype), convert(cx, term, dtype), unordered=True))


def _extreme(cx: Context, pairwise: Callable[..., object], items: Value) -> Value:
    if is_number(items) and isinstance(pairwise, np.ufunc):
        return items
    if isinstance(items, View):
        return call(cx, views.extreme_element, items, Constant(pairwise))
    if isinstance(items, Iteration | Flat):
        return call(cx, composites.extreme_item, items, Constant(pairwise))
    values = items.components if isinstance(items, Tensor) else unpacked(cx, items)
    if not values:
        raise cx.error(f"'{pairwise.__name__}' needs at least one value")
    better = functools.partial(extreme, cx, pairwise.__name__)
    return functools.reduce(functools.partial(per_component, cx, better), values)


def _spell_extreme(builtin: Callable[..., object], pairwise: Callable[..., object], *reducers: object) -> None:
    implements(builtin)(
        lambda cx, first, /, *others: _extreme(cx, builtin, Tuple((first, *others)) if others else first)
    )
    method(Tensor, builtin.__name__)(lambda cx, tensor, /: _extreme(cx, builtin, tensor))
    implements(*reducers)(lambda cx, a, /: _extreme(cx, pairwise, a))


_spell_extreme(min, np.minimum, np.min, np.amin)
_spell_extreme(max, np.maximum, np.max, np.amax)


@implements(sum)
def _sum(cx: Context, iterable: Value, /, start: Value = ZERO) -> Value:
    if not isinstance(iterable, Tuple | Tensor):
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
    return common_kind(cx, *components_of(value)).dtype.is_float


@implements(np.sum)
@method(Tensor, "sum")
def _total(cx: Context, value: Value, /) -> Value:
    if isinstance(value, View):
        return method_of(value, "sum").call(cx, [], {})
    if is_number(value):
        return value
    return _sum(cx, Tuple(tuple(value.components)) if isinstance(value, Tensor) else value)


@implements(math.prod, np.prod)
@method(View, "prod")
@method(Tensor, "prod")
def _product(cx: Context, iterable: Value, /, *, start: Value = ONE) -> Value:
    if not isinstance(iterable, Tuple | Tensor):
        return call(cx, composites.multiply_items, Flat(iterable) if isinstance(iterable, View) else iterable, start)
    if isinstance(iterable, Tensor):
        iterable = Tuple(tuple(iterable.components))
    if not all(map(_is_literal, iterable.items)):
        start = call(cx, composites.as_local, start)
    return functools.reduce(functools.partial(operate, cx, "mul"), unpacked(cx, iterable), start)


def _spell_quantifier(name: str, code: str, *functions: object) -> None:
    def lower(cx: Context, value: Value, /) -> Value:
        items = value.components if isinstance(value, Tensor) else value.items if isinstance(value, Tuple) else None
        if items is None and not isinstance(value, Scalar | Literal):
            return call(
                cx,
                composites.any_item if code == "or" else composites.every_item,
                Flat(value) if isinstance(value, View) else value,
            )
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
