"""From arrays with axes to pointers and offsets, and from a kernel's parameters to those that the runtime passes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tack.ir import (
    ArrayType,
    Block,
    DType,
    Function,
    Op,
    Region,
    Rewriter,
    Target,
    access_indices,
    i32,
    i64,
    is_access,
    parameter,
)
from tack.ir.ops.memory import IMAGE
from tack.ir.program import Usage
from tack.ir.signature import SMALL, ArrayArgument, Signature, Source


@dataclass(frozen=True)
class _Layout:
    """Where an array's elements are. Without `strides` they are in C order."""

    extents: Sequence[Op]
    strides: Sequence[Op] | None
    offset_type: DType


def compute_addresses(function: Function, signature: Signature, usage: Mapping[int, Usage], target: Target) -> Function:
    """Give each access one offset, and each parameter a `source`."""
    return _Addresser(signature, usage, target).run(function)


def keep_used_parameters(functions: Sequence[Function]) -> list[Function]:
    """Give functions one list of parameters: those whose sources any of them uses."""
    used = {arg for function in functions for op in function.walk() for arg in op.args}
    kept = {param.attrs["source"]: param for function in functions for param in function.params if param in used}
    sources = sorted(kept, key=lambda source: (source.field == "journal", source.leaf, source.field, source.axis))

    def trimmed(function: Function) -> Function:
        own = {param.attrs["source"]: param for param in function.params}
        return replace(function, body=Region(function.body.ops, tuple(own.get(key, kept[key]) for key in sources)))

    return list(map(trimmed, functions))


class _Addresser(Rewriter):
    def __init__(self, signature: Signature, usage: Mapping[int, Usage], target: Target) -> None:
        super().__init__()
        self._leaves, self._usage, self._target = signature.leaves, usage, target
        self._parameters: list[Op] = []
        self._layouts: dict[Op, _Layout] = {}

    def run(self, function: Function) -> Function:
        for param in function.params:
            self.builder.location = param.loc
            self.values[param] = self._array(param) if isinstance(param.type, ArrayType) else self._scalar(param)
        self.inline(function.body.ops)
        return replace(function, body=Block(tuple(self._parameters), self.builder.block.items).freeze())

    def _parameter(self, name: str, type: DType | ArrayType, source: Source, **attrs: object) -> Op:
        self._parameters.append(parameter(name, type, self.builder.location, source=source, **attrs))
        return self._parameters[-1]

    def _scalar(self, param: Op) -> Op:
        limits = {key: param.attrs[key] for key in ("low", "high") if key in param.attrs}
        return self._parameter(param.attrs["name"], param.dtype, Source("value", param.attrs["leaf"]), **limits)

    def _array(self, param: Op) -> Op:
        name, number, pointer = param.attrs["name"], param.attrs.get("leaf"), ArrayType(param.dtype)
        if number is None:
            self._layouts[param] = _Layout([], None, i32)
            return self._parameter(name, pointer, Source("journal"), written=True)
        leaf = self._leaves[number]
        if not isinstance(leaf, ArrayArgument):
            return self._parameter(name, IMAGE, Source("data", number))
        high = SMALL if leaf.small else i64.max
        extents = [
            self._parameter(f"{name}_extent{axis}", i64, Source("extent", number, axis), low=0, high=high)
            for axis in range(leaf.rank - len(leaf.element_shape))
        ] + [self.builder.const(length, i64) for length in leaf.element_shape]
        strides = [
            self.builder.const(1, i64)
            if axis == leaf.unit_axis
            else self._parameter(f"{name}_stride{axis}", i64, Source("stride", number, axis))
            for axis in range(leaf.rank)
        ]
        narrow = leaf.small and self._target.narrow_offsets
        self._layouts[param] = _Layout(extents, None if leaf.contiguous else strides, i32 if narrow else i64)
        written = number in self._usage and self._usage[number].written
        return self._parameter(name, pointer, Source("data", number), written=written, aligned=leaf.aligned)

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        builder = self.builder
        if op.code == "extent":
            return self._layouts[op.args[0]].extents[int(op.attrs["axis"])]
        if op.code == "allocate":
            assert isinstance(op.type, ArrayType)
            shape = op.attrs["shape"]
            self._layouts[op] = _Layout([builder.const(length, i64) for length in shape], None, i32)
            return builder.emit("allocate", type=replace(op.type, rank=1), **{**op.attrs, "shape": (math.prod(shape),)})
        if not is_access(op):
            return self.copy(op, args)
        attrs, end = dict(op.attrs), 1 + len(access_indices(op))
        offset = self._offset(self._layouts[op.args[0]], args[1:end], attrs.pop("flat", False))
        return builder.emit(op.code, args[0], offset, *args[end:], **attrs)

    def _offset(self, layout: _Layout, indices: Sequence[Op], flat: bool) -> Op:
        """Compute an offset. No step of it overflows, given that the access is in bounds."""
        dtype, emit = layout.offset_type, self.builder.emit
        indices = [self._exactly(index, dtype) for index in indices]
        offset = self.builder.const(0, dtype)
        if layout.strides is None:
            offset = indices[0] if indices else offset
            for index, extent in zip(indices[1:], layout.extents[1:], strict=False):
                offset = emit("add", emit("mul", offset, self._exactly(extent, dtype), exact=True), index, exact=True)
            return offset
        for index, stride in zip(self._unravel(indices[0], layout) if flat else indices, layout.strides, strict=True):
            # The stride of an axis with one element can be anything, so its conversion may wrap.
            offset = emit("add", offset, emit("mul", index, self.builder.cast(stride, dtype), exact=True), exact=True)
        return offset

    def _unravel(self, position: Op, layout: _Layout) -> list[Op]:
        indices = []
        for extent in reversed(layout.extents[1:]):
            divisor = self._exactly(extent, position.dtype)
            indices.append(self.builder.emit("rem", position, divisor))
            position = self.builder.emit("quot", position, divisor)
        return [position, *reversed(indices)]

    def _exactly(self, value: Op, dtype: DType) -> Op:
        return value if value.type is dtype else self.builder.emit("cast", value, type=dtype, exact=True)
