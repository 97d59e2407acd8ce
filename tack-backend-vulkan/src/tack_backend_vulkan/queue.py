"""A device's one queue. Commands gather in batches, whose numbers a timeline semaphore counts off.

A submission costs as much as several launches, so a batch goes to the device when it is full, when someone waits, or
after about a millisecond. A barrier before each command keeps them in order.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from tack_backend_vulkan.driver import constants, structures
from tack_backend_vulkan.driver.adapters import LogicalDevice
from tack_backend_vulkan.driver.commands import GUARD, VulkanError, error_for, output_of

#: The commands in a full batch, and the batches that the host may be ahead of the device.
BATCH_LENGTH, BATCH_COUNT = 32, 8
#: A submission is slow, so until the host next waits, each full batch lets the next be twice as long, up to this.
LONGEST_BATCH = 128
#: How long a batch may stay open. A launch that comes this long after the last submission does not wait for others.
LINGER_SECONDS = 0.001
#: A GPU's driver is slow to wake a thread, so a wait polls for this long first.
_POLLING_SECONDS = 0.002
#: A wait returns to Python this often, so that Ctrl-C is seen.
_WAIT_NANOSECONDS = 100_000_000

_LAUNCH_STAGE = constants.PIPELINE_STAGE_COMPUTE_SHADER_BIT
STAGES = _LAUNCH_STAGE | constants.PIPELINE_STAGE_TRANSFER_BIT
WRITES = constants.ACCESS_SHADER_WRITE_BIT | constants.ACCESS_TRANSFER_WRITE_BIT
ACCESSES = WRITES | constants.ACCESS_SHADER_READ_BIT | constants.ACCESS_TRANSFER_READ_BIT
_IN_ORDER = structures.MemoryBarrier(srcAccessMask=WRITES, dstAccessMask=ACCESSES)
_LAUNCHES_IN_ORDER = structures.MemoryBarrier(
    srcAccessMask=constants.ACCESS_SHADER_WRITE_BIT,
    dstAccessMask=constants.ACCESS_SHADER_WRITE_BIT | constants.ACCESS_SHADER_READ_BIT,
)
_TO_HOST = structures.MemoryBarrier(srcAccessMask=WRITES, dstAccessMask=constants.ACCESS_HOST_READ_BIT)
_ONCE = structures.CommandBufferBeginInfo(flags=constants.COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)


class _Batch:
    """A command buffer, and the request that submits it."""

    def __init__(self, logical: LogicalDevice, semaphore: ctypes.c_uint64) -> None:
        self.pool = logical.create("CommandPool", queueFamilyIndex=logical.adapter.queue_family)
        request = structures.CommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        self.commands = ctypes.c_void_p(output_of(logical.vk.AllocateCommandBuffers, logical.handle, request))
        self.number = ctypes.c_uint64()
        self.submission = structures.SubmitInfo(
            pNext=structures.TimelineSemaphoreSubmitInfo(
                signalSemaphoreValueCount=1, pSignalSemaphoreValues=self.number
            ),
            commandBufferCount=1,
            pCommandBuffers=self.commands,
            signalSemaphoreCount=1,
            pSignalSemaphores=semaphore,
        )
        self.submission_address = ctypes.addressof(self.submission)
        #: The arguments of `vkCmdPipelineBarrier`: between any two commands, and between two launches.
        self.barriers = self._barrier(STAGES, _IN_ORDER), self._barrier(_LAUNCH_STAGE, _LAUNCHES_IN_ORDER)

    def _barrier(self, stage_bits: int, memory: Any) -> tuple[Any, ...]:
        # ctypes passes its own objects quicker than it converts Python's.
        stages, zero, one = ctypes.c_uint32(stage_bits), ctypes.c_uint32(0), ctypes.c_uint32(1)
        return self.commands, stages, stages, zero, one, ctypes.byref(memory), zero, None, zero, None


class Queue:
    """Runs commands in order. Hold `lock` from `next_command` until the command is recorded."""

    def __init__(self, logical: LogicalDevice) -> None:
        self.logical = logical
        self.lock = threading.Lock()
        #: The number of the latest batch, which may still be open. Waiting for it is waiting for all work so far.
        self.latest = 0
        #: The pipeline that was last bound in the open batch, or 0.
        self.bound_pipeline = 0
        self._vk = logical.vk
        self._handle = output_of(self._vk.GetDeviceQueue, logical.handle, logical.adapter.queue_family, 0)
        timeline = structures.SemaphoreTypeCreateInfo(semaphoreType=constants.SEMAPHORE_TYPE_TIMELINE)
        self._semaphore = ctypes.c_uint64(logical.create("Semaphore", pNext=timeline))
        self._batches = [_Batch(logical, self._semaphore) for _ in range(BATCH_COUNT)]
        self._open: _Batch | None = None
        self._length = 0
        self._full_length = BATCH_LENGTH
        self._follows_launch = False
        self._finished = 0
        self._submitted_at = 0.0
        self._retired: deque[tuple[int, Callable[[], None]]] = deque()
        self._failure: Exception | None = None
        self._barrier = self._vk.unchecked("CmdPipelineBarrier")
        self._end, self._submit = self._vk.unchecked("EndCommandBuffer"), self._vk.unchecked("QueueSubmit")
        self._read_counter = self._vk.unchecked("GetSemaphoreCounterValue")
        self._polls = logical.adapter.type != constants.PHYSICAL_DEVICE_TYPE_CPU
        #: Released to wake the thread that submits a batch for which nobody waits.
        self._alarm = threading.Lock()
        threading.Thread(target=self._submit_lingering, name="tack-vulkan", daemon=True).start()
        atexit.register(self._close)

    def next_command(self, is_launch: bool = False) -> ctypes.c_void_p:
        """Return the command buffer in which to record a command that runs after all earlier ones."""
        if self._length >= self._full_length:
            self._full_length = min(2 * self._full_length, LONGEST_BATCH)
            self.submit()
        batch = self._open or self._begin()
        self._length += 1
        self._barrier(*batch.barriers[is_launch and self._follows_launch])
        self._follows_launch = is_launch
        return batch.commands

    def submit_if_quiet(self) -> None:
        """Start the first launch after a wait or a pause at once, as the device may be idle. Hold `lock`."""
        if self._length == 1 and (
            self._finished == self.latest - 1 or time.perf_counter() - self._submitted_at > LINGER_SECONDS
        ):
            self.submit()

    def submit_for_host(self) -> int:
        """Submit the open batch, whose writes the host will read, and return its number. Hold `lock`."""
        assert self._open
        host = constants.PIPELINE_STAGE_HOST_BIT
        self._barrier(self._open.commands, STAGES, host, 0, 1, ctypes.byref(_TO_HOST), 0, None, 0, None)
        self.submit()
        return self.latest

    def wait(self, number: int) -> None:
        """Wait until a batch is done, and destroy what was retired by then. Do not hold `lock`."""
        GUARD.check()
        self._full_length = BATCH_LENGTH
        if self._open and number == self.latest:
            with self.lock:
                self.submit()
        self._await(number)
        if self._retired:
            with self.lock:
                self._destroy_retired()
        self.logical.adapter.instance.raise_complaints()

    def retire(self, *destroyers: Callable[[], None]) -> None:
        """Have functions called once the work so far is done. It takes no lock, so a destructor may call it."""
        self._retired.extend((self.latest, destroy) for destroy in destroyers)

    def _begin(self) -> _Batch:
        batch = self._batches[self.latest % BATCH_COUNT]
        self._await(batch.number.value)
        self._destroy_retired()
        self._vk.ResetCommandPool(self.logical.handle, batch.pool, 0)
        self._vk.BeginCommandBuffer(batch.commands, _ONCE)
        self.bound_pipeline = 0
        # Python runs a signal handler only at a call or a backward jump, so Ctrl-C cannot part these.
        self._open = batch
        self.latest = batch.number.value = self.latest + 1
        if self._alarm.locked():
            self._alarm.release()
        return batch

    def submit(self) -> None:
        """Hand the open batch, if there is one, to the device. Hold `lock`."""
        if not (batch := self._open):
            return
        self._open, self._length, code = None, 0, 0
        # Ctrl-C is raised as a call returns, and must not leave a batch that is ended but never runs.
        try:
            code = self._end(batch.commands)
        finally:
            code = code or self._submit(self._handle, 1, batch.submission_address, 0)
        if code < 0:
            # The batch is gone, so no later result could be trusted.
            self._failure = error_for("QueueSubmit", code)
            self._raise_failure()
        self._submitted_at = time.perf_counter()

    def _await(self, number: int) -> None:
        self._raise_failure()
        if number <= self._finished:
            return
        try:
            if not self._poll(number):
                self._block(number)
        except VulkanError as error:
            self._failure = error
            raise
        # Racing threads may leave the lesser of their numbers here, which is true too.
        self._finished = max(self._finished, number)

    def _block(self, number: int) -> None:
        request = structures.SemaphoreWaitInfo(
            semaphoreCount=1, pSemaphores=self._semaphore, pValues=ctypes.c_uint64(number)
        )
        while self._vk.WaitSemaphores(self.logical.handle, request, _WAIT_NANOSECONDS) == constants.TIMEOUT:
            self._raise_failure()

    def _poll(self, number: int) -> bool:
        reached = ctypes.c_uint64()
        arguments = self.logical.handle, self._semaphore, ctypes.byref(reached)
        deadline = time.perf_counter() + _POLLING_SECONDS * self._polls
        while True:
            if (code := self._read_counter(*arguments)) < 0:
                raise error_for("GetSemaphoreCounterValue", code)
            # A driver may set the counter of a lost device to its greatest value, and leave it to a wait to say why.
            if reached.value >= number or time.perf_counter() >= deadline:
                return number <= reached.value <= self.latest

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    def _destroy_retired(self) -> None:
        while self._retired and self._retired[0][0] <= self._finished:
            self._retired.popleft()[1]()

    def _submit_lingering(self) -> None:
        while self._alarm.acquire():
            time.sleep(LINGER_SECONDS)
            # Whoever next launches or waits is told of a failure.
            with self.lock, contextlib.suppress(Exception):
                self.submit()

    def _close(self) -> None:
        """A driver that is still at work when its library is unloaded may crash."""
        if not GUARD.inherited:
            with contextlib.suppress(RuntimeError, MemoryError):
                self.wait(self.latest)


def copy_bytes(queue: Queue, source: int, source_offset: int, target: int, target_offset: int, size: int) -> None:
    """Record a copy between two buffers. Hold the queue's lock."""
    region = structures.BufferCopy(srcOffset=source_offset, dstOffset=target_offset, size=size)
    queue.logical.vk.CmdCopyBuffer(queue.next_command(), source, target, 1, region)
