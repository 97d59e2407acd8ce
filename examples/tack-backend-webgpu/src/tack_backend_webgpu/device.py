"""A WebGPU adapter as a Tack device: its memory and its queue."""

from __future__ import annotations

import itertools
import re
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import wgpu  # type: ignore[import-untyped]
from numpy.typing import NDArray

from tack.plugin import Buffer, DriverMissing, ForkGuard
from tack.plugin.gpu import PooledDevice
from tack_backend_webgpu.target import Adapter, make_target

GUARD = ForkGuard("webgpu")

#: WebGPU copies whole words only.
_WORD = 4
#: WebGPU does not tell how much memory an adapter has. This bounds what the pool keeps, not the sum of the arrays.
_ASSUMED_MEMORY = 1 << 31
_KINDS = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
#: The first release of Mesa whose lavapipe is known not to stop loops early.
_MESA_WITHOUT_LOOP_BUDGET = (26, 2)
#: WebGPU has no addresses, so each buffer gets a made-up range of its own.
_ADDRESSES = itertools.count(1 << 32, 1 << 32)


def find_devices(options: Mapping[str, Any]) -> list[WebGPUDevice]:
    """Return a device for each adapter, GPUs first. Raise DriverMissing if there is none."""
    GUARD.start()
    # OpenGL would list each GPU once more, with fewer features.
    adapters = [each for each in wgpu.gpu.enumerate_adapters_sync() if "OpenGL" not in each.info["backend_type"]]
    if not adapters:
        raise DriverMissing("wgpu found no Vulkan, Metal or Direct3D 12 driver; on Debian, install mesa-vulkan-drivers")
    adapters.sort(key=lambda adapter: _KINDS.index(adapter.info["adapter_type"]))
    return [WebGPUDevice(index, adapter, options) for index, adapter in enumerate(adapters)]


def _describe(adapter: Any) -> Adapter:
    is_lavapipe = "llvmpipe" in adapter.info["device"]
    release = re.search(r"Mesa (\d+)\.(\d+)", adapter.info["description"])
    is_recent = release and (int(release[1]), int(release[2])) >= _MESA_WITHOUT_LOOP_BUDGET
    budget = 65_535 if is_lavapipe and not is_recent else None
    return Adapter(frozenset(adapter.features), adapter.limits, is_lavapipe, budget)


class _Block(Buffer):
    def __init__(self, handle: Any) -> None:
        super().__init__(next(_ADDRESSES), handle.size, handle)

    def pointer(self, offset: int) -> tuple[Any, int]:
        return self.owner, offset


class WebGPUDevice(PooledDevice[_Block]):
    """One adapter, opened on first use with just the features that its target uses."""

    def __init__(self, index: int, adapter: Any, options: Mapping[str, Any]) -> None:
        # A buffer is always bound whole, so none may be larger than a binding.
        largest = min(adapter.limits["max-storage-buffer-binding-size"], adapter.limits["max-buffer-size"])
        target = make_target(_describe(adapter), options)
        super().__init__(index, adapter.info["device"], target, GUARD, _ASSUMED_MEMORY, largest)
        self.is_gpu = adapter.info["adapter_type"].endswith("GPU")
        self.unified_memory = adapter.info["adapter_type"] == "IntegratedGPU"
        #: Held over steps that no other thread's may come between.
        self.lock = threading.RLock()
        self._adapter = adapter
        self._largest_binding = largest
        self._handle: Any = None

    @property
    def handle(self) -> Any:
        """The `wgpu.GPUDevice`."""
        GUARD.check()
        with self.lock:
            if self._handle is None:
                self._handle = self._adapter.request_device_sync(required_features=self.target.options["features"])
        return self._handle

    def create_block(self, size: int) -> _Block:
        """Allocate a buffer that kernels and copies can use."""
        if size > self._largest_binding:
            raise MemoryError(f"{self} binds at most {self._largest_binding:,} bytes at a time, not {size:,}")
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        return _Block(self.handle.create_buffer(size=size, usage=usage))

    def destroy_block(self, block: _Block) -> None:
        """Do nothing: wgpu frees a buffer once it is dropped and no queued work uses it."""

    def upload(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy host bytes into a buffer. Where they end inside a word, its other bytes are read and written back."""
        if not data.size:
            return
        with self.lock:
            before, after = np.empty(offset % _WORD, np.uint8), np.empty(-(offset + data.size) % _WORD, np.uint8)
            self.download(buffer, offset - before.size, before)
            self.download(buffer, offset + data.size, after)
            words = np.concatenate([before, data.reshape(-1), after]) if before.size or after.size else data
            self.handle.queue.write_buffer(*buffer.pointer(offset - before.size), words)

    def download(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Wait for queued work, and fill host bytes from a buffer."""
        if not data.size:
            return
        skew = offset % _WORD
        size = skew + data.size
        with self.lock:
            words = self.handle.queue.read_buffer(*buffer.pointer(offset - skew), size + -size % _WORD)
        data.reshape(-1)[:] = np.frombuffer(words, np.uint8)[skew:size]

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        if self._handle and not GUARD.inherited:
            with self.lock:
                self._handle.queue.submit([])  # A write waits for the next submission.
                self._handle.queue.on_submitted_work_done_sync()
