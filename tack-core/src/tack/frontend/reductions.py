"""Reductions: the outer locals that a parallel loop only updates."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tack.frontend import syntax
from tack.frontend.context import Context
from tack.frontend.names import checked, outer_object
from tack.frontend.promotion import arithmetic_kind, common_kind, convert, is_number
from tack.frontend.tensors import Tensor, per_component
from tack.frontend.values import Guarded, Scalar, Unusable, Value
from tack.ir import Block, CompileError, Location, Op, identity_of

CARRIED = Unusable(
    "would carry a value from one iteration of the parallel loop to the next",
    "a parallel loop may only update an outer local, as in total += x or best = max(best, x); to run in order, loop "
    "over tack.serial(...), and mark inner loops that are independent with tack.parallel(...)",
)
#: Stands where a `reduce` will go, so that the path to it is not taken for one with no effect.
_PENDING = Op("reduce")
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "add",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.And: "all",
    ast.Or: "any",
}
_FUNCTIONS: list[tuple[object, str]] = [
    *((min, "min"), (max, "max"), (np.fmin, "min"), (np.fmax, "max")),
    *((np.minimum, "minimum"), (np.maximum, "maximum")),
]
_ON_BOOLS = {"min": "and", "max": "or", "minimum": "and", "maximum": "or", "all": "and", "any": "or"}
_ON_INTEGERS = {"minimum": "min", "maximum": "max"}


class Term(NamedTuple):
    """An expression that an update combines into its target."""

    node: ast.expr
    negated: bool = False


class Update(NamedTuple):
    """A statement such as `s += x` or `s = max(s, x)`."""

    target: ast.expr
    operator: str
    terms: list[Term]


class _Contribution(NamedTuple):
    block: Block
    location: Location
    value: Value
    negated: bool


@dataclass(eq=False)
class Accumulator(Value):
    """What an outer number is inside a parallel loop that only updates it. Its type is known once the loop is done."""

    name: str
    start: Value
    operator: str | None = None
    contributions: list[_Contribution] = field(default_factory=list)

    def describe(self) -> str:
        """Say that it is a reduction."""
        return f"the reduction '{self.name}'"

    def loaded(self, cx: Context) -> Value:
        """Refuse: there is no running total to read."""
        raise cx.error(f"'{self.name}' {CARRIED.reason}", CARRIED.hint)

    def add(self, cx: Context, operator: str, value: Value, negated: bool) -> Value:
        """Note that a value is combined in here."""
        if self.operator not in (None, operator):
            raise cx.error(f"'{self.name}' is updated by two operators, so it {CARRIED.reason}", CARRIED.hint)
        if self.operator in ("any", "all"):
            raise cx.error(f"'{self.name}' decides whether this is computed, so it {CARRIED.reason}", CARRIED.hint)
        per_component(cx, lambda number: common_kind(cx, self.start, number), value)
        self.operator = operator
        block = cx.builder.placeholder()
        block.items.append(_PENDING)
        self.contributions.append(_Contribution(block, cx.location, value, negated))
        return self

    def result(self, cx: Context, before: Block) -> Value:
        """After the loop, emit the reduction with its cells in `before`, and give the local's new value."""
        values = [contribution.value for contribution in self.contributions]
        return per_component(cx, lambda *numbers: self._reduce(cx, before, numbers), *values) if values else self.start

    def _reduce(self, cx: Context, before: Block, numbers: Sequence[Value]) -> Value:
        builder, location, operator = cx.builder, cx.builder.location, str(self.operator)
        builder.location = self.contributions[0].location
        kind = (arithmetic_kind if operator in ("add", "mul") else common_kind)(cx, self.start, *numbers)
        dtype = kind.dtype
        operator = (_ON_BOOLS if dtype.is_bool else _ON_INTEGERS if dtype.is_integer else {}).get(operator, operator)
        if operator in ("any", "all") or (dtype.is_float and operator in ("and", "or", "xor")):
            raise cx.error(f"this operator cannot reduce {kind.describe()}", CARRIED.hint)
        with builder.into(before):
            cell = cx.emit("var", cx.const(identity_of(operator, dtype), dtype), name=self.name)
        for contribution, number in zip(self.contributions, numbers, strict=True):
            builder.location = contribution.location
            contribution.block.items[:] = [item for item in contribution.block.items if item is not _PENDING]
            with builder.into(contribution.block):
                op = convert(cx, number, dtype)
                cx.emit("reduce", cell, cx.emit("neg", op) if contribution.negated else op, operator=operator)
        builder.location = location
        return Scalar(cx.emit(operator, convert(cx, self.start, dtype), cx.emit("get", cell)), kind.weak)


def accumulators(cx: Context, loop: ast.For, changed: Sequence[str]) -> dict[str, Value]:
    """Return what stands for each outer number or vector that a parallel loop does nothing to but update."""
    statements = (node for node in syntax.walk(loop.body) if isinstance(node, ast.Assign | ast.AugAssign))
    parts = (part for statement in statements for part in separate_assignments(statement))
    updated = {update.target for part in parts if (update := as_update(cx, part))}
    assigned = {syntax.root_of(target) for target in syntax.targets(syntax.repeated(loop)) if target not in updated}
    found = {}
    for name in changed:
        start = cx.frame.names.get(name)
        if isinstance(start, Guarded) and name not in assigned:
            start = checked(cx, name, start)
        if start and name not in assigned and (is_number(start) or isinstance(start, Tensor)):
            found[name] = _accumulator_for(name, start)
    return found


def _accumulator_for(name: str, start: Value) -> Value:
    return start.map(lambda number: Accumulator(name, number))


def holds_accumulator(value: Value | None) -> bool:
    """Tell whether a name stands for a reduction."""
    return isinstance(value.components[0] if isinstance(value, Tensor) else value, Accumulator)


def separate_assignments(statement: ast.Assign | ast.AugAssign) -> list[ast.Assign | ast.AugAssign]:
    """Split `a, b = x, y` into an assignment to each name, if no right side reads another's target."""
    if isinstance(statement, ast.AugAssign) or len(statement.targets) > 1:
        return [statement]
    targets, values = statement.targets[0], statement.value
    if not (isinstance(targets, ast.Tuple) and isinstance(values, ast.Tuple) and len(targets.elts) == len(values.elts)):
        return [statement]
    names = {target.id for target in targets.elts if isinstance(target, ast.Name)}
    pairs = list(zip(targets.elts, values.elts, strict=True))
    if len(names) < len(pairs) or any(
        names & syntax.reads([value]).keys() - {syntax.root_of(to)} for to, value in pairs
    ):
        return [statement]
    return [ast.copy_location(ast.Assign([target], value), statement) for target, value in pairs]


def lower_update(cx: Context, statement: ast.Assign | ast.AugAssign) -> bool:
    """Lower a statement if it updates a reduction, and tell whether it did."""
    target = statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0]
    if not holds_accumulator(cx.frame.names.get(syntax.root_of(target) or "")):
        return False
    update = as_update(cx, statement)
    assert update is not None
    try:
        reduction = cx.reference(target)
    except CompileError as error:
        raise cx.error("a component of a reduction needs a constant index", "update an array instead") from error
    for term in update.terms:
        _contribute(cx, reduction, update.operator, cx.evaluate(term.node), term.negated)
    return True


def _contribute(cx: Context, reduction: Value, operator: str, value: Value, negated: bool) -> None:
    if isinstance(reduction, Accumulator):
        reduction.add(cx, operator, value, negated)
    else:
        per_component(cx, lambda part, number: part.add(cx, operator, number, negated), reduction, value)


def as_update(cx: Context, statement: ast.Assign | ast.AugAssign) -> Update | None:
    """Recognize a statement that combines values into its target."""
    if isinstance(statement, ast.AugAssign):
        operator = _OPERATORS.get(type(statement.op))
        terms = [Term(statement.value, isinstance(statement.op, ast.Sub))]
        return Update(statement.target, operator, terms) if operator else None
    target, value = statement.targets[0], statement.value
    if len(statement.targets) > 1 or syntax.root_of(target) not in syntax.reads([value]):
        return None
    operator = _split(cx, value)[0]
    others = _terms_beside(cx, ast.unparse(target), value, operator) if operator else None
    if others and others[1:] and isinstance(value, ast.BoolOp):  # One operand may guard the next.
        others = [Term(ast.copy_location(ast.BoolOp(value.op, [term.node for term in others]), value))]
    return Update(target, operator, others) if operator and others else None


def _terms_beside(cx: Context, target: str, node: ast.expr, operator: str) -> list[Term] | None:
    """Return the other terms of an expression in which the target is one, or None if it is not."""
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return [] if ast.unparse(node) == target else None
    found, terms = _split(cx, node)
    for position, term in enumerate(terms if found == operator else ()):
        inner = None if term.negated else _terms_beside(cx, target, term.node, operator)
        if inner is not None:
            return [*terms[:position], *inner, *terms[position + 1 :]]
    return None


def _split(cx: Context, node: ast.expr) -> tuple[str | None, list[Term]]:
    if isinstance(node, ast.BinOp):
        return _OPERATORS.get(type(node.op)), [Term(node.left), Term(node.right, isinstance(node.op, ast.Sub))]
    if isinstance(node, ast.BoolOp):
        return _OPERATORS[type(node.op)], list(map(Term, node.values))
    if isinstance(node, ast.Call) and len(node.args) > 1 and not node.keywords:
        called = outer_object(cx, node.func)
        return next((name for function, name in _FUNCTIONS if function is called), None), list(map(Term, node.args))
    return None, []
