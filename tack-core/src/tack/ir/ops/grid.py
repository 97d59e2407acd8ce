"""The ops of grid stages, which every thread of every group runs. Axis 0 is x, along which threads are neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.ir.ops.control import takes
from tack.ir.ops.memory import accessed_type
from tack.ir.table import Attributes, Effect, declare, expect
from tack.ir.types import DType, PackType, Type, i32


def _position(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(not operands and attrs["axis"] in (0, 1, 2), "takes no operands, and an axis from 0 to 2")
    return i32


def _shuffle(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], DType) and operands[0].bits >= 32, "takes 32 or 64 bits")
    dtype: DType = operands[0]
    return dtype


def _pack_of(dtype: DType, lanes: int) -> PackType:
    expect(lanes in (2, 4) and lanes * dtype.itemsize <= 16 and not dtype.is_bool, "moves 2 or 4 numbers, in 16 bytes")
    return PackType(dtype, lanes)


def _load_wide(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    return _pack_of(accessed_type(operands, attrs, 0), attrs["lanes"])


def _store_wide(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> None:
    expect(bool(operands) and isinstance(operands[-1], PackType), "takes a pack last")
    accessed_type([*operands[:-1], operands[-1].dtype], attrs, 1)


def _pack(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(set(operands)) == 1 and isinstance(operands[0], DType), "takes scalars of one type")
    return _pack_of(operands[0], len(operands))


def _lane(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
    expect(len(operands) == 1 and isinstance(operands[0], PackType), "takes a pack")
    pack: PackType = operands[0]
    expect(0 <= attrs["lane"] < pack.lanes, "needs a lane of the pack")
    return pack.dtype


declare("thread_id", "This thread's place in its group, along `axis`.", _position, attributes=("axis",))
declare("group_id", "This group's place in the grid, along `axis`.", _position, attributes=("axis",))
declare("group_count", "The number of groups in the grid, along `axis`.", _position, attributes=("axis",))
declare(
    "barrier",
    "Wait for every thread of the group, and then see what they have written to shared and global memory.",
    takes(),
    Effect.WRITES,
)
declare(
    "shuffle_xor",
    "The operand in the thread of this sub-group whose place is this one's xor `mask`. All of them run it together.",
    _shuffle,
    Effect.WRITES,
    attributes=("mask",),
)
declare(
    "load_wide",
    "Read `lanes` consecutive elements, whose address is a multiple of their total size.",
    _load_wide,
    Effect.READS,
    attributes=("lanes",),
    after_indices=0,
)
declare(
    "store_wide",
    "Write a pack to an address that is a multiple of its size.",
    _store_wide,
    Effect.WRITES,
    after_indices=1,
)
declare("pack", "Gather scalars for `store_wide`.", _pack)
declare("lane", "The element `lane` of a pack.", _lane, attributes=("lane",))
