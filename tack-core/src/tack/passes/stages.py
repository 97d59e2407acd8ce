"""Splitting a kernel into the stages that a device runs, and `main`, which sequences them on the host.

The host keeps only the control flow around parallel loops. Everything between goes into the stage that is open. A
number that a stage makes reaches a later one through scratch memory, so the host waits only for what it branches on,
counts by, or returns. Arithmetic belongs to no stage: it is repeated wherever its result is needed.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from tack.analysis.effects import Changes, free_values, leaves_iteration
from tack.analysis.ranges import value_ranges
from tack.ir import (
    ArrayType,
    Block,
    Builder,
    CellType,
    DType,
    Effect,
    Function,
    Location,
    Op,
    Region,
    Rewriter,
    effect,
    i32,
    is_access,
    is_pure,
    parameter,
    walk,
)


def split_stages(function: Function) -> tuple[tuple[Function, ...], Function]:
    """Return the stages of a function whose addresses have been computed, and its `main`."""
    return _Splitter(_with_lasting_arrays(function)).run()


def _with_lasting_arrays(function: Function) -> Function:
    """Move the local arrays of serial code to scratch memory, if a parallel loop could cut that code in two."""
    arrays = [op for op in function.body.ops if op.code == "allocate"]
    if not arrays or not any(op.code == "parallel" for op in function.walk()):
        return function
    rewriter = Rewriter(Builder(function.params))
    for array in arrays:
        (length,) = array.attrs["shape"]
        rewriter.values[array] = rewriter.builder.emit("scratch", type=ArrayType(array.dtype), size=length)
    rewriter.inline([op for op in function.body.ops if op not in arrays])
    return replace(function, body=rewriter.builder.block.freeze())


@dataclass(eq=False)
class _Stage:
    """A stage under construction. It may still gain stores to scratch after it has been closed."""

    #: Where its launch goes in `main`.
    site: Block
    location: Location | None
    code: Rewriter = field(default_factory=Rewriter)
    #: Its parameter for each value of `main`.
    parameters: dict[Op, Op] = field(default_factory=dict)
    #: The slot of scratch to which it stores each value that is needed after it.
    slots: dict[Op, int] = field(default_factory=dict)
    #: The arrays that its ops so far read, for as long as every thread could repeat those ops.
    repeatable_reads: set[Op] | None = field(default_factory=set)


def _runs_on_host(op: Op) -> bool:
    return op.code != "parallel" and (leaves_iteration(op) or any(inner.code == "parallel" for inner in walk(op)))


class _Splitter:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._order = {op: position for position, op in enumerate(function.walk())}
        self._ranges = value_ranges(function)
        self._changes = Changes()
        self._main = Builder(function.params)
        self._stages: list[_Stage] = []
        self._open: _Stage | None = None
        #: The value in `main` of each value that the host has, and of each cell that it keeps.
        self._on_host: ChainMap[Op, Op] = ChainMap({param: param for param in function.params})
        #: The values that the host has fetched, which a stage takes as parameters rather than computing again.
        self._fetched: set[Op] = set()
        #: The value that each other cell holds now, and that each `get` of one stands for.
        self._held: dict[Op, Op] = {}
        #: For a value that the host lacks, a stage that has it and is sure to have run.
        self._made_by: ChainMap[Op, _Stage] = ChainMap()
        #: The values in each type's scratch array. Its size is not known until the end, so a stand-in takes its place.
        self._scratch: dict[DType, tuple[Op, list[Op]]] = {}

    def run(self) -> tuple[tuple[Function, ...], Function]:
        self._region(self._function.body)
        stages = tuple(self._finish(number, stage) for number, stage in enumerate(self._stages))
        final = Rewriter(Builder(self._function.params))
        for stand_in, values in self._scratch.values():
            final.values[stand_in] = final.builder.emit("scratch", type=stand_in.type, size=len(values))
        final.inline(self._main.block.freeze().ops)
        return stages, Function("main", final.builder.block.freeze())

    def _finish(self, number: int, stage: _Stage) -> Function:
        name, body = f"{self._function.name}_{number}", stage.code.builder.block.freeze()
        written = self._changes.among(body.ops)
        final = Rewriter()
        for param in stage.parameters.values():
            attrs = {**param.attrs, "written": param in written} if isinstance(param.type, ArrayType) else param.attrs
            final.values[param] = Op("param", (), attrs, (), param.type, param.loc)
        parameters = tuple(final.values.values())
        final.inline(body.ops)
        self._main.location = stage.location
        with self._main.into(stage.site):
            self._main.emit("launch", *stage.parameters, entry=name)
        return Function(name, replace(final.builder.block.freeze(), params=parameters))

    def _region(self, region: Region) -> None:
        on_host = [op for op in region.ops if (op.regions or effect(op) is Effect.JUMPS) and _runs_on_host(op)]
        kept = set(free_values(on_host))
        for op in region.ops:
            self._main.location = op.loc or self._main.location
            args = [self._resolved(arg) for arg in op.args]
            if op in on_host or op.code == "result":
                self._host_control(op, args)
            elif op.code == "var" and op in kept:
                self._on_host[op] = self._main.emit("var", *self._host_values(args), **op.attrs)
            elif op.code in ("var", "set"):
                self._write(op if op.code == "var" else op.args[0], args[-1])
            elif op.code == "get":
                self._held[op] = self._read(op.args[0])
            elif op.code == "allocate":
                continue  # It goes into the only stage.
            elif op.code == "scratch":
                self._on_host[op] = self._main.emit("scratch", type=op.type, **op.attrs)
            elif not is_pure(op):
                self._device_op(op)
            elif all(arg in self._on_host for arg in args):
                hosted = [self._on_host[arg] for arg in args]
                self._on_host[op] = self._main.emit(op.code, *hosted, type=op.type, **op.attrs)
        self._open = None

    def _resolved(self, value: Op) -> Op:
        return self._held.get(value, value) if value.code == "get" else value

    def _host_control(self, op: Op, args: Sequence[Op]) -> None:
        values, blocks = self._host_values(args), [Block(region.params) for region in op.regions]
        self._open = None
        if not blocks:
            self._main.emit(op.code, *values)
            return
        self._main.nest(op.code, values, blocks, op.attrs)
        on_host, made_by = self._on_host, self._made_by
        for region, block in zip(op.regions, blocks, strict=True):
            self._on_host = on_host.new_child({index: index for index in region.params})
            self._made_by = made_by.new_child()
            with self._main.into(block):
                self._region(region)
        self._on_host, self._made_by = on_host, made_by

    def _read(self, cell: Op) -> Op:
        if cell not in self._on_host:
            return self._held[cell]
        value = self._main.emit("get", self._on_host[cell])
        self._on_host[value] = value
        self._note_range(value, cell)
        return value

    def _write(self, cell: Op, value: Op) -> None:
        if cell in self._on_host:
            self._main.emit("set", self._on_host[cell], *self._host_values([value]))
        else:
            self._held[cell] = value

    def _note_range(self, value: Op, cell: Op) -> None:
        if cell in self._ranges:
            self._ranges[value] = self._ranges[cell]

    def _host_values(self, values: Sequence[Op]) -> list[Op]:
        """Return values in `main`, waiting for those that only the device has."""
        missing = [value for value in dict.fromkeys(values) if value not in self._on_host]
        for value in missing:
            if value not in self._made_by:
                stage = self._stage()
                self._bring(stage, [value])
                self._made_by[value] = stage
        for value in missing:
            array, slot = self._export(value)
            self._open = None if self._made_by[value] is self._open else self._open
            self._on_host[value] = self._main.emit("fetch", array, self._main.const(slot, i32))
            self._fetched.add(value)
        return [self._on_host[value] for value in values]

    def _stage(self) -> _Stage:
        if self._open is None:
            self._open = _Stage(Block(), self._main.location)
            self._stages.append(self._open)
        # The launch moves down to here, below whatever the host has computed for it in the meantime.
        self._open.site = self._main.placeholder()
        return self._open

    def _device_op(self, op: Op) -> None:
        free = free_values([op])
        cells = {cell: self._read(cell) for cell in free if isinstance(cell.type, CellType)}
        if op.code == "parallel":
            self._host_values([self._resolved(count) for count in op.args])
            reads = self._open.repeatable_reads if self._open else None
            if reads is None or not reads.isdisjoint(self._changes[op]):
                self._open = None
        stage = self._stage()
        builder, values = stage.code.builder, stage.code.values
        self._bring(stage, [cells.get(value, value) for value in free])
        builder.location = op.loc
        for cell, start in cells.items():
            values[cell] = builder.emit("var", values[start], **cell.attrs)
        if op.code == "parallel":
            stage.location = op.loc
            stage.code.copy(op, [builder.binary("max", values[count], 0) for count in op.args])
        else:
            stage.code.inline([op])
            self._made_by[op] = stage
        self._note_repeatable(stage, op)
        for cell in [cell for cell in cells if cell in self._changes[op]]:
            end = Op("param", (), cell.attrs, (), cell.dtype)
            values[end], self._made_by[end] = builder.emit("get", values[cell]), stage
            self._note_range(end, cell)
            self._write(cell, end)

    def _note_repeatable(self, stage: _Stage, op: Op) -> None:
        for inner in walk(op):
            if inner.code in ("parallel", "for", "loop") or (is_access(inner) and effect(inner) is Effect.WRITES):
                stage.repeatable_reads = None
            elif is_access(inner) and stage.repeatable_reads is not None:
                stage.repeatable_reads.add(inner.args[0])

    def _bring(self, stage: _Stage, wanted: Iterable[Op]) -> None:
        """Make values available in a stage: by computing them again, as parameters, or from scratch."""
        values, pending = stage.code.values, list(wanted)
        aliases, computed = [], set()
        while pending:
            value = pending.pop()
            if value in values or value in computed:
                continue
            if self._resolved(value) is not value:
                aliases.append(value)
                pending.append(self._resolved(value))
                computed.add(value)
            elif value in self._on_host and (value in self._fetched or not is_pure(value)):
                values[value] = self._parameter(stage, self._on_host[value], value)
            elif is_pure(value) or value.code == "allocate":
                computed.add(value)
                pending += value.args
            else:
                array, slot = self._export(value)
                builder = stage.code.builder
                values[value] = builder.emit("load", self._parameter(stage, array, array), builder.const(slot, i32))
        for value in sorted(computed, key=self._order.__getitem__):
            if value in aliases:
                values[value] = values[self._resolved(value)]
            else:
                stage.code.inline([value])

    def _parameter(self, stage: _Stage, hosted: Op, value: Op) -> Op:
        if hosted not in stage.parameters:
            named = hosted.args[0] if hosted.code == "get" else value
            attrs = {"aligned": value.attrs.get("aligned", False)} if isinstance(value.type, ArrayType) else {}
            if value in self._ranges and value.dtype.is_integer:
                attrs = self._ranges[value]._asdict()
            assert value.type is not None
            stage.parameters[hosted] = parameter(named.attrs.get("name", "value"), value.type, value.loc, **attrs)
        return stage.parameters[hosted]

    def _export(self, value: Op) -> tuple[Op, int]:
        """Have the stage that makes a value store it, and return the scratch array and the slot."""
        if value.dtype not in self._scratch:
            self._scratch[value.dtype] = parameter(f"scratch_{value.dtype}", ArrayType(value.dtype)), []
        array, stored = self._scratch[value.dtype]
        stage = self._made_by[value]
        if value not in stage.slots:
            stage.slots[value] = len(stored)
            stored.append(value)
            builder = stage.code.builder
            pointer, offset = self._parameter(stage, array, array), builder.const(stage.slots[value], i32)
            builder.emit("store", pointer, offset, stage.code.values[value])
            stage.repeatable_reads = None
        return array, stage.slots[value]
