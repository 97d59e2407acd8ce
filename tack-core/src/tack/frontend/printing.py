"""`print`, and the strings that it and `assert` take."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Sequence

from tack.frontend.calls import implements
from tack.frontend.constants import Constant
from tack.frontend.context import Context, lowers
from tack.frontend.tensors import Tensor
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Text, Value


def text_of(cx: Context, value: Value) -> Text:
    """Lower `str(value)`."""
    if isinstance(value, Text):
        return value
    if isinstance(value, Scalar):
        return Text("{!s}", (value.op,))
    if value is NONE or isinstance(value, Literal) or (isinstance(value, Constant) and value.is_comparable):
        return Text.plain(str(getattr(value, "value", None)))
    if isinstance(value, Tuple | Tensor):
        opening, closing = "[]" if isinstance(value, Tensor) else ("(", ",)" if len(value.items) == 1 else ")")
        return Text(opening) + _joined(cx, Text(", "), value.items) + Text(closing)
    raise cx.error(f"a kernel cannot print {value.describe()}", "print strings and numbers")


def _joined(cx: Context, separator: Text, values: Sequence[Value]) -> Text:
    texts = [text_of(cx, value) for value in values]
    return functools.reduce(lambda first, second: first + separator + second, texts) if texts else Text("")


@implements(print)
def _print(cx: Context, *values: Value, sep: Value = NONE, end: Value = NONE, flush: Value = NONE) -> Value:
    text = _joined(cx, Text(" ") if sep is NONE else text_of(cx, sep), values)
    text += Text("\n") if end is NONE else text_of(cx, end)
    cx.emit("print", *text.values, text=text.template)
    return NONE


@lowers(ast.JoinedStr)
def _joined_string(cx: Context, node: ast.JoinedStr) -> Value:
    # Before Python 3.12, the nodes inside an f-string have no positions of their own to point at.
    return functools.reduce(operator.add, (_piece(cx, piece) for piece in node.values), Text(""))


def _piece(cx: Context, node: ast.expr) -> Text:
    if not isinstance(node, ast.FormattedValue):
        return text_of(cx, cx.evaluate(node))
    value = cx.evaluate(node.value)
    specification = text_of(cx, cx.evaluate(node.format_spec)) if node.format_spec else Text("")
    if specification.values or "{" in specification.template:
        raise cx.error("a format must be a constant, without braces")
    if not specification.template and not (isinstance(value, Scalar) and node.conversion < 0):
        return text_of(cx, value)
    field = f"{{{'!s' if node.conversion >= 0 else ''}:{specification.template}}}"
    try:
        if isinstance(value, Scalar):
            field.format(value.op.dtype(0))
            return Text(field, (value.op,))
        return Text.plain(field.format(value.value if isinstance(value, Literal | Constant) else None))
    except (ValueError, TypeError):
        raise cx.error(f"'{specification.template}' cannot format {value.describe()}") from None
