"""The functions that the language adds to Python. Each also works in plain Python, so `py_func` runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tack.ir import OPS, DType, as_dtype, f64, i64, meaning_of


class Intrinsic:
    """A function that stands for the op `code`, and computes that op's meaning when Python calls it."""

    def __init__(self, code: str) -> None:
        self.code = self.__name__ = self.__qualname__ = code
        self.__doc__ = OPS[code].summary

    def __call__(self, *arguments: Any) -> Any:
        """Compute the op on numbers. An op that converts takes its result type last."""
        spec = OPS[self.code]
        result = as_dtype(arguments[-1]) if spec.bind_meaning else None
        operands = arguments[:-1] if result else arguments
        meaning = meaning_of(self.code, result, {})
        assert meaning is not None
        common = self._common_type(operands)
        if len(set(spec.overloads[0][0])) == 1:
            operands = tuple(map(common, operands))
        with np.errstate(all="ignore"):
            return meaning(*operands)

    def _common_type(self, operands: Iterable[Any]) -> DType:
        common = as_dtype(np.result_type(*operands))
        accepted = {types[0] for types, _ in OPS[self.code].overloads}
        return common if common in accepted else i64 if i64 in accepted and not common.is_float else f64

    def __reduce__(self) -> tuple[Any, ...]:
        return intrinsic, (self.code,)

    def __repr__(self) -> str:
        return f"<tack.{self.code}>"


_INTRINSICS: dict[str, Intrinsic] = {}


def intrinsic(code: str) -> Intrinsic:
    """Return the function that stands for a scalar op of the table."""
    if code not in _INTRINSICS:
        _INTRINSICS[code] = Intrinsic(code)
    return _INTRINSICS[code]


#: The ops that users can call as `tack.NAME`, and in a kernel as a bare `NAME`.
MATH_NAMES = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "hypot"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("erf", "erfc", "gamma", "lgamma", "floor", "ceil", "trunc", "rint", "fmod", "remainder", "copysign"),
    *("ldexp", "nextafter", "isnan", "isinf", "isfinite", "signbit", "fma"),
)
#: The ops that users can call as `tack.NAME` only.
BIT_NAMES = ("popcount", "clz", "ctz", "rotl", "rotr", "mul_hi", "add_sat", "sub_sat", "bitcast")


def ndindex(*axes: Any) -> Iterator[Any]:
    """Iterate over a grid in C order. Each axis is a length, `(start, stop)` or `(start, stop, step)`.

    With one axis the items are integers, and otherwise tuples.
    """
    ranges = [range(*axis) if isinstance(axis, tuple) else range(axis) for axis in axes]
    return iter(ranges[0]) if len(ranges) == 1 else itertools.product(*ranges)


def serial(*bounds: Any) -> Iterable[Any]:
    """Take `range`'s arguments or an `ndindex`, and mark a loop as one that runs in order."""
    return _iterable(bounds)


def parallel(*bounds: Any) -> Iterable[Any]:
    """Take `range`'s arguments or an `ndindex`, and mark a loop as parallel. A kernel's other loops are then serial."""
    return _iterable(bounds)


def _iterable(bounds: tuple[Any, ...]) -> Iterable[Any]:
    return bounds[0] if len(bounds) == 1 and isinstance(bounds[0], Iterable) else range(*bounds)


def every_index(view: Any, *others: Any) -> Iterator[tuple[int, ...]]:
    """Iterate over a view's indices: in parallel, unless inside such a loop or on scratch. For Tack's own use."""
    return np.ndindex(view.shape)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two values that have both been computed: per component, if any is a vector."""
    chosen = np.where(condition, if_true, if_false)
    kinds = [type(value) for value in (condition, if_true, if_false) if isinstance(value, np.ndarray)]
    return chosen.view(kinds[0])[()] if kinds else chosen[()]


def require(condition: Any, message: str) -> None:
    """Refuse a call of one of Tack's own functions. In a kernel it takes a constant, and raises CompileError."""
    ensure(condition, message)


def ensure(condition: Any, message: str) -> None:
    """Raise ValueError unless a condition holds. In a kernel, the call raises once it has run. For Tack's own use."""
    if not condition:
        raise ValueError(message)


def add_in_any_order(total: Any, term: Any) -> Any:
    """Add a term to a loop's total, and let the compiler group that loop's terms as it likes. For Tack's own use."""
    return total + term


def dtype_of(value: Any) -> DType:
    """Return the type of a scalar. In a kernel this is a constant, so generic code can branch on it for free."""
    return as_dtype(np.result_type(value))
