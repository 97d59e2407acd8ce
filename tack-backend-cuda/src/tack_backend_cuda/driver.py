"""The CUDA driver: starting it, its errors as exceptions, and a device's context."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tack.plugin import DriverMissing, ForkGuard
from tack_backend_cuda.bindings import INSTALL_CUDA_12, load

cuda = load("driver")

GUARD = ForkGuard("cuda")
#: The queue of every device is its legacy default stream. PyTorch and CuPy use it too unless they are told otherwise,
#: so sharing arrays with them usually needs no event.
STREAM = cuda.CUstream(0)

_KERNEL_FAULTS = {"ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "LAUNCH_FAILED", "INVALID_ADDRESS_SPACE"}
_NO_DRIVER = (
    "the NVIDIA driver was not found. Install it from your distribution or from nvidia.com, and check that nvidia-smi "
    "runs; in a container, pass the GPU through (docker run --gpus all). The CUDA toolkit is not needed."
)


def error_for(status: int) -> Exception:
    """Return the exception for a driver call's result."""
    name = cuda.CUresult(status).name
    if name == "CUDA_ERROR_OUT_OF_MEMORY":
        return MemoryError("the cuda device is out of memory")
    if name.removeprefix("CUDA_ERROR_") in _KERNEL_FAULTS:
        return RuntimeError(
            f"an earlier kernel failed on the GPU ({name}), most likely by indexing outside an array, and CUDA cannot "
            f"be used again in this process. Run with TACK_DEBUG=1 to find the line."
        )
    return RuntimeError(f"the CUDA driver failed with {name}")


def checked(result: tuple[Any, ...]) -> Any:
    """Return the value that a driver call gave, if any, or raise its error."""
    if result[0]:
        raise error_for(result[0])
    return result[1] if len(result) > 1 else None


def count_devices() -> int:
    """Start the driver, and return the number of GPUs. Raise DriverMissing if it is absent or too old."""
    GUARD.check()
    try:
        (status,) = cuda.cuInit(0)
    except RuntimeError as error:
        raise DriverMissing(_NO_DRIVER) from error
    if status == cuda.CUresult.CUDA_ERROR_NO_DEVICE:
        return 0
    if status == cuda.CUresult.CUDA_ERROR_NOT_INITIALIZED:
        # Another library started the driver before a fork.
        raise DriverMissing(str(GUARD.error()))
    if status:
        raise DriverMissing(f"the NVIDIA driver did not start ({status.name}). Check that nvidia-smi runs.")
    GUARD.start()
    _check_version()
    count: int = checked(cuda.cuDeviceGetCount())
    return count


def _check_version() -> None:
    supported, needed = checked(cuda.cuDriverGetVersion()) // 1000, cuda.CUDA_VERSION // 1000
    if supported < needed:
        raise DriverMissing(
            f"the NVIDIA driver supports CUDA {supported}, but the installed bindings are for CUDA {needed}. "
            f"Update the driver{f', or run {INSTALL_CUDA_12}' if supported == 12 else ''}"
        )


class Context:
    """A GPU's primary context, which other libraries share, set up on first use.

    A `with` block makes it current on any thread and then restores what was, because PyTorch and CuPy take the
    current context for their current device.
    """

    def __init__(self, device: Any) -> None:
        self._device = device

    @functools.cached_property
    def handle(self) -> Any:
        """The driver's handle."""
        return checked(cuda.cuDevicePrimaryCtxRetain(self._device))

    @property
    def may_have_work(self) -> bool:
        """Whether this very process has used the context."""
        return "handle" in vars(self) and not GUARD.inherited

    def free_when_dropped(self, holder: object, free: Callable[[Any], object], resource: object) -> None:
        """Keep a resource until its holder is dropped and queued work is done, and then free it."""
        GUARD.when_dropped(holder, self._free, free, resource)

    def _free(self, free: Callable[[Any], object], resource: object) -> None:
        # These calls fail only once a kernel's fault has ruined the context, which the next use of it reports.
        with self:
            cuda.cuStreamSynchronize(STREAM)
            free(resource)

    def __enter__(self) -> None:
        GUARD.check()
        checked(cuda.cuCtxPushCurrent(self.handle))

    def __exit__(self, *exception: object) -> None:
        cuda.cuCtxPopCurrent()


def new_event() -> Any:
    """Return an event of the current context, for ordering and not for timing."""
    return checked(cuda.cuEventCreate(cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING))
