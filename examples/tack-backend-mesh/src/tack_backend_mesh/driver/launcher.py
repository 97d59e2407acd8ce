"""Running a stage: each of its programs in turn, as `compiler.programs` describes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tack import tasks
from tack.ir import UnsupportedError
from tack.plugin import Entry, Parameter
from tack_backend_mesh.device import MeshDevice
from tack_backend_mesh.driver.cutting import Cutter, Piece, Stretch, volume
from tack_backend_mesh.driver.planning import MeshTask, encode_rounds, machine_of
from tack_backend_mesh.driver.reach import Reach
from tack_backend_mesh.encodings import RECORD, SLOT, UNIT, stage_number
from tack_backend_mesh.simulator import Block, Mesh


class Stage:
    """One stage, loaded into the home memory."""

    def __init__(self, device: MeshDevice, binary: bytes, entry: Entry) -> None:
        self._device = device
        self._entry = entry
        self._programs: dict[str, _Program] = {}
        words, place = UNIT.from_bytes(binary), 0
        while place < len(words):
            header = UNIT.decode(words[place]).operands
            start, place = place + 1, place + 1 + header["words"]
            if header["stage"] == stage_number(entry.name):
                self._programs[header["role"]] = _Program(device.mesh, header, words[start:place])

    def launch(self, *values: Any) -> None:
        """Run the stage to its end. Raise UnsupportedError if not even one iteration fits the mesh."""
        arguments = b"".join(map(_slot, self._entry.parameters, values))
        try:
            with self._device.lock:
                if "setup" in self._programs:
                    arguments += self._run_loop(arguments)
                if "finish" in self._programs:
                    self._programs["finish"].run(arguments)
        except tasks.PlanError as error:
            complaint = f"'{self._entry.kernel}' does not fit this mesh: {str(error).partition(';')[0]}"
            raise UnsupportedError(complaint, hint="open a mesh with higher limits, or use fewer arrays") from error

    def _run_loop(self, arguments: bytes) -> bytes:
        """Return what the setup gives, with each reduction's total in place of its starting value."""
        body = self._programs["body"]
        carried = self._programs["setup"].run(arguments).bytes.tobytes()
        counts = np.frombuffer(carried, "<u8", body.axes, body.result_bytes).tolist()
        shares = body.run(arguments + carried, counts)
        while len(shares.bytes) > body.result_bytes:
            addresses = shares.address + np.arange(0, body.result_bytes, SLOT, dtype="<u8")
            shares = self._programs["combine"].run(addresses.tobytes(), [len(shares.bytes) // body.result_bytes])
        return shares.bytes.tobytes() + carried[len(shares.bytes) :]


def _slot(parameter: Parameter, value: Any) -> bytes:
    held: np.generic = np.uint64(value) if parameter.is_array else parameter.dtype(value)
    return held.tobytes().ljust(SLOT, b"\0")


class _Program:
    def __init__(self, mesh: Mesh, header: dict[str, Any], words: Sequence[int]) -> None:
        self._mesh = mesh
        self.axes: int = header["axes"]
        self.result_bytes: int = header["results"] * SLOT
        self._length = len(words)
        self._code = self._at_home(UNIT.to_bytes(words))
        self._reach = Reach(list(map(UNIT.decode, words)))

    def _at_home(self, data: bytes) -> Block:
        block = self._mesh.home.allocate(len(data))
        block.bytes[:] = np.frombuffer(data, np.uint8)
        return block

    def run(self, arguments: bytes, counts: Sequence[int] = ()) -> Block:
        """Run a lane for each combination of indices below the counts, and return each task's results in turn."""
        mesh, passed = self._mesh, self._at_home(arguments)
        cutter = Cutter(mesh, self._reach, arguments, [self._code, passed], self.result_bytes)
        pieces = cutter.cut(counts)
        results = mesh.home.allocate(len(pieces) * self.result_bytes)
        if pieces and self._length:
            # A chain and not a stage, since the windows of different pieces may overlap though their elements do not.
            graph = tasks.chain(*self._tasks(pieces, cutter, passed, results))
            for staging, commands in encode_rounds(tasks.plan(graph, machine_of(mesh.design)), graph):
                mesh.run_round(staging, commands)
        return results

    def _tasks(self, pieces: Iterable[Piece], cutter: Cutter, arguments: Block, results: Block) -> Iterator[MeshTask]:
        far = [
            RECORD.encode("window", address=each.address, length=len(each.bytes), far=1, written=each in cutter.written)
            for each in sorted(cutter.far, key=lambda block: block.address)
        ]
        code = RECORD.encode("code", address=self._code.address, length=len(self._code.bytes))
        common = [code, RECORD.encode("arguments", address=arguments.address), *far]
        for number, (box, reads, writes) in enumerate(pieces):
            own = Stretch(results, number * self.result_bytes, (number + 1) * self.result_bytes)
            spans = [RECORD.encode("span", start=span.start, length=len(span)) for span in box]
            record = [*common, RECORD.encode("results", address=results.address + own.start), *spans]
            written = [*writes, own] if self.result_bytes else writes
            yield MeshTask(record, len(far), reads, written, cost=volume(box) * self._length)
