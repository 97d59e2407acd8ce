"""How the addresses of a gang's lanes relate to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tack.analysis.uniformity import CONSECUTIVE, Uniformity, analyze_uniformity
from tack.ir import DType, Op, Region
from tack_backend_cpu.planning.neighbours import Group, component_groups, record_lengths
from tack_backend_cpu.planning.walks import Walk, find_walks

#: Up to this stride, loading the gaps too and shuffling beats loading each lane.
_DENSE_STRIDE = 4
#: Shuffles within this many bits are single instructions everywhere.
_PIECE_BITS = 128
#: Beyond this, a stride could make 32-bit offsets wrap.
_LARGEST_GUESS = 1 << 16


class Pattern(NamedTuple):
    """The addresses of one access.

    A `guessed` one is usually strided, as an index that is clamped or wrapped at an edge is. The code tests for that.
    """

    kind: Literal["uniform", "strided", "guessed", "scattered"]
    #: In elements, if it is known at compile time.
    stride: int | None = None


def is_dense(stride: int | None) -> bool:
    """Tell whether lanes with a stride lie close enough together to be loaded as whole vectors."""
    return stride is not None and 0 < abs(stride) <= _DENSE_STRIDE


def piece_length(available: int, bits: int) -> int:
    """Return how many of some consecutive elements to move at once, on their way to or from being transposed."""
    return min(1 << (available.bit_length() - 1), _PIECE_BITS // bits)


@dataclass(frozen=True)
class Lanes:
    """What is known about a loop's body when `width` consecutive iterations run side by side."""

    width: int
    uniformity: Uniformity
    _guesses: dict[Op, int]
    _records: dict[Op, int] = field(default_factory=dict)
    #: Each load and store that moves a tile at a time.
    tiled: dict[Op, Walk] = field(default_factory=dict)
    #: For each load or store that is done together with its neighbours, all of them.
    groups: dict[Op, Group] = field(default_factory=dict)

    @classmethod
    def of(cls, body: Region, width: int) -> Lanes:
        """Analyze a body whose last index runs across the lanes."""
        if width == 1:
            return ONE_LANE
        uniformity = analyze_uniformity(body, {body.params[-1]: CONSECUTIVE})
        lanes = cls(width, uniformity, _guess_strides(body, uniformity))
        lanes._records.update(record_lengths(body, lambda access: lanes.pattern(access) == ("strided", None)))
        lanes.tiled.update(find_walks(body, lanes._is_far_strided, uniformity.is_uniform))
        groups = component_groups(body, lanes._may_be_grouped)
        lanes.groups.update({access: group for access, group in groups.items() if lanes._gains_from(group)})
        return lanes

    def pattern(self, access: Op) -> Pattern:
        """Classify an access. The copies of a local array are interleaved, so there a uniform index has stride 1."""
        array, index = access.args[:2]
        variation = self.uniformity.of(index)
        if not self.uniformity.is_uniform(array):
            return Pattern("strided", 1) if variation.kind == "uniform" else Pattern("scattered")
        if variation.kind == "uniform":
            return Pattern("uniform")
        if access in self._records:
            return Pattern("guessed", self._records[access])
        # A 32-bit offset is within 2**30 of zero wherever it is used, so a wrap on the way to it must have cancelled.
        if variation.exact or (variation.kind == "strided" and abs(variation.stride or 0) <= _LARGEST_GUESS):
            return Pattern("strided", variation.stride)
        guess = self._guesses.get(index, 0)
        return Pattern("guessed", guess) if 0 < abs(guess) <= _LARGEST_GUESS else Pattern("scattered")

    def is_vector_wise(self, access: Op) -> bool:
        """Tell whether a load or a store moves whole vectors, or one scalar, as opposed to going lane by lane."""
        kind, stride = self.pattern(access)
        dense = is_dense(stride) if access.code == "load" else stride in (1, -1)
        return kind == "uniform" or dense or access in self.tiled or access in self.groups

    def is_packed(self, group: Group) -> bool:
        """Tell whether a group's short records follow each other with no gap, or are guessed to."""
        return self.pattern(group[0]).stride == len(group) and is_dense(len(group))

    def _gains_from(self, group: Group) -> bool:
        return self.is_packed(group) or not self.is_vector_wise(group[0])

    def _is_far_strided(self, access: Op) -> bool:
        kind, stride = self.pattern(access)
        return kind == "strided" and not is_dense(stride)

    def _may_be_grouped(self, access: Op) -> bool:
        kind, stride = self.pattern(access)
        has_gaps = kind != "uniform" and stride not in (1, -1)
        return has_gaps and self.uniformity.is_uniform(access.args[0]) and access not in self.tiled


ONE_LANE = Lanes(1, Uniformity(), {})


def _guess_strides(body: Region, uniformity: Uniformity) -> dict[Op, int]:
    guesses = {op: variation.stride for op, variation in uniformity.variations.items() if variation.stride is not None}

    def known(value: Op) -> int | None:
        return 0 if uniformity.is_uniform(value) else guesses.get(value)

    for op in body.walk():
        subject = op.args[0] if op.code == "set" else op
        if subject.type is None or uniformity.of(subject).kind != "varying" or not _is_integer(subject):
            continue
        guess = _guess(op, [known(arg) for arg in op.args])
        if guess is None:
            guesses.pop(subject, None)
        else:
            guesses[subject] = guess
    return guesses


def _is_integer(value: Op) -> bool:
    return (isinstance(value.type, DType) or value.code == "var") and value.dtype.is_integer


def _guess(op: Op, strides: list[int | None]) -> int | None:
    """Return the stride that an op has away from edges, given those of its operands."""
    if op.code == "cast" and op.args[0].dtype.is_bool:
        return 0
    # A select usually guards an edge case, so either of its values may be the usual one.
    operands = [stride for stride in (strides[1:] if op.code == "select" else strides) if stride is not None]
    if not operands or (len(operands) < len(strides) and op.code != "select"):
        return None
    if op.code in ("select", "min", "max", "and", "rem", "abs", "cast", "var", "get", "set"):
        return max(operands, key=abs)
    if op.code in ("add", "sub", "neg"):
        return sum(operands) if op.code == "add" else sum(operands[:-1]) - operands[-1]
    if op.code == "mul":
        factors = [
            stride * other.constant for stride, other in zip(operands, op.args[::-1], strict=True) if other.constant
        ]
        return max(factors, key=abs) if factors else None if any(operands) else 0
    # The row of a flat index seldom changes within a gang.
    return 0 if op.code in ("quot", "shr", "shr_unchecked") and not operands[1] else None
