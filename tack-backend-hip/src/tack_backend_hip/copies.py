"""The runtime's calls with which the core's `Copier` moves bytes between the host and a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin.staging import CopyCalls
from tack_backend_hip.driver import STREAM, checked, hip

#: The addresses tell the direction, since an adopted array may be the host's own page-locked memory.
_INFERRED = hip.hipMemcpyKind.hipMemcpyDefault


class HipCopies(CopyCalls):
    """Copies on the current device."""

    def lock_pages(self, size: int) -> int:
        """Allocate page-locked memory."""
        return int(checked(hip.hipHostMalloc(size, hip.hipHostMallocDefault)))

    def upload(self, device: int, host: NDArray[np.uint8], size: int) -> None:
        """Copy pageable bytes."""
        checked(hip.hipMemcpy(device, host.ctypes.data, size, _INFERRED))

    def download(self, host: NDArray[np.uint8] | int, device: int, size: int) -> None:
        """Wait for queued work, and copy."""
        checked(hip.hipMemcpy(host if isinstance(host, int) else host.ctypes.data, device, size, _INFERRED))

    def queue_upload(self, device: int, host: int, size: int, event: Any) -> None:
        """Queue a copy from page-locked memory, and then an event."""
        _queue_copy(device, host, size, event)

    def queue_download(self, host: int, device: int, size: int, event: Any) -> None:
        """Queue a copy to page-locked memory, and then an event."""
        _queue_copy(host, device, size, event)

    def new_event(self) -> Any:
        """Return an event."""
        return new_event()

    def wait_for(self, event: Any) -> None:
        """Wait for an event."""
        checked(hip.hipEventSynchronize(event))


def new_event() -> Any:
    """Return an event of the current device, for ordering and not for timing."""
    return checked(hip.hipEventCreateWithFlags(hip.hipEventDisableTiming))


def _queue_copy(destination: int, source: int, size: int, event: Any) -> None:
    checked(hip.hipMemcpyAsync(destination, source, size, _INFERRED, STREAM))
    checked(hip.hipEventRecord(event, STREAM))
