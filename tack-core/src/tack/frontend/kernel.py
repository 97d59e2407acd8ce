"""The way in to the frontend: lowering a kernel for a signature, or an expansion for the types of an op."""

from __future__ import annotations

import ast
import contextlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tack.frontend import comprehensions, device_functions, general_functions, inheritance, statements, syntax
from tack.frontend.arrays import View
from tack.frontend.calls import inline
from tack.frontend.captures import Captures, Path, Step, follow
from tack.frontend.constants import Constant, capture, from_python
from tack.frontend.context import Context, Frame, Names
from tack.frontend.definition import Definition
from tack.frontend.loops import MarkedParallel, marks_parallel
from tack.frontend.promotion import convert, is_number, typed
from tack.frontend.source import source_of
from tack.frontend.tensors import Tensor, tensor_of
from tack.frontend.tuples import Tuple
from tack.frontend.values import NONE, Scalar, Value
from tack.ir import ArrayType, CompileError, DType, Function, Location, Op, Region, boolean, f32, f64, i64, parameter
from tack.ir.ops.memory import IMAGE
from tack.ir.signature import (
    SMALL,
    Argument,
    ConstantArgument,
    ImageArgument,
    Leaf,
    ObjectArgument,
    ScalarArgument,
    Signature,
    TupleArgument,
)

#: Importing these registers the syntax and the functions that they lower.
_LANGUAGE = (comprehensions, device_functions, general_functions, inheritance, statements)
_FRAMES_PER_REGION = 10
_NESTING_HINT = "name some of the inner results, or index a tuple in place of a long chain of 'elif'"
_KERNEL: Path = (Step("kernel"),)

#: None, the index of one of the function's results, a tuple of such, or `{"tensor": nested tuples of indices}`.
Returns: TypeAlias = "int | tuple[Returns, ...] | dict[str, Returns] | None"


@dataclass(frozen=True)
class LoweredKernel:
    """A kernel as typed IR, with one parameter for each leaf of its signature that is not the `same_as` another."""

    function: Function
    returns: Returns
    captures: Captures
    warnings: list[tuple[Location, str]]


def lower_kernel(definition: Definition, signature: Signature, arguments: Sequence[Any] = ()) -> LoweredKernel:
    """Lower a kernel, or raise CompileError. `arguments` are the call's own, for what it captures from objects."""
    try:
        with contextlib.suppress(MarkedParallel):
            return _lower_kernel(definition, signature, arguments, explicit=False)
        return _lower_kernel(definition, signature, arguments, explicit=True)
    except RecursionError:
        source = source_of(definition)
        message = "the kernel's expressions, branches and calls are nested too deeply"
        raise CompileError(message, source.locate(source.tree, None), _NESTING_HINT) from None


def _refuse_deep_nesting(function: Function) -> None:
    """Refuse regions so deep that a pass or a backend, which recurse into them, could run out of Python's stack."""
    most, ops = sys.getrecursionlimit() // _FRAMES_PER_REGION, list(function.body.ops)
    for _ in range(most):
        ops = [inner for op in ops for region in op.regions for inner in region.ops]
    if deeper := next((op for op in ops if op.regions), None):
        raise CompileError(f"branches and loops are nested over {most} deep here", deeper.loc, _NESTING_HINT)


def _lower_kernel(
    definition: Definition, signature: Signature, arguments: Sequence[Any], explicit: bool
) -> LoweredKernel:
    cx = Context(signature.kernel_float, signature.debug, capture)
    source = source_of(definition)
    cx.captures[_KERNEL], cx.workgroup, cx.is_scheduled = definition, definition.workgroup, definition.is_scheduled
    cx.builder.location = source.locate(source.tree, None)
    parameters = _Parameters(cx)
    names: Names = {}
    for position, name in enumerate(inspect.signature(definition.py_func).parameters):
        live = arguments[position] if arguments else None
        names[name] = parameters.value(signature.arguments[position], live, name, (Step("argument", position),))
    cx.frames.append(Frame(definition, source, _KERNEL, None, {}, cx.const(False, boolean)))
    cx.explicit = explicit or marks_parallel(cx)
    cx.frames.pop()
    cx.builder.location = None
    value = inline(cx, definition, _KERNEL, names, is_kernel=True)
    endings = [node for node in syntax.walk([source.tree]) if isinstance(node, ast.FunctionDef | ast.Return)]
    cx.builder.location = source.locate(endings[-1], None)
    results: list[Op] = []
    returns = _returned(cx, value, definition.result_types, results)
    function = _finish(cx, definition.__name__, parameters.ops, results)
    _refuse_deep_nesting(function)
    return LoweredKernel(function, returns, cx.captures, list(dict.fromkeys(cx.warnings)))


class _Parameters:
    """Turns arguments into values, with a parameter of the IR for each leaf."""

    def __init__(self, cx: Context) -> None:
        self._cx = cx
        self._leaves = 0
        self._views: dict[int, View] = {}
        self.ops: list[Op] = []

    def value(self, argument: Argument, live: Any, name: str, path: Path) -> Value:
        if isinstance(argument, ConstantArgument):
            if isinstance(argument.value, Definition):
                self._cx.captures[path] = argument.value
            return from_python(self._cx, argument.value, path, name)
        if not isinstance(argument, TupleArgument | ObjectArgument):
            value = self._leaf(argument, name)
            self._leaves += 1
            return value
        items = tuple(self._items(argument, live, name, path))
        if isinstance(argument, ObjectArgument):
            return Constant(live, path, dict(zip(argument.fields, items, strict=True)))
        return tensor_of(self._cx, items) if argument.is_tensor else Tuple(items, argument.fields)

    def _items(self, argument: TupleArgument | ObjectArgument, live: Any, name: str, path: Path) -> Iterator[Value]:
        for position, item in enumerate(argument.items):
            field = argument.fields[position] if argument.fields else None
            step = Step("attribute", field) if isinstance(argument, ObjectArgument) else Step("item", position)
            yield self.value(
                item, follow(live, step), f"{name}.{field}" if field else f"{name}[{position}]", (*path, step)
            )

    def _leaf(self, leaf: Leaf, name: str) -> Value:
        cx = self._cx
        if isinstance(leaf, ScalarArgument):
            dtype = cx.float if leaf.python and leaf.dtype.is_float else leaf.dtype
            limits = {"low": -SMALL, "high": SMALL} if leaf.small else {}
            return Scalar(self._parameter(name, dtype, **limits), weak=leaf.python and dtype is i64)
        if isinstance(leaf, ImageArgument):
            return device_functions.Image(self._parameter(name, IMAGE))
        if leaf.same_as is not None:
            first = self._views[leaf.same_as]
            return (
                first if first.element_shape == leaf.element_shape else View.whole(cx, first.array, leaf.element_shape)
            )
        array = self._parameter(name, ArrayType(leaf.dtype, leaf.rank))
        return self._views.setdefault(self._leaves, View.whole(cx, array, leaf.element_shape))

    def _parameter(self, name: str, type: DType | ArrayType, **attrs: Any) -> Op:
        self.ops.append(parameter(name, type, self._cx.location, leaf=self._leaves, **attrs))
        return self.ops[-1]


def _returned(cx: Context, value: Value, wanted: Any, results: list[Op]) -> Returns:
    """Add a returned value's numbers to `results`, converted as its annotation wants."""
    if value is NONE:
        return None
    if isinstance(value, Tensor):
        return {"tensor": _returned(cx, Tuple(tuple(_as_tuple(row) for row in value.items)), wanted, results)}
    if isinstance(value, Tuple):
        each = wanted if isinstance(wanted, tuple) else (wanted,) * len(value.items)
        if len(each) != len(value.items):
            raise cx.error(f"the kernel returns {value.describe()}, but its annotation lists {len(each)} types")
        return tuple(_returned(cx, *pair, results) for pair in zip(value.items, each, strict=True))
    if not is_number(value) or isinstance(wanted, tuple):
        hint = "write to an output argument" if isinstance(value, View) else "return numbers, vectors or tuples of them"
        raise cx.error(f"the kernel cannot return {value.describe()}{' as a tuple' * isinstance(wanted, tuple)}", hint)
    dtype = cx.float if wanted is float else i64 if wanted is int else wanted
    if wanted is float and typed(cx, value).op.dtype is f64:
        dtype = f64
    results.append(convert(cx, value, dtype) if dtype else typed(cx, value).op)
    return len(results) - 1


def _as_tuple(row: Value) -> Value:
    return Tuple(row.items) if isinstance(row, Tensor) else row


def _finish(cx: Context, name: str, parameters: Sequence[Op], results: Sequence[Op]) -> Function:
    cx.emit("result", *results)
    return Function(name, Region(cx.builder.block.freeze().ops, tuple(parameters)))


def lower_expansion(definition: Definition, operands: Sequence[DType], result: DType, converts: bool) -> Function:
    """Lower the expansion of an op, as a function of its operands that gives one result."""
    cx = Context(f64 if f64 in (*operands, result) else f32, False, capture)
    parameters = [parameter(f"operand{position}", dtype) for position, dtype in enumerate(operands)]
    arguments: list[Value] = [*map(Scalar, parameters), *[Constant(result)] * converts]
    value = from_python(cx, definition, None, None).call(cx, arguments, {})
    return _finish(cx, definition.__name__, parameters, [convert(cx, value, result)])
