"""A device's one queue. Launches gather in batches, each a command buffer with one encoder.

Committing a command buffer costs as much as many launches. So a batch is committed when it is full, when someone waits,
or about a millisecond after the last one was.
"""

from __future__ import annotations

import atexit
import contextlib
import operator
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from tack_backend_metal.framework import GUARD, Holder, Metal, Resource, abandon, autorelease_pool

#: The launches in a full batch. macOS may stop a command buffer that keeps the display waiting, so it is not large.
BATCH_LENGTH = 32
#: The batches that the host may be ahead of the GPU. Metal itself would block at 64.
MOST_RUNNING = 16
LINGER_SECONDS = 0.001


class Batch(Holder):
    """A command buffer, with what its encoder has been told so far."""

    def __init__(self, number: int, commands: Any, encoder: Any) -> None:
        super().__init__(commands)
        self.number = number
        self.encoder = encoder
        self.length = 0
        self.pipeline: Any = None
        #: What is in each buffer slot.
        self.bound: dict[int, Resource | None] = {}
        #: The `MTLBuffer` and address of what its kernels reach by address. Metal may not keep these alive itself.
        self.reached: dict[Resource, tuple[Any, int]] = {}


class Queue:
    """Runs commands in order. Hold `lock` from `open_batch` until `count_launch`: an encoder is for one thread."""

    def __init__(self, gpu: Any) -> None:
        self.lock = threading.Lock()
        with autorelease_pool():
            self._queue, self._fence = gpu.newCommandQueue(), gpu.newFence()
        if self._queue is None or self._fence is None:
            raise RuntimeError("Metal could not make a command queue")
        self._latest = 0
        self._open: Batch | None = None
        self._running: deque[Batch] = deque()
        self._due = 0.0
        self._failure: str | None = None
        self._lingers = threading.Event()
        threading.Thread(target=self._commit_lingering, name="tack-metal", daemon=True).start()
        atexit.register(self._close)

    def open_batch(self) -> Batch:
        """Return the batch in which to encode a launch."""
        if self._open and self._open.length >= BATCH_LENGTH:
            self._commit()
        return self._open or self._begin(for_copies=False)

    def count_launch(self, batch: Batch) -> None:
        """Note that a launch is encoded, and see that it starts soon."""
        batch.length += 1
        if batch.length >= BATCH_LENGTH or time.monotonic() >= self._due:
            self._commit()
        elif batch.length == 1:
            self._lingers.set()

    def copy(self, source: Resource, target: Resource, encode: Callable[[Any], None]) -> None:
        """Queue the copy that a function writes with a blit encoder. Do not hold `lock`."""
        GUARD.check()
        with self.lock, autorelease_pool():
            self._commit()
            batch = self._begin(for_copies=True)
            source.last_batch = target.last_batch = batch.number
            encode(batch.encoder)
            self._commit()

    def wait(self, number: int | None = None) -> None:
        """Wait until a batch and all before it are done; by default, all so far. Do not hold `lock`."""
        GUARD.check()
        with self.lock:
            number = self._latest if number is None else number
            if number == self._latest:
                self._commit()
            awaited = [batch for batch in self._running if batch.number <= number]
        # Other threads may queue work meanwhile.
        for batch in awaited:
            batch.handle.waitUntilCompleted()
        with self.lock:
            self._retire()

    def _begin(self, for_copies: bool) -> Batch:
        if len(self._running) >= MOST_RUNNING:
            self._running[0].handle.waitUntilCompleted()
        self._retire()
        with autorelease_pool():
            commands = self._queue.commandBuffer()
            if commands is None:
                raise RuntimeError("Metal could not make a command buffer")
            # A compute encoder runs its launches one after another, unless it is asked not to.
            new_encoder = commands.blitCommandEncoder if for_copies else commands.computeCommandEncoder
            made: list[Any] = []
            try:
                # No Python runs between making it and keeping it, so Ctrl-C cannot drop an encoder that is open.
                made.extend(map(operator.call, [new_encoder]))
                return self._open_with(commands, made[0], for_copies)
            except BaseException:
                if made and made[0] is not None and not self._open:
                    made[0].endEncoding()
                raise

    def _open_with(self, commands: Any, encoder: Any, for_copies: bool) -> Batch:
        if encoder is None:
            raise RuntimeError("Metal could not make a command encoder")
        # Metal orders encoders by the resources that they share, but another library's may be exempt from that.
        if self._running:
            encoder.waitForFence_(self._fence)
        batch = Batch(self._latest + 1, commands, encoder)
        # A batch of copies has no room for a launch.
        batch.length = BATCH_LENGTH if for_copies else 0
        self._open, self._latest = batch, batch.number
        return batch

    def _commit(self) -> None:
        if not (batch := self._open):
            return
        with autorelease_pool():
            batch.encoder.updateFence_(self._fence)
            self._open = None
            # Ctrl-C is raised as a call returns, and must not leave a batch that is ended but never runs.
            try:
                batch.encoder.endEncoding()
            finally:
                try:
                    batch.handle.commit()
                finally:
                    self._running.append(batch)
            batch.encoder = batch.pipeline = None
            batch.bound.clear()
        self._due = time.monotonic() + LINGER_SECONDS

    def _retire(self) -> None:
        """Forget the batches that are done. Once one has failed no later result can be trusted, so always raise."""
        while self._running and not self._failure:
            status = self._running[0].handle.status()
            if status == Metal.MTLCommandBufferStatusError:
                with autorelease_pool():
                    self._failure = str(self._running[0].handle.error().localizedDescription())
            elif status != Metal.MTLCommandBufferStatusCompleted:
                return
            self._running.popleft()
        if self._failure:
            raise RuntimeError(
                f"the GPU failed, and this process can use it no more: {self._failure}. If a kernel may have indexed "
                f"outside an array, run with TACK_DEBUG=1 to find the line. macOS also stops a launch that runs for "
                f"seconds while the display needs the GPU."
            )

    def _commit_lingering(self) -> None:
        while self._lingers.wait():
            time.sleep(LINGER_SECONDS)
            with self.lock:
                self._lingers.clear()
                self._commit()

    def _close(self) -> None:
        """Metal ends the process if an encoder is freed while it is open."""
        if GUARD.inherited:
            abandon(self)
            return
        with contextlib.suppress(RuntimeError):
            self.wait()
