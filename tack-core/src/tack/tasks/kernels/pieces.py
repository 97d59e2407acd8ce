"""Running a piece: the kernel that stands for every phase of another, and what gives it its arguments."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.captures import Step
from tack.frontend.kernel import LoweredKernel
from tack.ir import DType, Function, Region, i64, parameter
from tack.ir.program import Program
from tack.ir.signature import SMALL, Argument, ArrayArgument, ObjectArgument, Signature, TupleArgument
from tack.passes.pipeline import compile_program
from tack.passes.windows import Offset, Share, confine_to_piece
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
    function, first = phases[form.phase].function, phases.piece_leaf + 1
    grains = [form.grain, 1, *(each for _, _, grain in form.windows for each in (grain, 1))]
    most = SMALL if form.small_numbers else i64.max
    numbers = [
        parameter("piece", i64, leaf=leaf, low=0, high=most // grain) for leaf, grain in enumerate(grains, first)
    ]
    function = replace(function, body=Region(function.body.ops, (*function.params, *numbers)))
    share = None if form.axis is None else Share(form.axis, Offset(first, form.grain), first + 1)
    windows = {
        (leaf, axis): AxisWindow(Offset(first + 2 * position, grain), first + 2 * position + 1)
        for position, (leaf, axis, grain) in enumerate(form.windows, 1)
    }

    def confine(function: Function) -> Function:
        return confine_to_piece(function, windows, share)

    sized = functools.partial(replace, small=form.small_arrays)
    signature = Signature(tuple(_with_arrays(argument, sized) for argument in call.signature.arguments), form.debug)
    program = compile_program(function, signature, call.target, is_on("TACK_VERIFY"), confine)
    found = phases.lowered.captures.items()
    captures = {(*_WHOLE, *path[1:]) if path[:1] == _ITSELF else path: value for path, value in found}
    return LoweredKernel(function, None, {_ITSELF: kernel, **captures}, phases.lowered.warnings), program


class Layout(NamedTuple):
    """One of a call's arrays: its type, its whole shape, and how many of its last axes are those of its elements."""

    dtype: DType
    shape: tuple[int, ...]
    element_rank: int


@dataclass(frozen=True, eq=False)
class PieceRunner:
    """The `Runner` of all the pieces of one phase of one call. It holds no array."""

    kernel: Kernel
    #: The call's arguments and then the extra arrays, with holes.
    hollow: tuple[Any, ...]
    form: Form
    #: By number, each array, and the arrays that a launch's first operands are.
    layouts: tuple[Layout, ...]
    operands: tuple[int, ...]
    #: For each of the form's windows, its array's number.
    windowed: tuple[int, ...]

    def __call__(self, encoding: Any, windows: Sequence[Window]) -> Callable[[], object]:
        """Bind a piece to its windows."""
        given = dict(zip(self.operands, windows, strict=False))
        device = windows[0].buffer.device if windows else device_or_default(None)
        arrays = [given[at].buffer if at in given else _absent(device, at, of) for at, of in enumerate(self.layouts)]

        def fill(value: Any, name: str) -> Any:
            is_hole = isinstance(value, Hole)
            return grouped(_view(arrays[value.number]), value.element_shape) if is_hole else value

        arguments = [replaced(argument, "", fill, {}) for argument in self.hollow]
        form, numbers = self._numbers(encoding, given)
        if "_pieces" not in vars(self.kernel):
            vars(self.kernel).setdefault("_pieces", PieceKernel(self.kernel, len(self.hollow) - 1))
        return functools.partial(vars(self.kernel)["_pieces"], *arguments, numbers, json.dumps(form))

    def _numbers(self, encoding: Any, given: dict[int, Window]) -> tuple[Form, tuple[Any, ...]]:
        form, start = self.form, encoding["start"]
        numbers, windows = [encoding["piece"], start // form.grain, encoding["stop"] - start], []
        for (leaf, axis, grain), array in zip(form.windows, self.windowed, strict=True):
            origin = given[array].held[axis][0] if array in given else 0
            # Other tasks' windows may have made the buffer start earlier, off the grain.
            windows.append((leaf, axis, 1 if origin % grain else grain))
            numbers += [origin // windows[-1][2], self.layouts[array].shape[axis]]
        return form._replace(windows=windows), tuple(numbers if form.small_numbers else map(np.int64, numbers))


_view: Callable[[Array], Any] = view_of_array


@functools.lru_cache(maxsize=256)
def _placeholder(device: Device, number: int, dtype: DType, shape: tuple[int, ...]) -> Array:
    return empty(shape, dtype, device=device)


def _absent(device: Device, number: int, layout: Layout) -> Array:
    """Return what stands for an array whose elements a phase never touches. Each number gets its own."""
    outer = len(layout.shape) - layout.element_rank
    return _placeholder(device, number, layout.dtype, (1,) * outer + layout.shape[outer:])
