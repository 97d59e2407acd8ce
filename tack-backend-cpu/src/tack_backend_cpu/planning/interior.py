"""A second form of a loop's body, for the gangs that are far from every edge.

Edges are what make lanes differ in a stencil or a filter: `0 <= j + d < w`, `min(j + d, w - 1)`, `(j + 1) % w`, or the
row `k // w` of a flat index. Nearly always a whole gang is on one side of them, in every trip of its inner loops. One
scalar test finds that out, and then the comparison is uniform, the clamp does nothing and the row is a scalar.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from tack.ir import Op, Region, Rewriter, boolean, i64, is_access, parameter
from tack_backend_cpu.planning.accesses import Lanes
from tack_backend_cpu.planning.spans import Span, Spans
from tack_backend_cpu.planning.structure import ops_behind, size_of

#: The index of a gang's first lane. Whoever writes the body gives it a value.
FIRST_LANE = parameter("first_lane", i64)

_EDGES = frozenset({"lt", "le", "eq", "ne", "min", "max", "abs", "quot", "rem"})
#: A larger body is not worth the time to compile it once more.
_LARGEST_BODY = 300
#: With a constant divisor of fewer gangs than this, too many of them would straddle two rows.
_LEAST_GANGS_IN_A_ROW = 4


class Interior(NamedTuple):
    """The second form of a body."""

    alone: Region
    #: The test, and then either form.
    either: Region
    #: The analysis of both.
    lanes: Lanes


def find_interior(body: Region, lanes: Lanes) -> Interior | None:
    """Return the second form of a body, if it has edges that cost anything."""
    edges = (arg for op in body.walk() if op.code in _EDGES for arg in op.args)
    if size_of(body) > _LARGEST_BODY or not any(lanes.uniformity.of(arg).kind == "strided" for arg in edges):
        return None
    rewriter = _ClearOfEdges(body.params[-1], lanes.width)
    rewriter.inline(body.ops)
    interior, test = rewriter.builder.block.freeze(), rewriter.test()
    needed = [test, *(arg for op in interior.walk() for arg in op.args)]
    choice = Op("if", (test,), {}, (interior, Region(body.ops)), None, body.ops[0].loc)
    both = Region((*ops_behind(needed, rewriter.spans.before.block.freeze()), choice), body.params)
    analysis = Lanes.of(both, lanes.width)
    return Interior(interior, both, analysis) if _burdens(interior, analysis) < _burdens(body, lanes) else None


def _burdens(region: Region, lanes: Lanes) -> int:
    """Count the ops that are slow because lanes differ."""
    uniformity = lanes.uniformity
    return sum(
        op in uniformity.divergent
        or (op.code in ("quot", "rem") and not uniformity.is_uniform(op))
        or (not op.regions and is_access(op) and lanes.pattern(op).kind in ("guessed", "scattered"))
        for op in region.walk()
    )


def _plainness(span: Span) -> tuple[bool, int, int]:
    """Rank first a value that moves with the lanes, then one that moves forwards, then one with least added to it."""
    return span.stride != 0, span.stride, -span.magnitude


class _ClearOfEdges(Rewriter):
    """Copies a body, assuming of each edge that the gang is clear of it."""

    def __init__(self, index: Op, width: int) -> None:
        super().__init__()
        self.spans = Spans(index, FIRST_LANE, width)
        self._before = self.spans.before
        self._index = index
        self._width = width
        self._assumptions: dict[Op, None] = {}
        self._count: Op | None = None

    def test(self) -> Op:
        """Return whether all the assumptions hold."""
        return reduce(lambda a, b: self._before.emit("and", a, b), self._assumptions, self._before.const(True, boolean))

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.regions:
            self._count = args[0] if op.code == "for" else None
            return self.copy(op, args)
        simpler = self._select(*args) if op.code == "select" else self._edge(op, args) if op.code in _EDGES else None
        return simpler or self._noted(Op(op.code, tuple(args), op.attrs, (), op.type, op.loc))

    def rewrite_parameter(self, param: Op) -> Op:
        index = super().rewrite_parameter(param)
        assert self._count is not None
        self.spans.add_index(index, self._count)
        return index

    def _noted(self, op: Op) -> Op:
        """Add an op. If the strides of its operands cancel, as in the length of a window, compute it as a scalar."""
        self.spans.add(self.builder.append(op))
        span = self.spans.of(op) if any(map(self.spans.stride, op.args)) else None
        if span is None or span.stride:
            return op
        self._assume(*span.conditions)
        in_first_lane = self.builder.cast(self._in_first_lane(op, {self._index: FIRST_LANE}), op.dtype)
        self.spans.add_alias(in_first_lane, op)
        return in_first_lane

    def _in_first_lane(self, value: Op, done: dict[Op, Op]) -> Op:
        """Compute a linear value again in 64 bits, since the first lane may be masked off and could wrap."""
        if value not in done and any(map(self.spans.stride, value.args)):
            operands = [self._in_first_lane(arg, done) for arg in value.args]
            done[value] = operands[0] if value.code == "cast" else self.builder.emit(value.code, *operands)
        return done.get(value) or self.builder.cast(value, i64)

    def _assume(self, *conditions: Op) -> None:
        self._assumptions.update(dict.fromkeys(conditions))

    def _edge(self, op: Op, args: Sequence[Op]) -> Op | None:
        spans = [span for arg in args if (span := self.spans.of(arg))]
        if len(spans) < len(args) or not any(span.stride for span in spans):
            return None
        if op.code == "abs":
            self._assume(self._before.emit("le", self._before.const(0, i64), spans[0].low))
            result: Op | None = args[0]
        elif op.code in ("quot", "rem"):
            result = self._division(op, args[0], args[1], spans[0])
        elif op.code in ("min", "max"):
            result = self._clamp(op.code, args, spans)
        else:
            result = self._comparison(op.code, *spans)
        if result:
            self._assume(*(condition for span in spans for condition in span.conditions))
        return result

    def _comparison(self, code: str, a: Span, b: Span) -> Op | None:
        emit = self._before.emit
        if code in ("lt", "le"):
            always, never = emit(code, a.high, b.low), emit("le" if code == "lt" else "lt", b.high, a.low)
            self._assume(emit("or", always, never))
            return always
        if a.loops or b.loops:  # An inner loop that looks for its own index will meet it.
            return None
        self._assume(emit("or", emit("lt", a.high, b.low), emit("lt", b.high, a.low)))
        return self._before.const(code == "ne", boolean)

    def _clamp(self, code: str, args: Sequence[Op], spans: Sequence[Span]) -> Op:
        """Assume that the operand which moves with the lanes is the result."""
        moving = 0 if spans[0].stride else 1
        lower, upper = spans if (code == "min") == (moving == 0) else spans[::-1]
        self._assume(self._before.emit("le", lower.high, upper.low))
        return args[moving]

    def _division(self, op: Op, dividend: Op, divisor: Op, span: Span) -> Op | None:
        """Assume that the quotient is the same for the whole gang."""
        before, known = self._before, self.spans.fixed(divisor)
        if known is None or (known.constant is not None and known.constant < _LEAST_GANGS_IN_A_ROW * self._width):
            return None
        length, zero = before.cast(known, i64), before.const(0, i64)
        quotient = before.emit("quot", before.emit("max", span.low, zero), before.binary("max", length, 1))
        start = before.emit("mul", quotient, length)
        self._assume(before.emit("le", zero, span.low), before.emit("lt", before.emit("sub", span.high, start), length))
        self._assume(before.emit("lt", zero, length))
        if op.code == "quot":
            return before.cast(quotient, op.dtype)
        return self._noted(Op("sub", (dividend, before.cast(start, op.dtype)), {"exact": True}, (), op.type, op.loc))

    def _select(self, condition: Op, *choices: Op) -> Op | None:
        """Assume the plainer of two integers, if either differs by lane: the other is for an edge."""
        known = self.spans.fixed(condition)
        spans = {choice: span for choice in choices if (span := self.spans.of(choice))}
        if known is None or not spans or not any(map(self._moves, choices)):
            return None
        usual = max(spans, key=lambda choice: _plainness(spans[choice]))
        self._assume(known if usual is choices[0] else self._before.emit("not", known))
        return usual

    def _moves(self, value: Op) -> bool:
        return bool(self.spans.stride(value)) or (value.code == "mul" and any(map(self.spans.stride, value.args)))
