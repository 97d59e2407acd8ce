"""Calls of `tack.func`s. One that is NumPy code is traced like any function. Scalar code runs on each element."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tack.frontend.definition import Definition, Func
from tack.graphs.nodes import Block, Node
from tack.graphs.tracing.arrays import Memory, Traced
from tack.graphs.tracing.operands import as_value, common_type, compute, converted
from tack.graphs.tracing.trace import current_trace, operation, refuse
from tack.ir import CompileError, DType
from tack.ir.signature import ArrayArgument, ConstantArgument, Signature, TupleArgument


def call_func(func: Func, traced: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Trace a func's body. If that cannot be done because the body is written for numbers, make the call a map."""
    trace = current_trace()
    start, refusal = len(trace.nodes), trace.refusal
    given = {value.memory: value.memory.block for value in (*args, *kwargs.values()) if type(value) is Traced}
    try:
        return traced(*args, **kwargs)
    except (CompileError, NameError, RuntimeError) as error:
        bound = inspect.signature(func.py_func).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs or not (
            given and _was_harmless(trace.nodes[start:], given) and all(map(_is_numeric, bound.arguments.values()))
        ):
            raise
        pending, trace.refusal = trace.refusal, refusal
        try:
            return call_on_elements(func, *bound.args)
        except CompileError:
            trace.refusal = pending
            raise error from None


def _was_harmless(nodes: Sequence[Node], given: dict[Memory, Block]) -> bool:
    """Tell whether an attempt at tracing has neither treated its arrays as wholes nor changed them."""
    is_seen = (node.axes or node.target.block.role == "input" or node.target.block in given.values() for node in nodes)
    return not any(is_seen) and all(memory.block is block for memory, block in given.items())


def _is_numeric(value: object) -> bool:
    return type(value) is Traced or isinstance(value, int | float | np.number | np.bool_)


@operation
def call_on_elements(function: Any, *operands: Any) -> Any:
    """Record a map by a function that kernels can call. Its result has the types that a kernel gives it."""
    values = list(map(as_value, operands))
    arrays = [value for value in values if type(value) is Traced]
    typed = [value if type(value) is Traced else converted(value, common_type(*arrays, value)) for value in values]
    returns, dtypes = _result_types(
        function, [each.element if isinstance(each, Traced) else each.dtype for each in typed]
    )
    if isinstance(returns, int):
        return compute("call", typed, dtypes[0], (function, None))
    if not isinstance(returns, tuple) or not all(isinstance(item, int) for item in returns):
        raise refuse(f"'{function.__name__}' must return a number or a tuple of numbers to be used on arrays")
    return tuple(compute("call", typed, dtype, (function, item)) for item, dtype in enumerate(dtypes))


def _probe(function: Any, arrays: Any):  # type: ignore[no-untyped-def]
    operands = ()
    for array in arrays:
        operands = (*operands, array[0])  # type: ignore[assignment]
    return function(*operands)


def _result_types(function: Any, dtypes: Sequence[DType]) -> tuple[object, list[DType]]:
    """Lower a call, and return the form of its result and the type of each number in it."""
    from tack.frontend.kernel import lower_kernel

    arrays = TupleArgument(tuple(ArrayArgument(dtype, 1) for dtype in dtypes))
    lowered = lower_kernel(_PROBE, Signature((ConstantArgument(function), arrays), False), (function, ()))
    return lowered.returns, [result.dtype for result in lowered.function.results]


_PROBE = Definition(_probe)
