"""Turning `check` and `print` into plain writes to the journal, which `tack.ir.journal` lays out and reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tack.analysis.phases import BARRIERS, has_barrier
from tack.analysis.uniformity import VARYING, analyze_uniformity
from tack.ir import ArrayType, Block, CompileError, Function, Op, Rewriter, i64, parameter, u32, walk
from tack.ir import journal as layout
from tack.ir.journal import Message
from tack.passes.idioms import as_bits


def lower_reports(function: Function) -> tuple[Function, tuple[Message, ...]]:
    """Return a function that reports through a new last parameter, and what its records mean.

    A function that has nothing to report is returned as it is.
    """
    codes = {op.code for op in function.walk()}
    if codes.isdisjoint({"check", "print"}):
        return function, ()
    stoppable = {op for op in function.walk() if op.code == "loop" and "check" in codes and not has_barrier(op)}
    writer = _Writer(stoppable, prints="print" in codes)
    lowered = writer.run(function)
    if writer.flag_reads and _masks_a_barrier(lowered, writer.flag_reads):
        # Threads see a failure at different times. If that could keep some from a barrier, the group would hang.
        groups = (op for op in function.walk() if op.code == "parallel" and has_barrier(op))
        writer = _Writer(stoppable.difference(*map(walk, groups)), prints="print" in codes)
        lowered = writer.run(function)
    return lowered, tuple(writer.messages)


def _masks_a_barrier(function: Function, flag_reads: Sequence[Op]) -> bool:
    for loop in function.walk():
        if loop.code == "parallel" and has_barrier(loop):
            inside = set(walk(loop))
            seeds = dict.fromkeys(inside.intersection(flag_reads), VARYING)
            if any(op.code in BARRIERS for op in analyze_uniformity(loop.regions[0], seeds).masked):
                return True
    return False


class _Writer(Rewriter):
    def __init__(self, stoppable: set[Op], prints: bool) -> None:
        super().__init__()
        self.messages: dict[Message, int] = {}
        #: The loads by which the `stoppable` loops learn of a failure.
        self.flag_reads: list[Op] = []
        self._stoppable = stoppable
        self._prints = prints
        self._journal = parameter("journal", ArrayType(u32))
        #: The cell that counts how often a parallel loop that prints has begun or ended.
        self._epoch: Op | None = None
        #: Inside such a loop, its epoch and the number of the iteration in C order.
        self._position: tuple[Op, Op] | None = None

    def run(self, function: Function) -> Function:
        params = tuple(map(self.rewrite_parameter, function.params))
        self.values.update(zip(function.params, params, strict=True))
        self.builder.block = Block((*params, self._journal))
        if self._prints:
            self._epoch = self.builder.emit("var", self.builder.const(0, u32), name="epoch")
        self.inline(function.body.ops)
        return replace(function, body=self.builder.block.freeze())

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "check":
            self._check(op, args[0], args[1:])
        elif op.code == "print":
            self._print(op, args)
        elif op.code == "parallel" and any(inner.code == "print" for inner in walk(op)):
            self._printing_loop(op, args)
        elif op in self._stoppable:
            self._stoppable_loop(op)
        else:
            return self.copy(op, args)
        return None

    def _check(self, op: Op, passed: Op, values: Sequence[Op]) -> None:
        builder = self.builder
        if len(values) > layout.MOST_ERROR_VALUES:
            raise CompileError(f"a message can show at most {layout.MOST_ERROR_VALUES} values", op.loc)
        with builder.when(builder.emit("not", passed)):
            # Adding to the flag could wrap it round to 0.
            before = self._atomic("or", layout.FAILED, 1)
            with builder.when(builder.binary("eq", before, 0)):
                words = [self._number(op, values), *self._words(values)]
                self._store(builder.const(layout.ERROR_START, i64), words)

    def _print(self, op: Op, values: Sequence[Op]) -> None:
        builder = self.builder
        assert self._epoch
        epoch, iteration = self._position or (builder.emit("get", self._epoch), builder.const(0, i64))
        low, high = self._words([iteration])
        words = [self._number(op, values), epoch, high, low, *self._words(values)]
        # Nobody reserves words once the journal is full, so their count cannot wrap.
        with builder.when(builder.binary("eq", self._atomic("or", layout.OVERFLOWED, 0), 0)):
            reserved = builder.cast(self._atomic("add", layout.PRINTED_WORDS, len(words)), i64)
            start = builder.binary("add", reserved, layout.PRINT_START)
            fits, overflows = builder.branches(builder.binary("le", reserved, layout.PRINT_WORDS - len(words)))
            with builder.into(fits):
                self._store(start, words)
            with builder.into(overflows):
                self._atomic("or", layout.OVERFLOWED, 1)
                # The message's number tells the reader that this last record is cut off.
                with builder.when(builder.binary("lt", reserved, layout.PRINT_WORDS)):
                    self._store(start, words[:1])

    def _printing_loop(self, op: Op, counts: Sequence[Op]) -> None:
        builder, (region,) = self.builder, op.regions
        assert self._epoch
        epoch = builder.binary("add", builder.emit("get", self._epoch), 1)
        builder.emit("set", self._epoch, builder.binary("add", epoch, 1))
        body = Block(tuple(map(self.rewrite_parameter, region.params)))
        self.values.update(zip(region.params, body.params, strict=True))
        builder.nest("parallel", counts, [body], op.attrs)
        with builder.into(body):
            iteration = builder.cast(body.params[0], i64)
            for index, count in zip(body.params[1:], counts[1:], strict=True):
                earlier = builder.emit("mul", iteration, builder.cast(count, i64))
                iteration = builder.emit("add", earlier, builder.cast(index, i64))
            self._position = epoch, iteration
            self.inline(region.ops)
            self._position = None

    def _stoppable_loop(self, op: Op) -> None:
        """End a `while` loop after a failure: what it waits for may have been skipped."""
        builder = self.builder
        with builder.loop():
            failed = builder.emit("load", self._journal, builder.const(layout.FAILED, i64))
            self.flag_reads.append(failed)
            with builder.when(builder.binary("ne", failed, 0)):
                builder.emit("break")
            self.inline(op.regions[0].ops)

    def _number(self, op: Op, values: Sequence[Op]) -> Op:
        message = Message(op.attrs.get("error"), op.attrs["text"], tuple(value.dtype.name for value in values))
        return self.builder.const(self.messages.setdefault(message, len(self.messages)), u32)

    def _words(self, values: Sequence[Op]) -> Iterator[Op]:
        builder = self.builder
        for value in values:
            bits = as_bits(builder, value, signed=True)
            yield builder.cast(bits, u32)
            if value.dtype.bits == 64:
                yield builder.cast(builder.binary("shr_unchecked", bits, 32), u32)

    def _store(self, start: Op, words: Sequence[Op]) -> None:
        for place, word in enumerate(words):
            self.builder.emit("store", self._journal, self.builder.binary("add", start, place), word)

    def _atomic(self, operator: str, word: int, value: int) -> Op:
        builder = self.builder
        place, operand = builder.const(word, i64), builder.const(value, u32)
        return builder.emit("atomic", self._journal, place, operand, operator=operator)
