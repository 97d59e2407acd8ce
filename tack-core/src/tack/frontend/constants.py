"""Python objects that a kernel reads from outside. They compile in, and each look-up is recorded."""

from __future__ import annotations

import contextlib
import enum
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tack.frontend.calls import Function, built_in
from tack.frontend.captures import MISSING, Path, Step, follow
from tack.frontend.context import Context
from tack.frontend.definition import Definition, Func
from tack.frontend.intrinsics import Intrinsic
from tack.frontend.promotion import convert
from tack.frontend.scalar_functions import call_intrinsic
from tack.frontend.tensors import per_component
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Value, with_article
from tack.ir import DType, as_dtype

#: Objects that are told apart from one process to the next, so that a cached kernel may depend on comparing them.
_COMPARABLE = (str, DType, np.dtype, type, enum.Enum)
_NUMPY_ALLOCATORS = ("zeros", "ones", "empty", "full", "array", "asarray", "arange", "linspace", "copy")


@dataclass(frozen=True, eq=False)
class Constant(Value):
    """A Python object other than a number, a tuple or a `tack.func`, found at `path`."""

    value: Any
    path: Path | None = None

    def describe(self) -> str:
        """Say what the object is."""
        value = self.value
        if isinstance(value, types.ModuleType):
            return f"the module '{value.__name__}'"
        if isinstance(value, DType | type):
            return f"the type '{getattr(value, '__name__', value)}'"
        if callable(value) and hasattr(value, "__name__"):
            return f"the function '{value.__name__}'"
        return "a string" if isinstance(value, str) else with_article(type(value).__name__)

    @property
    def is_comparable(self) -> bool:
        """Whether a kernel may compare it."""
        return isinstance(self.value, _COMPARABLE)

    def attribute(self, cx: Context, name: str) -> Value:
        """Look an attribute up now."""
        if name == "type" and isinstance(self.value, DType):
            return self
        value = capture(cx, self.value, self.path, Step("attribute", name))
        if isinstance(value, Constant) and value.value is MISSING:
            raise cx.error(f"{self.describe()} has no attribute '{name}'")
        return value

    def call(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        """Lower a call of a built-in function, an intrinsic or a type."""
        if function := built_in(self.value):
            return function.call(cx, arguments, keywords)
        if isinstance(self.value, Intrinsic) and not keywords:
            return call_intrinsic(cx, self.value.code, arguments)
        if dtype := self.dtype:
            if len(arguments) != 1 or keywords:
                raise cx.error(f"a conversion to {dtype} takes one argument")
            return per_component(cx, lambda number: Scalar(convert(cx, number, dtype)), arguments[0])
        raise cx.error(f"a kernel cannot call {self.describe()}", self._hint())

    def _hint(self) -> str | None:
        value = self.value
        if isinstance(value, Definition):
            return "it is a kernel: make the part that both need a @tack.func"
        if getattr(value, "__module__", None) == "numpy" and value.__name__.split("_")[0] in _NUMPY_ALLOCATORS:
            return "a kernel cannot allocate: pass an output argument, or use tack.local_array for scratch"
        if isinstance(value, types.FunctionType | types.MethodType) and not value.__module__.startswith("numpy"):
            return "decorate it with @tack.func"
        return "compute it outside the kernel, and pass the result in" if callable(value) else None

    @property
    def dtype(self) -> DType | None:
        """The scalar type that the object spells, if any."""
        if isinstance(self.value, DType | np.dtype | type):
            with contextlib.suppress(TypeError):
                return as_dtype(self.value)
        return None

    @property
    def form(self) -> object:
        """The object."""
        return (type(self.value), self.value) if self.is_comparable else (id(self.value), self.path)


def capture(cx: Context, holder: Any, path: Path | None, step: Step) -> Value:
    """Take a step from the object at a path, and record what is there. Without a path nothing is recorded."""
    found = follow(holder, step)
    if isinstance(found, types.MethodType) and isinstance(found.__func__, Func) and step.kind == "attribute":
        # Python makes a new bound method at each look-up, so what is recorded is the function in its class.
        function = Constant(holder, path).attribute(cx, "__class__").attribute(cx, step.key)
        if isinstance(function, Function):
            return Function(function.definition, function.path, (Constant(holder, path),))
    if path is not None:
        path = (*path, step)
        cx.captures[path] = found
    return from_python(cx, found, path, step.key)


def from_python(cx: Context, found: Any, path: Path | None, name: object) -> Value:
    """Return the value that a Python object has in a kernel."""
    if isinstance(found, np.number | np.bool_) and (dtype := Constant(found.dtype).dtype):
        return Scalar(cx.const(found.item(), dtype))
    if isinstance(found, bool | int | float):
        return Literal(found if isinstance(found, bool) else int(found) if isinstance(found, int) else float(found))
    if isinstance(found, tuple):
        return Tuple(tuple(_items(cx, found, path, name)), getattr(found, "_fields", ()))
    if isinstance(found, Func):
        return Function(found, path)
    if isinstance(found, list | dict | set) or (hasattr(found, "__dlpack__") and not isinstance(found, type)):
        raise cx.error(
            f"'{name}' is {with_article(type(found).__name__)} from outside the kernel, whose contents could change",
            "make it a tuple, or pass it as an array" if isinstance(found, list) else "pass it as an array argument",
        )
    return NONE if found is None else Constant(found, path)


def _items(cx: Context, items: tuple[Any, ...], path: Path | None, name: object) -> list[Value]:
    # The tuple's own record covers its numbers.
    return [
        from_python(cx, item, None, name)
        if isinstance(item, int | float | np.generic)
        else capture(cx, items, path, Step("item", position))
        for position, item in enumerate(items)
    ]


def dtype_argument(cx: Context, value: Value) -> DType:
    """Return the scalar type that an argument spells. `float` is the kernel's float."""
    if isinstance(value, Constant) and value.dtype:
        return cx.float if value.value is float else value.dtype
    raise cx.error(f"expected a type such as tack.f32, not {value.describe()}")
