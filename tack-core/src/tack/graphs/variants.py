"""One trace of a graph, fused, with its program for each device on which it has been wanted."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from tack.graphs.fusion import fuse
from tack.graphs.plan import Plan, blocks_of, planned
from tack.graphs.program import Program, Rehearsal, traffic
from tack.graphs.tracing.recording import Recording
from tack.graphs.writing import write_kernels
from tack.graphs.writing.writer import Launch
from tack.ir import CompileError
from tack.plugin import Device
from tack.plugin.current import current
from tack.runtime.devices import AUTOMATIC, device_or_default, get_default_device
from tack.runtime.settings import Counters
from tack.runtime.staging import PartlyWritten

if TYPE_CHECKING:
    from tack.runtime.auto import Automatic, Chooser, Work


class Variant:
    """Serves the calls that `match` recognizes, by the leaves that it gives."""

    def __init__(self, name: str, recording: Recording, counters: Counters) -> None:
        self.match = recording.match
        self._name, self._counters, self._device = name, counters, recording.device
        self._returned = {output.access.block for output in recording.outputs}
        self._groups, self._homes = fuse(recording.nodes, self._returned)
        self._recording = recording._replace(nodes=[])
        self._programs: dict[Device | None, Program] = {}
        self._runs: dict[Device | None, Callable[..., Any]] = {}
        #: The GPUs that the device "auto" has found able to compile all the kernels.
        self._rehearsed: set[Device] = set()

    def run(self, leaves: tuple[Any, ...]) -> Any:
        """Run a call on the device of its arrays, or else on the default one."""
        run = self._runs.get(self._device or current.device) or self._prepare(self._device or get_default_device())
        try:
            return run(*leaves)
        except CompileError as error:
            for program in list(self._programs.values()):
                program.relocate(error)
            raise error.with_traceback(None) from None
        except ValueError as error:
            # What a kernel reports starts with its own line, and then has the user's.
            error.args = (re.sub(r"^<tack graph \w+>:\d+: ", "", str(error)),)
            raise

    def _prepare(self, device: Device) -> Callable[..., Any]:
        if device not in self._runs:
            if device.type == AUTOMATIC:
                self._runs[device] = functools.partial(self._run_automatically, cast("Automatic", device))
            else:
                self._programs[device] = self._program(Program, device)
                self._runs[device] = self._programs[device].run
        return self._runs[device]

    def _program(self, kind: type[Program], device: Device) -> Program:
        return kind(self._name, self._recording, self._launches(device), self._homes, device, self._counters)

    def _launches(self, device: Device) -> list[Launch]:
        # The suffix keeps the name from being a keyword, or one that the kernel's text uses.
        name = re.sub(r"\W|^(?=\d)", "_", self._name.strip("<>"), flags=re.ASCII) + "_fused"
        return write_kernels(self._groups, self._homes, name, device.target.grid)

    def _run_automatically(self, automatic: Automatic, *leaves: Any) -> Any:
        def run(device: Device) -> Any:
            with device:
                return self._prepare(device)(*leaves) if device is automatic.host else self._run_on_gpu(device, leaves)

        chooser, work = self._costs
        return chooser.run(automatic, work, run, self._runs.__contains__)

    def _run_on_gpu(self, gpu: Device, leaves: tuple[Any, ...]) -> Any:
        """Run a call so that, if the GPU refuses it, the host can start again from the same arguments."""
        if gpu not in self._rehearsed:
            self._rehearse(gpu, leaves)
        try:
            return self._prepare(gpu)(*leaves)
        except MemoryError as error:
            if gpu.uses_host_memory:
                raise PartlyWritten(*error.args) from error
            raise

    def _rehearse(self, gpu: Device, leaves: tuple[Any, ...]) -> None:
        from tack.runtime.auto.chooser import refusing_on_failure

        with refusing_on_failure(self._name, gpu):
            self._prepare(gpu)  # An error is moved to the user's line by this program.
            self._program(Rehearsal, gpu).run(*leaves)
        self._rehearsed.add(gpu)

    @functools.cached_property
    def _costs(self) -> tuple[Chooser, Work]:
        from tack.runtime.auto import Chooser, Work

        launches = self._launches(device_or_default(None))
        sent, written = traffic(launches, self._recording)
        fetched = written | {block for block in self._returned if block.role == "temporary"}
        work = Work(
            operations=sum(launch.operations for launch in launches),
            launches=len(launches),
            bytes_in=sum(block.nbytes for block in sent),
            bytes_out=sum(block.nbytes for block in fetched),
            bytes_held=sum(block.nbytes for block in blocks_of(launches)),
            copies=len(sent) + len(fetched),
        )
        return Chooser(self._name), work

    def plan(self) -> Plan:
        """Describe what a call would run."""
        device = self._device or device_or_default(None)
        launches = self._launches(device)
        temporaries = blocks_of(launches) - {self._homes.get(block, block) for block in self._returned}
        size = sum(block.nbytes for block in temporaries if block.role == "temporary")
        return Plan(self._name, str(device), list(map(planned, launches)), size)
