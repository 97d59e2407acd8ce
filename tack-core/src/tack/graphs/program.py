"""A recording's kernels for one device, and the generated Python that launches them and gathers the results."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.graphs.kernels import file_of, kernel_of
from tack.graphs.memories import DeviceMemory, HostMemory
from tack.graphs.nodes import Access, Block, Constant, location_of
from tack.graphs.tracing.guards import Script, tuple_source
from tack.graphs.tracing.recording import Leaf, Output, Recording
from tack.graphs.writing.writer import Launch
from tack.ir import CompileError
from tack.plugin import Device
from tack.plugin.current import on_behalf_of
from tack.runtime import operations
from tack.runtime.settings import Counters
from tack.runtime.transfers import download, upload
from tack.runtime.view import HostView, View, allocate, host_bytes


class Program:
    """Runs launches on a device. `run` takes a call's leaves, and returns what the graph's function would."""

    def __init__(
        self,
        name: str,
        recording: Recording,
        launches: Sequence[Launch],
        homes: Mapping[Block, Block],
        device: Device,
        counters: Counters,
    ) -> None:
        self._name, self._recording, self._device, self._homes = name, recording, device, homes
        self._places = {file_of(launch.source): launch.group.sites[0] for launch in reversed(launches)}
        self._inputs = list(recording.inputs)
        returned = dict.fromkeys(self._home(output.access.block) for output in recording.outputs)
        self._returned = [block for block in returned if block not in recording.inputs]
        self._names = {block: f"block{number}" for number, block in enumerate([*self._inputs, *self._returned])}
        self._leaves = [*map(self._names.__getitem__, self._inputs), *recording.numbers]
        self._script = Script("view")
        is_on_host = recording.device is None
        is_direct = is_on_host and device.uses_host_memory
        self._memory = HostMemory(self._script) if is_direct else DeviceMemory(self._script, device)
        for block, table in recording.tables.items():
            self._names[block] = self._script.constant(table if is_direct else _sent(table, device))
        self._write_launches(launches, counters)
        kept = [self._names[block] for block in self._returned]
        ending = f"return {self._result(recording.result, HostMemory(self._script) if is_on_host else self._memory)}"
        self.run: Callable[..., Any]
        if is_direct or not (is_on_host or recording.on_host):
            self.run = self._script.function(self._leaves, [*self._script.lines, ending])
        else:
            self._compute = self._script.function(self._leaves, [*self._script.lines, f"return {tuple_source(kept)}"])
            self._finish = self._script.function([*self._leaves, *kept], [ending])
            self._read, written = traffic(launches, recording)
            self._copied_back = set() if device.uses_host_memory else written & recording.on_host
            self.run = self._run_with_copies

    def _home(self, block: Block) -> Block:
        return self._homes.get(block, block)

    def _write_launches(self, launches: Sequence[Launch], counters: Counters) -> None:
        """Allocate each block before its first launch, and free it after its last. A view is taken only once."""
        script, names = self._script, self._names
        last = {each.block: launch for launch in launches for each in launch.arguments if type(each) is Access}
        present = {*self._inputs, *self._recording.tables}
        views: dict[Block, dict[Access, str]] = {}
        for launch in launches:
            accesses = [each for each in launch.arguments if type(each) is Access]
            for access in accesses:
                self._allocate(access.block, present)
                if access not in views.setdefault(access.block, {}):
                    views[access.block][access] = script.read(self._memory.view(access, names[access.block]))
            arguments = [
                views[each.block][each] if type(each) is Access else self._number(each) for each in launch.arguments
            ]
            script.lines.append(script.call(self._launcher(launch, counters), *arguments))
            for block in dict.fromkeys(access.block for access in accesses):
                if last[block] is launch and block.role == "temporary" and block not in self._returned:
                    script.lines.append(f"del {names[block]}, {', '.join(views[block].values())}")
        for block in self._returned:
            self._allocate(block, present)

    def _launcher(self, launch: Launch, counters: Counters) -> Callable[..., Any]:
        return kernel_of(launch.source, launch.workgroup, counters)

    def _allocate(self, block: Block, present: set[Block]) -> None:
        if block not in present:
            present.add(block)
            name = self._names.setdefault(block, f"block{len(self._names)}")
            self._script.lines.append(f"{name} = {self._memory.allocation(block)}")

    def _number(self, argument: Any) -> str:
        if type(argument) is Constant:
            return argument.leaf or self._script.constant(argument.value)
        return repr(argument) if isinstance(argument, int) else self._script.constant(argument)

    def _result(self, value: Any, memory: HostMemory | DeviceMemory) -> str:
        script = self._script
        match value:
            case Output(Access(block, pattern)):
                output = Output(Access(self._home(block), pattern), value.is_scalar, value.is_writable)
                return memory.result(output, self._names[self._home(block)])
            case Leaf(name):
                return name
            case list():
                return f"[{', '.join(self._result(item, memory) for item in value)}]"
            case tuple():
                items = tuple_source(self._result(item, memory) for item in value)
                return (
                    items if type(value) is tuple else script.call(tuple.__new__, script.constant(type(value)), items)
                )
            case dict():
                pairs = (f"{script.constant(key)}: {self._result(item, memory)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
        return f"{script.constant(value)}.copy()" if isinstance(value, np.ndarray) else script.constant(value)

    def _run_with_copies(self, *leaves: Any) -> Any:
        """Send the host's arrays to the device once, and write the caller's only after the last launch."""
        recording, placed = self._recording, self._placed(leaves, self._read)
        results = self._compute(*placed)
        with on_behalf_of(self._name):
            if recording.device is None:
                results = [_fetched(view) for view in results]
            # Packing may run out of memory, so it all comes first.
            changed = [place for place, block in enumerate(self._inputs) if block in self._copied_back]
            for place, view in [(place, _packed(placed[place])) for place in changed]:
                download(view, leaves[place])
        return self._finish(*(placed if recording.device else leaves), *results)

    def _placed(self, leaves: Sequence[Any], needed: Container[Block]) -> list[Any]:
        """Return the leaves with the host's arrays on the device. Only those that are needed have their elements."""
        placed = list(leaves)
        with on_behalf_of(self._name):
            for place, block in enumerate(self._inputs):
                if block in self._recording.on_host:
                    placed[place] = _sent(leaves[place], self._device, block in needed)
        return placed

    def relocate(self, error: CompileError) -> None:
        """Make an error in a generated kernel, such as a type that the device lacks, name the user's line."""
        chain = error.location.chain() if error.location else []
        if len(chain) == 1 and chain[0].file in self._places:
            error.location = location_of(self._places[chain[0].file])
            error.message = re.sub(r"'a\d+'", "an array", error.message)


class Rehearsal(Program):
    """A program whose `run` compiles and loads each kernel for a call's leaves. It launches and writes nothing."""

    def _launcher(self, launch: Launch, counters: Counters) -> Callable[..., Any]:
        return kernel_of(launch.source, launch.workgroup, counters)._prepare

    def _run_with_copies(self, *leaves: Any) -> None:
        self._compute(*self._placed(leaves, needed=()))


def traffic(launches: Sequence[Launch], recording: Recording) -> tuple[set[Block], set[Block]]:
    """Return the inputs whose elements a device needs, and those that it changes."""
    read, written, overwritten = set[Block](), set[Block](), set[Block]()
    for launch in launches:
        read.update(block for block, _ in launch.group.loads if block not in overwritten)
        for block, pattern in launch.group.stores:
            written.add(block)
            if not pattern.repeats and pattern.size == block.pattern.size:
                overwritten.add(block)
    read |= written - overwritten
    if recording.device:
        read.update(output.access.block for output in recording.outputs)
    return read & recording.inputs.keys(), written & recording.inputs.keys()


def _sent(array: NDArray[Any], device: Device, is_needed: bool = True) -> View:
    """Return a view on a device with a host array's own strides, which the kernels were written for."""
    source = HostView(array)
    if device.uses_host_memory:
        if not source.regular:
            raise ValueError("an unaligned array cannot meet a device's arrays in a graph; pass a copy")
        return source.on(device)
    view = allocate(device, source.layout)
    if is_needed and source.layout.span <= source.layout.nbytes and source.layout.size:
        data = host_bytes(source)
        upload(view.rearranged(HostView(data).layout, source.layout.low), data)
    elif is_needed:
        operations.assign(view, array)
    return view


def _fetched(view: View) -> NDArray[Any]:
    layout = view.layout
    array = np.ndarray(layout.shape, layout.dtype.numpy_dtype, strides=layout.strides)
    download(view, array)
    return array


def _packed(view: View) -> View:
    return view if view.layout.span == view.layout.nbytes else operations.duplicate(view)
