"""What lowering read from the Python program, recorded so that a later call can tell whether it still holds."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from tack.frontend.definition import Definition

#: The value of a name or attribute that does not exist.
MISSING: Any = object()


class Step(NamedTuple):
    """One look-up, as JSON data.

    A path starts with the `kernel` itself or with the `argument` at a position. `global` (which falls back on the
    builtins), `closure` and `default` look in a `Definition`; `attribute` and `item` look in anything.
    """

    kind: Literal["kernel", "argument", "global", "closure", "default", "attribute", "item"]
    key: Any = None


Path: TypeAlias = tuple[Step, ...]
#: Every path that was read, after its own prefixes, and what was found there.
Captures: TypeAlias = dict[Path, Any]


def follow(holder: Any, step: Step) -> Any:
    """Take a step other than a path's first. Gives MISSING where there is nothing."""
    kind, key = step
    if kind == "attribute":
        return getattr(holder, key, MISSING)
    if kind == "item":
        return holder[key] if isinstance(holder, tuple) and key < len(holder) else MISSING
    if not isinstance(holder, Definition):
        return MISSING
    function = holder.py_func
    if kind == "global":
        return function.__globals__.get(key, vars(builtins).get(key, MISSING))
    if kind == "default":
        parameter = inspect.signature(function).parameters.get(key)
        return MISSING if parameter is None else parameter.default
    try:
        return (function.__closure__ or ())[function.__code__.co_freevars.index(key)].cell_contents
    except ValueError:
        return MISSING


def resolve(path: Sequence[Step], kernel: Definition, arguments: Sequence[Any]) -> Any:
    """Return what is at a path now, for a call of a kernel with an argument for each parameter."""
    value = kernel if path[0].kind == "kernel" else arguments[path[0].key]
    for step in path[1:]:
        value = follow(value, step)
    return value
