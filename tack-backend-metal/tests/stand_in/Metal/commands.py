"""Queues and command buffers. Nothing runs until someone waits for it."""

import collections

from objc import Native, autorelease, message, require
from pyobjc_metadata import CONSTANTS

from Metal.encoders import BlitEncoder, ComputeEncoder
from Metal.host import LOCK
from Metal.libraries import Error

_MOST_UNFINISHED = 64


class Fence(Native):
    def __init__(self, gpu):
        self.gpu = gpu


class CommandQueue(Native):
    def __init__(self, gpu):
        self.gpu = gpu
        self.committed = collections.deque()

    @message
    def commandBuffer(self):
        with LOCK:
            # The real call blocks until there is room.
            if len(self.committed) == _MOST_UNFINISHED:
                self.committed[0].waitUntilCompleted()
        return autorelease(CommandBuffer(self))


class CommandBuffer(Native):
    def __init__(self, queue):
        self.gpu = queue.gpu
        self._queue = queue
        self._status = CONSTANTS.MTLCommandBufferStatusNotEnqueued
        self._error = None
        self.is_encoding = False
        self.work = []
        #: What it keeps alive until it has run.
        self.retained = set()
        #: The resources in use that Metal does not order encoders by, and the fences that do so instead.
        self.untracked, self.awaited, self.updated = set(), set(), set()

    def _new_encoder(self, kind):
        require(self._status == CONSTANTS.MTLCommandBufferStatusNotEnqueued, "the command buffer is committed")
        require(not self.is_encoding, "a command encoder is already encoding to this command buffer")
        self.is_encoding = True
        return autorelease(kind(self))

    @message
    def computeCommandEncoder(self):
        return self._new_encoder(ComputeEncoder)

    @message
    def blitCommandEncoder(self):
        return self._new_encoder(BlitEncoder)

    @message
    def commit(self):
        with LOCK:
            require(self._status == CONSTANTS.MTLCommandBufferStatusNotEnqueued, "the command buffer is committed")
            require(not self.is_encoding, "a command buffer is committed with an open encoder")
            self._require_order()
            self._status = CONSTANTS.MTLCommandBufferStatusCommitted
            self._queue.committed.append(self)

    def _require_order(self):
        awaited = set(self.awaited)
        for earlier in reversed(self._queue.committed) if self.untracked else ():
            if earlier.updated & awaited:
                awaited |= earlier.awaited
            else:
                require(not earlier.untracked & self.untracked, "two command buffers race on an untracked resource")

    @message
    def waitUntilCompleted(self):
        with LOCK:
            require(self._status != CONSTANTS.MTLCommandBufferStatusNotEnqueued, "a wait for uncommitted work hangs")
            while self._status == CONSTANTS.MTLCommandBufferStatusCommitted:
                self._queue.committed[0].run()
                self._queue.committed.popleft()

    def run(self):
        failure, self.gpu.failure = self.gpu.failure, None
        while self.work and not failure:
            self.work.pop(0)()
        self.work, self.retained, self.untracked = [], set(), set()
        self._error = failure and Error(failure)
        self._status = CONSTANTS.MTLCommandBufferStatusError if failure else CONSTANTS.MTLCommandBufferStatusCompleted

    @message
    def status(self):
        return self._status

    @message
    def error(self):
        return self._error and autorelease(self._error)
