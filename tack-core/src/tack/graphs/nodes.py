"""What tracing records: maps, reductions and matrix products, each from patterns of some memory into another."""

from __future__ import annotations

import itertools
import linecache
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, NamedTuple, TypeAlias

from tack.graphs.patterns import Pattern
from tack.ir import DType, Location

#: The calls that lead to an operation, outermost first: each one's code, and the offset of its instruction.
Site: TypeAlias = tuple[tuple[CodeType, int], ...]


@dataclass(eq=False, slots=True)
class Block:
    """The memory of one array. Fusion leaves most temporaries with none.

    An `input` is given at each call. `positions` is no memory at all: its every element is its own offset.
    """

    dtype: DType
    #: Its elements. Those of a temporary have no gaps.
    pattern: Pattern
    role: Literal["temporary", "input", "positions"] = "temporary"

    @property
    def nbytes(self) -> int:
        """The bytes that its elements take."""
        return self.pattern.size * self.dtype.itemsize


class Access(NamedTuple):
    """Some elements of a block."""

    block: Block
    pattern: Pattern


@dataclass(eq=False, slots=True)
class Constant:
    """A number, which kernels take as an argument so that a new value compiles nothing."""

    dtype: DType
    #: Its value in the traced call.
    value: Any
    #: For one that each call computes anew, its name among the call's leaves.
    leaf: str | None = None


@dataclass(eq=False, slots=True)
class Node:
    """One operation. Its target and its operands have one shape, and it reads all of them before it writes.

    `op` is the name of a ufunc, or one of these:

    - `copy`, `cast` and `where`;
    - `raise_to`, whose `detail` is a constant exponent;
    - `ensure`, which gives its second operand, and raises with the text `detail` unless the first holds;
    - `call`, whose `detail` is a `tack.func`, and which item of its result is wanted;
    - `reduce`, which combines along `axes` by the ufunc named `detail`, and whose target repeats along them;
    - `dot`, a `reduce` that adds up the products of two operands.
    """

    op: str
    target: Access
    operands: tuple[Access | Constant, ...]
    detail: Any = None
    axes: tuple[int, ...] = ()
    site: Site = ()
    #: Nodes fuse only within an epoch. A long loop is cut into epochs that are all alike, and so share their kernels.
    epoch: int = 0

    @property
    def reads(self) -> list[Access]:
        """The operands that are arrays."""
        return [operand for operand in self.operands if type(operand) is Access]


def location_of(site: Site) -> Location | None:
    """Return the place in the user's source of an operation, if it has one."""
    location = None
    for code, offset in site:
        line, last, start, end = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None))
        line = line or code.co_firstlineno
        text = linecache.getline(code.co_filename, line).rstrip()
        # Python's columns count bytes.
        start, end = (
            len(text.encode()[:column].decode(errors="ignore"))
            for column in (start or 0, end if last == line else None)
        )
        location = Location(code.co_filename, line, start, end, code.co_name, text, location)
    return location
