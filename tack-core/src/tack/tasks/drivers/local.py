"""Executes a program on this process's devices, of any mix of backends. Each unit has a thread, so all run at once."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tack.ir.signature import ALIGNMENT
from tack.plugin import Device
from tack.runtime.array import Array
from tack.runtime.constructors import empty
from tack.runtime.interop import view_of_array
from tack.runtime.view import HostView, View
from tack.tasks.boxes import Box, clusters, index_of, shape_of
from tack.tasks.drivers.shares import Part, Report, Runner, Share, shares_of, view_of, windows_of
from tack.tasks.program import Program


def execute(
    program: Program, homes: Sequence[Any], runners: Sequence[Runner], devices: Sequence[Device], report: Report
) -> None:
    """Run a program on a device for each unit, and wait for it. `homes` are NumPy or Tack arrays."""
    run = _Run(program, homes, runners)
    workers = [_Worker(run, unit, device) for unit, device in enumerate(devices)]
    threads = [
        threading.Thread(target=each.work, name=f"tack.tasks {each.device}", daemon=True) for each in workers[1:]
    ]
    for thread in threads:
        thread.start()
    workers[0].work(report)
    for thread in threads:
        thread.join()
    if run.errors:
        raise run.errors[0]


class _Run:
    """What the units share."""

    def __init__(self, program: Program, homes: Sequence[Any], runners: Sequence[Runner]) -> None:
        self.program, self.homes, self.runners = program, homes, runners
        self.shares = shares_of(program)
        self.boxes = [buffer.box for buffer in program.buffers]
        self.barrier = threading.Barrier(len(program.machine.units))
        #: A message is its sender and an array for each part. None says that the run has failed.
        self.inboxes: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in program.machine.units]
        self.errors: list[BaseException] = []
        self.undisputed = self._undisputed()

    def _undisputed(self) -> set[int]:
        """Return the buffers that could be the home's own memory, since no other holds elements that one changes."""
        buffers = self.program.buffers
        by_array: dict[int, list[int]] = {}
        launches = (launch for shares in self.shares.values() for share in shares for launch in share.launches)
        written = {buffers[each.buffer].array for launch in launches for each in launch.operands if each.written}
        for number, buffer in enumerate(buffers):
            by_array.setdefault(buffer.array, []).append(number)
        found = set()
        for array, numbers in by_array.items():
            boxes = [buffers[number].box for number in numbers]
            if array not in written or _lie_apart(boxes):
                found.update(numbers)
        return found

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self.barrier.abort()
        for inbox in self.inboxes:
            inbox.put(None)


def _lie_apart(boxes: list[Box]) -> bool:
    # Boxes that only touch lie apart, so each gives up its last elements before they are clustered.
    shrunk = [tuple((start, stop - 1) for start, stop in box) for box in boxes]
    return len(set(clusters(shrunk).values())) == len(boxes)


class _Prepared(NamedTuple):
    """A share with its views made and its launches bound. A pair is a buffer's view and the home's."""

    sends: dict[int, list[Array]]
    receives: dict[int, list[Array]]
    fetches: list[tuple[Array, Any]]
    launches: list[Callable[[], object]]
    stores: list[tuple[Array, Any]]


class _Worker:
    def __init__(self, run: _Run, unit: int, device: Device) -> None:
        self._run, self._unit, self.device = run, unit, device
        self._arrays: dict[int, Array] = {}
        self._borrowed: set[int] = set()
        self._prepared: dict[int, _Prepared] = {}

    def work(self, report: Report | None = None) -> None:
        run = self._run
        try:
            with self.device:
                for done, round in enumerate(run.program.rounds(), 1):
                    self._do(self._prepare(run.shares[id(round)][self._unit]))
                    if run.barrier.parties > 1:
                        run.barrier.wait()
                    if report:
                        report(done)
                self.device.synchronize()
        except BaseException as error:
            run.fail(error)

    def _do(self, share: _Prepared) -> None:
        inboxes = self._run.inboxes
        for receiver, views in share.sends.items():
            inboxes[receiver].put((self._unit, [view.numpy() for view in views]))
        for view, home in share.fetches:
            view[...] = home
        for _ in share.receives:
            message = inboxes[self._unit].get()
            if message is None:
                raise threading.BrokenBarrierError
            for view, elements in zip(share.receives[message[0]], message[1], strict=True):
                view[...] = elements
        for launch in share.launches:
            launch()
        for view, home in share.stores:
            home[...] = view

    def _prepare(self, share: Share) -> _Prepared:
        if id(share) in self._prepared:
            return self._prepared[id(share)]
        run, used = self._run, share.used
        is_resident = all(run.program.buffers[number].resident for number in used)
        if not is_resident:
            self._arrays.clear()
        for number in used - self._arrays.keys():
            self._arrays[number] = self._allocate(number)
        bound = (
            run.runners[each.task](each.encoding, windows_of(each, self._arrays, run.boxes)) for each in share.launches
        )
        sends, receives = (
            {unit: [view_of(part, self._arrays, run.boxes) for part in parts] for unit, parts in exchanged.items()}
            for exchanged in (share.sends, share.receives)
        )
        prepared = _Prepared(
            sends, receives, self._with_home(share.fetches), list(bound), self._with_home(share.stores)
        )
        if is_resident:
            self._prepared[id(share)] = prepared
        return prepared

    def _with_home(self, parts: list[Part]) -> list[tuple[Array, Any]]:
        run = self._run
        return [
            (view_of(part, self._arrays, run.boxes), run.homes[run.program.buffers[part[0]].array][index_of(part[1])])
            for part in parts
            if part[0] not in self._borrowed
        ]

    def _allocate(self, number: int) -> Array:
        buffer = self._run.program.buffers[number]
        if number in self._run.undisputed and (
            view := self._in_place(self._run.homes[buffer.array][index_of(buffer.box)])
        ):
            self._borrowed.add(number)
            return Array(view)
        return empty(shape_of(buffer.box), self._run.program.arrays[buffer.array].dtype, device=self.device)

    def _in_place(self, home: Any) -> View | None:
        """Return a part of the home as this device's, if it is laid out just as new memory would be."""
        device = self.device
        if isinstance(home, np.ndarray):
            host = HostView(home)
            view = host.on(device) if device.uses_host_memory and host.regular else None
        else:
            view = _view(home) if home.device is device else None
        is_plain = view and view.layout.contiguous and not (device.target.grid and view.address % ALIGNMENT)
        return view if is_plain else None


_view: Callable[[Array], Any] = view_of_array
