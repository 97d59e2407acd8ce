"""What a graph would run for some arguments, for people to read."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tack.graphs.nodes import Access, Block, location_of
from tack.graphs.writing.writer import Launch

#: A longer plan prints only its first kernels.
_MOST_PRINTED = 24


@dataclass(frozen=True)
class PlannedKernel:
    """One launch of a kernel. A reduction that a device runs in two passes is one."""

    #: "map", "row reduction", "column reduction", "whole reduction" or "matrix product".
    kind: str
    #: The lengths that it loops over.
    shape: tuple[int, ...]
    #: What it computes, in order.
    operations: tuple[str, ...]
    #: The user's lines whose results it gives.
    lines: tuple[str, ...]
    #: Its text, in the kernel language.
    source: str = field(repr=False)

    def __str__(self) -> str:
        counted = [name if count == 1 else f"{name} x{count}" for name, count in Counter(self.operations).items()]
        lines = f" ({', '.join(self.lines)})" if self.lines else ""
        return f"{self.kind} over {' x '.join(map(str, self.shape)) or 1}: {', '.join(counted) or 'copy'}{lines}"


@dataclass(frozen=True, repr=False)
class Plan:
    """The kernels that a call launches, in order."""

    name: str
    device: str
    kernels: list[PlannedKernel]
    #: The bytes that the call allocates, other than for its results.
    temporary_bytes: int

    def __repr__(self) -> str:
        count, distinct = len(self.kernels), len({kernel.source for kernel in self.kernels})
        kernels = f"{count} kernel{'s' * (count != 1)}{f' ({distinct} distinct)' * (distinct < count)}"
        lines = [f"{self.name} on {self.device}: {kernels}, {self.temporary_bytes:,} bytes of temporaries"]
        lines += [f"  {number}. {kernel}" for number, kernel in enumerate(self.kernels[:_MOST_PRINTED], 1)]
        return "\n".join(lines + [f"  and {count - _MOST_PRINTED} more"] * (count > _MOST_PRINTED))


def planned(launch: Launch) -> PlannedKernel:
    """Describe a launch."""
    names = {"reduce": "reduce {}", "raise_to": "power"}
    computed = [value for value in launch.group.values if value.op not in ("load", "constant")]
    operations = tuple(names.get(value.op, value.op).format(value.detail) for value in computed)
    places = (location_of(site[-1:]) for site in launch.group.sites)
    lines = dict.fromkeys(f"{os.path.basename(place.file)}:{place.line}" for place in places if place)
    return PlannedKernel(launch.kind, launch.group.shape, operations, tuple(lines), launch.source)


def blocks_of(launches: Sequence[Launch]) -> set[Block]:
    """Return the memory that some launches use."""
    return {each.block for launch in launches for each in launch.arguments if type(each) is Access}
