"""Random programs of divergent control flow: branches, loops, jumps, functions, and perhaps workgroups."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from tack.conformance.case import Arguments
from tack.conformance.data import Data
from tack.conformance.generated.expressions import WIDTH, Expressions, Scope, array_names
from tack.conformance.generated.program import LAYOUTS, Program, indented, laid_out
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


_GROUP_SIZES = (4, 24, 32, 64, 256)
#: For each length of the loop, the arguments `small` and `large`.
_SCALARS = {275: (3, 2**40 + 1), 37: (-2, -(2**31))}


def control_program(draw: random.Random, debug: bool, with_groups: bool = False) -> Program:
    """Draw a program in which each iteration has a column of each array to itself."""
    dtypes = list(dict.fromkeys([draw.choice(INTEGERS), draw.choice(NUMBERS)]))
    workgroup = draw.choice(_GROUP_SIZES) if with_groups else None
    statements = _GroupStatements(draw, dtypes, debug, workgroup) if workgroup else _Statements(draw, dtypes, debug)
    layouts = draw.choices(LAYOUTS, k=3)

    def make(data: Data) -> Arguments:
        kinds = list(zip([(WIDTH,), (data.n,), (WIDTH, data.n)], layouts, strict=True))
        arrays = [laid_out(_values(data, dtype, shape), layout) for dtype in dtypes for shape, layout in kinds]
        return *arrays, data.whole(i64, shape=WIDTH), data.n, *_SCALARS[data.n]

    return Program("\n".join(statements.module()) + "\n", make, list(_SCALARS), workgroup)


def _values(data: Data, dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
    small = data.whole(dtype, -4, 9, shape)
    if dtype.is_float:
        small *= data.reals(dtype, 0, 3, shape)
    else:
        small <<= data.whole(dtype, 0, dtype.bits, shape) * (small % 3 == 0)
    return small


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
            yield from indented(self._body(_Place(scope, (), 2, dtype)))
            yield f"    return {self._draw.typed(scope, dtype)}"
            functions[f"function{number}"] = dtype
        yield f"def generated({arrays}, bins, n, small, large):"
        yield f"    total, highest, bits = 7, -9, {self._dtypes[0]}(1)"
        scope = Scope({}, {"i": _MODULUS, "n": _MODULUS, "small": 3, "large": 2**41}, functions)
        yield from indented(self._outer_loop(scope))
        # Even if the loop turns out to do nothing, something runs on the device.
        yield "    bins[0] += 1"
        yield "    return total, highest, bits"

    def _outer_loop(self, scope: Scope) -> Iterator[str]:
        loop = self._random.choice(_LOOPS)
        body = [*self._body(_Place(scope, ("continue",), self._random.randint(1, 3))), *self._keep_locals(scope)]
        yield from [*loop, *indented(body, sum(line.endswith(":") for line in loop))]

    def _body(self, place: _Place) -> Iterator[str]:
        yield from self._locals(place.scope)
        for _ in range(place.depth):
            yield from self._block(place)

    def _locals(self, scope: Scope) -> Iterator[str]:
        for number, dtype in enumerate([*self._dtypes] * 2):
            yield f"v{number} = {self._draw.typed(scope, dtype, 1)}"
            scope.typed[f"v{number}"] = dtype
        for name in ("w0", "w1"):
            yield f"{name} = {self._draw.whole(scope, 0).text} % {_MODULUS}"
            scope.whole[name] = 2 * _MODULUS
        dtype = self._random.choice(self._dtypes)
        rows = {
            "vector": [f"vector = {self._vector(scope, dtype)}"],
            "scratch": [f"scratch = tack.local_array({dtype}, {WIDTH})", f"scratch[:] = table_{dtype}"],
            "column": [f"column = own_{dtype}[::-1, i]"],
        }
        for name, lines in rows.items():
            if self._random.random() < 0.2:
                yield from lines
                scope.rows[name] = dtype

    def _vector(self, scope: Scope, dtype: DType) -> str:
        return f"[{', '.join(self._draw.typed(scope, dtype, 0) for _ in range(WIDTH))}]"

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
            yield from indented(self._block(replace(place, depth=place.depth - 1)))
            jumps = [*place.jumps, *([f"return {self._draw.typed(place.scope, place.result)}"] if place.result else [])]
            if jumps and self._random.random() < 0.4:
                yield f"    {self._random.choice(jumps)}"

    def _loop(self, place: _Place) -> Iterator[str]:
        self._loops += 1
        index, scope = f"k{self._loops}", copy.deepcopy(place.scope)
        start, stop, step = (self._draw.index(place.scope) for _ in range(3))
        scope.whole[index] = 2 * WIDTH
        kind = self._random.random()
        if kind < 0.15:
            dtype = self._random.choice(self._dtypes)
            yield f"for {index}, item{self._loops} in enumerate({self._draw.view(place.scope, dtype)}):"
            scope.typed[f"item{self._loops}"] = dtype
        elif kind < 0.4:
            yield f"{index} = {start}"
            yield f"while {index} < {WIDTH} and {self._random.choice(['True', self._draw.condition(scope)])}:"
            yield f"    {index} += 1"
        else:
            bounds = [stop, f"{start}, {stop} + 2", f"{stop}, -2, -2", f"{start}, {stop}, ({step} - 2) or 1"]
            yield f"for {index} in range({self._random.choice(bounds)}):"
        yield from indented(self._block(_Place(scope, ("break", "break", "continue"), place.depth - 1, place.result)))
        if self._random.random() < 0.2:
            yield "else:"
            yield from indented(self._block(replace(place, depth=place.depth - 1)))

    def _simple(self, place: _Place) -> str:
        choose, draw, scope, kind = self._random.choice, self._draw, place.scope, self._random.random()
        name, dtype = choose(list(scope.typed.items()))
        rows = [f"{row}[{draw.index(scope)}]" for row, held in scope.rows.items() if held is dtype]
        element = choose([f"own_{dtype}[{draw.index(scope)}, i]", *rows])
        value, whole = draw.typed(scope, dtype), f"{draw.whole(scope).text} % {_MODULUS}"
        if kind < 0.06:
            return self._several_elements(scope, dtype, value)
        if kind < 0.55:
            return f"{choose([name, name, element])} {choose(['=', '=', '+=', '-=', '*='])} {value}"
        if kind < 0.65:
            return f"{name}, {element} = {value}, {name}"
        if kind < 0.85 or place.result:
            return choose([f"w0 = {whole}", f"w1 = {whole}", "w0 += 1", "w1 -= 2", "w0, w1 = w1, w0"])
        updates = [f"total += {whole}", f"highest = max(highest, {whole})", f"bins[{draw.index(scope)}] += {whole}"]
        return choose([*updates, f"bits ^= {draw.typed(scope, self._dtypes[0])}"])

    def _several_elements(self, scope: Scope, dtype: DType, value: str) -> str:
        own = f"own_{dtype}"
        forms = [f"{own}[{self._draw.index(scope)}:, i] = {value}", f"{own}[::2, i] = table_{dtype}[-1::-2]"]
        forms += [f"{own}[:2, i] = {own}[3:, i]"]
        if scope.rows.get("vector") is dtype:
            forms += [f"vector = vector - {self._vector(scope, dtype)}", f"vector += {value}", "vector = -vector"]
        return self._random.choice(forms)


class _GroupStatements(_Statements):
    """Adds barriers and block reductions, under control flow that is the same for a whole group."""

    def __init__(self, source: random.Random, dtypes: Sequence[DType], debug: bool, size: int) -> None:
        super().__init__(source, dtypes, debug)
        self._size = size

    def _outer_loop(self, scope: Scope) -> Iterator[str]:
        tiles = [f"tile_{dtype} = tack.shared({dtype}, {self._size})" for dtype in self._dtypes]
        body = [*tiles, *self._locals(scope), "common = small", *self._together(_Place(scope, (), 2))]
        yield "for i in range(n):"
        yield from indented([*body, *self._keep_locals(scope)])

    def _together(self, place: _Place) -> Iterator[str]:
        choose = self._random.choice
        for _ in range(self._random.randint(2, 3)):
            kind, inner = self._random.random(), replace(place, depth=place.depth - 1)
            if place.depth and kind < 0.2:
                yield f"if {self._common_condition()}:"
                yield from indented(self._together(inner))
                yield from choose([[], ["else:", *indented(self._together(inner))]])
            elif place.depth and kind < 0.4:
                yield f"for _ in range({choose(['2', 'small', 'common % 3', 'tack.group_size() % 3'])}):"
                yield from indented(self._together(replace(inner, jumps=("break", "continue"))))
            elif place.jumps and kind < 0.5:
                yield from [f"if {self._common_condition()}:", f"    {choose(place.jumps)}"]
            elif kind < 0.8:
                yield from self._exchange(place.scope)
            else:
                yield from self._block(_Place(place.scope, (), 1))

    def _common_condition(self) -> str:
        return self._random.choice(["small > 0", "small < 0", "common % 2 == 0", "common % 3 != 1"])

    def _exchange(self, scope: Scope) -> Iterator[str]:
        choose = self._random.choice
        name, dtype = choose(list(scope.typed.items()))
        kind = self._random.random()
        if kind < 0.3:
            yield f"common = tack.block_{choose(['sum', 'min', 'max'])}({choose(['w0', 'w1', 'i'])})"
            yield f"{choose(['w0', 'w1'])} = common % {_MODULUS}"
        elif kind < 0.5 and dtype.is_integer:
            yield f"{name} = tack.block_{choose(['min', 'max'])}({self._draw.typed(scope, dtype, 1)})"
        else:
            yield f"tile_{dtype}[tack.thread_id()] = {self._draw.typed(scope, dtype, 1)}"
            yield "tack.barrier()"
            yield f"{name} = tile_{dtype}[({choose(['tack.thread_id() + 1', 'w0', '0'])}) % tack.group_size()]"
            yield "tack.barrier()"
