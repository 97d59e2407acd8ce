"""Seeded random kernels, for the combinations that nobody thought to write down."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tack.conformance.case import Arguments, Case
from tack.conformance.data import Data
from tack.conformance.random_expressions import WIDTH, Expressions, Scope, array_names
from tack.conformance.sources import define
from tack.conformance.trials import agrees
from tack.ir import INTEGERS, NUMBERS, DType, i64

#: What a whole local is kept below, and so with the loops' short lengths a bound on a counter.
_MODULUS = 1_000_003
_LOOPS = (
    ["for i in range(n):"],
    ["for i in range(n):"],
    ["for i in range(n - 1, -1, -2):"],
    ["for i in tack.serial(n):"],
    ["for row, column in tack.ndindex(n // 19, (1, 19)):", "    i = row * 19 + column"],
    ["for _ in range(2):", "    for i in tack.parallel(1, n):"],
)


def random_case(seed: int, source: str | None = None) -> Case:
    """Make the case of a seed. Every fourth runs in debug mode. A `source`, perhaps cut down, replaces its own."""
    debug = seed % 4 == 3
    draw = random.Random(seed)
    dtypes = list(dict.fromkeys([draw.choice(INTEGERS), draw.choice(NUMBERS)]))
    name = f"random.{seed}"
    function = define(name, source or "\n".join(_Statements(draw, dtypes, debug).module()) + "\n")

    def make(data: Data) -> Arguments:
        arrays = [_values(data, dtype, shape) for dtype in dtypes for shape in (WIDTH, data.n, (WIDTH, data.n))]
        return *arrays, data.whole(i64, shape=WIDTH), data.n, *data.choice

    trials = agrees(make, (275, 37), choices=[(3, 2**40 + 1), (-2, -(2**31))], modes=(debug,))
    return Case(name, function, trials[::3], ("atomics",))


def _values(data: Data, dtype: DType, shape: int | tuple[int, int]) -> object:
    small = data.whole(dtype, -4, 9, shape)
    if dtype.is_float:
        return small * data.reals(dtype, 0, 3, shape)
    return small << data.whole(dtype, 0, dtype.bits, shape) * (small % 3 == 0)


@dataclass(frozen=True)
class _Place:
    """Where a statement stands: what it sees, and the jumps that it may make."""

    scope: Scope
    jumps: tuple[str, ...]
    depth: int = 3
    #: For a statement of a function, the type that it returns.
    result: DType | None = None


class _Statements:
    def __init__(self, source: random.Random, dtypes: Sequence[DType], debug: bool) -> None:
        self._random = source
        self._dtypes = dtypes
        self._draw = Expressions(source, dtypes, may_divide_by_zero=not debug)
        self._loops = 0

    def module(self) -> Iterator[str]:
        arrays, functions = array_names(self._dtypes), {}
        for number in range(self._random.randrange(3)):
            dtype = self._random.choice(self._dtypes)
            scope = Scope({"given": dtype}, {"i": _MODULUS, "slot": WIDTH})
            yield f"@tack.func\ndef function{number}({arrays}, i, given, slot):"
            yield from _indented(self._body(_Place(scope, (), 2, dtype)))
            yield f"    return {self._draw.typed(scope, dtype)}"
            functions[f"function{number}"] = dtype
        yield f"def generated({arrays}, bins, n, small, large):"
        yield f"    total, highest, bits = 7, -9, {self._dtypes[0]}(1)"
        loop = self._random.choice(_LOOPS)
        scope = Scope({}, {"i": _MODULUS, "n": _MODULUS, "small": 3, "large": 2**41}, functions)
        body = [*self._body(_Place(scope, ("continue",))), *self._keep_locals(scope)]
        yield from _indented([*loop, *_indented(body, sum(line.endswith(":") for line in loop))])
        # Even if the loop turns out to do nothing, something runs on the device.
        yield "    bins[0] += 1"
        yield "    return total, highest, bits"

    def _body(self, place: _Place) -> Iterator[str]:
        scope = place.scope
        for number, dtype in enumerate([*self._dtypes] * 2):
            yield f"v{number} = {self._draw.typed(scope, dtype, 1)}"
            scope.typed[f"v{number}"] = dtype
        for name in ("w0", "w1"):
            yield f"{name} = {self._draw.whole(scope, 0).text} % {_MODULUS}"
            scope.whole[name] = 2 * _MODULUS
        for _ in range(place.depth):
            yield from self._block(place)

    def _keep_locals(self, scope: Scope) -> Iterator[str]:
        """Use some locals at the end, and leave others dead."""
        for row, (name, dtype) in enumerate(scope.typed.items()):
            if self._random.random() < 0.7:
                yield f"own_{dtype}[{row}, i] += {name}"
        yield f"total += {self._random.choice(['w0', 'w1', 'w0 - w1 * 3'])}"

    def _block(self, place: _Place) -> Iterator[str]:
        for _ in range(self._random.randint(1, 3)):
            kind = self._random.random()
            if place.depth and kind < 0.2:
                yield from self._branch(place)
            elif place.depth and kind < 0.4:
                yield from self._loop(place)
            else:
                yield self._simple(place)

    def _branch(self, place: _Place) -> Iterator[str]:
        for keyword in self._random.choice([["if"], ["if"], ["if", "else"], ["if", "elif"], ["if", "elif", "else"]]):
            yield "else:" if keyword == "else" else f"{keyword} {self._draw.condition(place.scope)}:"
            yield from _indented(self._block(replace(place, depth=place.depth - 1)))
            jumps = [*place.jumps, *([f"return {self._draw.typed(place.scope, place.result)}"] if place.result else [])]
            if self._random.random() < 0.4:
                yield f"    {self._random.choice(jumps)}"

    def _loop(self, place: _Place) -> Iterator[str]:
        self._loops += 1
        index, scope = f"k{self._loops}", copy.deepcopy(place.scope)
        start, stop, step = (self._draw.index(place.scope) for _ in range(3))
        scope.whole[index] = 2 * WIDTH
        if self._random.random() < 0.3:
            yield f"{index} = {start}"
            yield f"while {index} < {WIDTH} and {self._random.choice(['True', self._draw.condition(scope)])}:"
            yield f"    {index} += 1"
        else:
            bounds = [stop, f"{start}, {stop} + 2", f"{stop}, -2, -2", f"{start}, {stop}, ({step} - 2) or 1"]
            yield f"for {index} in range({self._random.choice(bounds)}):"
        yield from _indented(self._block(_Place(scope, ("break", "break", "continue"), place.depth - 1, place.result)))
        if self._random.random() < 0.2:
            yield "else:"
            yield from _indented(self._block(replace(place, depth=place.depth - 1)))

    def _simple(self, place: _Place) -> str:
        choose, draw, scope, kind = self._random.choice, self._draw, place.scope, self._random.random()
        name, dtype = choose(list(scope.typed.items()))
        element = f"own_{dtype}[{draw.index(scope)}, i]"
        value, whole = draw.typed(scope, dtype), f"{draw.whole(scope).text} % {_MODULUS}"
        if kind < 0.55:
            return f"{choose([name, name, element])} {choose(['=', '=', '+=', '-=', '*='])} {value}"
        if kind < 0.65:
            return f"{name}, {element} = {value}, {name}"
        if kind < 0.85 or place.result:
            return choose([f"w0 = {whole}", f"w1 = {whole}", "w0 += 1", "w1 -= 2", "w0, w1 = w1, w0"])
        updates = [f"total += {whole}", f"highest = max(highest, {whole})", f"bins[{draw.index(scope)}] += {whole}"]
        return choose([*updates, f"bits ^= {draw.typed(scope, self._dtypes[0])}"])


def _indented(lines: Iterator[str] | Sequence[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]
