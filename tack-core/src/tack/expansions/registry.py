"""Which function, written in Tack, computes an op from simpler ones."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from typing import Any

from tack.frontend.definition import Func
from tack.ir import OPS, DType

# The module that expands each op, so that a compile imports only those that its kernel needs.
_INTEGER_MODULES = {
    "integers": "abs min max rem floordiv mod pow add_sat sub_sat",
    "bits": "shl shr popcount clz ctz rotl rotr mul_hi",
    "wide": "quot",
    "comparisons": "lt le",
}
_FLOAT_MODULES = {
    "floats": "abs min max minimum maximum to_int muladd ceil trunc rint copysign nextafter ldexp"
    " isnan isinf isfinite signbit",
    "fused": "fma",
    "comparisons": "eq ne lt le",
    "quotients": "div sqrt reciprocal_estimate rsqrt_estimate",
    "remainders": "fmod remainder floordiv mod",
    "exponentials": "exp exp2 expm1 sinh cosh tanh",
    "logarithms": "log log2 log10 log1p asinh acosh atanh",
    "powers": "pow cbrt hypot",
    "trigonometry": "sin cos tan",
    "angles": "asin acos atan atan2",
    "error_function": "erf erfc",
    "gamma": "gamma lgamma",
}

_EXPANSIONS: dict[tuple[str, DType], Func] = {}
#: Expansions that take the place of others on a target that has no `fma`.
_UNFUSED: dict[tuple[str, DType], Func] = {}


def find_expansion(code: str, dtype: DType, fused: bool = True) -> Func | None:
    """Return the function that computes an op whose first operand has this type, if there is one."""
    if (code, dtype) not in _EXPANSIONS:
        for module, codes in (_FLOAT_MODULES if dtype.is_float else _INTEGER_MODULES).items():
            if code in codes.split():
                importlib.import_module(f"{__package__}.{module}")
    return (None if fused else _UNFUSED.get((code, dtype))) or _EXPANSIONS.get((code, dtype))


def expansion(code: str, dtypes: Iterable[DType], fused: bool = True) -> Callable[[Callable[..., Any]], Func]:
    """Register a function as the op `code`, for these types of its first operand.

    The function takes the op's operands, and then its result type if the op converts. What it returns is cast to the
    op's type. It may use any op whose own expansion does not lead back to it. With `fused=False` it is a second
    expansion, for targets on which the first would be slow for lack of `fma`.
    """

    def register(function: Callable[..., Any]) -> Func:
        definition, table = Func(function), _EXPANSIONS if fused else _UNFUSED
        for dtype in dtypes:
            assert code in OPS and (code, dtype) not in table, f"bad expansion of '{code}' for {dtype}"
            table[code, dtype] = definition
        return definition

    return register
