"""Which elements a box of iterations may touch, from interval arithmetic on a program's own words.

A register that is read holds the value last put there in the text, unless it is a cell, and a cell reaches an index
only through `copy`. So one pass suffices, in which a `copy` or a `load` may give anything that its type holds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tack.analysis.intervals import Interval, exact_result, full_range
from tack.ir import DType, Op, as_dtype
from tack.isa import Instruction
from tack_backend_mesh.encodings import BINARY, DESTINATION, SLOT, SOURCES, UNARY

_ACCESSES = ("load", "store", "atomic", "atomic_cas")
_FOLLOWED = {*UNARY, *BINARY, "cast", "select", "next", "constant", "argument", "index"}


class Access(NamedTuple):
    """An instruction that touches the array whose address is the argument `slot`."""

    slot: int
    itemsize: int
    writes: bool
    #: Whether it is an atomic, or a store whose index depends on data. Any two tasks may then write the same bytes.
    scatters: bool


class Reach:
    """The integer arithmetic of a program that leads to its indices."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self.accesses: list[Access] = []
        self._indices: list[Op] = []
        values: list[Op] = []
        held: dict[int, Op] = {}
        unknown: set[Op] = set()
        for name, operands in code:
            sources = [held[operands[source]] for source in SOURCES if source in operands]
            if name in _ACCESSES:
                scatters = name.startswith("atomic") or (name == "store" and sources[0] in unknown)
                itemsize = as_dtype(operands["type"]).itemsize
                self.accesses.append(Access(operands["slot"], itemsize, name != "load", scatters))
                self._indices.append(sources[0])
            if DESTINATION in operands:
                value = held[operands[DESTINATION]] = _value(name, operands, sources)
                values.append(value)
                if value.code == "unknown" or not unknown.isdisjoint(value.args):
                    unknown.add(value)
        needed = set(self._indices)
        for value in reversed(values):
            needed.update(value.args if value in needed else ())
        self._values = [value for value in values if value in needed]

    def of(self, box: Sequence[range], arguments: bytes) -> Iterator[tuple[Access, Interval]]:
        """Yield each access, and the indices that it may have in a box of iterations."""
        bounds: dict[Op, Interval] = {}
        for value in self._values:
            bound = _bound(value, [bounds[arg] for arg in value.args], box, arguments)
            bounds[value] = bound if bound and bound.fits(value.dtype) else full_range(value.dtype)
        return zip(self.accesses, map(bounds.__getitem__, self._indices), strict=True)


def _value(name: str, operands: dict[str, int], sources: list[Op]) -> Op:
    dtype = as_dtype(operands["type"])
    if name not in _FOLLOWED or dtype.is_float or any(source.dtype.is_float for source in sources):
        return Op("unknown", type=dtype)
    return Op(name, tuple(sources[1:] if name in ("next", "select") else sources), operands, type=dtype)


def _bound(value: Op, operands: list[Interval], box: Sequence[range], arguments: bytes) -> Interval | None:
    if value.code == "constant":
        return _exactly(value.attrs["bits"].to_bytes(SLOT, "little"), 0, value.dtype)
    if value.code == "argument":
        return _exactly(arguments, value.attrs["slot"], value.dtype)
    if value.code == "index":
        return Interval(box[value.attrs["axis"]][0], box[value.attrs["axis"]][-1])
    if value.code == "next":
        return Interval(0, max(operands[0].high - 1, 0))
    return operands[0] | operands[1] if value.code == "select" else exact_result(value, operands)


def _exactly(slots: bytes, slot: int, dtype: DType) -> Interval:
    number = int(np.frombuffer(slots, dtype.numpy_dtype, 1, slot * SLOT)[0])
    return Interval(number, number)
