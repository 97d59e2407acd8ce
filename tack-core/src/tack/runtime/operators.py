"""`tack.Array`'s operators. Each is a graph of one operation, whose machinery is imported when first used."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tack.runtime.interop import adapter_of


def run_operation(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Apply an operator or a NumPy function on the device of its arrays."""
    from tack.graphs.array_operations import apply

    return apply(function, *operands, **options)


def _is_operand(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_ | list | tuple) or adapter_of(value) is not None


def _binary(function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Any, other: Any, modulus: Any = None) -> Any:
        # Only `pow` passes a modulus, which NumPy's arrays do not take either.
        if modulus is not None or not _is_operand(other):
            return NotImplemented
        return run_operation(function, other, self) if is_reflected else run_operation(function, self, other)

    return method


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda self: run_operation(function, self)


def _three_ways(name: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """Return an operator, its reflection, and its form that works in place."""
    plain = getattr(operator, f"__{name}__")
    return _binary(plain), _binary(plain, is_reflected=True), _binary(getattr(operator, f"__i{name}__"))


class Operators:
    """Python's operators, with NumPy's broadcasting and result types."""

    __slots__ = ()
    # A NumPy scalar on the left leaves the operation to this array. A NumPy array keeps it, and gives one of its own.
    # With `__array_ufunc__`, which a ufunc's `out` would need, `scalar * a` and `np.multiply(scalar, a)` would be one.
    __array_priority__ = -1.0

    __add__, __radd__, __iadd__ = _three_ways("add")
    __sub__, __rsub__, __isub__ = _three_ways("sub")
    __mul__, __rmul__, __imul__ = _three_ways("mul")
    __truediv__, __rtruediv__, __itruediv__ = _three_ways("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_ways("floordiv")
    __mod__, __rmod__, __imod__ = _three_ways("mod")
    __divmod__, __rdivmod__ = _binary(divmod), _binary(divmod, is_reflected=True)
    __pow__, __rpow__, __ipow__ = _three_ways("pow")
    __matmul__, __rmatmul__, __imatmul__ = _three_ways("matmul")
    __lshift__, __rlshift__, __ilshift__ = _three_ways("lshift")
    __rshift__, __rrshift__, __irshift__ = _three_ways("rshift")
    __and__, __rand__, __iand__ = _three_ways("and")
    __or__, __ror__, __ior__ = _three_ways("or")
    __xor__, __rxor__, __ixor__ = _three_ways("xor")
    __lt__, __le__, __gt__, __ge__ = map(_binary, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_binary, (operator.eq, operator.ne))
    __neg__, __pos__ = _unary(operator.neg), _unary(operator.pos)
    __abs__, __invert__ = _unary(operator.abs), _unary(operator.invert)
    __hash__ = object.__hash__
