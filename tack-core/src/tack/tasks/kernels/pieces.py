"""Running a piece: the kernel that stands for every phase of another, and what gives it its arguments."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from tack.frontend.captures import Step
from tack.frontend.kernel import LoweredKernel
from tack.ir import DType, Function, Op, Region, i64, parameter
from tack.ir.program import Program
from tack.ir.signature import SMALL, Argument, ArrayArgument, ObjectArgument, Signature, TupleArgument
from tack.passes.pipeline import compile_program
from tack.passes.windows import Number, Share, Stretch, confine_to_piece, mark_bands
from tack.passes.windows import Window as AxisWindow
from tack.plugin import Device
from tack.runtime.arguments import Call
from tack.runtime.array import Array, grouped
from tack.runtime.compiler import lower_and_run_passes
from tack.runtime.constructors import empty
from tack.runtime.devices import device_or_default
from tack.runtime.interop import view_of_array
from tack.runtime.kernel import Kernel
from tack.runtime.settings import is_on
from tack.runtime.view import View
from tack.tasks.kernels.footholds import Band
from tack.tasks.kernels.phases import Phases
from tack.tasks.kernels.templates import Hole, replaced
from tack.tasks.levels import PlanError
from tack.tasks.window import Window

_ITSELF = (Step("kernel"),)
_WHOLE = (*_ITSELF, Step("attribute", "whole"))


class Form(NamedTuple):
    """What a piece's code depends on, besides its arguments' types. As JSON, it is an argument that compiles in."""

    digest: str
    phase: int
    returns: bool
    debug: bool
    #: Whether the whole arrays are small, and whether all the numbers that describe the piece are.
    small_arrays: bool
    small_numbers: bool
    #: The loop's axis that is cut, and what every start is a multiple of.
    axis: int | None
    grain: int
    #: A leaf, an axis and a grain, wherever only a part is present.
    windows: Sequence[tuple[int, int, int]]
    bands: Sequence[Band]


def plain_signature(arguments: Sequence[Argument], debug: bool, small: bool) -> Signature:
    """Return a signature without the facts in which a window differs from its array, so both lower alike."""
    change = functools.partial(replace, contiguous=True, unit_axis=None, aligned=False, small=small)
    return Signature(tuple(_with_arrays(argument, change) for argument in arguments), debug)


def _with_arrays(argument: Argument, change: Callable[[ArrayArgument], ArrayArgument]) -> Argument:
    if isinstance(argument, TupleArgument | ObjectArgument):
        return replace(argument, items=tuple(_with_arrays(item, change) for item in argument.items))
    return change(argument) if isinstance(argument, ArrayArgument) else argument


class PieceKernel(Kernel):
    """Takes the arguments of `whole` on a device, then the phases' extra arrays, the piece's numbers and its form."""

    def __init__(self, whole: Kernel, parameters: int) -> None:
        names = [*(f"argument{position}" for position in range(parameters)), "extras", "numbers", "form"]
        super().__init__(eval(f"lambda {', '.join(names)}: None", {}))
        self.__name__, self.whole = whole.__name__, whole


@lower_and_run_passes.register
def _compile_piece(kernel: PieceKernel, call: Call) -> tuple[LoweredKernel, Program]:
    form, own = Form(*json.loads(call.arguments[-1])), call.signature.arguments[:-3]
    phases = Phases(kernel.whole, plain_signature(own, form.debug, form.small_arrays), call.arguments, form.returns)
    if phases.digest != form.digest:
        raise PlanError(
            f"{kernel.__name__}() does not mean here what it meant when the run was planned: its source differs, or "
            "a global that it reads has another value; pass such a value as an argument"
        )
    function, confine = _with_numbers(phases[form.phase].function, form, phases.piece_leaf + 1)
    sized = functools.partial(replace, small=form.small_arrays)
    signature = Signature(tuple(_with_arrays(argument, sized) for argument in call.signature.arguments), form.debug)
    program = compile_program(function, signature, call.target, is_on("TACK_VERIFY"), confine)
    found = phases.lowered.captures.items()
    captures = {(*_WHOLE, *path[1:]) if path[:1] == _ITSELF else path: value for path, value in found}
    return LoweredKernel(function, None, {_ITSELF: kernel, **captures}, phases.lowered.warnings), program


def _with_numbers(function: Function, form: Form, first: int) -> tuple[Function, Callable[[Function], Function]]:
    """Give a phase the parameters that `PieceRunner._numbers` fills, and return it with the pass that uses them."""
    added: list[Op] = []

    def number(grain: int = 1) -> Number:
        most = SMALL if form.small_numbers else i64.max
        added.append(parameter("piece", i64, leaf=first + len(added), low=0, high=most // grain))
        return Number(added[-1].attrs["leaf"], grain)

    share = Share(form.axis, number(form.grain), number())
    windows = {(leaf, axis): AxisWindow(number(grain), number()) for leaf, axis, grain in form.windows}
    bands = [Band(*band) for band in form.bands]
    stretches = [[Stretch(number(), number(band.grain)) for _ in range(band.windows)] for band in bands]
    function = mark_bands(function, {access: at for at, band in enumerate(bands) for access in band.accesses})

    def confine(function: Function) -> Function:
        return confine_to_piece(function, share, windows, stretches)

    return replace(function, body=Region(function.body.ops, (*function.params, *added))), confine


class Layout(NamedTuple):
    """One of a call's arrays: its type, its whole shape, and how many of its axes are not those of a vector."""

    dtype: DType
    shape: tuple[int, ...]
    rank: int


@dataclass(frozen=True, eq=False)
class PieceRunner:
    """The `Runner` of all the pieces of one phase of one call. It holds no array."""

    kernel: Kernel
    #: The call's arguments and then the extra arrays, with holes.
    hollow: tuple[Any, ...]
    form: Form
    #: Each array by its number, each array's number by its leaves, and the leaves of a launch's first operands.
    layouts: tuple[Layout, ...]
    numbers: Mapping[int, int]
    operands: tuple[int, ...]

    def __call__(self, encoding: Any, windows: Sequence[Window]) -> Callable[[], object]:
        """Bind a piece to its windows."""
        given = {self.numbers[leaf]: window for leaf, window in zip(self.operands, windows, strict=False)}
        device = windows[0].buffer.device if windows else device_or_default(None)

        def fill(value: Any, name: str) -> Any:
            if not isinstance(value, Hole):
                return value
            number, layout = value.number, self.layouts[value.number]
            absent = (1,) * layout.rank + layout.shape[layout.rank :]
            array = given[number].buffer if number in given else _placeholder(device, number, layout.dtype, absent)
            return grouped(cast(View, view_of_array(array)), value.element_shape)

        arguments = [replaced(argument, "", fill, {}) for argument in self.hollow]
        form, numbers = self._numbers(encoding, given, windows)
        if "_pieces" not in vars(self.kernel):
            vars(self.kernel).setdefault("_pieces", PieceKernel(self.kernel, len(self.hollow) - 1))
        exact = tuple(numbers if form.small_numbers else map(np.int64, numbers))
        return functools.partial(vars(self.kernel)["_pieces"], *arguments, exact, json.dumps(form))

    def _numbers(self, encoding: Any, given: dict[int, Window], windows: Sequence[Window]) -> tuple[Form, list[int]]:
        """Return the form and the numbers. Other tasks' windows may have moved an origin off the grain."""
        form, start = self.form, encoding["start"]
        numbers, axes, bands = [encoding["piece"], start // form.grain, encoding["stop"] - start], [], []
        for leaf, axis, grain in form.windows:
            array = self.numbers[leaf]
            origin = given[array].origin[axis] if array in given else 0
            axes.append((leaf, axis, 1 if origin % grain else grain))
            numbers += [origin // axes[-1][2], self.layouts[array].shape[axis]]
        for band, positions in zip(form.bands, encoding.get("bands", ()), strict=True):
            own = [windows[position] for position in (*positions, *positions[-1:] * (band.windows - len(positions)))]
            bands.append(band._replace(grain=1) if any(window.origin[0] % band.grain for window in own) else band)
            numbers += [each for window in own for each in (window.box[0][0], window.origin[0] // bands[-1].grain)]
        return form._replace(windows=axes, bands=bands), numbers


@functools.lru_cache(maxsize=256)
def _placeholder(device: Device, number: int, dtype: DType, shape: tuple[int, ...]) -> Array:
    """Return what stands for an array whose elements a phase never touches. Each number gets its own."""
    return empty(shape, dtype, device=device)
