"""A model of how long a call on host arrays takes, from the call's work and a device's own figures."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from tack.plugin import Device

#: A device, or the class itself, whose defaults stand for a GPU that has not been looked for yet.
Figures: TypeAlias = Device | type[Device]

#: The least that a call takes if its arrays must be copied: describing them, allocating, and one round trip.
LEAST_STAGED_SECONDS = 60e-6
#: What each copy adds besides its bytes, and each wait for a number.
_COPY_SECONDS, _WAIT_SECONDS = 25e-6, 15e-6
#: One thread copying within the host's memory.
_UNIFIED_BYTES_PER_SECOND = 2e10
#: No operation moves more.
_BYTES_PER_OPERATION = 4


class Work(NamedTuple):
    """What one call has to do. An operation is about one 32-bit addition."""

    operations: float
    #: The operations that must run one after another, however many threads there are.
    span: float = 0
    launches: float = 1
    #: How often the host needs a number from the device.
    waits: float = 0
    bytes_in: int = 0
    bytes_out: int = 0
    #: All that a device must hold at once.
    bytes_held: int = 0
    #: How many copies move those bytes.
    copies: int = 0
    #: Whether the data decides how much there is to do, so that `operations` and `span` may be far off.
    is_guess: bool = False


def computing_seconds(work: Work, device: Figures) -> float:
    """Estimate the launches of a call whose data is on the device."""
    streamed = min((work.bytes_in + work.bytes_out) * work.launches, work.operations * _BYTES_PER_OPERATION)
    return max(work.launches, 1) * device.launch_seconds + max(
        work.operations / device.operations_per_second,
        work.span / device.thread_operations_per_second,
        streamed / device.memory_bytes_per_second,
    )


def moving_seconds(work: Work, gpu: Figures) -> float:
    """Estimate what it adds that the data starts and ends on the host."""
    fixed = LEAST_STAGED_SECONDS + work.waits * _WAIT_SECONDS
    if gpu.uses_host_memory:
        return fixed
    speed = _UNIFIED_BYTES_PER_SECOND if gpu.unified_memory else gpu.copy_bytes_per_second
    return fixed + work.copies * _COPY_SECONDS + (work.bytes_in + work.bytes_out) / speed
