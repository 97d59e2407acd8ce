"""A module's stages as Python functions that check, as they run, what the IR promises."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tack.emit.python.writer import Writer
from tack.ir import OPS, ArrayType, Function, Module, Op
from tack.ir.nodes import walk

#: The ops through which a denormal passes on any device.
_KEEPING_BITS = frozenset(("bitcast", "select", "table", "neg", "abs", "copysign"))


def stage_source(module: Module, estimate_ulps: int = 0, flush_denormals: bool = False) -> str:
    """Write source whose `STAGES` gives, for the name of each stage, its function and its parameters' names.

    The function of a grid stage is a generator, and takes its `Group` and its thread's place first. Any other takes
    a `Clock` first. The options are those of `make_target`.
    """
    writer = _StageWriter(estimate_ulps, flush_denormals)
    rows = [f"    {stage.name!r}: {writer.stage(stage, f'stage_{n}')},\n" for n, stage in enumerate(module.stages)]
    writer.statement(f"STAGES = {{\n{''.join(rows)}}}")
    return writer.source()


class _StageWriter(Writer):
    def __init__(self, estimate_ulps: int, flush_denormals: bool) -> None:
        super().__init__()
        self._estimate_ulps = estimate_ulps
        self._flush_denormals = flush_denormals
        self._on_grid = False
        self._numbers: dict[Op, int] = {}
        self._swapped: set[tuple[Op, ...]] = set()
        self._summing: set[Op] = set()

    def stage(self, stage: Function, name: str) -> str:
        self._on_grid = stage.workgroup is not None
        self._swapped = {op.args[:2] for op in stage.walk() if op.code == "atomic_cas"}
        with self.function(name, [*self.context(), *map(self.name, stage.params)]):
            if self._on_grid:
                self.line("yield from ()")
            self.region(stage.body)
        return f"({name}, {[param.attrs['name'] for param in stage.params]})"

    def context(self) -> list[str]:
        return ["group", "thread"] if self._on_grid else ["clock"]

    def call_moved(self, op: Op, function: str, arguments: Sequence[str]) -> str:
        meets = self._on_grid and any(inner.code in ("barrier", "shuffle_xor") for inner in walk(op))
        return ("yield from " if meets else "") + super().call_moved(op, function, arguments)

    def arithmetic(self, op: Op) -> None:
        if OPS[op.code].domain:
            self.line(f"{self._site(op)}.check_domain({self._described(op)})")
        super().arithmetic(op)
        if op.attrs.get("exact") and op.dtype.is_integer:
            fits = f"{op.dtype.min} <= {self.name(op)} <= {op.dtype.max}"
            self.line(f"if not {fits}: {self._site(op)}.wrapped({self._described(op)})")

    def compute(self, op: Op, operands: Sequence[str]) -> str:
        flushes = self._flush_denormals and op.code not in _KEEPING_BITS
        if flushes:
            pairs = zip(operands, op.args, strict=True)
            operands = [f"flushed({name})" if arg.dtype.is_float else name for name, arg in pairs]
        text = super().compute(op, operands)
        if op.code.endswith("_estimate"):
            text = f"disturbed({text}, {self._estimate_ulps})"
        return f"flushed({text})" if flushes and op.dtype.is_float else text

    def write_parallel(self, op: Op) -> None:
        ranges = [f"range({self.name(count)})" for count in op.args]
        indices = ranges[0] if len(ranges) == 1 else f"product({', '.join(ranges)})"
        self._reducing_loop(op, f"clock.groups({self.names(op.args)})" if "workgroup" in op.attrs else indices)

    def write_threads(self, op: Op) -> None:
        self._reducing_loop(op, f"clock.threads({self.names(op.args)})")

    def _reducing_loop(self, op: Op, indices: str) -> None:
        """Write a loop, during which each outer cell that it sums floats into holds a `PairwiseSum`."""
        body = op.regions[0]
        inside = dict.fromkeys(body.walk())
        summed = dict.fromkeys(inner.args[0] for inner in inside if _is_float_sum(inner))
        cells = [cell for cell in summed if cell not in inside and cell not in self._summing]
        for cell in cells:
            self.assign(cell, f"PairwiseSum({self.name(cell)})")
        self._summing.update(cells)
        self.block(f"for {self.names(body.params)} in {indices}:", body, is_loop=True)
        self._summing.difference_update(cells)
        for cell in cells:
            self.assign(cell, f"{self.name(cell)}.total()")

    def write_reduce(self, op: Op) -> None:
        cell, value = op.args
        if _is_float_sum(op):
            self.line(f"{self.name(cell)}.add({self.name(value)})")
        else:
            self.assign(cell, self._combined(op, self.name(cell), value))

    def write_allocate(self, op: Op) -> None:
        assert isinstance(op.type, ArrayType)
        name = f"the {op.type.space} array {op.attrs['name']!r}" if "name" in op.attrs else f"a {op.type.space} array"
        arguments = f"{name!r}, type_{op.dtype}, {math.prod(op.attrs['shape'])}"
        if op.attrs.get("packed"):
            self.assign(op, f"group.packed({self._number(op)}, {arguments})")
        elif op.type.space == "shared" and self._on_grid:
            self.assign(op, f"group.shared({self._number(op)}, {arguments})")
        elif op.type.space == "shared" and not op.attrs.get("spill"):
            self.assign(op, f"new_array({arguments}, clock)")
        else:
            self.assign(op, f"new_array({arguments})")

    def write_load(self, op: Op) -> None:
        # A loop of compare-and-swap starts from a plain load, which may be stale.
        self.assign(op, self._access(op, "load_atomic" if op.args in self._swapped else "load"))

    def write_store(self, op: Op) -> None:
        self.line(self._access(op, op.code, self.name(op.args[2])))

    write_store_wide = write_store

    def write_atomic(self, op: Op) -> None:
        self.assign(op, self._access(op, "load_atomic"))
        self.line(self._access(op, "store_atomic", self._combined(op, self.name(op), op.args[2])))

    write_accumulate = write_atomic

    def write_atomic_cas(self, op: Op) -> None:
        self.assign(op, self._access(op, "compare_and_swap", self.names(op.args[2:])))

    def write_load_wide(self, op: Op) -> None:
        self.assign(op, self._access(op, op.code, str(op.attrs["lanes"])))

    def write_pack(self, op: Op) -> None:
        self.assign(op, self.names(op.args))

    def write_lane(self, op: Op) -> None:
        self.assign(op, f"{self.name(op.args[0])}[{op.attrs['lane']}]")

    def write_thread_id(self, op: Op) -> None:
        self.assign(op, f"thread[{op.attrs['axis']}]")

    def write_group_id(self, op: Op) -> None:
        self.assign(op, f"group.place[{op.attrs['axis']}]")

    def write_group_count(self, op: Op) -> None:
        self.assign(op, f"group.counts[{op.attrs['axis']}]")

    def write_barrier(self, op: Op) -> None:
        self.line(f"yield Meeting({self._number(op)}, {self._site(op)})" if self._on_grid else "clock.barriers += 1")

    def write_shuffle_xor(self, op: Op) -> None:
        meeting = f"Meeting({self._number(op)}, {self._site(op)}, {op.attrs['mask']}, {self.names(op.args)})"
        self.assign(op, f"yield {meeting}")

    def _access(self, op: Op, method: str, *more: str) -> str:
        array, index = map(self.name, op.args[:2])
        return f"{array}.{method}({', '.join([index, *more, self._site(op)])})"

    def _combined(self, op: Op, old: str, value: Op) -> str:
        if op.attrs["operator"] == "exchange":
            return self.name(value)
        return self.compute(Op(op.attrs["operator"], (value, value), type=value.type), [old, self.name(value)])

    def _described(self, op: Op) -> str:
        return f"{op.code!r}, type_{op.dtype}, {self.names(op.args)}"

    def _number(self, op: Op) -> int:
        return self._numbers.setdefault(op, len(self._numbers))

    def _site(self, op: Op) -> str:
        place, source = (str(op.loc), op.loc.render()) if op.loc else ("<generated code>", "")
        return self.hoist(f"Site({place!r}, {source!r})")


def _is_float_sum(op: Op) -> bool:
    return op.code == "reduce" and op.attrs["operator"] == "add" and op.args[0].dtype.is_float
