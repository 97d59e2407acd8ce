"""The least and greatest value that each integer can have.

A cell has one interval, which grows until it covers all that is put in it. A branch narrows what it compares.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tack.analysis.intervals import Interval, exact_result, full_range
from tack.ir import ArrayType, Function, Op, Region, i32
from tack.ir.signature import SMALL

#: A cell that keeps growing jumps to each of these magnitudes in turn, and then to its type's limits.
_WIDENINGS = (0, SMALL, i32.max)
_Facts = dict[Op, Interval]


@dataclass
class Ranges:
    """Intervals for the integers and bools of a function. A cell's covers all that it ever holds."""

    values: dict[Op, Interval] = field(default_factory=dict)
    #: For an op whose operands are all integers or bools, their intervals where it runs.
    operands: dict[Op, tuple[Interval, ...]] = field(default_factory=dict)


def analyze_ranges(function: Function) -> Ranges:
    """Bound each integer, both where it is defined and where it is used."""
    analysis = _Analysis()
    while analysis.unsettled:
        analysis.unsettled = False
        analysis.read.clear()
        analysis.region(function.body, {})
    return analysis.ranges


def value_ranges(function: Function) -> dict[Op, Interval]:
    """Bound each integer."""
    return analyze_ranges(function).values


def _is_counted(value: Op) -> bool:
    return value.type is not None and not value.dtype.is_float and not isinstance(value.type, ArrayType)


class _Analysis:
    def __init__(self) -> None:
        self.ranges = Ranges()
        self.unsettled = True
        #: The cells that this round has read, whose growth calls for another round.
        self.read: set[Op] = set()
        self._growths: dict[Op, int] = {}

    def region(self, region: Region, facts: _Facts) -> None:
        """Analyze a region. `facts` narrow the intervals of outer values, and gain what holds at its end."""
        values = self.ranges.values
        for param in filter(_is_counted, region.params):
            if param not in facts:
                whole = full_range(param.dtype)
                values[param] = Interval(param.attrs.get("low", whole.low), param.attrs.get("high", whole.high))
        for op in region.ops:
            operands = None
            if all(map(_is_counted, op.args)):
                operands = self.ranges.operands[op] = tuple(facts.get(arg) or values[arg] for arg in op.args)
            if op.regions:
                self._nested(op, operands or (), facts)
            elif op.code in ("var", "set", "reduce") and operands:
                self._put(op, operands[-1])
            elif _is_counted(op):
                values[op] = self._value(op, operands, facts)

    def _value(self, op: Op, operands: Sequence[Interval] | None, facts: _Facts) -> Interval:
        whole = full_range(op.dtype)
        if op.code == "get":
            self.read.add(op.args[0])
            return self.ranges.values[op.args[0]]
        if op.code == "select":
            return self._under(op.args[0], True, op.args[1], facts) | self._under(op.args[0], False, op.args[2], facts)
        result = None if operands is None else exact_result(op, operands)
        if result is None:
            return whole
        return result if result.within(whole) else result & whole if op.attrs.get("exact") else whole

    def _under(self, condition: Op, holds: bool, value: Op, facts: _Facts) -> Interval:
        narrowed = dict(facts)
        self._assume(condition, holds, narrowed)
        return narrowed.get(value) or self.ranges.values[value]

    def _put(self, op: Op, value: Interval) -> None:
        cell, values = op if op.code == "var" else op.args[0], self.ranges.values
        whole = full_range(cell.dtype)
        if op.code == "reduce" and op.attrs["operator"] not in ("min", "max"):
            value = whole
        old = values.setdefault(cell, value)
        if value.within(old):
            return
        new = old | value
        if cell in self.read:
            self.unsettled = True
            growths = self._growths[cell] = self._growths.get(cell, -1) + 1
            limit = _WIDENINGS[growths] if growths < len(_WIDENINGS) else whole.high + 1
            low = min(new.low, -limit) if new.low < old.low else new.low
            new = Interval(low, max(new.high, limit) if new.high > old.high else new.high) & whole
        values[cell] = new

    def _nested(self, op: Op, operands: Sequence[Interval], facts: _Facts) -> None:
        if op.code != "if":
            inner = dict(facts)
            for count, index, interval in zip(op.args, op.regions[0].params, operands, strict=True):
                inner[count] = interval & Interval(1, interval.high)
                inner[index] = self.ranges.values[index] = Interval(0, max(interval.high - 1, 0))
            self.region(op.regions[0], inner)
            return
        ends = []
        for holds, region in zip((True, False), op.regions, strict=True):
            inner = dict(facts)
            self._assume(op.args[0], holds, inner)
            self.region(region, inner)
            if not (region.ops and region.ops[-1].code in ("break", "continue")):
                ends.append(inner)
        if len(ends) == 1:
            facts.update(ends[0])

    def _assume(self, condition: Op, holds: bool, facts: _Facts, depth: int = 0) -> None:
        code, args = condition.code, condition.args
        if depth > 8:  # Conditions share operands, so following them all could take exponential time.
            return
        if code == "not":
            self._assume(args[0], not holds, facts, depth + 1)
        elif code == ("and" if holds else "or"):
            for operand in args:
                self._assume(operand, holds, facts, depth + 1)
        elif code in ("lt", "le", "eq", "ne") and args[0].dtype.is_integer:
            left, right = args if holds else args[::-1]
            first, second = (facts.get(operand) or self.ranges.values[operand] for operand in (left, right))
            if code in ("lt", "le"):
                gap = int((code == "lt") == holds)
                facts[left] = first & Interval(first.low, second.high - gap)
                facts[right] = second & Interval(first.low + gap, second.high)
            elif (code == "eq") == holds:
                facts[left] = facts[right] = first & second
            else:
                facts[left], facts[right] = first.without(second), second.without(first)
