"""Expressions of one element, which are what kernels compute."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from tack.graphs.nodes import Access, Site
from tack.graphs.patterns import Shape
from tack.ir import DType


class Value:
    """A node's op on other values, a `load` of the `Access` in `detail`, or a `constant`."""

    __slots__ = ("detail", "dtype", "op", "operands", "phase")

    def __init__(self, op: str, dtype: DType, operands: tuple[Value, ...] = (), detail: Any = None) -> None:
        self.op = op
        self.dtype = dtype
        self.operands = operands
        self.detail = detail
        #: How many reductions must finish, one after another, before it is known.
        self.phase: int = max([operand.phase for operand in operands], default=0) + self.reduces

    @property
    def reduces(self) -> bool:
        """Whether it combines its operands along the reduced axes."""
        return self.op in ("reduce", "dot")


def load(access: Access) -> Value:
    """Return the value of an array's element."""
    return Value("load", access.block.dtype, (), access)


class Statement(NamedTuple):
    """A value to store at each index of the target's shape, which has no axis of length 1."""

    target: Access
    value: Value
    #: The axes along which the value is a reduction. The target repeats along them.
    reduced: Shape
    site: Site
    epoch: int


def in_order(roots: Iterable[Value], known: Container[Value] = ()) -> list[Value]:
    """Return the values that some need, each after its operands, leaving out those that are known."""
    ordered: dict[Value, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            ordered[value] = None
        elif value not in ordered and value not in known:
            pending.append((value, True))
            pending += [(operand, False) for operand in value.operands[::-1]]
    return list(ordered)
