"""Making a *piece* of a kernel: some iterations of its parallel loop, on arrays of which only windows are present.

Loop variables, indices and shapes keep their values. Only an access subtracts its window's origin. All the numbers are
parameters, so the pieces of a loop share one compile.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tack.ir import ArrayType, Block, Function, Op, Rewriter, access_indices, i64, is_access
from tack.passes.idioms import extents_of, joined


class Number(NamedTuple):
    """The scalar parameter of a `leaf`, times `grain`. A grain shows the later passes that accesses stay aligned."""

    leaf: int
    grain: int = 1


class Share(NamedTuple):
    """The piece's iterations along an `axis` of the only parallel loop. With no axis, it has them all."""

    axis: int | None
    start: Number
    length: Number


class Window(NamedTuple):
    """Along one axis, the index of the first element that is present, and the whole array's extent."""

    origin: Number
    extent: Number


class Stretch(NamedTuple):
    """Of an array that has several windows along its first axis, the one for indices from `start` on."""

    start: Number
    origin: Number


def mark_bands(function: Function, bands: Mapping[int, int]) -> Function:
    """Give accesses, by their position among all, the attribute `band`. It names their stretches."""
    accesses = (op for op in function.walk() if is_access(op))
    marks = {op: bands[position] for position, op in enumerate(accesses) if position in bands}
    return _Marker(marks).run(function) if marks else function


class _Marker(Rewriter):
    def __init__(self, marks: Mapping[Op, int]) -> None:
        super().__init__()
        self._marks = marks

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op not in self._marks:
            return self.copy(op, args)
        return self.builder.emit(op.code, *args, **op.attrs, band=self._marks[op])


def confine_to_piece(
    function: Function, share: Share, windows: Mapping[tuple[int, int], Window], bands: Sequence[Sequence[Stretch]]
) -> Function:
    """Confine a function whose addresses are not yet computed. `windows` goes by an array's leaf and an axis."""
    accesses = [op for op in function.walk() if is_access(op)]
    marked = {op.args[0] for op in accesses if "band" in op.attrs}
    assert all("band" in op.attrs for op in accesses if op.args[0] in marked), "a pass has dropped an access's band"
    return _Confiner(share, windows, bands).run(function)


class _Confiner(Rewriter):
    def __init__(
        self, share: Share, windows: Mapping[tuple[int, int], Window], bands: Sequence[Sequence[Stretch]]
    ) -> None:
        super().__init__()
        self._share, self._windows, self._bands = share, windows, bands
        self._parameters: dict[int, Op] = {}
        self._sizes: dict[Op, Op] = {}

    def rewrite_parameter(self, param: Op) -> Op:
        copy = super().rewrite_parameter(param)
        if "leaf" in param.attrs:
            self._parameters[param.attrs["leaf"]] = copy
        return copy

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "parallel":
            self._loop(op, args)
            return None
        if op.code == "extent":
            return self._extent(args[0], op.attrs["axis"])
        if not is_access(op):
            return self.copy(op, args)
        array, end = args[0], 1 + len(access_indices(op))
        indices = [self._local(op, array, axis, index) for axis, index in enumerate(args[1:end])]
        rest = (*args[end:-1], self._sizes[array]) if op.code == "accumulate" else args[end:]
        attrs = {name: value for name, value in op.attrs.items() if name != "band"}
        return self.builder.emit(op.code, array, *indices, *rest, **attrs)

    def _loop(self, op: Op, counts: Sequence[Op]) -> None:
        builder, body, axis = self.builder, op.regions[0], self._share.axis
        gathered = dict.fromkeys(self.values[inner.args[0]] for inner in body.walk() if inner.code == "accumulate")
        self._sizes = {array: extents_of(builder, array, flat=True)[0] for array in gathered}
        if axis is None:
            self.copy(op, counts)
            return
        start, block = self._number(self._share.start), Block(tuple(map(self.rewrite_parameter, body.params)))
        # The length is never the greater. This shows later passes that indices still lie below the whole count.
        length = builder.emit("min", self._number(self._share.length), builder.emit("sub", counts[axis], start))
        counts = [*counts[:axis], length, *counts[axis + 1 :]]
        builder.nest("parallel", counts, [block], op.attrs)
        self.values.update(zip(body.params, block.params, strict=True))
        with builder.into(block):
            self.values[body.params[axis]] = builder.emit("add", block.params[axis], start)
            self.inline(body.ops)

    def _window(self, array: Op, axis: int) -> Window | None:
        return self._windows.get((array.attrs.get("leaf", -1), axis))

    def _extent(self, array: Op, axis: int) -> Op:
        window = self._window(array, axis)
        return self._number(window.extent) if window else self.builder.emit("extent", array, axis=axis)

    def _number(self, number: Number) -> Op:
        given = self._parameters[number.leaf]
        return given if number.grain == 1 else self.builder.binary("mul", given, number.grain)

    def _local(self, access: Op, array: Op, axis: int, index: Op) -> Op:
        """Compute an index within what is present. A piece that makes a flat access has whole rows."""
        builder, window = self.builder, self._window(array, axis)
        if window is None:
            return index
        assert isinstance(array.type, ArrayType)
        row = [self._extent(array, later) for later in range(1, array.type.rank if access.attrs.get("flat") else 0)]

        def position(number: Number) -> Op:
            return joined(builder, "mul", [self._number(number), *row])

        index = builder.cast(index, i64)
        stretches = self._bands[access.attrs["band"]] if "band" in access.attrs else ()
        origin = position(stretches[0].origin if stretches else window.origin)
        for start, later in stretches[1:]:
            origin = builder.emit("select", builder.emit("le", position(start), index), position(later), origin)
        return builder.emit("sub", index, origin)
