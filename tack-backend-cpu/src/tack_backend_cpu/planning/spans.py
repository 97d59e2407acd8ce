"""Bounds on the integers of a loop's body, over all the lanes of a gang and all the trips of its inner loops.

The bounds are themselves scalar ops, in 64 bits, which can run before the body does.
"""

from __future__ import annotations

from typing import NamedTuple

from tack.ir import Builder, DType, Op, i64, u64
from tack_backend_cpu.planning.structure import can_run_anywhere

#: A 64-bit value has a span only while it is within this of zero, so that no bound can overflow.
_LARGEST_INPUT = 1 << 40
_LARGEST_BOUND = 1 << 60


class Span(NamedTuple):
    """An integer lies from `low` to `high`, provided that all the `conditions` hold."""

    low: Op
    high: Op
    #: How much it grows from one lane to the next.
    stride: int
    #: Neither bound is further from zero than this.
    magnitude: int
    conditions: tuple[Op, ...] = ()
    #: Whether it changes with the index of an inner loop.
    loops: bool = False


class Spans:
    """Follows a body op by op. `before` gets the ops that compute the bounds."""

    def __init__(self, index: Op, first: Op, width: int) -> None:
        self.before = Builder()
        #: For a value of the body, an equal one in `before`, or None if it may change within the gang.
        self._fixed: dict[Op, Op | None] = {index: None}
        self._spans: dict[Op, Span] = {}
        start = self._exactly(first)
        self._spans[index] = start._replace(high=self.before.binary("add", start.low, width - 1), stride=1)

    def fixed(self, value: Op) -> Op | None:
        """Return a value as it is known before the body, if it is."""
        return self._fixed.get(value, value if isinstance(value.type, DType) else None)

    def of(self, value: Op) -> Span | None:
        """Return the span of a value, if it has one."""
        if value not in self._spans and _is_countable(value) and (fixed := self.fixed(value)):
            self._spans[value] = self._exactly(fixed)
        return self._spans.get(value)

    def stride(self, value: Op) -> int:
        """Return the stride of a value's span, or 0 if it has none."""
        return self._spans[value].stride if value in self._spans else 0

    def add_index(self, index: Op, count: Op) -> None:
        """Note the index of an inner loop."""
        self._fixed[index] = None
        if span := self.of(count):
            last = self.before.binary("sub", span.high, 1)
            self._spans[index] = span._replace(low=self.before.const(0, i64), high=last, stride=0, loops=True)

    def add(self, op: Op) -> None:
        """Note an op of the body."""
        operands = [fixed for arg in op.args if (fixed := self.fixed(arg))]
        # A shift past the width gives LLVM's poison, on which no branch may depend.
        is_defined = not op.code.startswith("sh") or op.args[1].constant in range(op.dtype.bits)
        if can_run_anywhere(op) and is_defined and len(operands) == len(op.args):
            self._fixed[op] = self.before.append(Op(op.code, tuple(operands), op.attrs, (), op.type, op.loc))
            return
        self._fixed[op] = None
        span = self._linear(op) if op.code in ("add", "sub", "mul", "neg", "cast") and _is_countable(op) else None
        if span and span.magnitude <= _LARGEST_BOUND:
            may_wrap = op.dtype is not i64 and not op.attrs.get("exact")
            self._spans[op] = self._within(span, op.dtype.min, op.dtype.max) if may_wrap else span

    def add_alias(self, op: Op, original: Op) -> None:
        """Note an op of the body that equals an earlier one."""
        self._fixed[op], self._spans[op] = None, self._spans[original]

    def _exactly(self, value: Op) -> Span:
        wide, dtype = self.before.cast(value, i64), value.dtype
        if value.code == "const":
            return Span(wide, wide, 0, abs(value.constant))
        if dtype is not i64:
            return Span(wide, wide, 0, 1 << dtype.bits)
        return self._within(Span(wide, wide, 0, _LARGEST_INPUT), -_LARGEST_INPUT, _LARGEST_INPUT)

    def _within(self, span: Span, least: int, most: int) -> Span:
        above = self.before.emit("le", self.before.const(least, i64), span.low)
        return span._replace(conditions=(*span.conditions, above, self.before.binary("le", span.high, most)))

    def _linear(self, op: Op) -> Span | None:
        spans = [span for arg in op.args if (span := self.of(arg))]
        if len(spans) < len(op.args):
            return None
        if op.code in ("add", "sub"):
            return self._sum(spans[0], spans[1] if op.code == "add" else self._scaled(spans[1], -1))
        if op.code == "mul":
            pairs = zip(spans, op.args[::-1], strict=True)
            return next((self._scaled(span, by.constant) for span, by in pairs if by.constant is not None), None)
        return self._scaled(spans[0], -1) if op.code == "neg" else spans[0]

    def _sum(self, a: Span, b: Span) -> Span:
        low, high = self.before.emit("add", a.low, b.low), self.before.emit("add", a.high, b.high)
        conditions = tuple(dict.fromkeys(a.conditions + b.conditions))
        return Span(low, high, a.stride + b.stride, a.magnitude + b.magnitude, conditions, a.loops or b.loops)

    def _scaled(self, span: Span, factor: int) -> Span:
        ends = [self.before.binary("mul", end, factor) for end in (span.low, span.high)]
        low, high = ends if factor > 0 else ends[::-1]
        return span._replace(low=low, high=high, stride=span.stride * factor, magnitude=span.magnitude * abs(factor))


def _is_countable(value: Op) -> bool:
    return isinstance(value.type, DType) and value.type.is_integer and value.type is not u64
