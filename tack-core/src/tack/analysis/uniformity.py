"""How values and control flow differ between lanes that run one region side by side.

A lane is one iteration of a vectorized loop, or one thread of a group. Every statement here is about the lanes that
really run an op: the others, which took another branch or have left a loop, may hold anything.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tack.ir import ArrayType, DType, Effect, Op, Region, effect


class Variation(NamedTuple):
    """How a value differs from lane to lane.

    A strided integer is `base + lane * stride`, wrapped to its type, for some uniform base and stride. If it is
    `exact`, that holds in 64 bits too, so it can be widened or used as an offset.
    """

    kind: Literal["uniform", "strided", "varying"]
    #: The stride, if it is known at compile time.
    stride: int | None = None
    exact: bool = False


UNIFORM = Variation("uniform", 0, exact=True)
CONSECUTIVE = Variation("strided", 1, exact=True)
VARYING = Variation("varying")


@dataclass(frozen=True)
class Uniformity:
    """The result of `analyze_uniformity`. An empty one describes a single lane, for which everything is uniform."""

    #: The values that are not uniform. A local array is varying if each lane has its own.
    variations: dict[Op, Variation] = field(default_factory=dict)
    #: Each `if` on which lanes may disagree, each loop that they may leave at different times, and each `break` or
    #: `continue` that only some of its loop's lanes may take.
    divergent: set[Op] = field(default_factory=set)
    #: The loops in which some lanes may `continue` while others go on.
    skipping: set[Op] = field(default_factory=set)
    #: The ops that some lanes may reach without the others. A barrier must not be among them.
    masked: set[Op] = field(default_factory=set)
    #: Each `set` that must leave the cell as it was in the lanes that do not run it.
    partial_sets: set[Op] = field(default_factory=set)

    def of(self, value: Op) -> Variation:
        """Return how a value varies."""
        return self.variations.get(value, UNIFORM)

    def is_uniform(self, value: Op) -> bool:
        """Tell whether all lanes that compute a value agree on it."""
        return value not in self.variations


def analyze_uniformity(region: Region, seeds: Mapping[Op, Variation]) -> Uniformity:
    """Find what varies in a region, given the values by which its lanes differ, such as a loop's or a thread's index.

    Other values from outside the region are uniform. A `parallel` inside it counts as a loop whose indices are uniform
    unless they are seeds.
    """
    analysis = _Analysis(seeds)
    while analysis.visit(region):
        pass
    return analysis.result


@dataclass
class _Scope:
    """An `if` or a loop around the op that is being visited. The region under analysis has no `op`."""

    op: Op | None
    #: Whether only some of the lanes are here.
    masked: bool

    @property
    def is_loop(self) -> bool:
        return self.op is None or self.op.code != "if"


class _Analysis:
    """Visits the region until nothing changes. Facts only move from uniform to varying, so that ends."""

    def __init__(self, seeds: Mapping[Op, Variation]) -> None:
        self.result = Uniformity(dict(seeds))
        self._seeds = seeds
        self._scopes: list[_Scope] = []
        self._depths: dict[Op, int] = {}
        self._varying_cells: set[Op] = set()
        #: For a counter that all the lanes still inside a divergent loop agree on, that loop.
        self._lockstep: dict[Op, Op] = {}
        #: For each cell, the scopes that hold all of its reads.
        self._read_within: dict[Op, set[Op | None]] = {}

    def visit(self, region: Region) -> bool:
        """Go through the region once, and tell whether a fact changed that earlier ops depend on."""
        before = self._progress()
        self._region(region, _Scope(None, masked=False))
        return self._progress() != before

    def _progress(self) -> tuple[int, ...]:
        facts = self._varying_cells, self._lockstep, self._read_within, self.result.divergent, self.result.skipping
        return tuple(map(len, facts))

    def _region(self, region: Region, scope: _Scope) -> None:
        self._scopes.append(scope)
        for op in region.ops:
            if scope.masked:
                self.result.masked.add(op)
            if op.regions:
                self._nest(op, scope.masked)
            elif op.code in ("break", "continue"):
                self._jump(op)
            elif op.code == "set":
                self._set(op)
            elif op.type is not None and op not in self._seeds:
                variation = self._value(op)
                if variation is not UNIFORM:
                    self.result.variations[op] = variation
        self._scopes.pop()

    def _nest(self, op: Op, masked: bool) -> None:
        if not all(map(self.result.is_uniform, op.args)):
            self.result.divergent.add(op)
        for region in op.regions:
            self._region(region, _Scope(op, masked or op in self.result.divergent))

    def _jump(self, op: Op) -> None:
        result = self.result
        depth = max(depth for depth, scope in enumerate(self._scopes) if scope.is_loop)
        loop, branches = self._scopes[depth].op, self._scopes[depth + 1 :]
        some_lanes = any(scope.op in result.divergent for scope in branches)
        if not some_lanes and not (op.code == "break" and loop in result.skipping):
            return
        result.divergent.add(op)
        for scope in self._scopes[depth:]:
            scope.masked = True
        if loop is not None:
            (result.divergent if op.code == "break" else result.skipping).add(loop)

    def _set(self, op: Op) -> None:
        result = self.result
        cell, value = op.args
        between = self._scopes[self._depths.get(cell, 0) :]
        parting = [scope.op for scope in between if scope.op in result.divergent or scope.op in result.skipping]
        if not result.is_uniform(value):
            self._varying_cells.add(cell)
        if not parting:
            return
        # If the lanes part only by leaving a loop that runs once in the cell's life, those that stay share its history.
        loop = next((scope.op for scope in between if scope.is_loop), None)
        only_by_leaving = loop is not None and parting == [loop] and loop not in result.skipping
        if loop is None or not only_by_leaving or self._lockstep.setdefault(cell, loop) is not loop:
            self._varying_cells.add(cell)
        if only_by_leaving and loop in self._read_within.get(cell, {loop}):
            result.partial_sets.discard(op)
        else:
            result.partial_sets.add(op)

    def _value(self, op: Op) -> Variation:
        if op.code == "var":
            self._depths[op] = len(self._scopes)
            if not self.result.is_uniform(op.args[0]):
                self._varying_cells.add(op)
            return VARYING if op in self._varying_cells or op in self._lockstep else UNIFORM
        if op.code == "get":
            return self._get(op.args[0])
        if isinstance(op.type, ArrayType):
            return VARYING if op.type.space == "local" else UNIFORM
        if effect(op) is Effect.WRITES:
            return VARYING
        operands = [self.result.of(arg) for arg in op.args]
        if all(operand is UNIFORM for operand in operands):
            return UNIFORM
        return VARYING if VARYING in operands else _linear(op, operands)

    def _get(self, cell: Op) -> Variation:
        around = {scope.op for scope in self._scopes}
        self._read_within[cell] = self._read_within.get(cell, around) & around
        agreed = cell not in self._varying_cells and self._lockstep.get(cell) in around
        return UNIFORM if agreed else VARYING


def _linear(op: Op, operands: list[Variation]) -> Variation:
    """Return the variation of an op whose operands are strided or uniform."""
    dtype = op.type
    if not isinstance(dtype, DType) or not dtype.is_integer:
        return VARYING
    exact = all(operand.exact for operand in operands)
    proved = bool(op.attrs.get("exact"))
    if op.code in ("cast", "bitcast"):
        source = op.args[0].dtype
        if source.bits < dtype.bits and not exact:
            return VARYING
        proved = proved or (dtype.min <= source.min and source.max <= dtype.max)
    weights = _weights(op, operands)
    if weights is None:
        return VARYING
    stride: int | None = 0
    for weight, operand in zip(weights, operands, strict=True):
        if operand is not UNIFORM:
            known = stride is not None and weight is not None and operand.stride is not None
            stride = _wrap((stride or 0) + (weight or 0) * (operand.stride or 0)) if known else None
    return Variation("strided", stride, dtype.bits == 64 or (exact and proved))


def _weights(op: Op, operands: list[Variation]) -> tuple[int | None, ...] | None:
    """Return what a linear op multiplies each operand by, with None for a factor that only the run knows."""
    if op.code == "mul" and UNIFORM in operands:
        return op.args[1].constant, op.args[0].constant
    if op.code in ("shl", "shl_unchecked") and op.args[1].constant in range(op.dtype.bits):
        return 1 << op.args[1].constant, None
    return {"add": (1, 1), "sub": (1, -1), "neg": (-1,), "cast": (1,), "bitcast": (1,)}.get(op.code)


def _wrap(stride: int) -> int:
    return (stride + 2**63) % 2**64 - 2**63
