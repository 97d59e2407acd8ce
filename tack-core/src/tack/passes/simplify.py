"""Folding constants, applying identities, and reusing what is already known: values, cells' contents and elements."""

from __future__ import annotations

import struct
from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from tack.analysis.effects import ALL_MEMORY, Changes
from tack.analysis.equivalence import computation_key
from tack.ir import OPS, ArrayType, Block, DType, Effect, Function, Op, Region, Rewriter, access_indices, effect, fold
from tack.passes.algebra import canonical_operands, simpler


def simplify(function: Function, before_checks: bool = False) -> Function:
    """Return an equal function that does less. It removes nothing for being unused.

    `before_checks` keeps what the safety passes must still see: each load that follows a store, and each division.
    """
    return _Simplifier(function, before_checks).run(function)


class _Simplifier(Rewriter):
    def __init__(self, function: Function, before_checks: bool) -> None:
        super().__init__()
        self._before_checks = before_checks
        self._changes = Changes()
        changed = self._changes.among(function.body.ops)
        #: The arrays that no thread writes, whose elements stay known across a barrier.
        self._inputs = {param for param in function.params if param not in changed}
        self._top = self.builder.placeholder()
        self._constants: dict[tuple[DType, Hashable], Op] = {}
        self._computed: ChainMap[Hashable, Op] = ChainMap()
        #: For each cell and array, the values that it is known to hold, by the key of their place in it.
        self._contents: dict[Op, dict[Hashable, Op]] = {}
        self._conditions: dict[Op, bool] = {}
        self._jumped = False

    def run(self, function: Function) -> Function:
        body = self.region(function.body)
        body.items.insert(0, self._top)
        return replace(function, body=body.freeze())

    def const(self, value: Any, dtype: DType) -> Op:
        key = dtype, struct.pack("d", value) if dtype.is_float else value
        if key not in self._constants:
            with self.builder.into(self._top):
                self._constants[key] = self.builder.const(value, dtype)
        return self._constants[key]

    def emit(self, code: str, *args: Op, type: DType | None = None, **attrs: Any) -> Op:
        return self._pure(code, args, attrs, OPS[code].rule([arg.type for arg in args], attrs, type))

    def inline(self, ops: Iterable[Op]) -> None:
        # A branch that turns out to be certain may end in a jump, which nothing can follow.
        super().inline(op for op in ops if not self._jumped)

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "const":
            return self.const(op.constant, op.dtype)
        kind = effect(op)
        if kind is Effect.NONE:
            return self._pure(op.code, tuple(args), op.attrs, op.type)
        if kind is Effect.NESTS:
            self._nest(op, args)
            return None
        if kind is Effect.READS:
            return self._read(op, args)
        self._jumped = kind is Effect.JUMPS
        return self._write(op, args)

    def _copy(self, op: Op, args: Sequence[Op]) -> Op:
        return self.builder.append(Op(op.code, tuple(args), op.attrs, (), op.type, self.builder.location))

    def _pure(self, code: str, args: tuple[Op, ...], attrs: Any, type: Any) -> Op:
        args = canonical_operands(code, args)
        if code == "select" and args[0] in self._conditions:
            return args[1 if self._conditions[args[0]] else 2]
        key = code, args, type, repr(dict(attrs)) if attrs else None
        value = self._computed.get(key)
        if value is None:
            op = Op(code, args, attrs, (), type, self.builder.location)
            constant = None if self._before_checks and _divides_by_zero(op) else fold(op, args)
            value = simpler(self, op) or self.builder.append(op) if constant is None else self.const(constant, type)
            self._computed[key] = value
        return value

    def _write(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "set" and self._contents.get(args[0], {}).get(()) is args[1]:
            return None
        if op.code == "check" and args[0].constant:
            return None
        self._forget(op)
        new = self._copy(op, args)
        if op.code in ("var", "set"):
            self._contents[new if op.code == "var" else args[0]] = {(): args[-1]}
        elif op.code == "store" and not self._before_checks:
            self._contents[args[0]] = {_place(op, args): args[-1]}
        return new

    def _forget(self, op: Op) -> None:
        changed = self._changes[op]
        for holder in changed:
            self._contents.pop(self.values.get(holder, holder), None)
        if ALL_MEMORY in changed:
            kept = {self.values[param] for param in self._inputs}
            self._contents = {key: held for key, held in self._contents.items() if key.code == "var" or key in kept}

    def _nest(self, op: Op, args: Sequence[Op]) -> None:
        # Two calls of one function must give one value, or `a[f(i)] = a[f(i)] + v` would not be seen as an update.
        key, cells = (computation_key(op, self._identity) if self._before_checks else None) or (None, [])
        cells = [cell for cell in cells if cell in self._changes[op]]
        if cells and (key, 0) in self._computed:
            for position, cell in enumerate(cells):
                self.rewrite(Op("set", (cell,)), [self.values[cell], self._computed[key, position]])
            return
        (self._if if op.code == "if" else self._loop)(op, *args)
        for position, cell in enumerate(cells):
            self._computed[key, position] = self._read(Op("get", (cell,), type=cell.dtype), [self.values[cell]])

    def _identity(self, value: Op) -> Op | None:
        if value.code == "var":
            return self._contents.get(self.values[value], {}).get(())
        return None if isinstance(value.type, ArrayType) and value not in self._inputs else self.values[value]

    def _read(self, op: Op, args: Sequence[Op]) -> Op:
        held, key = self._contents.setdefault(args[0], {}), _place(op, args)
        if key not in held:
            held[key] = self._copy(op, args)
        return held[key]

    def _if(self, op: Op, condition: Op) -> None:
        known = self._conditions.get(condition, condition.constant)
        if known is not None:
            self.inline(op.regions[not known].ops)
            return
        location, blocks, ends = self.builder.location, [], []
        for holds, region in zip((True, False), op.regions, strict=True):
            self._conditions[condition] = holds
            blocks.append(self._scoped(region))
            ends += [] if self._jumped else [region]
            self._jumped = False
        del self._conditions[condition]
        for inner in (inner for region in ends for inner in region.ops):
            self._forget(inner)
        if condition.code == "not":
            condition, blocks = condition.args[0], blocks[::-1]
        self.builder.location = location
        self.builder.nest("if", [condition], blocks)

    def _loop(self, op: Op, *counts: Op) -> None:
        if op.code == "for" and counts[0].constant is not None and counts[0].constant <= 0:
            return
        self._forget(op)
        location = self.builder.location
        body = self._scoped(op.regions[0])
        self.builder.location, self._jumped = location, False
        self.builder.nest(op.code, counts, [body], op.attrs)

    def _scoped(self, region: Region) -> Block:
        """Rewrite a region, and then forget what was learnt in it."""
        computed, contents = self._computed, self._contents
        self._computed = computed.new_child()
        self._contents = {holder: dict(held) for holder, held in contents.items()}
        block = self.region(region)
        self._computed, self._contents = computed, contents
        return block


def _place(op: Op, args: Sequence[Op]) -> Hashable:
    if op.code == "get":
        return ()
    return op.attrs.get("lanes"), op.attrs.get("flat"), *args[1 : 1 + len(access_indices(op))]


def _divides_by_zero(op: Op) -> bool:
    return op.code in ("floordiv", "mod") and op.args[1].constant == 0
