"""How a kernel spells each map, and roughly what that costs. Operands come in the types of NumPy's own loop."""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import DType

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
    "power": "**",
    "float_power": "**",
}
#: The ufuncs that a kernel calls by their own names, by their cost in additions.
_CALLED = {
    1: (
        *("negative", "absolute", "fabs", "square", "sign", "invert", "copysign", "signbit", "bitwise_count"),
        *("minimum", "maximum", "fmin", "fmax", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite"),
        *("logical_and", "logical_or", "logical_xor", "logical_not", "degrees", "radians", "deg2rad", "rad2deg"),
    ),
    4: ("sqrt", "reciprocal", "heaviside", "nextafter", "ldexp"),
    20: (
        *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "cbrt", "hypot", "fmod"),
        *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
        *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    ),
}
_COSTS = {
    **{name: cost for cost, names in _CALLED.items() for name in names},
    "copy": 0,
    "divide": 4,
    "floor_divide": 12,
    "remainder": 12,
    "power": 50,
    "float_power": 50,
    "call": 30,
}
_ON_BOOLS = {"add": "|", "maximum": "|", "fmax": "|", "multiply": "&", "minimum": "&", "fmin": "&"}
_NOTHING_TO_INTEGERS = ("floor", "ceil", "trunc")

#: The ufuncs that a graph may use.
UFUNCS = frozenset({*_OPERATORS, *(name for names in _CALLED.values() for name in names), "positive", "conjugate"})


def cost_of(op: str) -> int:
    """Return about how many additions an op is worth."""
    return _COSTS.get(op, 1)


def spelled(op: str, operands: Sequence[str], dtype: DType, detail: object = None) -> str:
    """Write an op whose result has a type."""
    if op in ("cast", "positive", "conjugate") or (op in _NOTHING_TO_INTEGERS and not dtype.is_float):
        return cast(operands[0], dtype)
    if op == "bitwise_count":
        return cast(f"tack.popcount(abs({operands[0]}))", dtype)
    if op == "raise_to":
        return f"{operands[0]} ** {detail}"
    if symbol := (dtype.is_bool and _ON_BOOLS.get(op)) or _OPERATORS.get(op):
        return f" {symbol} ".join(operands)
    return cast(f"np.{op}({', '.join(operands)})", dtype)


def cast(expression: str, dtype: DType) -> str:
    """Write a conversion. A kernel promotes by rules of its own, so no type is left to them."""
    return f"tack.{dtype}({expression})"


def identity(combiner: str, dtype: DType) -> str:
    """Write the number with which a reduction starts."""
    if combiner in ("add", "multiply"):
        return cast(str(int(combiner == "multiply")), dtype)
    low, high = ("-np.inf", "np.inf") if dtype.is_float else (dtype.min, dtype.max)
    return cast(str(high if combiner == "minimum" else low), dtype)


def combined(combiner: str, total: str, term: str, dtype: DType) -> str:
    """Write the statement that takes a term into a total, in a form that a parallel loop knows for a reduction."""
    if symbol := _ON_BOOLS[combiner] if dtype.is_bool else _OPERATORS.get(combiner):
        return f"{total} {symbol}= {term}"
    return f"{total} = np.{combiner}({total}, {term})"


def operator_of(combiner: str, dtype: DType) -> str:
    """Return the IR's name for what a reduction combines by."""
    if dtype.is_bool:
        return "or" if _ON_BOOLS[combiner] == "|" else "and"
    return combiner if dtype.is_float and combiner != "multiply" else combiner[:3]
