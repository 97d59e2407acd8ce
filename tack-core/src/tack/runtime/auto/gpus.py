"""The device "auto": the host, the GPU if there is one, and what the environment says about using it."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer, Device, DeviceUnavailable, Reason
from tack.plugin.discovery import backend_names, open_backend, open_devices, opened_backends, setup_lock
from tack.runtime import devices
from tack.runtime.settings import is_on
from tack.runtime.variant import loads

#: About how long it takes to import the GPU backends and start their drivers.
_SEARCH_SECONDS = 0.3

#: The types of device whose drivers a parent process started. They do not work after a fork.
_inherited: set[str] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.update(backend.name for backend in opened_backends()))


class Overrides(NamedTuple):
    """The environment's say in the choice."""

    no_gpu: bool
    force_gpu: bool
    #: A device type, perhaps with an index, or nothing.
    backend: str
    verbose: bool

    @classmethod
    def read(cls) -> Overrides:
        """Read the four variables. `TACK_NO_GPU` wins over the two that ask for a GPU."""
        no_gpu = is_on("TACK_NO_GPU")
        backend = "" if no_gpu else os.environ.get("TACK_GPU_BACKEND", "").strip()
        return cls(no_gpu, is_on("TACK_FORCE_GPU") and not no_gpu, backend, is_on("TACK_DISPATCH_VERBOSE"))


class Automatic(Device):
    """Stands for a choice that is made at each call. Its memory is the host's."""

    uses_host_memory = True

    def __init__(self, host: Device, overrides: Overrides) -> None:
        super().__init__(0, f"{host.name}, or a GPU where that is faster", host.target)
        self.type = devices.AUTOMATIC
        self.host = host
        self.overrides = overrides
        #: The seconds that all jobs together would have saved, had the GPU been set up.
        self.forgone = 0.0
        self._gpu: Device | None = None
        #: Whether there is nowhere left to look for a GPU.
        self.has_searched = overrides.no_gpu
        if overrides.force_gpu:
            self.search()
        elif overrides.backend and overrides.backend.partition(":")[0] not in backend_names():
            open_backend(overrides.backend.partition(":")[0])  # Raises, and says what to install.

    def __str__(self) -> str:
        return self.type

    def __reduce__(self) -> tuple[Any, ...]:
        return automatic_device, ()

    @property
    def gpu(self) -> Device | None:
        """The GPU, if one has been found or the program has opened one."""
        if self._gpu is None and not self.has_searched:
            opened = {backend.name: backend for backend in opened_backends() if backend.name != self.host.type}
            if opened:
                self._gpu = self._best(each for name in sorted(opened) for each in opened[name].known_devices({}) or ())
        return None if self._gpu is None or self._gpu.type in _inherited else self._gpu

    @property
    def may_find_gpu(self) -> bool:
        """Whether a search could give a GPU where `gpu` gives none."""
        return self._gpu is None and not self.has_searched

    def opening_seconds(self) -> float:
        """Estimate how long it would take from now until the GPU could load a kernel."""
        gpu = self.gpu
        if gpu is None:
            return _SEARCH_SECONDS + Device.start_seconds
        return 0 if gpu in loads.devices else gpu.start_seconds

    def search(self) -> None:
        """Open backends in order until one has a GPU. Raise DeviceUnavailable if one is forced and there is none."""
        with setup_lock:
            others: list[Device] = []
            for name in [self.overrides.backend] if self.overrides.backend else self._gpu_types():
                if self.gpu is None:
                    others += self._open(name)
            if self.overrides.force_gpu and self._gpu is None:
                # Only now may a driver that runs on the host's cores stand in: the one that can do the most.
                others = [device for device in others if device is not self.host]
                self._gpu = max(others, key=lambda device: len(device.target.capabilities), default=None)
                if self._gpu is None:
                    raise DeviceUnavailable(self.type, Reason.NO_DEVICE, "TACK_FORCE_GPU is set, but there is no GPU")
            self.has_searched = True

    def _gpu_types(self) -> list[str]:
        return [name for name in backend_names() if name not in (self.host.type, devices.REFERENCE, *_inherited)]

    def _open(self, name: str) -> list[Device]:
        try:
            present = [devices.device(name)] if ":" in name else list(open_devices(name, {}))
        except DeviceUnavailable as error:
            if self.overrides.backend and self.overrides.force_gpu:
                raise
            if self.overrides.backend:
                warnings.warn(f"TACK_GPU_BACKEND is ignored: {error}", RuntimeWarning, stacklevel=2)
            return []
        self._gpu = self._best(present)
        return present

    def _best(self, present: Iterable[Device]) -> Device | None:
        """Return the fastest GPU of the first type that has one. A narrow one would change what kernels compute."""
        named = self.overrides.backend
        usable = [
            device
            for device in present
            if device.is_gpu and not device.target.narrow and named in ("", device.type, str(device))
        ]
        alike = (device for device in usable if device.type == usable[0].type)
        return max(alike, key=lambda device: device.operations_per_second, default=None)

    def allocate(self, size: int) -> Buffer:
        """Return memory of the host."""
        return self.host.allocate(size)

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes into memory of the host."""
        self.host.upload(buffer, offset, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes out of memory of the host."""
        self.host.download(buffer, offset, data)

    def synchronize(self) -> None:
        """Wait for every device, since any may have work."""
        devices.sync()


def automatic_device() -> Device:
    """Return "auto" as the environment now has it. Without a CPU backend there is no choice: that gives the GPU."""
    overrides = Overrides.read()
    if overrides.no_gpu or devices.device_count(devices.PREFERRED):
        return _automatic(devices.device(devices.PREFERRED), overrides)
    return devices.device(overrides.backend) if overrides.backend else devices.first_device()


_automatic = functools.cache(Automatic)
