"""Writes the warm check: a Python function that recognizes a call by its guards, and launches the variant.

For `saxpy(a, x, y)` on a GPU's arrays it is, with its names made readable:

    def saxpy(a, x, y):
        if (
            type(a) is float and type(x) is Array and (u := view(x)).device is gpu and u.argument is facts and ...
            and (v.end <= u.start or u.end <= v.start) and "range" not in module_globals and ...
        ):
            p0, p1, p2, p3, p4 = a, u.pointer, u.layout.shape[0], v.pointer, v.layout.shape[0]
            check(p0, p1, p2, p3, p4)
            main(p0, p1, p2, p3, p4)
            return None
        return otherwise(a, x, y)

It words no errors. Whatever it does not recognize goes to `otherwise`, and in the end to the general path.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tack.frontend.captures import MISSING, Path, follow
from tack.frontend.definition import Definition
from tack.ir import CompileError
from tack.ir.signature import ArrayArgument, ConstantArgument, ScalarArgument, TupleArgument
from tack.plugin.current import current
from tack.runtime.arguments import INTEGER_RANGES, Call, Guard, Identity, python_type
from tack.runtime.fingerprints import is_same
from tack.runtime.layout import overlaps_itself, share_elements
from tack.runtime.ordering import in_order
from tack.runtime.settings import Counters, settings
from tack.runtime.variant import Variant, as_tensor

_TEMPLATE = """\
def call({parameters}):
    try:
        matches = {conditions}
    except Exception:
        matches = False
    if matches:
        {body}
    try:
        return otherwise({arguments})
    except CompileError as error:
        error.__traceback__ = None
        raise
"""
_SHARED = {
    "CompileError": CompileError,
    "current": current,
    "in_order": in_order,
    "is_same": is_same,
    "overlaps_itself": overlaps_itself,
    "settings": settings,
    "share_elements": share_elements,
    "tensor": as_tensor,
}
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def parameter_names(function: types.FunctionType) -> tuple[list[str], list[str]]:
    """Return a function's parameters as they are written, and as its code holds them, with `*args` after keywords."""
    code = function.__code__
    named = code.co_argcount + code.co_kwonlyargcount
    held = list(code.co_varnames[: named + (code.co_flags & _STARRED).bit_count()])
    written = held.copy()
    if code.co_flags & inspect.CO_VARARGS:
        written.insert(code.co_argcount, written.pop(named))
    return written, held


class Entrance:
    """A generated function of a kernel's arguments. As made here it recognizes nothing, and only binds them."""

    def __init__(self, definition: Definition) -> None:
        self._function = definition.py_func
        self._written, self._held = parameter_names(self._function)
        self._names: dict[str, Any] = dict(_SHARED)
        self._conditions: list[str] = []
        self._body = ["pass"]

    def positional(self, otherwise: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function as one that takes an argument for each parameter, in their written order."""
        code = self._code(self._written).replace()
        return types.FunctionType(code, {**self._names, "otherwise": otherwise})

    def public(self, otherwise: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function with the kernel's own signature, so that Python itself binds keywords and defaults."""
        own, generated = self._function.__code__, self._code(self._held)
        # The parameters get the user's names only now, so that no name of theirs can capture one of ours.
        code = generated.replace(
            co_name=own.co_name,
            co_qualname=own.co_qualname,
            co_argcount=own.co_argcount,
            co_posonlyargcount=own.co_posonlyargcount,
            co_kwonlyargcount=own.co_kwonlyargcount,
            co_flags=generated.co_flags | own.co_flags & _STARRED,
            co_varnames=(*self._held, *generated.co_varnames[len(self._held) :]),
        )
        function = types.FunctionType(code, {**self._names, "otherwise": otherwise}, None, self._function.__defaults__)
        function.__kwdefaults__ = self._function.__kwdefaults__
        return function

    def _code(self, order: Sequence[str]) -> types.CodeType:
        return _compiled(
            _TEMPLATE.format(
                parameters=", ".join(f"a{self._written.index(name)}" for name in order),
                conditions=" and ".join(self._conditions) or "False",
                body="\n        ".join(self._body),
                arguments=", ".join(f"a{position}" for position in range(len(order))),
            )
        )


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> types.CodeType:
    module = compile(source, "<tack call>", "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, types.CodeType))


def can_be_warm(variant: Variant, guards: Sequence[Guard]) -> bool:
    """Tell whether calls with these guards can skip the general path, which alone copies arrays."""
    return variant.fast is not None or all(
        (guard.on_device or not guard.adapter) and can_be_warm(variant, guard.items) for guard in guards
    )


class WarmCheck(Entrance):
    """The entrance that recognizes calls like a given one. With a fast call, the backend checks the leaves' values."""

    def __init__(self, definition: Definition, variant: Variant, call: Call, counters: Counters) -> None:
        super().__init__(definition)
        self._definition = definition
        self._variant = variant
        self._captured: dict[Path, str] = {}
        self._names |= {"counters": counters, "device": variant.device, "check": variant.check, "main": variant.main}
        self._names["fast"] = variant.fast
        self._leaves: list[str] = []
        self._peers: list[str] = []
        self._has_device_array = False
        for position, guard in enumerate(call.guards):
            self._require(f"a{position}", guard)
        self._conditions.append(f"settings.debug is {call.debug}")
        if not self._has_device_array:
            self._conditions.append("current.device is device")
        self._require_captures()
        if variant.fast:
            self._launch_fast()
        else:
            self._require_writable()
            self._launch()

    def _constant(self, value: object) -> str:
        name = f"k{len(self._names)}"
        self._names[name] = value
        return name

    def _require(self, value: str, guard: Guard) -> None:
        self._conditions.append(f"type({value}) is {self._constant(guard.kind)}")
        match guard.argument:
            case TupleArgument():
                self._conditions.append(f"len({value}) == {len(guard.items)}")
                for index, item in enumerate(guard.items):
                    self._require(f"{value}[{index}]", item)
            case ConstantArgument(value=Identity(value=constant)):
                self._conditions.append(f"{value} is {self._constant(constant)}")
            case ConstantArgument(value=constant):
                self._conditions.append(f"{value} == {self._constant(constant)}")
            case ScalarArgument() as scalar:
                self._require_scalar(value, guard.kind, scalar)
            case ArrayArgument() as array:
                self._require_array(value, guard, array)

    def _require_scalar(self, value: str, kind: type, scalar: ScalarArgument) -> None:
        fast = self._variant.fast
        if scalar in INTEGER_RANGES and not fast:
            ranges = (f"{low} <= {value} <= {high}" for low, high in INTEGER_RANGES[scalar])
            self._conditions.append(f"({' or '.join(ranges)})")
        wanted = scalar.dtype.numpy_dtype.type if fast and not scalar.python else python_type(scalar.dtype)
        self._leaves.append(value if kind is wanted else f"{self._constant(wanted)}({value})")

    def _require_array(self, value: str, guard: Guard, array: ArrayArgument) -> None:
        if guard.kind is np.ndarray:
            self._leaves.append(value)
            return
        view = f"v{len(self._leaves)}"
        adapted = f"({view} := {self._constant(guard.adapter)}({value}))"
        if not guard.on_device:
            self._conditions.append(f"type{adapted} is {self._constant(np.ndarray)}")
            self._leaves.append(view)
            return
        self._has_device_array = True
        self._conditions.append(f"{adapted}.device is device")
        if self._variant.fast:
            self._leaves.append(f"{view}.host")
            return
        if array.same_as is None:
            self._conditions.append(f"{view}.argument is {self._constant(array)}")
        else:
            first = self._leaves[array.same_as]
            self._conditions.append(f"{view}.address == {first}.address and {view}.layout is {first}.layout")
        if guard.has_peer:
            self._peers.append(f"{view}.peer, ")
        else:
            self._conditions.append(f"{view}.peer is None")
        self._leaves.append(view)

    def _require_writable(self) -> None:
        """Require of written arrays what `staging` does. Most lie wholly apart from the others, so try that first."""
        arrays = {
            leaf: described
            for leaf, described in enumerate(self._variant.leaves)
            if isinstance(described, ArrayArgument) and described.same_as is None
        }
        for leaf in self._variant.written:
            view, contiguous = self._leaves[leaf], arrays.pop(leaf).contiguous
            self._conditions.append(
                f"{view}.writable" + ("" if contiguous else f" and not overlaps_itself({view}.layout)")
            )
            for other in (self._leaves[other] for other in arrays):
                apart = f"{view}.end <= {other}.start or {other}.end <= {view}.start"
                shared = f"share_elements({view}.layout, {other}.layout, {other}.address - {view}.address)"
                self._conditions.append(f"({apart} or not {shared})")

    def _require_captures(self) -> None:
        # A path of one step is the kernel or an argument, and the guards cover those.
        for path in (path for path in self._variant.captures if len(path) > 1):
            name, constant = f"c{len(self._captured)}", self._constant(self._variant.captures[path])
            read = self._read(path)
            self._conditions.append(f"(({name} := {read}) is {constant} or is_same({name}, {constant}))")
            self._captured[path] = name

    def _read(self, path: Path) -> str:
        """Write a look-up of a path. A function is compared by identity, so its globals and cells are constants."""
        kind, key = step = path[-1]
        if len(path) == 1:
            return self._constant(self._definition) if kind == "kernel" else f"a{key}"
        holder = self._captured.get(path[:-1]) or self._read(path[:-1])
        held, value = self._variant.captures.get(path[:-1]), self._variant.captures.get(path)
        if value is not MISSING:
            if kind == "global" and isinstance(held, Definition):
                function: Any = held.py_func
                if key in function.__globals__:
                    return f"{self._constant(function.__globals__)}[{key!r}]"
                self._conditions.append(f"{key!r} not in {self._constant(function.__globals__)}")
                return f"{self._constant(function.__builtins__)}[{key!r}]"
            if kind == "closure" and isinstance(held, Definition):
                cell = (held.py_func.__closure__ or ())[held.py_func.__code__.co_freevars.index(key)]
                return f"{self._constant(cell)}.cell_contents"
            if kind == "attribute" and key.isascii() and key.isidentifier():
                return f"{holder}.{key}"
            if kind == "item":
                return f"{holder}[{key!r}]"
        return f"{self._constant(follow)}({holder}, {self._constant(step)})"

    def _launch_fast(self) -> None:
        self._body = [
            f"results = fast({', '.join(self._leaves)})",
            "if results is not NotImplemented:",
            "    counters.variant_hit += 1",
            f"    return {self._variant.returned_source('results')}",
        ]

    def _launch(self) -> None:
        expressions = self._variant.value_sources(self._leaves)
        values = "".join(f"p{number}, " for number in range(len(expressions)))
        launch = f"in_order(device, ({''.join(self._peers)}), main, ({values}))" if self._peers else f"main({values})"
        self._body = [
            "counters.variant_hit += 1",
            *(f"p{number} = {expression}" for number, expression in enumerate(expressions)),
            *([f"check({values})"] if self._variant.check else []),
            f"results = {launch}",
            f"return {self._variant.returned_source('results')}",
        ]
