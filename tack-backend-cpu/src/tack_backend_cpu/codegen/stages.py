"""A stage as LLVM functions: one that `main` calls, and for a parallel stage another that runs one chunk of it.

The iterations are counted in gangs, row by row, and cut into chunks of equal length. In a loop with a reduction, how
many depends only on the estimated work, so that it groups its terms the same way with any number of threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul

from tack.emit import entry_symbol
from tack.ir import CellType, Function, Op, Region, f64
from tack_backend_cpu.codegen.arithmetic import compute
from tack_backend_cpu.codegen.bins import Bins
from tack_backend_cpu.codegen.long_rows import merged_counts
from tack_backend_cpu.codegen.reductions import Reduction, fold_array
from tack_backend_cpu.codegen.scope import Scope
from tack_backend_cpu.codegen.types import register_type, type_of
from tack_backend_cpu.codegen.walker import SEGMENT, Walker, write_iterations
from tack_backend_cpu.layout import POOL, RUN, Pool
from tack_backend_cpu.llvm_text import F64, I32, I64, POINTER, Code, Unit, Value
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.costs import Work
from tack_backend_cpu.planning.schedule import Schedule
from tack_backend_cpu.planning.structure import inputs_of, reduced_cells

#: Less work than this, in cycles, is one chunk and runs inline: even a spinning worker would not pay.
_LEAST_SHARED_CYCLES = 12_000.0
#: Work of n * n times this many cycles is cut into n chunks: a longer job can afford more, but gains less from each.
_CYCLES_PER_CHUNK_SQUARED = 2_000.0
_MOST_CHUNKS = 1024
#: A reduction's chunks are counted as if for this many threads, whatever there are. It divides `_MOST_CHUNKS`.
_THREADS_OF_REDUCTION = 16
#: Less work than this is over before a parked worker would wake.
_BRIEF_CYCLES = 50_000.0
#: A mere guess at the work is multiplied by this, as far as gives each of many threads a few chunks.
_DOUBT, _MOST_DOUBTED_CYCLES = 256.0, _CYCLES_PER_CHUNK_SQUARED * 64**2


def define_stage(unit: Unit, machine: Machine, stage: Function) -> None:
    """Define the function of a planned stage. It takes the call and then the stage's parameters."""
    code = unit.function(entry_symbol(stage.name), I32, [POINTER, *map(type_of, stage.params)])
    call, *arguments = code.parameters
    scope = Scope(code, machine, call)
    for param, argument in zip(stage.params, arguments, strict=True):
        scope.values.define(param, argument)
    ops = stage.body.ops
    position = next((number for number, op in enumerate(ops) if op.code == "parallel"), len(ops))
    Walker(scope).run(ops[:position])
    if position < len(ops):
        loop = _Loop.of(ops[position])
        chunk = unit.function(f"{code.name}.chunk", I32, [POINTER, POINTER, I64, I64])
        _define_chunk(chunk, machine, loop)
        _launch(scope, loop, chunk.name)
        Walker(scope).run(ops[position + 1 :])
    code.leave(0)


@dataclass(frozen=True)
class _Loop:
    """A `parallel` op, and the words of the frame through which its chunks get what they need."""

    op: Op
    schedule: Schedule
    #: The operator of each reduction's cell. Its word points to the result of each chunk.
    reductions: dict[Op, str]
    #: One `accumulate` for each array that has any. Its word points to the array's `Bins`.
    updates: list[Op]
    #: The values from outside. A cell is passed as what it holds.
    inputs: list[Op]

    @classmethod
    def of(cls, op: Op) -> _Loop:
        (body,) = op.regions
        reductions = reduced_cells(body)
        updates = {inner.args[0]: inner for inner in body.walk() if inner.code == "accumulate"}
        inputs = [value for value in inputs_of(body) if value.code != "const" and value not in reductions]
        return cls(op, op.attrs["schedule"], reductions, list(updates.values()), inputs)

    def words(self, frame: Value) -> dict[Op, Value]:
        """Return the address of each item's word."""
        return {item: frame.word(number) for number, item in enumerate(self.items)}

    @property
    def items(self) -> list[Op]:
        """What the frame has a word for. The loop's holds the gangs in a chunk, and an index's holds its count."""
        return [self.op, *self.op.regions[0].params, *self.reductions, *self.updates, *self.inputs]

    def gangs(self, counts: Sequence[Value]) -> tuple[Value, Value]:
        """Return the gangs in a row, and in all."""
        per_row = _divide_up(counts[-1], self.schedule.width)
        return per_row, reduce(mul, counts[:-1], per_row)


def _launch(scope: Scope, loop: _Loop, chunk_name: str) -> None:
    code, values = scope.code, scope.values
    assert scope.call is not None
    counts = merged_counts(loop.op, values)
    _, gangs = loop.gangs(counts)
    with code.when(gangs > 0):
        iterations = reduce(mul, (count.convert("sitofp", F64) for count in counts))
        cycles = _cycles(scope, loop, iterations)
        threads = _thread_count(code)
        length = _chunk_length(gangs, cycles, threads.like(_THREADS_OF_REDUCTION) if loop.reductions else threads)
        chunks = _divide_up(gangs, length)
        frame = _frame(scope, loop, counts, length)
        words = loop.words(frame)
        partials = {cell: code.reserve(register_type(cell.dtype), _MOST_CHUNKS) for cell in loop.reductions}
        alone = chunks.equals(1) | threads.equals(1)
        updates = iterations * _evaluate(scope, loop.op.attrs["updates"])
        all_bins = {
            op: Bins.prepare(code, op, values.base(op.args[-1]), updates, threads, alone) for op in loop.updates
        }
        for item, address in (partials | {op: bins.record for op, bins in all_bins.items()}).items():
            words[item].store(address)
        status = _run(scope.call, code.symbol(chunk_name), frame, chunks, cycles)
        for op, bins in all_bins.items():
            bins.merge(values.scalar(op.args[0]), threads)
        scope.leave_if_stopped(status)
        for cell, operator in loop.reductions.items():
            scope.cells[cell, 1].set(fold_array(operator, cell.dtype, partials[cell], chunks))


def _frame(scope: Scope, loop: _Loop, counts: list[Value], length: Value) -> Value:
    frame = scope.code.reserve(I64, len(loop.items))
    words = loop.words(frame)
    for item, number in zip([loop.op, *loop.op.regions[0].params], [length, *counts], strict=True):
        words[item].store(number)
    for value in loop.inputs:
        is_cell = isinstance(value.type, CellType)
        words[value].store(scope.cells[value, 1].get() if is_cell else scope.values.scalar(value))
    return frame


def _cycles(scope: Scope, loop: _Loop, iterations: Value) -> Value:
    cycles = iterations * _evaluate(scope, loop.op.attrs["cycles"])
    if not loop.op.attrs["open_ended"]:
        return cycles
    # Sharing a short job wastes microseconds, but a few long iterations on one thread could waste minutes.
    return compute("max", f64, cycles, compute("min", f64, cycles * _DOUBT, cycles.like(_MOST_DOUBTED_CYCLES)))


def _evaluate(scope: Scope, work: Work) -> Value:
    """Return an estimate for one iteration, as a double."""
    total = scope.code.constant(work.fixed, F64)
    for count, inner in work.loops:
        trips = scope.values.base(count).intrinsic("smax", 0).convert("sitofp", F64)
        total += trips * _evaluate(scope, inner)
    return total


def _chunk_length(gangs: Value, cycles: Value, threads: Value) -> Value:
    """Return the gangs in a chunk. Chunks come in whole rounds, since one more than the threads would take two."""
    wanted = (cycles * (1 / _CYCLES_PER_CHUNK_SQUARED)).intrinsic("sqrt")
    wanted = compute("min", f64, wanted, wanted.like(float(_MOST_CHUNKS)))
    chunks = (cycles >= _LEAST_SHARED_CYCLES).select(wanted.convert("fptosi", I64), 1)
    chunks = (chunks > threads).select(_divide_up(chunks, threads) * threads, chunks)
    return _divide_up(gangs, chunks)


def _divide_up(number: Value, divisor: Value | int) -> Value:
    return (number + (divisor - 1)).apply("udiv", divisor)


def _thread_count(code: Code) -> Value:
    code.unit.globals[POOL] = f"@{POOL} = external global i64"
    return code.symbol(POOL).word(Pool.THREADS).load(I64, "monotonic")


def _run(call: Value, chunk: Value, frame: Value, chunks: Value, cycles: Value) -> Value:
    code, zero = call.code, chunks.like(0)
    status = code.variable(code.constant(0, I32))
    for inline in code.branches(chunks.equals(1)):
        if inline:
            status.set(code.call(I32, chunk, frame, call, zero, zero))
        else:
            status.set(code.call_external(I32, RUN, call, chunk, frame, chunks, cycles < _BRIEF_CYCLES))
    return status.get()


def _define_chunk(code: Code, machine: Machine, loop: _Loop) -> None:
    frame, call, number, thread = code.parameters
    scope = Scope(code, machine, call, thread)
    words = loop.words(frame)
    for value in loop.inputs:
        received = words[value].load(type_of(value))
        if isinstance(value.type, CellType):
            scope.cells[value, 1] = code.variable(received)
        else:
            scope.values.define(value, received)
    for update in loop.updates:
        array = update.args[0]
        target, scope.private[array] = Bins(update, words[update].load(POINTER)).claim(
            scope.values.scalar(array), thread
        )
        scope.values.define(array, target)
    scope.reductions.update({cell: Reduction(code, cell, operator) for cell, operator in loop.reductions.items()})
    counts = [words[index].load(I64) for index in loop.op.regions[0].params]
    _walk_rows(scope, loop, counts, number, words[loop.op].load(I64))
    for cell, reduction in scope.reductions.items():
        words[cell].load(POINTER).offset(register_type(cell.dtype), number).store(reduction.result())
    code.leave(0)


def _walk_rows(scope: Scope, loop: _Loop, counts: list[Value], number: Value, length: Value) -> None:
    """Run one chunk. Its first indices take a division each; after that they are counted up like an odometer."""
    code, width, (body,) = scope.code, loop.schedule.width, loop.op.regions
    per_row, gangs = loop.gangs(counts)
    first = number * length
    left = code.variable(length.intrinsic("smin", gangs - first))
    limits = [*counts[:-1], per_row]
    positions = [code.variable(digit) for digit in _digits(first, limits)]
    row_ops = loop.op.attrs["row_ops"]
    with code.loop() as done:
        for index, position in zip(body.params[:-1], positions, strict=False):
            scope.values.define_index(index, position.get(), strided=False)
        Walker(scope).run(body.ops[:row_ops])
        start = positions[-1].get()
        taken = left.get().intrinsic("smin", per_row - start).intrinsic("smin", SEGMENT // width)
        stop = ((start + taken) * width).intrinsic("smin", counts[-1])
        row = Region(body.ops[row_ops:], body.params)
        write_iterations(scope, row, loop.schedule, start * width, stop, in_rows=len(counts) > 1)
        left.set(left.get() - taken)
        code.jump_if(left.get() <= 0, done)
        scope.spend(taken * len(body.ops))
        positions[-1].set(start + taken)
        advanced = code.label()
        for axis in range(len(limits) - 1, 0, -1):
            code.jump_if(positions[axis].get() < limits[axis], advanced)
            positions[axis].set(0)
            positions[axis - 1].set(positions[axis - 1].get() + 1)
        code.enter(advanced)


def _digits(number: Value, limits: Sequence[Value]) -> list[Value]:
    digits = []
    for limit in reversed(limits[1:]):
        digits.append(number.apply("urem", limit))
        number = number.apply("udiv", limit)
    return [number, *reversed(digits)]
