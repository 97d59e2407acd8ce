"""The driver's calls with which the core's `Copier` moves bytes between the host and a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin.staging import CopyCalls
from tack_backend_cuda.driver import STREAM, checked, cuda, new_event


class CudaCopies(CopyCalls):
    """Copies in the current context."""

    def lock_pages(self, size: int) -> int:
        """Allocate page-locked memory."""
        return int(checked(cuda.cuMemHostAlloc(size, 0)))

    def upload(self, device: int, host: NDArray[np.uint8], size: int) -> None:
        """Copy pageable bytes."""
        checked(cuda.cuMemcpyHtoD(device, host, size))

    def download(self, host: NDArray[np.uint8] | int, device: int, size: int) -> None:
        """Wait for queued work, and copy."""
        checked(cuda.cuMemcpyDtoH(host, device, size))

    def queue_upload(self, device: int, host: int, size: int, event: Any) -> None:
        """Queue a copy from page-locked memory, and then an event."""
        checked(cuda.cuMemcpyHtoDAsync(device, host, size, STREAM))
        checked(cuda.cuEventRecord(event, STREAM))

    def queue_download(self, host: int, device: int, size: int, event: Any) -> None:
        """Queue a copy to page-locked memory, and then an event."""
        checked(cuda.cuMemcpyDtoHAsync(host, device, size, STREAM))
        checked(cuda.cuEventRecord(event, STREAM))

    def new_event(self) -> Any:
        """Return an event."""
        return new_event()

    def wait_for(self, event: Any) -> None:
        """Wait for an event."""
        checked(cuda.cuEventSynchronize(event))
