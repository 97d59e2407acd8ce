"""What a target says about its grid of threads."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """The limits of a device that runs groups of threads.

    The target's `native` rows choose the optimizations: with `load_wide` (and `store_wide`, `pack` and `lane`) a
    thread moves several elements at once, and with `shuffle_xor` reductions use sub-groups.
    """

    #: The most groups along x, y and z. None may exceed 2**31 - 1.
    max_groups: tuple[int, int, int]
    #: The most threads in a group.
    max_group_size: int = 256
    #: The bytes of shared memory that a group may use.
    shared_bytes: int = 16384
    #: The threads that `shuffle_xor` spans, which are consecutive along x.
    subgroup_size: int = 1
    #: About how many threads the device runs at once. It sizes the grids of stages that loop over their work.
    resident_threads: int = 1 << 18
    #: For a driver that silently stops a thread's loops after so many iterations in all. A call then raises instead.
    loop_budget: int | None = None
    #: Whether barriers cost so much that threads should never share their loads through shared memory.
    slow_barriers: bool = False
