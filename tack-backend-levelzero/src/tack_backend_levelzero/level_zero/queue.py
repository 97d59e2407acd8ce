"""A device's queue: an immediate command list, which hands each command to the GPU as it is appended."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.adapters import Adapter
from tack_backend_levelzero.level_zero.loader import FOLLOWS_HANDLES, DeviceLost, created, error_for, library, ze

#: The driver would queue without limit, so the host waits when it is this many commands ahead.
_COMMANDS_AHEAD = 1024
_FOR_EVER = 2**64 - 1


class Event:
    """A place in a queue that the host can wait for, after which it sees all that came before. One thread uses it."""

    def __init__(self, context: int, device: int) -> None:
        one_for_the_host = api.EventPoolDescription(flags=api.ZE_EVENT_POOL_FLAG_HOST_VISIBLE, count=1)
        pool = created(ze.zeEventPoolCreate, context, one_for_the_host, 1, c_void_p(device))
        scope = api.ZE_EVENT_SCOPE_FLAG_HOST
        self.handle = created(ze.zeEventCreate, pool, api.EventDescription(signal=scope, wait=scope))
        self.is_queued = False

    def wait(self) -> None:
        """Wait until the queue has passed it, if it is in one, and make it ready for another use."""
        if self.is_queued:
            ze.zeEventHostSynchronize(self.handle, _FOR_EVER)
            self.is_queued = False
            ze.zeEventHostReset(self.handle)


class Queue:
    """Runs commands in order, from any thread. It lasts as long as the process."""

    def __init__(self, adapter: Adapter) -> None:
        self.context, self.device = adapter.driver.context(), adapter.handle
        self._keeps_order = adapter.driver.keeps_order
        description = api.QueueDescription(
            ordinal=adapter.compute_group(),
            flags=api.ZE_COMMAND_QUEUE_FLAG_IN_ORDER if self._keeps_order else 0,
            mode=api.ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        )
        self.handle = c_void_p(created(ze.zeCommandListCreateImmediate, self.context, self.device, description))
        if FOLLOWS_HANDLES:
            ze.zeCommandListReset(self.handle)
        #: One thread at a time may append. It is reentrant, because a destructor that waits may run at any point.
        self.lock = threading.RLock()
        self._barrier = functools.partial(library().zeCommandListAppendBarrier, self.handle, None, 0, None)
        self._appended = self._finished = 0
        self._spare_events: list[Event] = []

    def append(self, command: Callable[[], Any]) -> Any:
        """Append a command after all the earlier ones, and return what the call gave. The caller holds `lock`."""
        ahead = self._appended - self._finished
        if ahead >= _COMMANDS_AHEAD:
            self.finish()
        elif ahead and not self._keeps_order and (status := self._barrier()):
            raise error_for(status, "zeCommandListAppendBarrier")
        try:
            return command()
        finally:
            self._appended += 1

    def run(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Append a command by a function that takes the list first, and its events last."""
        with self.lock:
            self.append(lambda: function(self.handle, *arguments, None, 0, None))

    def new_event(self) -> Event:
        """Return an event, which lasts as long as the process."""
        return Event(self.context, self.device)

    def record(self, event: Event) -> int:
        """Put an event after all the commands so far, and return their number."""
        with self.lock:
            ze.zeCommandListAppendBarrier(self.handle, event.handle, 0, None)
            event.is_queued = True
            return self._appended

    def finish(self) -> None:
        """Wait for all the commands so far. Other threads may append more meanwhile."""
        if self._finished == self._appended:
            return
        try:
            event = self._spare_events.pop()
        except IndexError:
            event = self.new_event()
        count = self.record(event)
        event.wait()
        self._spare_events.append(event)
        with self.lock:
            self._finished = max(self._finished, count)

    def destroy_after(self, destroy: Callable[..., Any], *arguments: Any) -> None:
        """Destroy what queued commands may use. Destructors call this, so it leaves a fault to the next use."""
        with contextlib.suppress(DeviceLost):
            self.finish()
            destroy(*arguments)
