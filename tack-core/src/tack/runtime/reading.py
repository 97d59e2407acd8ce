"""Walks a call's arguments, and gives each a guard. Their numbers, arrays and images are the call's leaves."""

from __future__ import annotations

import enum
import inspect
import types
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.captures import MISSING
from tack.frontend.definition import Func
from tack.frontend.host_tensors import TensorType
from tack.frontend.intrinsics import Intrinsic
from tack.frontend.marks import TypedNumber, is_device_object
from tack.ir import DType, as_dtype, boolean, f64, i64, u64
from tack.ir.signature import SMALL, ScalarArgument
from tack.plugin.image import Image
from tack.runtime.elements import is_tensor
from tack.runtime.guards import (
    ArrayGuard,
    ConstantGuard,
    Guard,
    Identity,
    IgnoredGuard,
    ImageGuard,
    NumberGuard,
    ObjectGuard,
    TensorGuard,
    TupleGuard,
)
from tack.runtime.interop import adapter_of, is_a
from tack.runtime.view import HostView, View

#: The values, in closed ranges, that make a Python int each kind of argument.
INTEGER_RANGES = {
    ScalarArgument(i64, python=True, small=True): ((-SMALL, SMALL),),
    ScalarArgument(i64, python=True): ((SMALL + 1, i64.max), (i64.min, -SMALL - 1)),
    ScalarArgument(u64, python=True): ((i64.max + 1, u64.max),),
}
#: Each path to an object counts, so objects that all refer to each other would otherwise take for ever to read.
MOST_OBJECTS, MOST_NESTED = 1024, 32
#: Numbers and arrays, outside objects. The time to compile grows faster than their count.
MOST_ARGUMENTS = 1024
#: A longer tuple in an object is not read at each call. A kernel that uses it compiles it in.
LONGEST_HELD_TUPLE = 256
#: What reading a number or an array raises if no kernel can take it.
REFUSALS = (TypeError, ValueError, BufferError)

_BOOL, _FLOAT = ScalarArgument(boolean, python=True), ScalarArgument(f64, python=True)
_EQUAL_CONSTANTS = (str, TensorType)
_IDENTICAL_CONSTANTS = (Func, Intrinsic, np.ufunc, types.BuiltinFunctionType, DType, np.dtype, type, types.NoneType)


class Found(NamedTuple):
    """One leaf: a Python number, a view or an image."""

    value: Any
    #: How the user would write it.
    name: str
    #: Whether it is within an object, where it matters only if the kernel uses it.
    is_held: bool
    #: For a number, what a variant knows of it.
    scalar: ScalarArgument | None = None


class Reader:
    """Reads the arguments of one call of a kernel, in order."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._within: list[object] = []
        self._objects = self._arguments = 0
        self.leaves: list[Found] = []

    def complaint(self, name: str, text: object) -> str:
        """Word what is wrong with an argument."""
        return f"argument '{name}' of {self._kernel}(): {text}"

    def read(self, value: Any, name: str) -> Guard:
        """Read an argument or a part of one. What a kernel cannot take is an error, or within an object is ignored."""
        kind = type(value)
        if is_device_object(value):
            return self._object(value, name)
        if isinstance(value, tuple):
            return self._tuple(value, name)
        if _is_constant(value):
            return IgnoredGuard(kind) if self._within and isinstance(value, str) else _constant(value)
        self._arguments += not self._within
        if self._arguments > MOST_ARGUMENTS:
            limit = f"a call takes at most {MOST_ARGUMENTS} numbers and arrays, those in tuples included"
            raise ValueError(self.complaint(name, f"{limit}; put many numbers in an array"))
        try:
            guard = self._leaf(value, name)
        except REFUSALS as error:
            if self._within:
                return IgnoredGuard(kind, refused=True)
            raise (TypeError if isinstance(error, TypeError) else ValueError)(self.complaint(name, error)) from None
        if guard is None and not self._within:
            raise TypeError(self.complaint(name, f"a kernel cannot take {kind.__name__!r} values; {_advice(value)}"))
        return guard or IgnoredGuard(kind)

    def _tuple(self, items: tuple[Any, ...], name: str) -> Guard:
        if self._within and len(items) > LONGEST_HELD_TUPLE:
            return IgnoredGuard(type(items), is_long=True)
        first, guards = len(self.leaves), []
        for position, item in enumerate(items):
            guard = self.read(item, f"{name}[{position}]")
            if isinstance(guard, IgnoredGuard):
                del self.leaves[first:]
                return IgnoredGuard(type(items), item=(position, guard))
            guards.append(guard)
        return TupleGuard(type(items), tuple(guards))

    def _object(self, instance: Any, name: str) -> Guard:
        kind = type(instance)
        for depth, outer in enumerate(self._within):
            if outer is instance:
                return IgnoredGuard(kind, ancestor=depth)
        self._objects += 1
        if self._objects > MOST_OBJECTS or len(self._within) == MOST_NESTED:
            limits = f"a call takes at most {MOST_OBJECTS} objects, nested {MOST_NESTED} deep"
            raise ValueError(self.complaint(name, f"{limits}; keep those that kernels do not use in a list"))
        self._within.append(instance)
        stored = getattr(instance, "__dict__", None)
        entries = None if stored is None else self._attributes(kind, stored.copy(), name)
        slots = self._attributes(kind, {slot: getattr(instance, slot, MISSING) for slot in _slots(kind)}, name)
        self._within.pop()
        return ObjectGuard(kind, entries, slots)

    def _attributes(self, owner: type, values: dict[str, Any], name: str) -> dict[str, Guard]:
        # In order of name, so that instances that were filled in different orders share their variants.
        return {key: self._attribute(values[key], f"{name}.{key}", _member(owner, key)) for key in sorted(values)}

    def _attribute(self, value: Any, name: str, member: object) -> Guard:
        """Read an instance's attribute. `member` is what its class has under the same name."""
        if isinstance(member, property):
            return IgnoredGuard(type(value))
        if isinstance(member, Func):
            # Kernels look methods up in the class, so nothing that they capture would show that this hides one.
            return _constant(value)
        return IgnoredGuard(type(value)) if _is_constant(value) else self.read(value, name)

    def _leaf(self, value: Any, name: str) -> Guard | None:
        kind = type(value)
        if isinstance(value, int | float | np.generic):
            self._add_number(value, name, scalar_argument(value))
            return NumberGuard(kind)
        if is_tensor(value):
            dtype, shape, components = value.compiled_form
            for component in components:
                self._add_number(component, name, ScalarArgument(dtype) if dtype else scalar_argument(component))
            return TensorGuard(kind, value.dtype, shape, value.is_typed)
        if isinstance(value, Image):
            self.leaves.append(Found(value, name, bool(self._within)))
            return ImageGuard(kind, value.device)
        adapter = adapter_of(value)
        if adapter is None:
            return None
        adapted = adapter(value)
        view = adapted if isinstance(adapted, View) else HostView(adapted)
        self.leaves.append(Found(view, name, bool(self._within)))
        return ArrayGuard(kind, adapter, view.device, view.device is not None and view.peer is not None)

    def _add_number(self, number: Any, name: str, scalar: ScalarArgument) -> None:
        self.leaves.append(Found(python_type(scalar.dtype)(number), name, bool(self._within), scalar))


def is_refused(value: object) -> bool:
    """Tell whether a number or an array is one that no kernel can take."""
    try:
        Reader("").read(value, "")
    except REFUSALS:
        return True
    return False


def python_type(dtype: DType) -> type:
    """Return the type of Python number that holds a scalar type's values."""
    return bool if dtype.is_bool else float if dtype.is_float else int


def scalar_argument(value: Any) -> ScalarArgument:
    """Return what a variant knows of a number."""
    if isinstance(value, np.generic):
        return ScalarArgument(as_dtype(value.dtype))
    if isinstance(value, TypedNumber):
        return ScalarArgument(value.scalar)
    if isinstance(value, bool | float):
        return _BOOL if isinstance(value, bool) else _FLOAT
    for argument, ranges in INTEGER_RANGES.items():
        for low, high in ranges:
            if low <= value <= high:
                return argument
    raise ValueError("the integer does not fit 64 bits")


def _is_constant(value: object) -> bool:
    if isinstance(value, enum.Enum):
        return not isinstance(value, int | float)
    return isinstance(value, (_EQUAL_CONSTANTS, _IDENTICAL_CONSTANTS))


def _constant(value: object) -> ConstantGuard:
    return ConstantGuard(type(value), value if type(value) in _EQUAL_CONSTANTS else Identity(value))


def _member(kind: type, name: str) -> object:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def _slots(kind: type) -> list[str]:
    """Return the names of an instance's attributes that lie outside its `__dict__`."""
    declaring = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
    names = [name for members in declaring for name in members if inspect.ismemberdescriptor(_member(kind, name))]
    return [*names, *(getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ())]


def _advice(value: object) -> str:
    if isinstance(value, list):
        return "make it an array with np.array(), or a tuple"
    if isinstance(value, types.FunctionType):
        return "decorate it with @tack.func"
    if isinstance(value, types.MethodType):
        return "pass its object, and call the method in the kernel"
    if isinstance(value, bytes | bytearray | memoryview) or is_a(value, "array", "array"):
        return "view it with np.asarray() or np.frombuffer()"
    if is_a(value, "dask.array", "Array"):
        return "call the kernel in map_blocks(), or run it with tack.tasks"
    if hasattr(type(value), "__array__"):
        return "pass np.asarray() of it"
    if hasattr(value, "__dict__") and not callable(value):
        return "decorate its class with @tack.device_class"
    return "it takes arrays, numbers, vectors, tuples, types, @tack.funcs and objects of a @tack.device_class"
