"""Executes a program on a Dask cluster, with a worker for each unit.

A unit's buffers are one value, which stays on its worker. A round is a Dask task that gives a new such value and
changes nothing that it was given, so Dask can run it again anywhere. Small tasks beside it cut out the halos, which are
all that other workers fetch.
"""

from __future__ import annotations

import importlib
import uuid
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tack.runtime.array import Array
from tack.runtime.constructors import array
from tack.runtime.devices import device_or_default
from tack.runtime.interop import is_a
from tack.tasks.boxes import Box, index_of, shape_of
from tack.tasks.drivers.blocks import Blocks
from tack.tasks.drivers.shares import Part, Report, Runner, Share, shares_of
from tack.tasks.levels import PlanError
from tack.tasks.program import Launch, Program, Round

Future: TypeAlias = Any
#: How many rounds the scheduler may know of before the first of them is done.
_ROUNDS_AHEAD = 4


@dataclass(frozen=True, eq=False)
class _Setup:
    """What a unit needs all along: where its buffers lie, and its tasks' runners."""

    blocks: Blocks
    runners: dict[int, Runner]


class _State:
    """A unit's buffers between two rounds, on the device of whichever worker has them."""

    def __init__(self, setup: _Setup, arrays: dict[int, Array]) -> None:
        self.setup, self.arrays = setup, arrays

    def view(self, part: Part) -> Array:
        return self.setup.blocks.window(*part, self.arrays).array

    def __sizeof__(self) -> int:
        return sum(held.nbytes for held in self.arrays.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.setup, {number: held.numpy() for number, held in self.arrays.items()})


def _restored(setup: _Setup, arrays: dict[int, NDArray[Any]]) -> _State:
    return _State(setup, {number: array(elements) for number, elements in arrays.items()})


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Holds an argument that Dask should pass on without looking inside it."""

    contents: Any


def _begin(setup: _Parcel) -> _State:
    return _State(setup.contents, {})


def _advance(state: _State, parcel: _Parcel, fetched: list[Any], *messages: list[Any]) -> _State:
    """Do a unit's share of a round. `messages` has one for each sender, in order."""
    share: Share = parcel.contents
    blocks, runners, device = state.setup.blocks, state.setup.runners, device_or_default(None)
    state, changed = _State(state.setup, dict(state.arrays)), blocks.holding(share.changed)
    for block in blocks.holding(share.used):
        if block not in state.arrays:
            state.arrays[block] = blocks.blocks[block].allocate(device)
        elif block in changed:
            state.arrays[block] = state.arrays[block].copy()
    for parts, message in zip([share.fetches, *share.receives.values()], [fetched, *messages], strict=True):
        for part, elements in zip(parts, message, strict=True):
            _fill(state.view(part), elements)
    for launch in share.launches:
        runners[launch.task](launch.encoding, blocks.operands(launch, state.arrays))()
    device.synchronize()
    return state


def _fill(view: Array, elements: Any) -> None:
    """Fill a view. A Dask array's chunks are what its functions gave, which need not be what it declares."""
    if is_a(elements, "numpy.ma", "MaskedArray"):
        raise TypeError("a kernel would ignore the mask of a masked Dask array; pass dask.array.ma.filled() of it")
    elements = np.asarray(elements)
    if elements.dtype.newbyteorder("=") != view.dtype.numpy_dtype or elements.shape != view.shape:
        declared, found = f"{view.dtype.numpy_dtype}{list(view.shape)}", f"{elements.dtype}{list(elements.shape)}"
        raise TypeError(f"a part of a Dask array is declared as {declared} but is {found}; correct its dtype or chunks")
    view[...] = elements


def _cut_out(state: _State, parts: _Parcel) -> list[NDArray[Any]]:
    return [state.view(part).numpy() for part in parts.contents]


def _cut_out_one(state: _State, part: _Parcel) -> NDArray[Any]:
    return state.view(part.contents).numpy()


def execute(
    program: Program,
    homes: Sequence[Any],
    runners: Sequence[Runner],
    client: Any,
    workers: Sequence[str],
    report: Report,
) -> None:
    """Run a program, and wait for it. `homes` are NumPy, Tack or Dask arrays, and change only if all went well."""
    shares, total = shares_of(program), program.round_count
    earlier = (share for round in program.walk(Round) if round is not program.body[-1] for share in shares[id(round)])
    if any(share.stores for share in earlier) or not all(buffer.resident for buffer in program.buffers):
        raise PlanError("this program streams data through units that cannot hold it; plan it for the cluster instead")
    run = _Run(program, homes, client, workers)
    run.begin(runners)
    pending: deque[list[Future]] = deque()
    for number, round in enumerate(program.rounds(), 1):
        pending.append(run.submit_round(shares[id(round)]))
        while len(pending) > min(_ROUNDS_AHEAD, total - number):
            _finish(pending.popleft())
            report(number - len(pending))
    run.bring_home()


def _finish(futures: Sequence[Future]) -> None:
    """Wait for futures without fetching them, and raise the first error."""
    for future in futures:
        if future.exception() or future.cancelled():
            future.result()


class _Run:
    def __init__(self, program: Program, homes: Sequence[Any], client: Any, workers: Sequence[str]) -> None:
        self._program, self._homes, self._client, self._workers = program, homes, client, workers
        self._states: list[Future] = []
        self._results: list[tuple[int, Box, Future]] = []

    def _submit(self, unit: int, name: str, function: Any, *arguments: Any) -> Future:
        """Submit a task for a unit's worker. If that has gone, any other may run it."""
        key, where = f"tack-{name}-{uuid.uuid4().hex}", [self._workers[unit]]
        with warnings.catch_warnings():
            # Inputs go in the graph on purpose: scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, key=key, workers=where, allow_other_workers=True)

    def begin(self, runners: Sequence[Runner]) -> None:
        program = self._program
        owned: list[list[int]] = [[] for _ in self._workers]
        for number, buffer in enumerate(program.buffers):
            owned[buffer.unit].append(number)
        setups = [_Setup(Blocks(program, buffers), {}) for buffers in owned]
        for launch in program.walk(Launch):
            setups[launch.unit].runners[launch.task] = runners[launch.task]
        self._states = [self._submit(unit, "round", _begin, _Parcel(setup)) for unit, setup in enumerate(setups)]
        # Until Dask has timed a kind of task it takes it to be slow, and would move a whole state to share such out.
        _finish([self._submit(unit, "halo", _cut_out, state, _Parcel([])) for unit, state in enumerate(self._states)])

    def submit_round(self, shares: list[Share]) -> list[Future]:
        """Submit a round, and return the futures that show it done."""
        states, submitted = self._states, []
        messages = {
            (sender, receiver): self._submit(sender, "halo", _cut_out, states[sender], _Parcel(parts))
            for sender, share in enumerate(shares)
            for receiver, parts in share.sends.items()
        }
        fetched = self._fetched([share.fetches for share in shares])
        for unit, share in enumerate(shares):
            if share.launches or share.changed:
                inputs = fetched[unit], *(messages[sender, unit] for sender in share.receives)
                states[unit] = self._submit(unit, "round", _advance, states[unit], _Parcel(share), *inputs)
                submitted.append(states[unit])
            for part in share.stores:
                submitted.append(self._submit(unit, "halo", _cut_out_one, states[unit], _Parcel(part)))
                self._results.append((self._program.buffers[part[0]].array, part[1], submitted[-1]))
        return submitted

    def _fetched(self, fetches: list[list[Part]]) -> list[list[Any]]:
        """Return each unit's parts of the home: as elements, or for a Dask array as futures of them."""
        buffers = self._program.buffers
        parts = [self._homes[buffers[buffer].array][index_of(box)] for own in fetches for buffer, box in own]
        lazy = [part for part in parts if _is_lazy(part)]
        # Computing them together does only once what they have in common.
        futures = iter(self._client.compute(lazy) if lazy else ())
        ready = iter([next(futures) if _is_lazy(part) else np.array(part) for part in parts])
        return [[next(ready) for _ in own] for own in fetches]

    def bring_home(self) -> None:
        lazy: dict[int, list[tuple[Box, Future]]] = {}
        eager = []
        for number, box, future in self._results:
            if _is_lazy(self._homes[number]):
                lazy.setdefault(number, []).append((box, future))
            else:
                eager.append((self._homes[number], box, future))
        values = self._client.gather([future for _, _, future in eager])
        for (home, box, _), elements in zip(eager, values, strict=True):
            home[index_of(box)] = elements
        for number, parts in lazy.items():
            self._replace(self._homes[number], parts)

    def _replace(self, home: Any, parts: list[tuple[Box, Future]]) -> None:
        """Make a Dask array stand for its new elements, which stay on the workers, in the chunks that it had."""
        dask_array, changed = importlib.import_module("dask.array"), home.copy()
        for box, future in parts:
            changed[index_of(box)] = dask_array.from_delayed(future, shape_of(box), home.dtype)
        # Persisting keeps its graph from growing with each run. `out` is Dask's way to change an array in place.
        kept = self._client.persist(changed)
        dask_array.maximum(kept, kept, out=home)


def _is_lazy(value: object) -> bool:
    return is_a(value, "dask.array", "Array")
