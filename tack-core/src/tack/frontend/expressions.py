"""Expressions, in Python's order of evaluation."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence

from tack.frontend import arithmetic
from tack.frontend.arrays import ELLIPSIS, Element
from tack.frontend.branches import branch
from tack.frontend.calls import Function, has_method, method_of
from tack.frontend.constants import Constant, from_python
from tack.frontend.context import Context, lowers
from tack.frontend.iteration import MOST_UNROLLED
from tack.frontend.linear_algebra import matrix_product
from tack.frontend.names import bind, unpacked
from tack.frontend.promotion import is_number, truth, typed
from tack.frontend.tensors import Tensor, component_at, per_component, tensor_of
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Literal, Scalar, Slice, Value, known, same
from tack.ir import Op, boolean

BINARY_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "shl",
    ast.RShift: "shr",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.MatMult: "matmul",
}
_UNARY_OPERATORS = {ast.USub: arithmetic.negate, ast.UAdd: arithmetic.plus, ast.Invert: arithmetic.invert}


@lowers(ast.Constant)
def _constant(cx: Context, node: ast.Constant) -> Value:
    if isinstance(node.value, complex | bytes):
        raise cx.error(f"a kernel has no {type(node.value).__name__} values")
    return ELLIPSIS if node.value is ... else from_python(cx, node.value, None, None)


@lowers(ast.Tuple)
def _tuple(cx: Context, node: ast.Tuple) -> Value:
    return Tuple(tuple(_evaluate_all(cx, node.elts)))


@lowers(ast.List)
def _list(cx: Context, node: ast.List) -> Value:
    if not node.elts:
        raise cx.error("a list is a vector in a kernel, so it cannot start empty and grow", "use tack.local_array")
    return tensor_of(cx, _evaluate_all(cx, node.elts))


def _evaluate_all(cx: Context, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        values += unpacked(cx, cx.evaluate(node.value)) if isinstance(node, ast.Starred) else [cx.evaluate(node)]
    return values


@lowers(ast.NamedExpr)
def _named_expression(cx: Context, node: ast.NamedExpr) -> Value:
    bind(cx, node.target.id, cx.evaluate(node.value))
    return cx.frame.names[node.target.id]


@lowers(ast.Slice)
def _slice(cx: Context, node: ast.Slice) -> Value:
    bounds = (cx.evaluate(bound) if bound else NONE for bound in (node.lower, node.upper, node.step))
    return Slice(*(None if bound is NONE else bound for bound in bounds))


@lowers(ast.Subscript)
def _subscript(cx: Context, node: ast.Subscript) -> Value:
    return cx.reference(node.value).item(cx, cx.evaluate(node.slice))


@lowers(ast.Attribute)
def _attribute(cx: Context, node: ast.Attribute) -> Value:
    owner = cx.reference(node.value)
    if isinstance(owner, Element) and component_at(owner.shape, node.attr) < 0:
        owner = owner.loaded(cx)
    if has_method(owner, f"get {node.attr}"):
        return method_of(owner, f"get {node.attr}").call(cx, [], {})
    return method_of(owner, node.attr) if has_method(owner, node.attr) else owner.attribute(cx, node.attr)


@lowers(ast.Call)
def _call(cx: Context, node: ast.Call) -> Value:
    function = cx.evaluate(node.func)
    arguments = _evaluate_all(cx, node.args)
    if any(keyword.arg is None for keyword in node.keywords):
        raise cx.error("'**' is not supported in a kernel's calls", "name each argument")
    return function.call(cx, arguments, {str(keyword.arg): cx.evaluate(keyword.value) for keyword in node.keywords})


@lowers(ast.BinOp)
def _binary(cx: Context, node: ast.BinOp) -> Value:
    # A long sum leans left. Walking down it in a loop keeps its length from being a depth of recursion.
    spine = [node]
    while isinstance(spine[-1].left, ast.BinOp):
        spine.append(spine[-1].left)
    value = cx.evaluate(spine[-1].left)
    for step in reversed(spine):
        value = cx.at(step, _with_right_operand, value)
    return value


def _with_right_operand(cx: Context, node: ast.BinOp, left: Value) -> Value:
    right = cx.evaluate(node.right)
    for syntax, items, times in ((node.left, left, right), (node.right, right, left)):
        # `[0.0] * 3` repeats as it does in Python, though a longer list is a vector to scale.
        repeats = isinstance(items, Tuple) or (isinstance(syntax, ast.List) and len(items.parts) == 1)
        if repeats and isinstance(node.op, ast.Mult):
            if type(known(times)) is not int or known(times) > MOST_UNROLLED:
                raise cx.error(f"this repeats by a constant up to {MOST_UNROLLED:,} only", "use tack.local_array")
            repeated = items.parts * known(times)
            return Tuple(repeated) if isinstance(items, Tuple) else tensor_of(cx, repeated)
    return operate(cx, BINARY_OPERATORS[type(node.op)], left, right)


def operate(cx: Context, code: str, left: Value, right: Value) -> Value:
    """Lower a binary operator on values of any kind."""
    if code == "matmul":
        return matrix_product(cx, left, right)
    if isinstance(left, Tuple) and code == "add" and isinstance(right, Tuple):
        return Tuple(left.items + right.items)
    if code in ("eq", "ne") and not all(is_number(value) or isinstance(value, Tensor) for value in (left, right)):
        equal = _equal(cx, left, right)
        return equal if code == "eq" else _not(cx, equal)
    return per_component(cx, functools.partial(arithmetic.binary, cx, code), left, right)


def _equal(cx: Context, left: Value, right: Value) -> Value:
    if isinstance(left, Tuple) and isinstance(right, Tuple):
        pairs = zip(left.items, right.items, strict=False)
        same_length = Literal(len(left.items) == len(right.items))
        return arithmetic.combine(cx, "and", same_length, [operate(cx, "eq", *pair) for pair in pairs])
    if isinstance(left, Constant) and isinstance(right, Constant) and left.is_comparable and right.is_comparable:
        return Literal(bool((left.dtype or left.value) == (right.dtype or right.value)))
    if NONE in (left, right):
        return Literal(left is right)
    if isinstance(left, Function) or isinstance(right, Function):
        return Literal(left.subject == right.subject)
    return arithmetic.binary(cx, "eq", left, right)


@lowers(ast.UnaryOp)
def _unary(cx: Context, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return _not(cx, Scalar(condition(cx, node.operand)))
    return per_component(cx, functools.partial(_UNARY_OPERATORS[type(node.op)], cx), cx.evaluate(node.operand))


def _not(cx: Context, value: Value) -> Value:
    opposite = cx.emit("not", truth(cx, value))
    return Scalar(opposite) if opposite.constant is None else Literal(opposite.constant)


def condition(cx: Context, node: ast.expr) -> Op:
    """Lower an expression of which only the truth matters, so that the operands of `and` need no common type."""
    if isinstance(node, ast.BoolOp):
        operands = [functools.partial(lambda operand: Scalar(condition(cx, operand)), value) for value in node.values]
        return truth(cx, cx.at(node, lambda cx, _: _short_circuit(cx, isinstance(node.op, ast.And), operands)))
    value: Op = cx.at(node, lambda cx, _: truth_of(cx, cx.evaluate(node)))
    return value


def truth_of(cx: Context, value: Value) -> Op:
    """Lower `bool(value)`."""
    if value is NONE or isinstance(value, Tuple) or (isinstance(value, Constant) and isinstance(value.value, str)):
        return cx.const(bool(value.value if isinstance(value, Constant) else value.parts), boolean)
    if not is_number(value):
        raise cx.error(f"{value.describe()} is neither true nor false", value.arithmetic_hint)
    return truth(cx, value)


@lowers(ast.BoolOp)
def _boolean_operator(cx: Context, node: ast.BoolOp) -> Value:
    operands = [functools.partial(cx.evaluate, operand) for operand in node.values]
    return _short_circuit(cx, isinstance(node.op, ast.And), operands)


def _short_circuit(cx: Context, is_and: bool, operands: Sequence[Callable[[], Value]]) -> Value:
    first = operands[0]()
    if len(operands) == 1:
        return first
    paths = (lambda: _short_circuit(cx, is_and, operands[1:]), lambda: first)
    return _choice(cx, truth_of(cx, first), *(paths if is_and else paths[::-1]))


@lowers(ast.IfExp)
def _conditional(cx: Context, node: ast.IfExp) -> Value:
    return _choice(cx, condition(cx, node.test), lambda: cx.evaluate(node.body), lambda: cx.evaluate(node.orelse))


def _choice(cx: Context, holds: Op, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
    value = branch(cx, holds, if_true, if_false)
    assert value is not None
    return value


@lowers(ast.Compare)
def _comparison(cx: Context, node: ast.Compare) -> Value:
    operands = [cx.evaluate(node.left)]

    def link(operator: ast.cmpop, right: ast.expr) -> Value:
        operands.append(cx.evaluate(right))
        return _compare(cx, operator, *operands[-2:])

    links = [functools.partial(link, *pair) for pair in zip(node.ops, node.comparators, strict=True)]
    return _short_circuit(cx, True, links)


def _compare(cx: Context, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(operator, ast.Is | ast.IsNot):
        result = _identical(cx, left, right)
    elif isinstance(operator, ast.In | ast.NotIn):
        matches = [operate(cx, "eq", left, item) for item in unpacked(cx, right)]
        result = arithmetic.combine(cx, "or", Literal(False), matches)
    else:
        return operate(cx, BINARY_OPERATORS[type(operator)], left, right)
    return _not(cx, result) if isinstance(operator, ast.IsNot | ast.NotIn) else result


def _identical(cx: Context, left: Value, right: Value) -> Value:
    if isinstance(known(right), bool) and is_number(left) and typed(cx, left).op.dtype.is_bool:
        return arithmetic.binary(cx, "eq", left, right)
    if NONE not in (left, right) and (is_number(left) or is_number(right)):
        raise cx.error("'is' cannot compare numbers", "use ==")
    return _equal(cx, left, right) if isinstance(left, Constant | Function) else Literal(same(left, right))
