"""A program as JSON. `docs/tasks.md` describes the format.

Stored programs outlive releases. So the names in `_FIELDS` are spelt out here and follow no class; a change to them
takes a new `VERSION`, and `read_program` must go on reading every earlier one.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from tack.ir import SCALARS, DType
from tack.tasks.levels import PlanError, Repeat
from tack.tasks.machine import Machine, Unit
from tack.tasks.program import ArrayEntry, Buffer, Copy, Launch, Operand, Program, Round, Wait

FORMAT, VERSION = "tack.tasks.program", 1

#: Takes JSON data and where it is in the file, and gives a value or raises PlanError.
_Reader: TypeAlias = Callable[[Any, str], Any]
_DTYPES = {dtype.name: dtype for dtype in SCALARS}
_NODES = {"repeat": Repeat, "round": Round, "copy": Copy, "launch": Launch, "wait": Wait}
_NODE_NAMES = {kind: name for name, kind in _NODES.items()}


def write_program(program: Program) -> str:
    """Return a program's text."""
    stored = {"format": FORMAT, "version": VERSION, **_written(program)}
    return json.dumps(stored, allow_nan=False, separators=(",", ":"), default=operator.index) + "\n"


def _written(value: Any) -> Any:
    kind = type(value)
    if kind in _FIELDS:
        fields = {name: _written(getattr(value, name)) for name in _FIELDS[kind]}
        return {"op": _NODE_NAMES[kind], **fields} if kind in _NODE_NAMES else fields
    if isinstance(value, tuple):
        return list(map(_written, value))
    return value.name if isinstance(value, DType) else value


def read_program(text: str | bytes) -> Program:
    """Return the verified program that a text holds."""
    try:
        stored = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise PlanError(f"a stored program is JSON, and this is not: {error}") from None
    if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
        raise PlanError(f'this is no stored program: it lacks "format": "{FORMAT}"')
    version = _integer(stored.pop("version", None), "program.version")
    if not 1 <= version <= VERSION:
        advice = "; upgrade tack-core" if version > VERSION else ""
        raise PlanError(f"the program's format has version {version}, and this Tack reads 1 to {VERSION}{advice}")
    try:
        program: Program = _record(Program)(stored, "program")
    except RecursionError:
        raise PlanError("the stored program's repeats are nested too deeply") from None
    program.verify()
    return program


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}")


def _damaged(path: str, wanted: str, value: Any) -> PlanError:
    return PlanError(f"the stored program is damaged: {path} must be {wanted}, not {json.dumps(value)[:60]}")


def _plain(wanted: str, *kinds: type) -> _Reader:
    def read(value: Any, path: str) -> Any:
        if type(value) not in kinds:
            raise _damaged(path, wanted, value)
        return value

    return read


def _choice(choices: dict[str, Any]) -> _Reader:
    def read(value: Any, path: str) -> Any:
        if not isinstance(value, str) or value not in choices:
            raise _damaged(path, f"one of {', '.join(choices)}", value)
        return choices[value]

    return read


def _items(item: _Reader, length: int | None = None) -> _Reader:
    def read(value: Any, path: str) -> Any:
        if not isinstance(value, list) or length not in (None, len(value)):
            raise _damaged(path, f"a list of {length}" if length else "a list", value)
        return tuple(item(each, f"{path}[{position}]") for position, each in enumerate(value))

    return read


def _record(kind: type) -> _Reader:
    def read(value: Any, path: str) -> Any:
        fields = _FIELDS[kind]
        for name in sorted(_object(value, path).keys() ^ fields.keys()):
            complaint = "lacks the field" if name in fields else "has the unknown field"
            raise PlanError(f"the stored program is damaged: {path} {complaint} {name!r}")
        return kind(**{name: field(value[name], f"{path}.{name}") for name, field in fields.items()})

    return read


def _node(value: Any, path: str) -> Any:
    kind = _choice(_NODES)(_object(value, path).pop("op", None), f"{path}.op")
    return _record(kind)(value, path)


_integer = _plain("an integer", int)
_limit = _plain("an integer or null", int, type(None))
_number = _plain("a number", int, float)
_flag = _plain("true or false", bool)
_text = _plain("a string", str)
_object = _plain("an object", dict)
_box = _items(_items(_integer, 2))

_FIELDS: dict[type, dict[str, _Reader]] = {
    Program: {
        "digest": _text,
        "machine": _record(Machine),
        "arrays": _items(_record(ArrayEntry)),
        "buffers": _items(_record(Buffer)),
        "body": _items(_node),
    },
    Machine: {
        "units": _items(_record(Unit)),
        "home": _items(_integer),
        "staging": _limit,
        "multicast": _flag,
        "byte_cost": _number,
        "alignment": _integer,
    },
    Unit: {
        "name": _text,
        "position": _items(_integer),
        "memory": _limit,
        "queue": _limit,
        "speed": _number,
        "aliases": _items(_text),
    },
    ArrayEntry: {"name": _text, "dtype": _choice(_DTYPES), "shape": _items(_integer)},
    Buffer: {"unit": _integer, "array": _integer, "box": _box, "offset": _integer, "resident": _flag},
    Operand: {"buffer": _integer, "box": _box, "written": _flag},
    Repeat: {"count": _integer, "body": _items(_node)},
    Round: {"body": _items(_node)},
    Copy: {"array": _integer, "box": _box, "source": _integer, "targets": _items(_integer)},
    Launch: {
        "task": _integer,
        "unit": _integer,
        "kind": _text,
        "encoding": lambda value, path: value,
        "operands": _items(_record(Operand)),
        "credits": _integer,
        "slot": _integer,
        "staging": _integer,
    },
    Wait: {"place": _integer, "counter": _choice({"copied": "copied", "finished": "finished"}), "count": _integer},
}
