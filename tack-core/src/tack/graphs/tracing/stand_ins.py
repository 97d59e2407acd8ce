"""What a traced function sees in place of its globals, and of the modules, classes and objects in them.

NumPy has no protocol for `np.zeros`, and Python none for reading a name, so both are caught here. Nothing real is
patched: other threads, and the function itself when Python calls it, see what they always did.
"""

from __future__ import annotations

import builtins
import dis
import functools
import os
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tack.frontend.intrinsics import Intrinsic
from tack.graphs.tracing.arrays import dispatch
from tack.graphs.tracing.calls import call_on_elements
from tack.graphs.tracing.creation import substitute_for
from tack.graphs.tracing.operands import as_array, is_traced
from tack.graphs.tracing.trace import is_users, refuse
from tack.ir import DType

#: These, like Python's own modules, are taken never to change, so nothing that is read from them is guarded.
_LIBRARIES = ("numpy", "scipy", "tack")
#: What these give differs from call to call, so it cannot be part of a trace.
_RESTLESS = (
    *("random", "_random", "numpy.random", "secrets", "uuid", "time", "datetime"),
    *("os", "posix", "io", "_io", "pathlib", "glob", "shutil", "socket", "subprocess", "tempfile", "importlib"),
)
_RESTLESS_FUNCTIONS = (
    print,
    input,
    open,
    np.load,
    np.loadtxt,
    np.genfromtxt,
    np.fromfile,
    np.memmap,
    np.save,
    np.savetxt,
)
_PASS_IT_IN = "do that outside, and pass in what it gives"
_FORWARDED = (
    *("call", "getitem", "setitem", "len", "iter", "next", "contains", "float", "int", "index", "neg", "abs"),
    *("lt", "le", "gt", "ge", "enter", "exit", "str", "format"),
    *(f"{side}{name}" for name in ("add", "sub", "mul", "truediv", "matmul", "pow") for side in ("", "r")),
)


def is_library(module: str | None) -> bool:
    """Tell whether a module, by its name, is Python's own, NumPy, SciPy or Tack."""
    package = (module or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # A program's own `wave.py` hides Python's.
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (file.endswith(".py") and is_users(file))


def refusing(what: str, hint: str) -> Callable[..., NoReturn]:
    """Return a function that refuses to be called."""

    def refuse_call(*args: Any, **kwargs: Any) -> NoReturn:
        raise refuse(f"a graph cannot call {what}", hint)

    return refuse_call


def from_library(value: Any) -> Any:
    """Return what stands for a library's module, function, type or constant. Most stand for themselves."""
    if isinstance(value, types.ModuleType):
        return StandIn(value, lambda name: from_library(getattr(value, name)))
    if value is os.environ or type(value) in (list, dict, set):
        raise refuse("a graph cannot read a library's state, since it would do so only while tracing", _PASS_IT_IN)
    if not callable(value):
        return value
    if _is_restless(value):
        name = getattr(value, "__qualname__", value.__name__)
        refused = refusing(f"'{name}', since it would run only while tracing", _PASS_IT_IN)
        return StandIn(value, lambda name: refused, refused) if isinstance(value, type) else refused
    if isinstance(value, Intrinsic):
        return lambda *operands: call_on_elements(value, *operands) if is_traced(operands) else value(*operands)
    return _NDARRAY if value is np.ndarray else substitute_for(value) or value


def _is_restless(function: Any) -> bool:
    if any(function is each for each in _RESTLESS_FUNCTIONS):
        return True
    owner = None if isinstance(function, type) else getattr(function, "__self__", None)
    if not (owner is None or isinstance(owner, types.ModuleType | np.ufunc | type)):
        return True  # It is a method that could read, or change, an object's hidden state.
    module = f"{getattr(function, '__module__', None)}."
    return hasattr(function, "__name__") and any(module.startswith(f"{name}.") for name in _RESTLESS)


class StandIn:
    """Stands for a module, a class or an object. `read` gives an attribute, and `call`, if given, takes calls."""

    def __init__(self, real: Any, read: Callable[[str], Any], call: Callable[..., Any] | None = None) -> None:
        attributes = {"__class__": type(real)} | ({"__call__": call} if call else {})
        object.__setattr__(self, "state", (real, read, attributes))

    def __getattribute__(self, name: str) -> Any:
        real, read, attributes = _state(self)
        if name not in attributes:
            if name.startswith("__array") and hasattr(type(real), name):
                raise refuse(f"a graph cannot take a '{type(real).__name__}' for an array", "pass np.asarray() of it")
            attributes[name] = read(name)
        found = attributes[name]
        is_number_type = type(found) is DType or (type(found) is type and issubclass(found, np.number | np.bool_))
        # A type must stay itself to serve as a dtype. Only where it is called on the spot does it learn about tracing.
        return functools.partial(_convert, found) if is_number_type and _is_called(sys._getframe(1)) else found

    def __setattr__(self, name: str, value: Any) -> None:
        # `self.x += 1` on an array ends by assigning the array that was there.
        if _state(self)[2].get(name, self) is not value:
            raise refuse(
                f"a graph cannot assign '{name}' of an outer object", "assign to its elements, as in a[...] = b"
            )

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, _state(self)[0])

    def __or__(self, other: Any) -> Any:
        return real_of(self) | real_of(other) if isinstance(real_of(self), type) else self.__or__(other)

    def __ror__(self, other: Any) -> Any:
        return real_of(other) | real_of(self) if isinstance(real_of(self), type) else self.__ror__(other)

    def __bool__(self) -> bool:
        kind = type(real_of(self))
        return bool(self.__bool__() if hasattr(kind, "__bool__") else not hasattr(kind, "__len__") or self.__len__())

    def __eq__(self, other: object) -> Any:
        real = _state(self)[0]
        return real is real_of(other) if _is_inherited(real, "__eq__") else self.__eq__(other)

    def __hash__(self) -> int:
        real = _state(self)[0]
        return hash(real) if _is_inherited(real, "__hash__") else self.__hash__()

    def __repr__(self) -> str:
        return f"<stand-in for {_state(self)[0]!r}>"


def _convert(kind: Any, *args: Any) -> Any:
    if not is_traced(args):
        return kind(*args)
    return call_on_elements(kind, *args) if isinstance(kind, DType) else as_array(*args).astype(kind)[()]


def _is_called(frame: types.FrameType) -> bool:
    """Tell whether the expression that a frame is evaluating is what a call starts with."""
    return frame.f_lasti // 2 in _starts_of_calls(frame.f_code)


@functools.lru_cache(maxsize=64)
def _starts_of_calls(code: types.CodeType) -> frozenset[int]:
    starts = [(line, column) for line, _, column, _ in code.co_positions()]
    calls = {starts[each.offset // 2] for each in dis.get_instructions(code) if each.opname.startswith("CALL")}
    return frozenset(unit for unit, start in enumerate(starts) if start in calls and start[1] is not None)


def _is_inherited(real: object, method: str) -> bool:
    return getattr(type(real), method) is getattr(object, method)


def _state(stand_in: StandIn) -> tuple[Any, Callable[[str], Any], dict[str, Any]]:
    state: tuple[Any, Callable[[str], Any], dict[str, Any]] = object.__getattribute__(stand_in, "state")
    return state


def real_of(value: Any) -> Any:
    """Return what a stand-in stands for. Anything else is returned as it is."""
    return _state(value)[0] if type(value) is StandIn else value


def _forward(name: str) -> None:
    def method(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        real = real_of(self)
        if hasattr(type(real), name):
            return getattr(self, name)(*args, **kwargs)
        if name.strip("_").removeprefix("r") in ("add", "sub", "mul", "truediv", "matmul", "pow"):
            return NotImplemented
        raise TypeError(f"'{type(real).__name__}' object has no '{name}'")

    setattr(StandIn, name, method)


for _name in _FORWARDED:
    _forward(f"__{_name}__")

#: Calling the class makes an empty array.
_NDARRAY = StandIn(np.ndarray, functools.partial(getattr, np.ndarray), functools.partial(dispatch, np.ndarray))


class Globals(dict[str, Any]):
    """A module's globals, each of which `read` gives when it is first wanted."""

    def __init__(self, real: dict[str, Any], read: Callable[[str], Any], import_module: Callable[..., Any]) -> None:
        super().__init__(__name__=real.get("__name__"), __builtins__={**vars(builtins), "__import__": import_module})
        self._read = read
        #: What the function was given. Whatever else it holds in the end, the function has assigned.
        self.given = dict(self)

    def __missing__(self, name: str) -> Any:
        self[name] = self.given[name] = value = self._read(name)
        return value
