"""Takes in whatever a traced function reads from outside, and guards it, so that no later change goes unseen."""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import numbers
import os
import sys
import types
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tack.frontend.definition import Func
from tack.frontend.intrinsics import Intrinsic
from tack.graphs.nodes import Site
from tack.graphs.tracing.calls import call_func
from tack.graphs.tracing.inputs import Inputs
from tack.graphs.tracing.numbers import Number, may_vary, require_same
from tack.graphs.tracing.snapshots import Snapshot
from tack.graphs.tracing.stand_ins import Globals, StandIn, from_library, is_library, real_of, refusing
from tack.graphs.tracing.trace import Trace, refuse
from tack.ir import DType
from tack.runtime.fingerprints import is_same
from tack.runtime.interop import adapter_of
from tack.runtime.kernel import Kernel

_PLAIN = (int, float, str, bytes, np.generic)
_COMPARED_BY_VALUE = (numbers.Number, range, slice, frozenset, set, np.dtype)
_SINGULAR = (types.NoneType, types.EllipsisType, enum.Enum, DType, np.finfo, np.iinfo)
#: A longer sequence of numbers is guarded as a whole.
_LONG_SEQUENCE = 32
_ARRAY_PROTOCOLS = ("__array__", "__array_ufunc__", "__array_function__")
_STORES = ("STORE_GLOBAL", "STORE_DEREF")


class Surroundings:
    """What one trace has taken in.

    `history` has the number that earlier traces found under each label. One that has changed since gets a `Number`.
    """

    def __init__(self, trace: Trace, inputs: Inputs, history: dict[str, Any]) -> None:
        self.inputs = inputs
        self.has_varying_numbers = False
        self._guards, self._history = trace.guards, history
        #: For each object that has been met, by its id: the object, what the guards call it, and its stand-in.
        self._met: dict[int, tuple[Any, str, Any]] = {}
        self._globals: dict[int, Globals] = {}
        #: The classes and callables whose code has run with no stand-ins.
        self._unwatched: dict[int, Any] = {}
        self._codes: list[types.CodeType] = []
        #: For each outer list, dict and variable, its label, and whether the function has left it as it was.
        self._watched: list[tuple[str, Callable[[], bool]]] = []

    def adopt(self, value: Any, expression: str, label: str) -> Any:
        """Return what the function gets for a value that an expression reads at each call."""
        guards = self._guards
        name = expression if expression.isidentifier() else guards.read(expression)
        if issubclass(type(value), _PLAIN):
            return self._plain(value, name, label)
        if isinstance(value, _COMPARED_BY_VALUE):
            kept = value.copy() if type(value) is set else value
            guards.require(f"type({name}) is {guards.constant(type(value))} and {name} == {guards.constant(kept)}")
            return frozenset(value) if type(value) is set else value
        if isinstance(value, _SINGULAR):
            return self._identical(value, name)
        if isinstance(value, tuple):
            items = self._items(value, name, label)
            return tuple(items) if type(value) is tuple else tuple.__new__(type(value), items)
        if id(value) in self._met:
            guards.require(f"{name} is {self._met[id(value)][1]}")
        else:
            self._met[id(value)] = value, name, self._object(value, name, label)
        return self._met[id(value)][2]

    def _plain(self, value: Any, name: str, label: str) -> Any:
        if may_vary(value) and not is_same(self._history.setdefault(label, value), value):
            self._history[label], self.has_varying_numbers = Number, True  # It differs from any number.
            return Number(name, value)
        require_same(name, value)
        return value

    def _identical(self, value: Any, name: str) -> Any:
        if name != self._guards.constant(value):
            self._guards.require(f"{name} is {self._guards.constant(value)}")
        return value

    def _object(self, value: Any, name: str, label: str) -> Any:
        if not isinstance(value, type | types.ModuleType) and (adapter := adapter_of(value)):
            return self.inputs.add(value, adapter, name, label)
        if type(value) in (list, dict, OrderedDict):
            return self._container(value, name, label)
        if isinstance(value, types.ModuleType):
            self._identical(value, name)
            return from_library(value) if is_library(value.__name__) else self._stand_in(value, name, label)
        if value is os.environ:
            return from_library(value)
        if not callable(value) and any(hasattr(type(value), protocol) for protocol in _ARRAY_PROTOCOLS):
            raise TypeError(
                f"'{label}' is a {type(value).__name__!r}, which a graph cannot take; pass np.asarray() of it"
            )
        if callable(value) and (adopted := self._callable(value, name, label)) is not None:
            return adopted
        self._guards.require(f"type({name}) is {self._guards.constant(type(value))}")
        return self._stand_in(value, name, label)

    def _items(self, sequence: Any, name: str, label: str) -> list[Any]:
        guards = self._guards
        guards.require(f"type({name}) is {guards.constant(type(sequence))} and len({name}) == {len(sequence)}")
        if len(sequence) > _LONG_SEQUENCE and all(isinstance(item, _PLAIN) for item in sequence):
            require_same(guards.read(f"tuple({name})"), tuple(sequence))
            return list(sequence)
        return [self.adopt(item, f"{name}[{place}]", f"{label}[{place}]") for place, item in enumerate(sequence)]

    def _container(self, value: Any, name: str, label: str) -> Any:
        guards, copy = self._guards, type(value)()
        self._met[id(value)] = value, name, copy  # It may hold itself.
        if type(value) is list:
            copy += self._items(value, name, label)
        else:
            guards.require(
                f"type({name}) is {guards.constant(type(value))} and [*{name}] == {guards.constant([*value])}"
            )
            for key, item in value.items():
                copy[key] = self.adopt(item, f"{name}[{guards.constant(key)}]", f"{label}[{key!r}]")
        before = copy.copy()
        self._watched.append((label, lambda: _identities(copy) == _identities(before)))
        return copy

    def _stand_in(self, value: Any, name: str, label: str, call: Callable[..., Any] | None = None) -> StandIn:
        def read(attribute: str) -> Any:
            if not hasattr(value, attribute):
                self._guards.require(f"not hasattr({name}, {attribute!r})")
            return self.adopt(getattr(value, attribute), f"getattr({name}, {attribute!r})", f"{label}.{attribute}")

        return StandIn(value, read, call)

    def _callable(self, value: Any, name: str, label: str) -> Any:
        """Return what stands for a function or a class, or None for an object that merely can be called."""
        if isinstance(value, types.MethodType | functools.partial):
            self._guards.require(f"type({name}) is {self._guards.constant(type(value))}")
            fields = ("__func__", "__self__") if type(value) is types.MethodType else ("func", "args", "keywords")
            parts = [self.adopt(getattr(value, field), f"{name}.{field}", f"{label}.{field}") for field in fields]
            return types.MethodType(*parts) if len(parts) == 2 else functools.partial(parts[0], *parts[1], **parts[2])
        if _is_users_function(value) or _wraps_users_function(value):
            return self._function(value, name)
        if not is_library(type(value).__module__) and not isinstance(value, type):
            return None
        if isinstance(value, Kernel):
            return refusing(f"the kernel '{value.__name__}'", "call it outside the graph, or make it a tack.func")
        # A built-in method is made anew each time that it is read.
        comparison = "==" if isinstance(value, types.BuiltinFunctionType) else "is"
        self._guards.require(f"{name} {comparison} {self._guards.constant(value)}")
        if isinstance(value, type):
            return self._class(value, name, label)
        if not hasattr(value, "py_func"):
            if not _is_stateless(value):
                self._unwatched[id(value)] = value
            return from_library(value)
        inlined = self.adopt(value.py_func, self._guards.constant(value.py_func), label)
        return functools.partial(call_func, value, inlined) if isinstance(value, Func) else inlined

    def _class(self, value: type, name: str, label: str) -> Any:
        if is_library(value.__module__) or issubclass(value, BaseException | enum.Enum):
            return from_library(value)

        def make(*args: Any, **kwargs: Any) -> Any:
            self._unwatched[id(value)] = value
            return value(*args, **kwargs)

        return self._stand_in(value, name, label, make)

    def _function(self, function: types.FunctionType, name: str) -> types.FunctionType:
        """Return the same code, with stand-ins for its globals, closure and defaults."""
        code, guards, label = function.__code__, self._guards, function.__qualname__
        if name != guards.constant(function):
            # A lambda that is written anew for each call is as good as the last one.
            same_globals = f"{name}.__globals__ is {guards.constant(function.__globals__)}"
            guards.require(f"{name}.__code__ is {guards.constant(code)} and {same_globals}")
            guards.require(f"type({name}) is {guards.constant(types.FunctionType)}")
        cells = tuple(types.CellType() for _ in code.co_freevars)
        is_own = _is_users_function(function)
        names = self._globals_for(function.__globals__) if is_own else function.__globals__
        rebuilt = types.FunctionType(code, names, function.__name__, None, cells)
        self._met[id(function)] = function, name, rebuilt  # It may be in its own closure.
        self._codes.append(code)
        for place, (variable, cell) in enumerate(zip(code.co_freevars, function.__closure__ or (), strict=True)):
            if is_own or _is_wrapped(cell):
                self._fill(cells[place], cell, f"{name}.__closure__[{place}].cell_contents", variable)
            elif cell != types.CellType():
                cells[place].cell_contents = cell.cell_contents
        for field in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, field):
                setattr(rebuilt, field, self.adopt(defaults, f"{name}.{field}", f"{label}.{field}"))
        return rebuilt

    def _fill(self, cell: types.CellType, real: types.CellType, expression: str, variable: str) -> None:
        if real == types.CellType():
            return
        # `super()` needs the very class.
        given = real.cell_contents if variable == "__class__" else self.adopt(real.cell_contents, expression, variable)
        cell.cell_contents = given
        self._watched.append((variable, lambda: cell.cell_contents is given))

    def _globals_for(self, real: dict[str, Any]) -> Globals:
        def read(name: str) -> Any:
            holder = self._guards.constant(real)
            if name in real:
                return self.adopt(real[name], f"{holder}[{name!r}]", name)
            built_in = vars(builtins)[name]
            self._guards.require(f"{name!r} not in {holder}")
            return self._type() if built_in is type else self._super if built_in is super else from_library(built_in)

        if id(real) not in self._globals:
            self._globals[id(real)] = Globals(real, read, self._import)
        return self._globals[id(real)]

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        module = builtins.__import__(*args, **kwargs)
        return self.adopt(module, self._guards.constant(module), module.__name__)

    def _type(self) -> StandIn:
        """Return a `type` that sees through stand-ins."""

        def type_of(value: Any) -> Any:
            return self.adopt(value.__class__, self._guards.constant(value.__class__), value.__class__.__name__)

        return StandIn(type, functools.partial(getattr, type), type_of)

    def _super(self, *args: Any) -> Any:
        """Do as `super` does, but give a parent's methods their stand-ins too."""
        frame = sys._getframe(1)
        owner, instance = map(
            real_of, args or (frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
        )
        parent = super(owner, instance)
        if id(instance) not in self._met:
            return parent
        name = self._guards.read(f"super({self._guards.constant(owner)}, {self._met[id(instance)][1]})")
        return self._stand_in(parent, name, "super()")

    def forget(self) -> None:
        """Let go of what was taken in. Stand-ins refer to each other, so the arrays would wait for the collector."""
        self._met.clear()
        self.inputs.found.clear()

    def require_unchanged(self) -> None:
        """Refuse a function that has assigned an outer variable, or changed an outer list or dict. Guard the rest."""
        for root in self._unwatched.values():
            self._guards.require(self._guards.call(Snapshot(root).holds))
        for label in self._changed():
            raise refuse(
                f"a graph cannot change the outer '{label}', since its Python code runs only while it is traced",
                "return the new value, or assign to an array's elements",
                self._assignment_of(label),
            )

    def _changed(self) -> Iterator[str]:
        yield from (label for label, is_unchanged in self._watched if not is_unchanged())
        for held in self._globals.values():
            changed = (name for name, value in held.items() if held.given.get(name, held) is not value)
            yield from (name for name in changed if name != "__warningregistry__")

    def _assignment_of(self, label: str) -> Site:
        """Return where a name is assigned or else read, or failing that where the function starts."""
        found = [(code, each) for code in self._codes for each in dis.get_instructions(code) if each.argval == label]
        found.sort(key=lambda pair: pair[1].opname not in _STORES)
        return tuple((code, each.offset) for code, each in found[:1]) or tuple((code, 0) for code in self._codes[:1])


def _is_users_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and not is_library(value.__globals__.get("__name__"))


def _is_wrapped(cell: types.CellType) -> bool:
    return cell != types.CellType() and _is_users_function(cell.cell_contents)


def _wraps_users_function(value: Any) -> bool:
    """Tell whether a function is a library's decorator, such as `np.errstate`, that simply calls the user's."""
    return isinstance(value, types.FunctionType) and any(map(_is_wrapped, value.__closure__ or ()))


def _is_stateless(value: Any) -> bool:
    """Tell whether a library's callable is one of its own functions, and not an object that a program has made."""
    if isinstance(value, types.FunctionType):
        return not value.__closure__
    return isinstance(value, types.BuiltinFunctionType | np.ufunc | Intrinsic | type(np.sum))


def _identities(container: Any) -> list[int]:
    return list(map(id, container if type(container) is list else [*container, *container.values()]))
