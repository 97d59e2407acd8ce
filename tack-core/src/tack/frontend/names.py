"""Reading and binding names, and the other targets of an assignment."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tack.frontend.arrays import View
from tack.frontend.captures import MISSING, Step
from tack.frontend.constants import Constant
from tack.frontend.context import Context, lowers
from tack.frontend.intrinsics import MATH_NAMES, intrinsic
from tack.frontend.promotion import named, truth, typed
from tack.frontend.tuples import Tuple
from tack.frontend.values import Guarded, Literal, Unusable, Value, known
from tack.ir import CompileError, i64, u64


@lowers(ast.Name)
def _name(cx: Context, node: ast.Name) -> Value:
    frame, name = cx.frame, node.id
    value = frame.names.get(name)
    if isinstance(value, Unusable):
        raise cx.error(f"'{name}' {value.reason}", value.hint)
    if isinstance(value, Guarded):
        return checked(cx, name, value)
    if value is None and name in frame.source.local_names:
        hint = "give it a value before the loop" if frame.loops else "assign it first"
        raise cx.error(f"'{name}' is read before it is assigned", hint)
    return value or _outer_name(cx, name)


def checked(cx: Context, name: str, local: Guarded) -> Value:
    """Give the value of a local that may have none, and have the call raise if so."""
    complaint = f"'{name}' has no value: the loop that assigns it did not get there"
    cx.check(truth(cx, local.bound), UnboundLocalError, complaint)
    return local.value


def _outer_name(cx: Context, name: str) -> Value:
    frame = cx.frame
    is_closure = name in frame.definition.py_func.__code__.co_freevars
    value = cx.capture(frame.definition, frame.path, Step("closure" if is_closure else "global", name))
    if not (isinstance(value, Constant) and value.value is MISSING):
        return value
    if name in MATH_NAMES and not is_closure:
        return Constant(intrinsic(name))
    raise cx.error(f"the name '{name}' is not defined", "define it before the kernel is called, or pass it in")


def bind(cx: Context, name: str, value: Value) -> None:
    """Assign to a local. One that starts from an integer literal is a Python int; a float literal stays weak."""

    def hardened(part: Value) -> Value:
        is_int = isinstance(part, Literal) and type(part.value) is int and i64.min <= part.value <= u64.max
        return typed(cx, part) if is_int else part

    if value.is_single_use:
        raise cx.error("a kernel cannot keep a generator for later", "write it where it is consumed")
    cx.frame.names[name] = value if isinstance(value, View) else named(value).map(hardened)


class Place(NamedTuple):
    """A target whose own parts have been evaluated, so that it can be read and then written."""

    get: Callable[[], Value]
    set: Callable[[Value], None]


def place_of(cx: Context, node: ast.expr) -> Place:
    """Evaluate the parts of a target, once."""
    if isinstance(node, ast.Name):
        return Place(lambda: cx.reference(node), lambda value: bind(cx, node.id, value))
    if not isinstance(node, ast.Attribute | ast.Subscript):
        temporary = cx.reference(node)
        return Place(lambda: temporary, lambda value: None)
    parent = place_of(cx, node.value)
    holder = parent.get()
    key = node.attr if isinstance(node, ast.Attribute) else cx.evaluate(node.slice)

    def get(cx: Context, _: ast.expr) -> Value:
        return holder.attribute(cx, key) if isinstance(key, str) else holder.item(cx, key)

    def put(cx: Context, _: ast.expr, value: Value) -> None:
        changed = holder.with_attribute(cx, key, value) if isinstance(key, str) else holder.with_item(cx, key, value)
        if changed:  # A vector is a value, so changing a component replaces it where it is held.
            parent.set(changed)

    return Place(lambda: cx.at(node, get), lambda value: cx.at(node, put, value))


def assign(cx: Context, target: ast.expr, value: Value) -> None:
    """Assign to any target."""
    if isinstance(target, ast.Tuple | ast.List):
        cx.at(target, _unpack, value)
    else:
        place_of(cx, target).set(value)


def _unpack(cx: Context, target: ast.Tuple | ast.List, value: Value) -> None:
    wanted = len(target.elts)
    star = next((spot for spot, entry in enumerate(target.elts) if isinstance(entry, ast.Starred)), None)
    items = list(unpacked(cx, value, wanted if star is None else None))
    if star is not None and len(items) >= wanted - 1:
        end = star + len(items) - wanted + 1
        items[star:end] = [Tuple(tuple(items[star:end]))]
    if len(items) != wanted:
        raise cx.error(f"{value.describe()} cannot be unpacked into {wanted} targets")
    for entry, item in zip(target.elts, items, strict=True):
        assign(cx, entry.value if isinstance(entry, ast.Starred) else entry, item)


def require_length(cx: Context, view: View, count: int) -> None:
    """Have the call raise ValueError unless a view's first axis has some length."""
    actual = typed(cx, view.length(cx)).op
    fits = cx.emit("eq", actual, cx.const(count, i64))
    cx.check(fits, ValueError, f"expected {count} items of {view.name}, not {{}}", actual)


def unpacked(cx: Context, value: Value, expected: int | None = None) -> Sequence[Value]:
    """Return the items of something whose length is known now, or is an array's and is `expected`."""
    items = value.elements(cx)
    if items is not None:
        return items
    length = value.length(cx)
    count = expected if known(length) is None else known(length)
    if count is None or not isinstance(value, View):
        raise cx.error(
            f"the length of {value.describe()} is not known until the kernel runs", "loop over it with 'for'"
        )
    require_length(cx, value, count)
    return [value.item(cx, Literal(position)).loaded(cx) for position in range(count)]


def outer_object(cx: Context, node: ast.expr) -> object:
    """Return the Python object that a name, or a dotted name from outside the function, stands for, or None."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    if not isinstance(root, ast.Name):
        return None
    if root.id in cx.frame.source.local_names:
        local = cx.frame.names.get(root.id)
        return local.value if root is node and isinstance(local, Constant) else None
    location = cx.builder.location
    try:
        value = cx.evaluate(node)
    except CompileError:  # It is reported if lowering gets there.
        cx.builder.location = location
        return None
    return value.value if isinstance(value, Constant) else None
