"""Random expressions that mean in a kernel just what they mean in plain Python.

A *whole* number is a Python int. Each comes with a bound on its magnitude, so none outgrows an i64. Every other
number has a type, and meets another only where both are integers that NumPy promotes to an integer. No product
of floats is added to at once, since the two might fuse.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tack.ir import DType

#: The length of the rows that an iteration has to itself, and of the arrays that all may read or update.
WIDTH = 5
_LIMIT = 2**61
_FLOAT_FORMS = (
    *("({} + {})", "({} - {})", "({} + {})", "({} / {})", "({} % {})", "({} // {})", "abs({})", "(-{})"),
    *("np.floor({})", "np.ceil({})", "np.rint({})", "np.trunc({})", "np.sqrt({})"),
)
_INTEGER_FORMS = (
    *(f"({{}} {operator} {{}})" for operator in ("+", "+", "-", "-", "*", "&", "|", "^", "<<", ">>", "or")),
    *("min({}, {})", "max({}, {})", "({} >> 2)", "({} * 3)", "({} // 3)", "({} % 8)", "({} % 7)", "({} ** 2)"),
    *("(~{})", "(-{})", "abs({})"),
)
_BIT_FORMS = (
    *(f"tack.{name}({{}})" for name in ("popcount", "clz", "ctz")),
    *(f"tack.{name}({{}}, {{}})" for name in ("rotl", "rotr", "mul_hi", "add_sat", "sub_sat")),
)


class Whole(NamedTuple):
    """An expression for a Python int, and a bound on its magnitude."""

    text: str
    bound: int


@dataclass
class Scope:
    """What an expression may use. For each type `T`, the arrays `table_T`, `in_T` and `own_T` are in sight too."""

    typed: dict[str, DType]
    whole: dict[str, int]
    #: The type that each function returns. Each takes the arrays, `i`, a number of that type and a whole one.
    functions: dict[str, DType] = field(default_factory=dict)
    #: The type of each local that has WIDTH elements: a vector, a local array, or a view of the iteration's own.
    rows: dict[str, DType] = field(default_factory=dict)


def array_names(dtypes: Sequence[DType]) -> str:
    """List the arrays that every kernel and function takes."""
    return ", ".join(f"{kind}_{dtype}" for dtype in dtypes for kind in ("table", "in", "own"))


class Expressions:
    """Draws expressions over some types. With `may_divide_by_zero`, an integer divisor is any number."""

    def __init__(self, source: random.Random, dtypes: Sequence[DType], may_divide_by_zero: bool) -> None:
        self._random = source
        self._dtypes = dtypes
        self._may_divide_by_zero = may_divide_by_zero

    def typed(self, scope: Scope, dtype: DType, depth: int = 2) -> str:
        """Draw an expression of a type."""
        choose, kind = self._random.choice, self._random.random()
        if depth == 0 or kind < 0.15:
            return self._leaf(scope, dtype, depth)
        left, right = (self.typed(scope, dtype, depth - 1) for _ in range(2))
        functions = [name for name, result in scope.functions.items() if result is dtype]
        if kind < 0.25:
            return f"{dtype}({self.typed(scope, choose(self._dtypes), depth - 1)})"
        if kind < 0.33 and dtype.is_integer:
            return f"{dtype}({self.whole(scope, depth).text})"
        if kind < 0.43:
            return f"({left} if {self.condition(scope, depth - 1)} else {right})"
        if kind < 0.53 and functions:
            return f"{choose(functions)}({array_names(self._dtypes)}, i, {left}, {self.index(scope)})"
        if dtype.is_float:
            return choose(_FLOAT_FORMS).format(left, right)
        if kind < 0.57:
            return choose(_BIT_FORMS).format(left, right)
        if kind < 0.63:
            partners = [
                other for other in self._dtypes if np.result_type(dtype.numpy_dtype, other.numpy_dtype).kind != "f"
            ]
            other = self.typed(scope, choose(partners), depth - 1)
            return f"{dtype}({left} {choose(['+', '-', '*', '&', '|', '^'])} {other})"
        divisor = "{}" if self._may_divide_by_zero else "({} | 1)"
        return choose([*_INTEGER_FORMS, f"({{}} // {divisor})", f"({{}} % {divisor})"]).format(left, right)

    def _leaf(self, scope: Scope, dtype: DType, depth: int) -> str:
        names = [name for name, held in scope.typed.items() if held is dtype]
        kind = self._random.random()
        if kind < 0.5 and names:
            return self._random.choice(names)
        if kind < 0.6:
            edges = (0.5, -0.0, 1e30) if dtype.is_float else (dtype.min, dtype.max)
            return f"{dtype}({self._random.choice((0, 1, 2, 7, 100, *edges))})"
        index = self.index(scope, depth)
        if kind < 0.65 and dtype.is_integer:
            return f"{dtype}({self.view(scope, dtype)}.{self._random.choice(['sum', 'min', 'max'])}())"
        rows = [f"{name}[{index}]" for name, held in scope.rows.items() if held is dtype]
        return self._random.choice([f"table_{dtype}[{index}]", f"in_{dtype}[i]", f"own_{dtype}[{index}, i]", *rows])

    def view(self, scope: Scope, dtype: DType) -> str:
        """Draw a view of one axis that is never empty."""
        start, stop = self.index(scope, 0), self.index(scope, 0)
        part = self._random.choice([":", "1:", ":-2", "::2", "::-1", f"{start}:", f"{start}::-2", f":{stop} + 1"])
        return self._random.choice([f"table_{dtype}[{part}]", f"own_{dtype}[{part}, i]", f"own_{dtype}.T[i][{part}]"])

    def index(self, scope: Scope, depth: int = 1) -> str:
        """Draw a whole number below WIDTH that is not negative."""
        if self._random.random() < 0.5:
            return str(self._random.randrange(WIDTH))
        return f"{self.whole(scope, depth).text} % {WIDTH}"

    def whole(self, scope: Scope, depth: int = 2) -> Whole:
        """Draw an expression for a Python int."""
        choose, kind = self._random.choice, self._random.random()
        narrow = [dtype for dtype in self._dtypes if dtype.is_integer and dtype.bits < 64]
        if kind < 0.15:
            constant = choose((0, 1, 2, 3, -1, -4, 7, 255, 1000, 2**20, 2**31 - 1, -(2**31), 2**32))
            return Whole(f"({constant})" if constant < 0 else str(constant), abs(constant))
        if depth == 0 or kind < 0.35:
            return Whole(*choose(list(scope.whole.items())))
        if kind < 0.5 and narrow:
            dtype = choose(narrow)
            return Whole(f"int({self.typed(scope, dtype, depth - 1)})", 1 << dtype.bits)
        (left, a), (right, b) = (self.whole(scope, depth - 1) for _ in range(2))
        bitwise = 2 * max(a, b) + 1
        forms = {"({} + {})": a + b, "({} - {})": a + b, "({} * {})": a * b, "({} << 12)": a << 12, "(-{})": a}
        forms |= {"({} // ({} | 1))": a, "({} % ({} | 1))": b + 1, "({} // -3)": a, "({} % 16)": 16, "({} >> 1)": a}
        forms |= {"({} & {})": bitwise, "({} ^ {})": bitwise, "({} | {})": bitwise, "(~{})": a + 1, "abs({})": a}
        forms |= dict.fromkeys(["min({}, {})", "max({}, {})", "({} and {})", "({0} if {0} < {1} else {1})"], max(a, b))
        form = choose([form for form, bound in forms.items() if bound < _LIMIT])
        return Whole(form.format(left, right), forms[form])

    def condition(self, scope: Scope, depth: int = 1) -> str:
        """Draw an expression for a bool."""
        choose, kind = self._random.choice, self._random.random()
        if depth and kind < 0.3:
            form = choose(["({} and {})", "({} or {})", "(not {})"])
            return form.format(*(self.condition(scope, depth - 1) for _ in range(2)))
        comparison = choose(["<", "<=", ">", ">=", "==", "!="])
        if kind < 0.5:
            return f"({self.whole(scope, depth).text} % {choose((2, 3, 5))} {comparison} 1)"
        if kind < 0.7:
            return f"({self.whole(scope, depth).text} {comparison} {self.whole(scope, depth).text})"
        if kind < 0.75:
            return f"({' < '.join(self.whole(scope, 0).text for _ in range(3))})"
        dtype = choose(self._dtypes)
        return f"({self.typed(scope, dtype, depth)} {comparison} {self.typed(scope, dtype, depth)})"
