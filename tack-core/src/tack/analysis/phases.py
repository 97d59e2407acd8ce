"""Which ops of a workgroup's code may run at the same time, because no barrier lies between them."""

from __future__ import annotations

from tack.ir import Effect, Op, Region, effect, walk

#: The ops at which the threads of a group wait for each other.
BARRIERS = frozenset({"barrier", "group_reduce"})


def has_barrier(op: Op) -> bool:
    """Tell whether an op is a barrier, or holds one."""
    return any(inner.code in BARRIERS for inner in walk(op))


def phases(loop: Op) -> dict[Op, int]:
    """Number the ops inside a loop, so that those with different numbers always have a barrier between them."""
    numbering = _Numbering()
    numbering.region(loop.regions[0], numbering.new(), None)
    return {op: numbering.find(phase) for op, phase in numbering.phases.items()}


class _Numbering:
    """Starts a new phase at each barrier, and makes two phases one wherever control flow merges them."""

    def __init__(self) -> None:
        self.phases: dict[Op, int] = {}
        self._parents: list[int] = []

    def new(self) -> int:
        self._parents.append(len(self._parents))
        return self._parents[-1]

    def find(self, phase: int) -> int:
        while self._parents[phase] != phase:
            phase = self._parents[phase]
        return phase

    def _merge(self, first: int, second: int) -> int:
        earlier, later = sorted((self.find(first), self.find(second)))
        self._parents[later] = earlier
        return earlier

    def region(self, region: Region, phase: int, loop_phase: int | None) -> int:
        """Number a region's ops, and return the phase at its end. A loop's start, jumps and end are one phase."""
        for op in region.ops:
            self.phases[op] = phase
            if op.code in BARRIERS:
                phase = self.new()
            elif op.code == "if":
                phase = self._merge(*[self.region(branch, phase, loop_phase) for branch in op.regions])
            elif op.regions:
                phase = self._merge(phase, self.region(op.regions[0], phase, phase))
            elif effect(op) is Effect.JUMPS and loop_phase is not None:
                self._merge(phase, loop_phase)
        return phase
