"""What a variant depends on, as JSON data that means the same in every process."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import hashlib
import json
import os
import sys
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.captures import MISSING, Captures, Path
from tack.frontend.definition import Definition
from tack.frontend.host_tensors import TensorType
from tack.frontend.intrinsics import Intrinsic
from tack.ir import DType, Target
from tack.ir.signature import (
    Argument,
    ArrayArgument,
    ConstantArgument,
    ImageArgument,
    ObjectArgument,
    ScalarArgument,
    TupleArgument,
)

_PLAIN = (int, float, str, bytes, np.generic)
#: What is made anew at will, and compares by value.
_BY_VALUE = (*_PLAIN, np.dtype, types.MethodType, TensorType, ScalarArgument, ArrayArgument, ImageArgument)
_OPAQUE = "opaque"
# A larger file of a package, such as a compiler's library, is known by its size and date instead of being read.
_LARGEST_SOURCE = 1 << 18
# These folders of the core hold a quarter of its files, and have no part in compiling.
_BYSTANDERS = {os.path.join(os.path.dirname(os.path.dirname(__file__)), name) for name in ("conformance", "scaffold")}


def digest(data: Any) -> str:
    """Hash JSON data. Sets count as sorted lists, and types as their names."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=_as_json).encode()).hexdigest()[:40]


def _as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, frozenset | set):
        return sorted(value)
    return dict(value) if hasattr(value, "keys") else repr(value)


def is_same(now: Any, before: Any) -> bool:
    """Tell whether a captured value would compile as it did before. Numbers, strings, tuples and types go by value."""
    if now is before:
        return True
    if type(now) is not type(before):
        return type(before) is AnyInstance and type(now) is before.kind
    if isinstance(now, tuple):
        return len(now) == len(before) and all(map(is_same, now, before))
    if isinstance(now, float | np.floating):
        return float(now).hex() == float(before).hex()  # Tells the zeros apart, and lets NaN equal itself.
    return isinstance(now, (*_PLAIN, types.MethodType, TensorType)) and bool(now == before)


class AnyInstance(NamedTuple):
    """Stands for a captured object of which only the class matters, and what was read from it."""

    kind: type


def loosened(captures: Captures) -> Captures:
    """Let go of the arbitrary objects found in arguments, which a variant must not keep alive or insist on."""
    holders = {path[:-1] for path in captures}

    def is_loose(path: Path, value: Any) -> bool:
        is_plain_object = not isinstance(value, type) and (path in holders or not callable(value))
        return path[0].kind == "argument" and is_plain_object and of_value(value)[0] == _OPAQUE

    return {path: AnyInstance(type(value)) if is_loose(path, value) else value for path, value in captures.items()}


def of_value(value: Any) -> list[Any]:
    """Describe something that compiles in. Of an arbitrary object this gives only the class."""
    kind = _name(type(value))
    if isinstance(value, enum.Enum):
        return [kind, value.name, of_value(value.value)]
    if isinstance(value, tuple):
        return [kind, getattr(value, "_fields", None), *map(of_value, value)]
    if isinstance(value, _PLAIN):
        return [kind, repr(value.tobytes()) if isinstance(value, np.generic) else _plain_text(value)]
    if value is None or isinstance(value, DType | np.dtype | Intrinsic | TensorType):
        return [kind, repr(value)]
    if isinstance(value, Definition):
        return [kind, of_definition(value)]
    if isinstance(value, types.MethodType):
        return [kind, of_value(value.__func__)]
    if value is MISSING or isinstance(value, types.ModuleType):
        return [kind, getattr(value, "__name__", None)]
    return [kind, _name(value), getattr(value, "_fields", None)] if _is_importable(value) else [_OPAQUE, kind]


def _plain_text(value: Any) -> str:
    # A subclass may print itself in any way, and Python refuses to print a huge int in decimal.
    if isinstance(value, float):
        return float.hex(value)
    return hex(value) if isinstance(value, int) else ascii(value[:])


def _name(value: Any) -> str:
    return f"{getattr(value, '__module__', 'numpy')}:{getattr(value, '__qualname__', value.__name__)}"


def _is_importable(value: Any) -> bool:
    if not callable(value) or not hasattr(value, "__name__"):
        return False
    module, _, path = _name(value).partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return found is value


def of_captures(captures: Captures) -> list[Any] | None:
    """Describe what lowering read, or return None if another process could not tell whether it still holds.

    An arbitrary object is described by what was read from it.
    """
    holders = {path[:-1] for path in captures}
    described = []
    for path, value in captures.items():
        description = of_value(value)
        if description[0] == _OPAQUE and path not in holders and len(path) > 1:
            return None
        described.append([path, description])
    return described


def of_identities(values: Iterable[Any]) -> list[int]:
    """Say which of the objects that compile in are the very same. A kernel can tell apart two that look alike.

    Each gets the number of its first appearance. Two classes that one function has made differ in nothing else.
    """
    first_seen: dict[int, int] = {}
    return [first_seen.setdefault(id(value), len(first_seen)) for value in _objects(values)]


def _objects(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, TupleArgument | ObjectArgument):
            yield from _objects(value.items)
        elif isinstance(value, ConstantArgument):
            yield from _objects([value.value])
        elif isinstance(value, tuple):
            yield from _objects(value)
        elif isinstance(value, enum.Enum) or not isinstance(value, _BY_VALUE):
            yield value


def of_argument(argument: Argument) -> Any:
    """Describe one argument of a signature."""
    if isinstance(argument, TupleArgument | ObjectArgument):
        form = "object" if isinstance(argument, ObjectArgument) else "tensor" if argument.is_tensor else "tuple"
        return [form, argument.fields, *map(of_argument, argument.items)]
    return {"constant": of_value(argument.value)} if isinstance(argument, ConstantArgument) else _as_json(argument)


def of_target(target: Target) -> Any:
    """Describe every field of a target."""
    return _as_json(target)


def of_definition(definition: Definition) -> str:
    """Describe a function by its place, its text and its code, since the file may have changed after Python ran it."""
    code = definition.py_func.__code__
    lines = _own_lines(definition.file_lines, code)
    marks = [of_value(definition.result_types), definition.workgroup, definition.is_scheduled]
    return digest([code.co_filename, code.co_firstlineno, lines, marks, _of_code(code)])


def _own_lines(lines: Sequence[str], code: types.CodeType) -> Sequence[str]:
    """Return a function's lines, without parsing: those that have code, and any indented ones that follow."""
    first = code.co_firstlineno - 1
    if first >= len(lines):
        return []
    end = max((last or 0 for _, last, _, _ in code.co_positions()), default=0)
    depth = _indent(lines[first])
    for number in range(end, len(lines)):
        opening = lines[number].lstrip()[:1]
        if opening not in ("", "#"):
            if _indent(lines[number]) <= depth and opening not in ")]":
                break
            end = number + 1
    return lines[first:end]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _of_code(code: types.CodeType) -> list[Any]:
    constants = [_of_code(value) if isinstance(value, types.CodeType) else of_value(value) for value in code.co_consts]
    names = [code.co_qualname, code.co_names, code.co_varnames, code.co_freevars, code.co_argcount]
    return [code.co_code.hex(), names, constants]


def of_package(module: str) -> str:
    """Describe the source of the distribution that holds a module, so that a changed compiler never meets old code."""
    top = sys.modules.get(module.partition(".")[0])
    return _of_sources(tuple(getattr(top, "__path__", None) or [getattr(top, "__file__", None) or ""]))


@functools.cache
def _of_sources(roots: tuple[str, ...]) -> str:
    total = hashlib.sha256()
    for path in (path for root in roots for path in _files(root)):
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            is_library = status.st_size > _LARGEST_SOURCE
            total.update(f"{status.st_size} {status.st_mtime_ns}".encode() if is_library else file.read(status.st_size))
    return total.hexdigest()


def _files(root: str) -> Iterator[str]:
    try:
        entries = sorted(os.scandir(root), key=lambda entry: entry.name)
    except OSError:
        yield root
        return
    for entry in entries:
        if not entry.name.startswith((".", "__pycache__")) and entry.path not in _BYSTANDERS:
            yield from _files(entry.path) if entry.is_dir() else [entry.path]
