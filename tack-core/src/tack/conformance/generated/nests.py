"""Random programs of light loop nests over arrays: maps, stencils, transposes, products, sums and histograms.

These are what the optimizers tile, merge, privatize and vectorize. Every number is small and whole, so sums are exact
in any order, even as floats.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tack.conformance.case import Arguments
from tack.conformance.data import Data
from tack.conformance.generated.program import LAYOUTS, Program, indented, laid_out
from tack.ir import NUMBERS, DType, f32, i32

#: Each loop variable, and the length that it stays below. The last is for inner loops.
_LENGTHS = {"i": "n0", "j": "n1", "h": "n2", "k": "m"}
_SHORT = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 40, 64, 65, 100, 128, 130, 256, 257, 1024, 1031, 4099)
#: About how many iterations, inner ones included, each call has. Some are enough for several CPU threads.
_WORK = (*[(3000, 300)] * 7, (60_000, 1000))
_BINS = 7


class _Axis(NamedTuple):
    """An index, the length that it stays below, and how much may be added to it."""

    text: str
    length: str
    margin: int = 0

    @property
    def extent(self) -> str:
        return f"{self.length} + {self.margin}" if self.margin else self.length


@dataclass(frozen=True)
class _Array:
    name: str
    dtype: DType
    axes: Sequence[_Axis]
    variables: frozenset[str]
    layout: str
    is_output: bool


def nest_program(draw: random.Random) -> Program:
    """Draw a program of one to three stages, in which later ones may read what earlier ones wrote."""
    nests = _Nests(draw)
    source = "\n".join(nests.module()) + "\n"
    lengths = {work: _lengths(draw, nests.variables, work) for work in draw.choice(_WORK)}

    def make(data: Data) -> Arguments:
        sizes = lengths[data.n]
        return *(_values(data, array, sizes) for array in nests.arrays), *sizes.values()

    return Program(source, make, list(lengths), has_loose_zeros=True)


def _lengths(draw: random.Random, variables: set[str], work: int) -> dict[str, int]:
    """Draw the lengths for a call. A few calls have one that is zero."""
    sizes, used = dict.fromkeys(_LENGTHS.values(), 3), sorted(variables)
    draw.shuffle(used)
    for variable in used:
        fitting = [size for size in _SHORT if size <= max(work, 1)]
        is_last = variable == used[-1]
        sizes[_LENGTHS[variable]] = size = draw.choice([max(work, 1), *fitting[-3:]] if is_last else fitting)
        work //= size
    if draw.random() < 0.04:
        sizes[_LENGTHS[used[0]]] = 0
    return sizes


def _values(data: Data, array: _Array, sizes: dict[str, int]) -> NDArray[Any]:
    shape = [_extent(axis, sizes) for axis in array.axes]
    return laid_out(data.whole(array.dtype, 0 if array.dtype.numpy_dtype.kind == "u" else -4, 5, shape), array.layout)


def _extent(axis: _Axis, sizes: dict[str, int]) -> int:
    terms = [term.split(" * ") for term in axis.extent.split(" + ")]
    return sum(math.prod(sizes[factor] if factor in sizes else int(factor) for factor in term) for term in terms)


class _Nests:
    def __init__(self, source: random.Random) -> None:
        self._random = source
        self._dtype = source.choice([*NUMBERS, f32, f32, f32, i32])
        self._readable: list[_Array] = []
        self._is_timed = source.random() < 0.1
        self.arrays: list[_Array] = []
        self.variables: set[str] = set()

    def module(self) -> Iterator[str]:
        stages = [line for _ in range(self._random.choice([1, 1, 1, 2, 2, 3])) for line in self._stage()]
        if self._is_timed:
            stages = ["for _ in range(2):", *indented(stages)]
        marker = self._new([_Axis("0", "1")], (), is_output=True)
        yield f"def generated({', '.join([*(array.name for array in self.arrays), *_LENGTHS.values()])}):"
        yield from indented(self._lengths_from_shapes())
        yield f"    total, highest, count, scale = {self._dtype}(3), {self._dtype}(0), 0, {self._dtype}(2)"
        yield from indented(stages)
        # Even if the loops turn out to do nothing, something runs on the device.
        yield f"    {marker.name}[0] = scale"
        yield "    return total, highest, count"

    def _lengths_from_shapes(self) -> Iterator[str]:
        for length in _LENGTHS.values():
            shapes = [
                f"{array.name}.shape[{number}]" + (f" - {axis.margin}" if axis.margin else "")
                for array in self.arrays
                for number, axis in enumerate(array.axes)
                if axis.length == length
            ]
            if shapes and self._random.random() < 0.8:
                yield f"{length} = {self._random.choice(shapes)}"

    def _stage(self) -> Iterator[str]:
        variables = "ijh"[: self._random.choice([1, 1, 2, 2, 2, 3])]
        self.variables.update(variables)
        heads = self._heads(variables)
        body = [line for _ in range(self._random.choice([1, 1, 1, 2, 3])) for line in self._work(variables)]
        yield from (line for level, head in enumerate(heads) for line in indented([head], level))
        yield from indented(body, len(heads))
        self._readable = list(self.arrays)
        if self._random.random() < 0.3:
            yield f"scale = {self._dtype}(count % 3) if total < highest else min(highest, {self._dtype}(2))"

    def _heads(self, variables: str) -> list[str]:
        """Draw the `for` statements of a nest."""
        lengths = [_LENGTHS[variable] for variable in variables]
        if len(variables) > 1 and self._random.random() < 0.6:
            space = f"tack.ndindex({', '.join(self._random.choice([n, n, n, f'(1, {n} - 1)']) for n in lengths)})"
            return [f"for {', '.join(variables)} in {f'tack.parallel({space})' if self._is_timed else space}:"]
        bounds = [self._random.choice([*[n] * 6, f"1, {n} - 1", f"{n} - 1, -1, -1", f"1, {n}, 2"]) for n in lengths]
        functions = ["tack.parallel" if self._is_timed else "range", "range", "range"]
        return [
            f"for {name} in {kind}({bound}):" for name, kind, bound in zip(variables, functions, bounds, strict=False)
        ]

    def _work(self, variables: str) -> Iterator[str]:
        kind = self._random.random()
        if kind < 0.45:
            yield from self._effect(variables, self._value(variables))
        elif kind < 0.75:
            yield from self._accumulation(variables)
        elif kind < 0.88:
            yield self._inner_head(variables)
            yield from indented(self._effect(f"{variables}k", self._value(f"{variables}k")))
        else:
            yield from self._views(variables)

    def _accumulation(self, variables: str) -> Iterator[str]:
        choose, inner = self._random.choice, f"{variables}k"
        steps = ["carried += {}"] * 4 + ["carried = max(carried, {})", "carried = {} - carried"]
        body = [choose(steps).format(self._value(inner))]
        if self._random.random() < 0.25:
            body = [f"if {self._condition(inner)}:", f"    {choose(['break', 'continue'])}", *body]
        if self._random.random() < 0.15:
            body.append(f"{self._target(inner)} = carried")
        yield f"carried = {choose([f'{self._dtype}(0)', self._leaf(variables)])}"
        yield self._inner_head(variables)
        yield from indented(body)
        yield from self._effect(variables, "carried")

    def _inner_head(self, variables: str) -> str:
        self.variables.add("k")
        outer = self._random.choice(variables)
        others = [f"min({outer}, m)", f"{outer} % 3, m", "m - 1, -1, -1", "0, m, 2", "min(m, 3)", "1, m"]
        return f"for k in range({self._random.choice(['m'] * 8 + others)}):"

    def _views(self, variables: str) -> Iterator[str]:
        """Draw statements on whole rows."""
        self.variables.add("k")
        choose = self._random.choice
        row, other = self._row(variables, False), self._row(variables, False)
        kind = self._random.random()
        if kind < 0.6:
            reductions = [f"{row}.sum()", f"{row}[1:].sum()", f"{row}.max()", f"{row}[::-2].min()"]
            reductions += [f"np.dot({row}, {other})", f"{row}.argmax() % 5"]
            yield from self._effect(variables, f"{self._dtype}({choose(reductions)})")
        else:
            yield f"{self._row(variables, True)}[:] = {choose([row, f'{row}[::-1]', self._value(variables)])}"

    def _row(self, variables: str, is_output: bool) -> str:
        chosen = variables if is_output else self._random.sample(variables, self._random.randint(1, len(variables)))
        axes = [_Axis(variable, _LENGTHS[variable]) for variable in chosen]
        axes.insert(self._random.choice([0, len(axes), len(axes)]), _Axis(":", "m", 1))
        # No later stage reads it, as its row is no index.
        return f"{self._new(axes, 'row', is_output).name}[{', '.join(axis.text for axis in axes)}]"

    def _effect(self, variables: str, value: str) -> Iterator[str]:
        choose, kind = self._random.choice, self._random.random()
        updates = ["{0} += {1}"] * 4 + ["{0} -= {1}", "{0} = max({0}, {1})", "{0} = {0} + {1}"]
        updates += ["{0} ^= {1}"] if self._dtype.is_integer else []
        if kind < 0.45:
            line = f"{self._target(variables)} = {value}"
        elif kind < 0.7:
            line = choose(updates).format(self._target(variables, is_injective=self._random.random() < 0.4), value)
        elif kind < 0.8:
            bins = self._new([_Axis("0", str(_BINS))], (), is_output=True)
            line = choose(updates).format(f"{bins.name}[int({self._leaf(variables)} // 1) % {_BINS}]", value)
        else:
            line = choose([f"total += {value}", f"highest = max(highest, {value})", f"count += {value} > 1"])
        yield from [f"if {self._condition(variables)}:", f"    {line}"] if self._random.random() < 0.2 else [line]

    def _target(self, variables: str, is_injective: bool = True) -> str:
        chosen = list(variables) if is_injective else self._some(variables)
        array = self._new(self._axes(chosen, is_injective), chosen, is_output=True)
        return self._element(array)

    def _value(self, variables: str) -> str:
        forms = ["{}", "{}", "({} + {})", "({} * {})", "({} * {})", "({} * {} + {})", "({} - {} + {} + {})"]
        forms += [
            "(scale * {} + {})",
            "max({}, {})",
            "abs({} - {})",
            f"({{}} if {self._condition(variables)} else {{}})",
        ]
        form = self._random.choice(forms)
        return form.format(*(self._leaf(variables) for _ in range(form.count("{}"))))

    def _condition(self, variables: str) -> str:
        one, other = (self._random.choice(variables) for _ in range(2))
        forms = [
            f"{one} <= {other} + 1",
            f"({one} + {other} // 2) % 2",
            f"0 < {one} < {_LENGTHS[one]} - 1",
            f"{one} > 5",
        ]
        return self._random.choice(forms) if self._random.random() < 0.6 else f"{self._leaf(variables)} > 0"

    def _leaf(self, variables: str) -> str:
        kind, variable = self._random.random(), self._random.choice(variables)
        if kind < 0.07:
            return f"{self._dtype}({variable} % 4)"
        if kind < 0.14:
            array = self._new([_Axis(variable, _LENGTHS[variable])], variable, dtype=self._dtype)
            shifts = [f"{variable} - 1] if {variable} > 0", f"{variable} + 1] if {variable} + 1 < {_LENGTHS[variable]}"]
            return f"({array.name}[{self._random.choice(shifts)} else {self._dtype}(1))"
        inputs = [array for array in self.arrays if not array.is_output or array in self._readable]
        known = [array for array in inputs if array.variables <= set(variables)]
        if known and kind < 0.55:
            array = self._random.choice(known)
        else:
            chosen = self._some(variables)
            array = self._new(self._axes(chosen, is_injective=False), chosen)
        element = self._element(array)
        if array.is_output:
            return f"({element} % 4)"
        return element if array.dtype is self._dtype else f"{self._dtype}(abs({element}))"

    def _some(self, variables: str) -> list[str]:
        """Draw the variables that index an array, most often with the innermost."""
        chosen = [variable for variable in variables if self._random.random() < (0.7 if "k" in variables else 0.85)]
        return chosen or [variables[-1]]

    def _axes(self, variables: Sequence[str], is_injective: bool) -> list[_Axis]:
        order = list(variables)
        if self._random.random() < 0.25:
            self._random.shuffle(order)
        axes = [self._axis(variable, is_injective) for variable in order]
        kind = self._random.random()
        if len(order) > 1 and kind < 0.15:
            (outer, inner), (rows, columns) = order[-2:], (_LENGTHS[variable] for variable in order[-2:])
            flat = _Axis(f"{outer} * {columns} + {inner}", f"{rows} * {columns}")
            window = _Axis(f"{outer} + {inner}", f"{rows} + {columns}")
            axes[-2:] = [flat if is_injective or kind < 0.08 else window]
        elif kind > 0.93:
            axes.append(_Axis("0", "1", 2))
        return axes

    def _axis(self, variable: str, is_injective: bool) -> _Axis:
        length = _LENGTHS[variable]
        forms = [_Axis(variable, length)] * 12 + [_Axis(variable, length, 2)] * 5
        forms += [_Axis(f"2 * {variable}", f"2 * {length}", 1), _Axis(f"{length} - 1 - {variable}", length)]
        forms += [_Axis(f"({variable} + 1) % {length}", length)]
        if not is_injective:
            others = [f"{variable} // 2", f"max({variable} - 1, 0)", f"min({variable} + 1, {length} - 1)"]
            forms += [_Axis(index, length) for index in (*others, f"{variable} * {variable} % {length}")]
        return self._random.choice(forms)

    def _element(self, array: _Array) -> str:
        offsets = [self._random.randint(0, axis.margin) for axis in array.axes]
        indices = [
            axis.text + (f" + {offset}" if offset else "") for axis, offset in zip(array.axes, offsets, strict=True)
        ]
        return f"{array.name}[{', '.join(indices)}]"

    def _new(
        self, axes: Sequence[_Axis], variables: Sequence[str], is_output: bool = False, dtype: DType | None = None
    ) -> _Array:
        is_other = not is_output and variables != "row" and self._random.random() < 0.15
        dtype = dtype or (self._random.choice(NUMBERS) if is_other else self._dtype)
        name = f"{'out' if is_output else 'a'}{len(self.arrays)}"
        self.arrays.append(_Array(name, dtype, axes, frozenset(variables), self._random.choice(LAYOUTS), is_output))
        return self.arrays[-1]
