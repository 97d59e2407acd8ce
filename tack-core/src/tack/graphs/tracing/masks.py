"""`x[mask]`, whose length depends on the data. It is computed at every element, and the mask is applied at the end."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np

from tack.graphs.nodes import Access, Constant
from tack.graphs.tracing.arrays import Operand, Traced, dispatch
from tack.graphs.tracing.operands import as_value, store
from tack.graphs.tracing.trace import current_trace, refuse

#: Two masks are the same if this many levels of the maps that made them are.
_COMPARED_DEPTH = 5


class Mask:
    """A mask as it is now, with an axis for each of the indexed array's."""

    def __init__(self, given: Traced, aligned: Traced) -> None:
        self.elements: Traced = aligned.copy("K")
        self._shape = aligned.shape
        self._identities = {_identity(given.access(), 0), _identity(given.access(), _COMPARED_DEPTH)}

    def require_same(self, other: Mask) -> None:
        """Refuse another mask, unless it is plain that it selects the same elements."""
        is_alike = not self.elements.size or not self._identities.isdisjoint(other._identities)
        if self._shape != other._shape or not is_alike:
            raise refuse("these elements were selected by different masks", "name the mask, and use it for both")


def _identity(operand: Access | Constant, depth: int) -> Hashable:
    """Return what is equal for two operands only if their values are."""
    if isinstance(operand, Constant):
        return operand.leaf or (operand.dtype.name, operand.value.tobytes())
    trace = current_trace()
    position = trace.written.get(operand.block, -1)
    node = trace.nodes[position] if depth and position >= 0 else None
    is_whole_map = node and not node.axes and node.target.pattern == operand.block.pattern
    if not node or not is_whole_map or any(trace.written.get(read.block, -1) >= position for read in node.reads):
        return operand, position
    made_from = tuple(_identity(each, depth - 1) for each in node.operands)
    return node.op, node.detail, operand.block.dtype.name, operand.pattern, operand.block.pattern, made_from


class Selection(Operand):
    """The elements of `values` at which a mask holds."""

    __slots__ = ("mask", "values")

    def __init__(self, values: Traced, mask: Mask) -> None:
        self.values = values
        self.mask = mask

    dtype = property(lambda self: self.values.dtype)

    def astype(self, *args: Any, **kwargs: Any) -> Selection:
        """As NumPy's."""
        return Selection(self.values.astype(*args, **kwargs), self.mask)

    def _unknown_length(self, *ignored: object) -> NoReturn:
        raise refuse("how many elements a mask selects is not known until the graph runs", "count with mask.sum()")

    __len__ = __iter__ = __getitem__ = __setitem__ = _unknown_length


def under(mask: Mask, values: Traced, operand: Any) -> Any:
    """Return what stands at every element for an operand that meets a selection of some values."""
    if type(operand) is Selection:
        mask.require_same(operand.mask)
        if operand.values.shape != values.shape:
            raise refuse("these selections have different shapes", "use np.where, which keeps the shape")
        return operand.values
    if np.ndim(operand):
        raise refuse(
            "the elements that a mask selects cannot meet an array, since their number depends on the data",
            "index that array with the same mask, or use np.where",
        )
    return operand


def on_selections(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let an elementwise function take selections of one mask, among scalars."""

    @functools.wraps(function)
    def spread(*args: Any, **kwargs: Any) -> Any:
        first = next((each for each in args if type(each) is Selection), None)
        if first is None:
            return function(*args, **kwargs)
        inner = functools.partial(under, first.mask, first.values)
        if (out := kwargs.pop("out", None)) is None:
            result = function(*map(inner, args), **{name: inner(value) for name, value in kwargs.items()})
            return (
                tuple(Selection(each, first.mask) for each in result)
                if type(result) is tuple
                else Selection(result, first.mask)
            )
        (out,) = out if type(out) is tuple else (out,)
        function(*map(inner, args), out=(inner(out),), **{name: inner(value) for name, value in kwargs.items()})
        return out

    return spread


def store_under(mask: Mask, target: Traced, value: Any) -> None:
    """Record `target[mask] = value`."""
    converted: Any = np.empty_like(target)
    store(converted, as_value(under(mask, target, value)))
    store(target, dispatch(np.where, mask.elements, converted, target))
