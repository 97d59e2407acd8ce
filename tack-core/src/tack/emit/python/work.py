"""Python source that counts, from a call's sizes and scalars, about how much work the call is.

The function has no loops. An inner loop whose count depends on an outer index is counted at that index's middle, which
is right for a triangle. One whose length depends on the data gets a guess, and the estimate says so.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from tack.emit.python.writer import Writer
from tack.ir import OPS, DType, Module, Op, Region, is_pure
from tack.ir.signature import Source

#: How often a serial loop is taken to run if nothing bounds it, and a parallel one.
_GUESSED_TRIPS, _GUESSED_ITERATIONS = 32, 1 << 16
#: In additions. Any other op counts as one.
_WEIGHTS = {
    **dict.fromkeys(("const", "var", "get", "set", "bitcast", "allocate", "break", "continue", "result"), 0),
    **dict.fromkeys(("div", "sqrt", "quot", "rem", "table", "accumulate"), 8),
    **dict.fromkeys(("atomic", "atomic_cas"), 64),
}
_ELEMENTARY_WEIGHT = 20
#: A count that takes a longer chain of arithmetic than this is guessed instead.
_DEEPEST = 64

#: A number, or the name of a variable that holds one.
_Amount: TypeAlias = float | str


class _Counts(NamedTuple):
    operations: _Amount = 0.0
    #: The operations that must run one after another, however many threads there are.
    span: _Amount = 0.0
    launches: _Amount = 0.0
    waits: _Amount = 0.0


def work_source(module: Module) -> tuple[str, tuple[Source, ...], bool]:
    """Write `work` for a module that has its `parallel` loops. Also give its parameters, and whether it guesses."""
    return _WorkWriter(module).write()


class _WorkWriter(Writer):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self._main = module.main
        self._stages = {stage.name: stage for stage in module.stages}
        #: What each parameter of a stage is given, and the trips of the loop that each index belongs to.
        self._passed: dict[Op, Op] = {}
        self._trips: dict[Op, _Amount] = {}
        self._known: dict[Op, bool] = {}
        self._depend_on_indices: set[Op] = set()
        self._parameters: list[Op] = []
        self._variables = 0
        self._is_guess = False

    def write(self) -> tuple[str, tuple[Source, ...], bool]:
        with self.function("work", ["PARAMETERS"]):
            self.line(f"return {', '.join(map(str, self._region(self._main.body)))}")
        if self.uses_numpy:
            self.statement("work = errstate(all='ignore')(work)")
        # Only now is it known which of them the counts need.
        text = self.source().replace("PARAMETERS", self.names(self._parameters))
        return text, tuple(param.attrs["source"] for param in self._parameters), self._is_guess

    def _region(self, region: Region) -> _Counts:
        plain = float(sum(_weight(op) for op in region.ops if not op.regions))
        parts = [self._part(op) for op in region.ops if op.regions or op.code in ("launch", "fetch")]
        return _Counts(*map(self._sum, zip(_Counts(plain, plain), *parts, strict=True)))

    def _part(self, op: Op) -> _Counts:
        if op.code == "fetch":
            return _Counts(waits=1.0)
        if op.code == "launch":
            stage = self._stages[op.attrs["entry"]]
            self._passed.update(zip(stage.params, op.args, strict=True))
            return self._region(stage.body)._replace(launches=1.0)
        return self._branch(op) if op.code == "if" else self._loop(op)

    def _branch(self, op: Op) -> _Counts:
        taken, other = map(self._region, op.regions)
        condition, pairs = op.args[0], zip(taken, other, strict=True)
        if any(inner.code in ("for", "loop", "launch") for region in op.regions for inner in region.walk()):
            if self._compute(condition) and condition not in self._depend_on_indices:
                return _Counts(*(self._let(f"{yes} if {self.name(condition)} else {no}") for yes, no in pairs))
            self._is_guess = True
        return _Counts(*(self._product(0.5, self._sum(pair)) for pair in pairs))

    def _loop(self, op: Op) -> _Counts:
        body, is_serial = op.regions[0], op.code in ("for", "loop")
        guess = _GUESSED_ITERATIONS if op.code == "parallel" else _GUESSED_TRIPS
        counts = [self._count(count, guess) for count in op.args] or [self._bound(body)]
        self._trips.update(zip(body.params, counts, strict=False))
        self._is_guess |= op.code == "loop" or (is_serial and any(inner.code == "break" for inner in body.walk()))
        trips: _Amount = 1.0
        for count in counts:
            trips = self._product(trips, count)
        once = self._region(body)
        if is_serial:
            return _Counts(*(self._product(trips, amount) for amount in once))
        return once._replace(operations=self._product(trips, once.operations))

    def _count(self, count: Op, guess: int) -> _Amount:
        if count.constant is not None:
            return float(max(count.constant, 0))
        if self._compute(count):
            return self._let(f"{self.name(count)} if {self.name(count)} > 0 else 0")
        self._is_guess = True
        limits = [limit for limit in count.args if count.code == "min" and self._compute(limit)]
        return self._count(limits[0], guess) if limits else float(guess)

    def _bound(self, body: Region) -> _Amount:
        """Guess a `while` loop's trips: the number that it tests a counter against, if there is one."""
        exits = (op for op in body.ops if op.code == "if" and any(_breaks(region) for region in op.regions))
        for test in (test for op in exits for test in _comparisons(op.args[0])):
            for counter, limit in (test.args, test.args[::-1]):
                is_positive = limit.constant is None or limit.constant > 1
                if counter.dtype.is_integer and counter.code == "get" and is_positive and self._compute(limit):
                    return self._sum([self._count(limit, _GUESSED_TRIPS), 1.0])
        return float(_GUESSED_TRIPS)

    def _compute(self, value: Op, depth: int = 0) -> bool:
        """Write a value if the arguments decide it, and tell whether they do."""
        if value not in self._known:
            self._known[value] = depth < _DEEPEST and isinstance(value.type, DType) and self._define(value, depth)
        return self._known[value]

    def _define(self, value: Op, depth: int) -> bool:
        if value in self._trips:
            self._depend_on_indices.add(value)
            self.assign(value, f"int({self._trips[value]}) // 2")
        elif value in self._main.params:
            if value.attrs["source"].field not in ("value", "extent"):
                return False
            self._parameters.append(value)
            if value.dtype.is_float:
                self.assign(value, f"{value.dtype}({self.name(value)})")
        elif value.code != "const":
            operands = (self._passed[value],) if value in self._passed else value.args if is_pure(value) else ()
            if not operands or not all(self._compute(operand, depth + 1) for operand in operands):
                return False
            if not self._depend_on_indices.isdisjoint(operands):
                self._depend_on_indices.add(value)
            names = [self.name(operand) for operand in operands]
            self.assign(value, names[0] if value in self._passed else self.compute(value, names))
        return True

    def _sum(self, amounts: Iterable[_Amount]) -> _Amount:
        names, constant = [], 0.0
        for amount in amounts:
            if isinstance(amount, str):
                names.append(amount)
            else:
                constant += amount
        return self._let(" + ".join([*names, *([repr(constant)] if constant else [])])) if names else constant

    def _product(self, first: _Amount, second: _Amount) -> _Amount:
        if 0 in (first, second):
            return 0.0
        if 1 in (first, second):
            return second if first == 1 else first
        if isinstance(first, str) or isinstance(second, str):
            return self._let(f"{first} * {second}")
        return first * second

    def _let(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        self._variables += 1
        self.line(f"n{self._variables} = {expression}")
        return f"n{self._variables}"


def _weight(op: Op) -> int:
    weight = _WEIGHTS.get(op.code, _ELEMENTARY_WEIGHT if OPS[op.code].ulps else 1)
    return 2 * weight if isinstance(op.type, DType) and op.type.bits == 64 else weight


def _breaks(region: Region) -> bool:
    return bool(region.ops) and region.ops[-1].code == "break"


def _comparisons(condition: Op) -> list[Op]:
    """Return the ordered comparisons that a condition is made of."""
    found, pending, seen = [], [condition], {condition}
    for op in pending:
        if op.code in ("lt", "le"):
            found.append(op)
        elif op.code in ("and", "or", "not", "select"):
            pending += [arg for arg in op.args if arg not in seen]
            seen.update(op.args)
    return found
