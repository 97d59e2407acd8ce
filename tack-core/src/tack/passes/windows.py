"""Making a *piece* of a kernel: some iterations of its parallel loop, on arrays of which only a window is present.

Loop variables, indices and shapes keep their values. Only an access subtracts its window's origin. All the numbers are
parameters, so the pieces of a loop share one compile.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tack.ir import ArrayType, Block, Function, Op, Rewriter, access_indices, i64, is_access
from tack.passes.bounds import extents_of, joined


class Offset(NamedTuple):
    """The scalar parameter of a `leaf`, times `grain`. A grain shows the later passes that accesses stay aligned."""

    leaf: int
    grain: int = 1


class Window(NamedTuple):
    """Along one axis, the index of the first element that is present, and the leaf of the whole array's extent."""

    origin: Offset
    extent: int


class Share(NamedTuple):
    """The iterations along an `axis` of the only parallel loop: the first, and the leaf of their count."""

    axis: int
    start: Offset
    length: int


def confine_to_piece(function: Function, windows: Mapping[tuple[int, int], Window], share: Share | None) -> Function:
    """Confine a function whose addresses are not yet computed. `windows` goes by an array's leaf and an axis."""
    return _Confiner(windows, share).run(function)


class _Confiner(Rewriter):
    def __init__(self, windows: Mapping[tuple[int, int], Window], share: Share | None) -> None:
        super().__init__()
        self._windows, self._share = windows, share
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
        indices = [
            self._local(array, axis, index, op.attrs.get("flat", False)) for axis, index in enumerate(args[1:end])
        ]
        rest = (*args[end:-1], self._sizes[array]) if op.code == "accumulate" else args[end:]
        return self.copy(op, [array, *indices, *rest])

    def _loop(self, op: Op, counts: Sequence[Op]) -> None:
        builder, body, share = self.builder, op.regions[0], self._share
        gathered = dict.fromkeys(self.values[inner.args[0]] for inner in body.walk() if inner.code == "accumulate")
        self._sizes = {array: extents_of(builder, array, flat=True)[0] for array in gathered}
        if share is None:
            self.copy(op, counts)
            return
        start, block = self._offset(share.start), Block(tuple(map(self.rewrite_parameter, body.params)))
        counts = [*counts[: share.axis], self._parameters[share.length], *counts[share.axis + 1 :]]
        builder.nest("parallel", counts, [block], op.attrs)
        self.values.update(zip(body.params, block.params, strict=True))
        with builder.into(block):
            self.values[body.params[share.axis]] = builder.emit("add", block.params[share.axis], start)
            self.inline(body.ops)

    def _window(self, array: Op, axis: int) -> Window | None:
        return self._windows.get((array.attrs.get("leaf", -1), axis))

    def _extent(self, array: Op, axis: int) -> Op:
        window = self._window(array, axis)
        return self._parameters[window.extent] if window else self.builder.emit("extent", array, axis=axis)

    def _offset(self, offset: Offset) -> Op:
        return self.builder.binary("mul", self._parameters[offset.leaf], offset.grain)

    def _local(self, array: Op, axis: int, index: Op, is_flat: bool) -> Op:
        """Compute an index within the window. A piece that makes a flat access has whole rows."""
        window = self._window(array, axis)
        if window is None:
            return index
        assert isinstance(array.type, ArrayType)
        row = [self._extent(array, later) for later in range(1, array.type.rank if is_flat else 0)]
        origin = joined(self.builder, "mul", [self._offset(window.origin), *row])
        return self.builder.emit("sub", self.builder.cast(index, i64), origin)
