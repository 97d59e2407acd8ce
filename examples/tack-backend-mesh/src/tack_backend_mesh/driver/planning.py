"""The mesh and its tasks as `tack.tasks` sees them, and the planner's program as words."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from tack import tasks
from tack_backend_mesh.design import HOME_PLACE, Design, Place
from tack_backend_mesh.driver.cutting import ALIGNMENT, Stretch
from tack_backend_mesh.encodings import COMMAND, RECORD, RECORD_WORD_BYTES

#: Beside a cost of 1 for an instruction in one lane. It is low enough that load counts for more than distance.
_BYTE_COST = 1 / 64


@functools.cache
def machine_of(design: Design) -> tasks.Machine:
    """Describe a mesh to the planner."""
    units = (tasks.Unit(f"{x},{y}", (x, y), design.memory, design.credits) for x, y in design.places)
    return tasks.Machine(
        tuple(units), HOME_PLACE, design.staging, multicast=True, byte_cost=_BYTE_COST, alignment=ALIGNMENT
    )


class MeshTask(tasks.Task):
    """A task whose `record` is encoded but for its near windows, since the planner chooses where they lie."""

    kind = "mesh"

    def __init__(
        self, record: Sequence[int], far_windows: int, reads: Sequence[Stretch], writes: Sequence[Stretch], cost: float
    ) -> None:
        self._record = record
        self.reads, self.writes = list(map(_region, reads)), list(map(_region, writes))
        self.cost = cost
        self.credits = far_windows + len(self.windows)
        self.staging = (len(record) + len(self.windows)) * RECORD_WORD_BYTES

    @functools.cached_property
    def windows(self) -> Sequence[tasks.Region]:
        """Each region once, even if it is both read and written."""
        return list(dict.fromkeys([*self.reads, *self.writes]))

    def encode(self) -> Any:
        """Return the record's words."""
        return list(self._record)


def _region(stretch: Stretch) -> tasks.Region:
    block, start, stop = stretch
    return tasks.Data(f"block_{block.address:x}", block.bytes.shape, "u8", key=block, value=block.address)[start:stop]


def encode_rounds(program: tasks.Program, graph: tasks.Graph) -> Iterator[tuple[bytes, bytes]]:
    """Yield the staging and the commands of each round."""
    encoder = _Encoder(program, [data.value for data in graph.arrays])
    return map(encoder.round, program.rounds())


class _Encoder:
    def __init__(self, program: tasks.Program, home_addresses: Sequence[int]) -> None:
        self._program = program
        self._home_addresses = home_addresses

    def round(self, round: tasks.Round) -> tuple[bytes, bytes]:
        launches = [node for node in round.body if isinstance(node, tasks.Launch)]
        staging = bytearray(max((launch.slot + launch.staging for launch in launches), default=0))
        for launch in launches:
            staging[launch.slot : launch.slot + launch.staging] = RECORD.to_bytes(self._record(launch))
        return bytes(staging), COMMAND.to_bytes(word for node in round.body for word in self._commands(node))

    def _record(self, launch: tasks.Launch) -> Iterator[int]:
        yield from launch.encoding
        for buffer, ((start, stop),), written in launch.operands:
            array = self._program.buffers[buffer].array
            address, local = self._address(tasks.HOME, array, start), self._address(buffer, array, start)
            yield RECORD.encode("window", address=address, length=stop - start, local=local, written=written)

    def _commands(self, node: object) -> Iterator[int]:
        if isinstance(node, tasks.Copy):
            ((start, stop),) = node.box
            for number, buffer in enumerate((node.source, *node.targets)):
                (x, y), address = self._place(self._program.place_of(buffer)), self._address(buffer, node.array, start)
                yield COMMAND.encode("describe", descriptor=number, x=x, y=y, address=address, length=stop - start)
            yield COMMAND.encode("copy", receivers=len(node.targets))
        elif isinstance(node, tasks.Launch):
            x, y = self._place(node.unit)
            yield COMMAND.encode("start", x=x, y=y, address=node.slot, length=node.staging)
        else:
            assert isinstance(node, tasks.Wait)
            x, y = self._place(node.place)
            yield COMMAND.encode("wait", x=x, y=y, counter=node.counter, count=node.count)

    def _place(self, unit: int) -> Place:
        x, y = HOME_PLACE if unit == tasks.HOME else self._program.machine.units[unit].position
        return x, y

    def _address(self, buffer: int, array: int, byte: int) -> int:
        """Return where a byte of an array lies, at the home or in one of the planner's buffers."""
        if buffer == tasks.HOME:
            return self._home_addresses[array] + byte
        held = self._program.buffers[buffer]
        return held.offset + byte - held.box[0][0]
