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
from tack.runtime.interop import view_of_array
from tack.runtime.view import HostView, View
from tack.tasks.boxes import Box, clusters, index_of
from tack.tasks.drivers.blocks import Block, Blocks
from tack.tasks.drivers.shares import Part, Report, Runner, Share, shares_of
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
        own = [number for number, buffer in enumerate(run.program.buffers) if buffer.unit == unit and buffer.resident]
        self._is_resident, self._blocks = bool(own), Blocks(run.program, own)
        self._arrays: dict[int, Array] = {}
        #: The buffers that are the home's own memory.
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
        if not self._is_resident:
            self._blocks, self._arrays, self._borrowed = Blocks(self._run.program, share.used), {}, set()
        for block in self._blocks.holding(share.used) - self._arrays.keys():
            self._arrays[block] = self._allocate(self._blocks.blocks[block])
        runners = self._run.runners
        prepared = _Prepared(
            {unit: list(map(self._view, parts)) for unit, parts in share.sends.items()},
            {unit: list(map(self._view, parts)) for unit, parts in share.receives.items()},
            self._with_home(share.fetches),
            [runners[each.task](each.encoding, self._blocks.operands(each, self._arrays)) for each in share.launches],
            self._with_home(share.stores),
        )
        if self._is_resident:
            self._prepared[id(share)] = prepared
        return prepared

    def _view(self, part: Part) -> Array:
        return self._blocks.window(*part, self._arrays).array

    def _home(self, buffer: int, box: Box) -> Any:
        return self._run.homes[self._run.program.buffers[buffer].array][index_of(box)]

    def _with_home(self, parts: list[Part]) -> list[tuple[Array, Any]]:
        return [(self._view(part), self._home(*part)) for part in parts if part[0] not in self._borrowed]

    def _allocate(self, block: Block) -> Array:
        buffer, *others = block.buffers
        may_borrow = not others and buffer in self._run.undisputed
        if may_borrow and (view := self._in_place(self._home(buffer, self._run.program.buffers[buffer].box))):
            self._borrowed.add(buffer)
            return Array(view)
        return block.allocate(self.device)

    def _in_place(self, home: Any) -> View | None:
        """Return a part of the home as this device's, if it is laid out just as new memory would be."""
        device = self.device
        view: object
        if isinstance(home, np.ndarray):
            host = HostView(home)
            view = host.on(device) if device.uses_host_memory and host.regular else None
        else:
            view = view_of_array(home) if home.device is device else None
        if not isinstance(view, View) or (device.target.grid and view.address % ALIGNMENT):
            return None
        return view if view.layout.contiguous else None
