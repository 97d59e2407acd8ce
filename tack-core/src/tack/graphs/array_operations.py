"""The graphs behind `tack.Array`'s operators and reductions. Like its other kernels, `tack.cache.stats` omits them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from tack.graphs.decorator import Graph
from tack.graphs.tracing.inputs import overlap_in_part
from tack.graphs.tracing.trace import active, refuse
from tack.runtime.array import Array, grouped
from tack.runtime.constructors import array
from tack.runtime.interop import adapter_of
from tack.runtime.settings import Counters

_counters = Counters()
_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
)
_IN_PLACE = frozenset(getattr(operator, f"i{name}") for name in _OPERATORS)


@functools.cache
def _graph_of(function: Callable[..., Any]) -> Graph:
    return Graph(function, _counters)


def apply(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Run an operator, or one of NumPy's reductions, on operands among which is a `tack.Array`."""
    if active.trace:
        raise refuse("a graph cannot compute with a tack.Array that it has made itself", "use np.zeros or its like")
    if function in _IN_PLACE:
        target, other = operands
        adapter = adapter_of(other)
        if adapter and overlap_in_part(target._view, adapter(other)):
            operands = target, array(other, device=target.device)
    if any(type(each) is Array and each._view.element_shape for each in operands):
        return _per_component(function, operands, options)
    return _graph_of(function)(*operands, **options)


def _per_component(function: Callable[..., Any], operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Operate on the components of vectors or matrices, whose own axes are never reduced."""
    shape, *others = {each._view.element_shape for each in operands if type(each) is Array}
    if others or function in (operator.matmul, operator.imatmul) or options.get("out") is not None:
        raise TypeError("arrays of vectors or matrices combine per component, with their like or with numbers")
    if options:
        rank, axis = operands[0].ndim, options["axis"]
        options["axis"] = tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)
    components = [Array(each._view.grouped(())) if type(each) is Array else each for each in operands]
    result = _graph_of(function)(*components, **options)
    if function is divmod:
        return tuple(grouped(each._view, shape) for each in result)
    return operands[0] if function in _IN_PLACE else grouped(result._view, shape)
