"""The stand-in for an array. It takes part in NumPy's protocols, and hands each call to an implementation."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tack.graphs.nodes import Access, Block
from tack.graphs.patterns import Pattern, Shape, broadcast
from tack.graphs.tracing.numbers import plain
from tack.graphs.tracing.trace import current_trace, operation, refuse
from tack.ir import DType, as_dtype

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

#: What each of NumPy's functions does to traced arrays. A ufunc's methods are listed by name.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}
#: The methods that are NumPy's functions of the same names.
_METHODS = (
    *("sum", "prod", "mean", "min", "max", "any", "all", "var", "std", "argmin", "argmax", "trace"),
    *("dot", "clip", "round", "ravel", "squeeze", "swapaxes", "diagonal", "repeat", "conj", "conjugate"),
)
_ADVICE = "compute it outside the graph, or in a tack.kernel"
#: NumPy's scalar types have no protocol. Only those that a module or an object gives have stand-ins.
_CONVERT = "convert with x.astype(t), since a type that is computed or renamed, as in a.dtype.type(x), cannot take it"


def implements(*functions: object) -> Callable[[Implementation], Implementation]:
    """Register what some of NumPy's functions do to traced arrays."""

    def register(implementation: Implementation) -> Implementation:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


@operation
def dispatch(function: object, /, *args: Any, **kwargs: Any) -> Any:
    """Do what a NumPy function does, or refuse it."""
    implementation = IMPLEMENTATIONS.get(function)
    if implementation is None:
        raise refuse(f"{_name_of(function)} is not supported in a graph", _ADVICE)
    try:
        return implementation(*args, **kwargs)
    except AttributeError:
        if all(type(each) is Traced or not isinstance(each, Operand) for each in args):
            raise
        raise refuse(f"{_name_of(function)} cannot take what a mask selects", "use np.where") from None
    except TypeError:
        try:
            inspect.signature(implementation).bind(*args, **kwargs)
        except TypeError as error:
            raise refuse(f"{_name_of(function)} does not take these arguments in a graph: {error}") from None
        raise


def _name_of(function: object) -> str:
    if isinstance(function, str):
        return f"a ufunc's method '{function}'"
    return f"{getattr(function, '__module__', 'numpy')}.{getattr(function, '__name__', function)}"


def supported(dtype: Any) -> DType:
    """Return Tack's type for a NumPy dtype, or refuse it."""
    try:
        return as_dtype(np.dtype(dtype))
    except TypeError:
        hint = "convert small integers with astype(np.float32) first" if np.dtype(dtype) == np.float16 else None
        raise refuse(f"this makes an array of {np.dtype(dtype)}, for which Tack has no type", hint) from None


@dataclass(eq=False, slots=True)
class Memory:
    """What an array shares with its views. A temporary moves to a new block when its old value is best kept apart."""

    block: Block


class Operand(NDArrayOperatorsMixin):
    """Data that exists only when the graph runs."""

    is_traced = True
    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if ufunc.signature and method == "__call__":
            return dispatch(ufunc, *inputs, **keywords)  # Such a one, like `matmul`, works on whole axes.
        return dispatch(method, ufunc, *inputs, **keywords)

    def __array_function__(self, function: object, types: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return dispatch(function, *args, **kwargs)

    def __pow__(self, exponent: Any) -> Any:
        # NumPy's operator squares, which for bools gives another type than `power` does.
        is_square = type(plain(exponent)) is int and exponent == 2 and not getattr(self, "is_scalar", False)
        return np.square(self) if is_square else super().__pow__(exponent)

    def __bool__(self) -> NoReturn:
        raise refuse(
            "a graph cannot branch on traced data, whose value is not known until the graph runs",
            "use np.where, np.maximum or a mask, or branch outside the graph",
        )

    def _as_number(self, *ignored: object) -> NoReturn:
        raise refuse(
            "traced data cannot become a Python number, since its value is not known until the graph runs",
            f"use NumPy's functions in place of math's; {_CONVERT}",
        )

    __float__ = __int__ = __index__ = __complex__ = __contains__ = item = tolist = _as_number

    def __round__(self, digits: int | None = None) -> Any:
        return self._as_number() if digits is None else np.round(self, digits)

    def __array__(self, *ignored: object, **keywords: object) -> NoReturn:
        raise refuse(
            "traced data cannot go into a real array, or to a function or a type that needs one",
            f"make arrays with np.zeros, np.empty or their like; {_CONVERT}",
        )

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute '{name}'")
        raise refuse(f"'.{name}' of this array is not supported in a graph", _ADVICE)


class Traced(Operand):
    """An array, or with `is_scalar` a NumPy scalar, which differs from an array with no axes in never changing."""

    __slots__ = ("is_scalar", "is_writable", "memory", "owner", "pattern")

    def __init__(self, memory: Memory, pattern: Pattern, is_scalar: bool = False, is_writable: bool = True) -> None:
        self.memory = memory
        self.pattern = pattern
        self.is_scalar = is_scalar
        self.is_writable = is_writable
        self.owner = current_trace()

    def access(self, shape: Shape | None = None) -> Access:
        """Return its elements as they lie now, repeated if need be to fill a shape."""
        if self.owner is not current_trace():
            raise refuse("this array was traced in another call", "return it from that call's graph")
        is_own = shape is None or shape == self.pattern.shape
        return Access(self.memory.block, self.pattern if is_own else broadcast(self.pattern, shape))

    def viewed(self, pattern: Pattern, is_writable: bool = True) -> Traced:
        """Return other elements of the same memory."""
        source = dispatch(np.copy, self) if self.is_scalar else self
        return Traced(source.memory, pattern, is_writable=is_writable and source.is_writable)

    @property  # type: ignore[misc]  # This is what `isinstance` goes by.
    def __class__(self) -> type:
        return self.dtype.type if self.is_scalar else np.ndarray

    @property
    def element(self) -> DType:
        """Tack's type for its elements."""
        return self.memory.block.dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's type for its elements."""
        return self.memory.block.dtype.numpy_dtype

    @property
    def shape(self) -> Shape:
        """The length of each axis, as plain ints."""
        return self.pattern.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise refuse("a graph cannot assign an array's shape", "use reshape")

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: self.pattern.size)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    real = property(lambda self: self)

    def __repr__(self) -> str:
        return f"<traced array of {self.dtype}, shape {self.shape}>"

    def __format__(self, specification: str = "") -> NoReturn:
        raise refuse("traced data cannot become text", "return it from the graph")

    __str__ = __format__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Traced]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return dispatch(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        dispatch(operator.setitem, self, index, value)

    def __imatmul__(self, other: Any) -> Any:
        return dispatch(np.matmul, self, other, out=(self,))

    def __copy__(self, memo: object = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def copy(self, order: str = "C") -> Any:
        """As NumPy's."""
        return self if self.is_scalar else dispatch(np.copy, self, order)

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        """As NumPy's."""
        return dispatch(np.astype, self, *args, **kwargs)

    def reshape(self, first: Any, /, *others: Any, **kwargs: Any) -> Any:
        """As NumPy's."""
        return dispatch(np.reshape, self, (first, *others) if others else first, **kwargs)

    def transpose(self, first: Any = None, /, *others: Any) -> Any:
        """As NumPy's."""
        return dispatch(np.transpose, self, (first, *others) if others else first)

    def flatten(self, order: str = "C") -> Any:
        """As NumPy's."""
        return dispatch(np.ravel, self, order).copy()

    def fill(self, value: Any) -> None:
        """As NumPy's."""
        if np.ndim(value):
            raise ValueError("setting an array element with a sequence.")
        self[...] = value
