"""The HIP runtime: starting it, its errors as exceptions, and a thread's current device."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

from tack.plugin import DriverMissing, ForkGuard
from tack_backend_hip.bindings import load

hip = load("hip", "amdhip64")

GUARD = ForkGuard("hip")
#: The queue of every device is its null stream. PyTorch and CuPy use it too unless they are told otherwise, so sharing
#: arrays with them usually needs no event.
STREAM = 0
#: The kernel's driver, and what takes its place under WSL.
KERNEL_DRIVER, WSL_DRIVER = "/dev/kfd", "/dev/dxg"

_ADVICE = {
    **dict.fromkeys(
        ("hipErrorIllegalAddress", "hipErrorLaunchFailure"),
        "A kernel failed on the GPU, most likely by indexing outside an array. Run with TACK_DEBUG=1 to find the line.",
    ),
    "hipErrorNoBinaryForGpu": "The runtime and hipRTC may come from different versions of ROCm: check ROCM_PATH.",
}


def error_for(status: int) -> Exception:
    """Return the exception for a call that has just failed on this thread."""
    forget_error()
    name = hip.hipError_t(status).name
    if name in ("hipErrorOutOfMemory", "hipErrorMemoryAllocation"):
        return MemoryError("the hip device is out of memory")
    kind = NotImplementedError if name == "hipErrorNotSupported" else RuntimeError
    return kind(f"the HIP runtime failed with {name}. {_ADVICE.get(name, '')}".rstrip())


def forget_error() -> None:
    """Clear the thread's last error, which another library would otherwise take for its own next launch's."""
    hip.hipGetLastError()


def checked(result: tuple[Any, ...]) -> Any:
    """Return the value that a call gave, if any, or raise its error."""
    if result[0]:
        raise error_for(result[0])
    return result[-1]


def version() -> int:
    """Return a number for the runtime's version and build."""
    GUARD.start()
    return int(checked(hip.hipRuntimeGetVersion()))


def count_devices() -> int:
    """Start the runtime, and return the number of GPUs. Raise DriverMissing if it is too old, or has no driver."""
    # ROCm 6 gave the structs that the bindings use their present layouts, and this function its suffix.
    if not hip.has_symbol("hipGetDevicePropertiesR0600"):
        raise DriverMissing("the installed ROCm is older than version 6. Update it, or set ROCM_PATH to a newer one.")
    GUARD.start()
    status, count = hip.hipGetDeviceCount()
    if status:
        forget_error()
        _check_kernel_driver()
    if status and status != hip.hipError_t.hipErrorNoDevice:
        raise DriverMissing(f"the HIP runtime did not start ({status.name}). Check that rocminfo lists the GPU.")
    return 0 if status else int(count)


def _check_kernel_driver() -> None:
    """Explain a runtime that sees no GPU, which is all that it says when it cannot reach the kernel's driver."""
    if os.path.exists(WSL_DRIVER):
        return
    if not os.path.exists(KERNEL_DRIVER):
        raise DriverMissing(
            f"ROCm is installed, but there is no {KERNEL_DRIVER}, so no AMD GPU has its amdgpu driver loaded. In a "
            f"container, pass the GPU through (docker run --device /dev/kfd --device /dev/dri)."
        )
    if not os.access(KERNEL_DRIVER, os.R_OK | os.W_OK):
        raise DriverMissing(
            f"this user may not open {KERNEL_DRIVER}. Run sudo usermod -aG render,video $USER, and log in again."
        )


class _Outer(threading.local):
    """For each `with` block that a thread is in, the device that was current before it."""

    def __init__(self) -> None:
        self.devices: list[int] = []


class Context:
    """A `with` block makes a GPU the thread's current device, and then restores what was, for other libraries."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.is_used = False
        self._outer = _Outer()

    def free_when_dropped(self, holder: object, free: Callable[..., object], *resources: object) -> None:
        """Keep resources until their holder is dropped and queued work is done, and then pass them to `free`."""
        GUARD.when_dropped(holder, self._free, free, resources)

    def _free(self, free: Callable[..., object], resources: tuple[object, ...]) -> None:
        # This fails only after a kernel's fault, which the device's next use reports.
        with self:
            hip.hipStreamSynchronize(STREAM)
            free(*resources)

    def __enter__(self) -> None:
        GUARD.check()
        self.is_used = True
        outer = checked(hip.hipGetDevice())
        if outer != self.index:
            checked(hip.hipSetDevice(self.index))
        self._outer.devices.append(outer)

    def __exit__(self, *exception: object) -> None:
        if (outer := self._outer.devices.pop()) != self.index:
            hip.hipSetDevice(outer)
