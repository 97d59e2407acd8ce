"""Python objects that a kernel reads from outside. They compile in, and each look-up is recorded."""

from __future__ import annotations

import contextlib
import enum
import inspect
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tack.frontend.calls import Function, built_in
from tack.frontend.captures import MISSING, Path, Step, follow
from tack.frontend.context import Context
from tack.frontend.definition import Definition, Func
from tack.frontend.host_tensors import HostTensor, TensorType
from tack.frontend.intrinsics import Intrinsic
from tack.frontend.marks import TypedNumber
from tack.frontend.promotion import convert
from tack.frontend.scalar_functions import call_intrinsic
from tack.frontend.tensors import from_components, per_component
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Value, with_article
from tack.ir import CompileError, DType, as_dtype

#: Objects that are told apart from one process to the next, so that a cached kernel may depend on comparing them.
_COMPARABLE = (str, DType, TensorType, np.dtype, type, enum.Enum)
_NUMPY_ALLOCATORS = ("zeros", "ones", "empty", "full", "asarray", "linspace", "copy")


@dataclass(frozen=True, eq=False)
class Constant(Value):
    """A Python object other than a number, a tuple or a `tack.func`, found at `path`."""

    value: Any
    path: Path | None = None
    #: For an argument of a device class, the attributes that are read at each call.
    fields: Mapping[str, Value] = field(default_factory=dict)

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
        """Give a field, inline a property that is a `tack.func`, or look the attribute up now."""
        if name in self.fields:
            return self.fields[name]
        if name == "type" and isinstance(self.value, DType):
            return self
        if member := self._member(cx, name):
            return member
        value = capture(cx, self.value, self.path, Step("attribute", name))
        if isinstance(value, Constant) and value.value is MISSING:
            raise cx.error(f"{self.describe()} has no attribute '{name}'")
        return value

    def _member(self, cx: Context, name: str) -> Value | None:
        """Give a method or a property that is a `tack.func`.

        Python makes a new bound method at each look-up, so what is recorded is the function in its class.
        """
        if isinstance(self.value, type) or name in getattr(self.value, "__dict__", ()):
            return None
        member = inspect.getattr_static(type(self.value), name, None)
        if isinstance(member, Func):
            if self.path and not self.fields:  # An attribute of the object itself may come to hide the method.
                cx.captures[(*self.path, Step("attribute", name), Step("attribute", "__func__"))] = member
            return self.attribute(cx, "__class__").attribute(cx, name).with_parts([self])
        if isinstance(member, property) and isinstance(member.fget, Func):
            return self.attribute(cx, "__class__").attribute(cx, name).attribute(cx, "fget").call(cx, [self], {})
        return None

    def _special(self, cx: Context, name: str) -> Value | None:
        """Give a method such as `__getitem__`, if the object's class has it."""
        if not isinstance(getattr(type(self.value), name, None), types.FunctionType | Func):
            return None
        if member := self._member(cx, name):
            return member
        raise cx.error(f"a kernel cannot call '{name}' of {self.describe()}", "decorate it with @tack.func")

    def item(self, cx: Context, index: Value) -> Value:
        """Call `__getitem__`."""
        special = self._special(cx, "__getitem__")
        return special.call(cx, [index], {}) if special else super().item(cx, index)

    def with_item(self, cx: Context, index: Value, value: Value) -> None:
        """Call `__setitem__`."""
        special = self._special(cx, "__setitem__")
        special.call(cx, [index, value], {}) if special else super().with_item(cx, index, value)

    def length(self, cx: Context) -> Value:
        """Call `__len__`."""
        special = self._special(cx, "__len__")
        return special.call(cx, [], {}) if special else super().length(cx)

    def call(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        """Lower a call of a built-in function, an intrinsic, a type, or an object with `__call__`."""
        value = self.value
        if function := built_in(value) or self._member(cx, "__call__"):
            return function.call(cx, arguments, keywords)
        if isinstance(value, Intrinsic) and not keywords:
            return call_intrinsic(cx, value.code, arguments)
        if isinstance(value, TensorType) and (constructor := built_in(TensorType.__call__)):
            return constructor.call(cx, [self, *arguments], keywords)
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self._named_tuple(cx, arguments, keywords)
        if dtype := self.dtype:
            if len(arguments) != 1 or keywords:
                raise cx.error(f"a conversion to {dtype} takes one argument")
            return per_component(cx, lambda number: Scalar(convert(cx, number, dtype)), arguments[0])
        raise cx.error(f"a kernel cannot call {self.describe()}", self._hint())

    def _named_tuple(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        self.attribute(cx, "_fields")
        given = dict(zip(self.value._fields, arguments, strict=False)) | dict(keywords)
        if len(given) != len(arguments) + len(keywords) or set(given) != set(self.value._fields):
            raise cx.error(f"in a kernel, {self.describe()} takes each of {', '.join(self.value._fields)} once")
        return Tuple(tuple(given[name] for name in self.value._fields), self.value._fields)

    def _hint(self) -> str | None:
        value = self.value
        if isinstance(value, Definition):
            return "it is a kernel: make the part that both need a @tack.func"
        if isinstance(value, types.MethodType) and isinstance(value.__func__, Func):
            return "it is a bound method: call it on its object"
        if value is np.array or value is np.arange:
            return "a kernel cannot allocate: " + ("use range" if value is np.arange else "make a vector, as in [x, y]")
        if getattr(value, "__module__", None) == "numpy" and value.__name__.split("_")[0] in _NUMPY_ALLOCATORS:
            return "a kernel cannot allocate: pass an output argument, or use tack.local_array for scratch"
        if isinstance(value, types.FunctionType | types.MethodType) and not str(value.__module__).startswith("numpy"):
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
    def subject(self) -> object:
        """The object."""
        return id(self.value)

    @property
    def form(self) -> object:
        """The object."""
        return (type(self.value), self.value) if self.is_comparable else (id(self.value), self.path)


def capture(cx: Context, holder: Any, path: Path | None, step: Step) -> Value:
    """Take a step from the object at a path, and record what is there. Without a path nothing is recorded."""
    found = follow(holder, step)
    if path is not None:
        path = (*path, step)
        cx.captures[path] = found
    return from_python(cx, found, path, step.key)


def from_python(cx: Context, found: Any, path: Path | None, name: object) -> Value:
    """Return the value that a Python object has in a kernel."""
    if isinstance(found, HostTensor):
        return _tensor(cx, found, path)
    if isinstance(found, TypedNumber):
        return Scalar(cx.const(found, found.scalar))
    if isinstance(found, np.number | np.bool_) and (dtype := Constant(found.dtype).dtype):
        return Scalar(cx.const(found.item(), dtype))
    if isinstance(found, bool | int | float):
        return Literal(found if isinstance(found, bool) else int(found) if isinstance(found, int) else float(found))
    if isinstance(found, tuple):
        return Tuple(tuple(_items(cx, found, path, name)), getattr(found, "_fields", ()))
    if isinstance(found, Func):
        return Function(found, path)
    if isinstance(found, list | dict | set) or (hasattr(found, "__dlpack__") and not isinstance(found, type)):
        raise _changeable(cx, found, path, name)
    return NONE if found is None else Constant(found, path)


def _changeable(cx: Context, found: Any, path: Path | None, name: object) -> CompileError:
    if isinstance(found, list):
        hint = "make it a tuple"
    elif path and path[0].kind == "argument":
        hint = "a device class passes arrays of Tack's types, alone or in tuples"
    else:
        hint = "pass it as an array argument or in a device class; a small table may be a tuple or a tack.constant"
    kind = with_article(type(found).__name__)
    return cx.error(f"'{name}' is {kind} from outside the kernel, whose contents could change", hint)


def _tensor(cx: Context, tensor: HostTensor, path: Path | None) -> Value:
    # Its components can be assigned to, so it is they that are recorded.
    dtype, shape, numbers = form = tensor.compiled_form
    if path is not None:
        cx.captures[(*path, Step("attribute", "compiled_form"))] = form
    return from_components(shape, [Scalar(cx.const(number, dtype)) if dtype else Literal(number) for number in numbers])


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
