"""A call of a kernel, as the stages of tasks that do the same."""

from __future__ import annotations

import types
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tack.analysis.footprints import Footprints, footprints
from tack.frontend.captures import resolve
from tack.frontend.marks import is_device_object
from tack.ir import Target
from tack.ir.signature import SMALL, ArrayArgument, ImageArgument, Signature
from tack.runtime.entrance import Entrance, parameter_names
from tack.runtime.fingerprints import is_same, loosened
from tack.runtime.kernel import Kernel, describe
from tack.runtime.variant import as_tensor
from tack.tasks.boxes import Box, size_of, whole
from tack.tasks.graph import CallNode, Data, Region, Runner, Stage, Task
from tack.tasks.kernels.cutting import Cut, Cutter, Piece
from tack.tasks.kernels.footholds import Footholds
from tack.tasks.kernels.numbers import Numbers
from tack.tasks.kernels.phases import WHOLE, Phase, Phases
from tack.tasks.kernels.pieces import Form, Layout, PieceRunner, plain_signature
from tack.tasks.kernels.reach import Reach
from tack.tasks.kernels.reductions import Combine
from tack.tasks.kernels.templates import Hole, Template
from tack.tasks.levels import Node, PlanError, collection_paused

#: Arguments are described for no device, so that they may lie on several.
_NO_TARGET = Target("tasks", "any")
#: How many analyses a kernel keeps.
_MOST_ANALYSES = 16
_OUTPUT = Data("output", (1,), np.int32, np.zeros(1, np.int32))[...]


@dataclass(frozen=True)
class Request:
    """What `spread` or `gather` was asked. `arguments` has one for each parameter, and `pins` at least one."""

    kernel: Kernel
    arguments: tuple[Any, ...]
    pieces: int
    pins: tuple[int | str | None, ...]
    returns: bool


def bound_arguments(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Kernel, tuple[Any, ...]]:
    """Return a kernel, or a method's, with an argument for each of its parameters."""
    if isinstance(kernel, types.MethodType) and isinstance(kernel.__func__, Kernel):
        if not is_device_object(kernel.__self__):
            raise TypeError(f"to cut {kernel.__name__}() into pieces, decorate its class with @tack.device_class")
        kernel, args = kernel.__func__, (kernel.__self__, *args)
    if not isinstance(kernel, Kernel):
        raise TypeError(f"only a function decorated with @tack.kernel can be cut into pieces, not {kernel!r}")
    return kernel, Entrance(kernel).public(lambda *arguments: arguments)(*args, **kwargs)


class _Analysis:
    """What calls with one signature share."""

    def __init__(self, request: Request, signature: Signature, arguments: Sequence[Any]) -> None:
        self._key = signature, request.returns
        self.phases = Phases(request.kernel, signature, arguments, request.returns)
        self._captures = loosened(self.phases.lowered.captures)
        self._tables: dict[int, Footprints] = {}

    def holds(self, request: Request, signature: Signature, arguments: Sequence[Any]) -> bool:
        captured = (is_same(resolve(path, request.kernel, arguments), was) for path, was in self._captures.items())
        return self._key == (signature, request.returns) and all(captured)

    def tables(self, phase: Phase) -> Footprints:
        if phase.number not in self._tables:
            self._tables[phase.number] = footprints(phase.function, self.phases.signature)
        return self._tables[phase.number]


def _analysis_of(request: Request, signature: Signature, arguments: Sequence[Any]) -> _Analysis:
    known: tuple[_Analysis, ...] = vars(request.kernel).get("_analyses", ())
    found = next((analysis for analysis in known if analysis.holds(request, signature, arguments)), None)
    if found is None:
        found = _Analysis(request, signature, arguments)
        vars(request.kernel)["_analyses"] = (found, *known[: _MOST_ANALYSES - 1])
    return found


class PieceTask(Task):
    """Some iterations of a parallel loop, or the statements between two such loops."""

    kind = "kernel"

    def __init__(
        self, runner: PieceRunner, number: int, piece: Piece, windows: Sequence[Region], bands: list[list[int]]
    ) -> None:
        self._runner, self._windows = runner, windows
        names = "kernel", "phase", "piece", "start", "stop"
        values = runner.kernel.__name__, runner.form.phase, number, piece.start, piece.stop
        self._encoding = dict(zip(names, values, strict=True)) | ({"bands": bands} if bands else {})

    @property
    def windows(self) -> Sequence[Region]:
        """What `Footholds` chose."""
        return self._windows

    @property
    def runner(self) -> Runner:
        """What the phase's pieces share."""
        return self._runner

    @property
    def title(self) -> str:
        """The kernel's name."""
        return f"{self._runner.kernel.__name__}()"

    def encode(self) -> Any:
        """Name the kernel, the phase and the iterations."""
        return self._encoding

    def printing(self) -> PieceTask:
        """Make it take its turn among the tasks that print, by an operand that all of them write."""
        self._windows, self.writes = [*self._windows, _OUTPUT], [*self.writes, _OUTPUT]
        return self


@dataclass(frozen=True)
class KernelCall(CallNode):
    """The stages of a call, as its arguments and globals were when it was made."""

    request: Request
    state: object = field(repr=False)
    #: The shape of the kernel's return value, and an array for each number in it.
    returns: Any
    results: tuple[Data, ...]

    def line(self, level: Any) -> str:
        """Name the builder and the kernel."""
        return f"{'gather' if self.request.returns else 'spread'} {self.request.kernel.__name__}"

    def current(self, is_repeated: bool) -> KernelCall:
        """Cut the call again if an attribute, a global or debug mode has changed, or it needs results of its own."""
        expander = Expander(self.request)
        is_good = expander.state == self.state and not (is_repeated and self.results)
        return self if is_good else expander.expand()

    def values(self) -> list[Any]:
        """Give what the kernel returned, if that was asked for."""
        return [self._value(self.returns)] if self.request.returns else []

    def _value(self, returns: Any) -> Any:
        if isinstance(returns, dict):
            return as_tensor(self._value(returns["tensor"]))
        if isinstance(returns, tuple):
            return tuple(map(self._value, returns))
        return None if returns is None else self.results[returns].value.item()


class Expander:
    """Reads a request's arguments as they are now, and makes its tasks."""

    def __init__(self, request: Request) -> None:
        self._request = request
        template = self._template = Template(request.arguments, parameter_names(request.kernel.py_func)[0])
        call = describe(request.kernel, template.described, _NO_TARGET)
        self._small = all(max([size_of(whole(array.shape)), *array.shape]) <= SMALL for array in template.arrays)
        signature = plain_signature(call.signature.arguments, call.debug, self._small)
        self._analysis = _analysis_of(request, signature, template.described)
        self._phases, self._debug = self._analysis.phases, call.debug
        #: The call's arrays and then the extra ones, and the number there of each leaf that is an array.
        self._arrays, self._numbers = list(template.arrays), {}
        self._values = list(call.leaves)
        #: For each of those leaves, how many axes may be cut: those that no leaf of the same array takes as a vector's.
        self._ranks: dict[int, int] = {}
        for leaf, described in enumerate(signature.leaves):
            if isinstance(described, ImageArgument):
                raise PlanError(f"'{call.leaf_names[leaf]}' cannot leave its device; use texture3d(hardware=False)")
            if isinstance(described, ArrayArgument):
                self._numbers[leaf] = template.number_of(call.leaves[leaf])
                self._values[leaf] = call.leaves[leaf].layout.shape
        for leaf, number in self._numbers.items():
            views = (call.leaves[other] for other, same in self._numbers.items() if same == number)
            self._ranks[leaf] = min(len(view.layout.shape) - len(view.element_shape) for view in views)
        self.state = self._analysis, repr(self._values), template.arrays

    def expand(self) -> KernelCall:
        """Return the call's node, or raise what the kernel would before its launch."""
        request, phases = self._request, self._phases
        if request.returns and phases.lowered.returns is None:
            raise TypeError(f"{request.kernel.__name__}() returns nothing to gather; use tasks.spread()")
        for leaf, extra in enumerate(phases.extras, phases.first_extra):
            self._numbers[leaf], self._ranks[leaf] = len(self._arrays), 1
            self._arrays.append(Data(extra.role, (1,), extra.dtype, np.zeros(1, extra.dtype.numpy_dtype)))
        numbers = Numbers([*self._values, *[(1,)] * len(phases.extras), 0])
        numbers.require(phases.check)
        listed = [phases[WHOLE]] if request.pieces == 1 else phases.split()
        with collection_paused():
            body = tuple(node for phase in listed for node in self._nodes(phase, numbers))
        extras = zip(phases.extras, self._arrays[len(self._template.arrays) :], strict=True)
        results = tuple(array for extra, array in extras if extra.role == "result")
        return KernelCall(body, request, self.state, phases.lowered.returns, results)

    def _array(self, leaf: int) -> Data:
        return self._arrays[self._numbers[leaf]]

    def _nodes(self, phase: Phase, numbers: Numbers) -> Iterator[Node]:
        tables, partials = self._analysis.tables(phase), [reduction.partials for reduction in phase.reductions]
        arrays = {leaf: self._array(leaf) for leaf in self._numbers if leaf not in partials}
        cut = Cutter(phase, tables, Reach(tables, numbers), arrays, self._ranks).cut(self._request.pieces)
        for leaf in partials:
            dtype, count = self._array(leaf).dtype, len(cut.pieces)
            self._arrays[self._numbers[leaf]] = Data("partials", (count,), dtype, np.zeros(count, dtype.numpy_dtype))
            for number, piece in enumerate(cut.pieces):
                piece.writes[leaf] = [((number, number + 1),)]
        if cut.pieces:
            tasks = tuple(self._tasks(phase, cut))
            prints = any(op.code == "print" for op in phase.function.walk())
            yield from [task.printing() for task in tasks] if prints else [Stage(tasks)]
        if partials:
            operators, _, totals = zip(*phase.reductions, strict=True)
            combine = Combine(operators, list(map(self._array, partials)), list(map(self._array, totals)))
            combine.on = self._request.pins[0]
            yield combine

    def _tasks(self, phase: Phase, cut: Cut) -> Iterator[PieceTask]:
        # Only along a single axis does the grain keep accesses aligned.
        is_aligned = {leaf: rank == 1 and leaf < self._phases.first_extra for leaf, rank in self._ranks.items()}
        grains = {leaf: cut.grain if is_aligned[leaf] else 1 for leaf in self._numbers}
        shapes = {leaf: self._array(leaf).shape for leaf in self._numbers}
        footholds = Footholds(cut.pieces, list(self._analysis.tables(phase).accesses.values()), shapes, grains)
        runner, pins = self._runner(phase, cut, footholds, grains), self._request.pins
        for number, piece in enumerate(cut.pieces):
            windows, bands = footholds.of_piece(number)
            task = PieceTask(runner, number, piece, [Region(self._array(leaf), box) for leaf, box in windows], bands)
            task.reads, task.writes = self._regions(piece.reads), self._regions(piece.writes)
            task.cost = sum(region.nbytes for region in (*task.reads, *task.writes)) + piece.stop - piece.start
            task.on = pins[number * len(pins) // len(cut.pieces)]
            yield task

    def _regions(self, boxes: dict[int, list[Box]]) -> list[Region]:
        return [Region(self._array(leaf), box) for leaf in sorted(boxes) for box in boxes[leaf]]

    def _runner(self, phase: Phase, cut: Cut, footholds: Footholds, grains: dict[int, int]) -> PieceRunner:
        # An array that is not touched is absent, but its shape may be read.
        windows = [
            (leaf, axis, grains[leaf])
            for leaf, rank in self._ranks.items()
            for axis in range(rank)
            if (leaf, axis) in footholds.partial or leaf not in footholds.touched
        ]
        small_numbers = self._small and cut.pieces[-1].stop <= SMALL
        facts = self._request.returns, self._debug, self._small, small_numbers
        form = Form(self._phases.digest, phase.number, *facts, cut.axis, cut.grain, windows, footholds.bands)
        ranks = {self._numbers[leaf]: rank for leaf, rank in self._ranks.items()}
        layouts = tuple(Layout(array.dtype, array.shape, ranks.get(at, 0)) for at, array in enumerate(self._arrays))
        extras = tuple(Hole(number, ()) for number in range(len(self._template.arrays), len(self._arrays)))
        hollow = (*self._template.hollow, extras)
        return PieceRunner(self._request.kernel, hollow, form, layouts, dict(self._numbers), tuple(footholds.touched))
