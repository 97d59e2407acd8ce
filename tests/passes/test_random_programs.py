"""Random integer programs against plain Python, which shares none of the frontend or the passes with them.

They add to the conformance suite's random kernels: arithmetic that wraps at 64 bits, and branches, loops and early
returns in the host code between parallel loops. `TACK_TEST_SEEDS=2000` tries that many.
"""

import operator
import os
import random

import numpy as np
import pytest

import tack

SIZE = 11
LITERALS = [0, 1, 2, 3, 7, -1, -5, 16, 255, 256, 1000003, 2**30, 2**31 - 1, -(2**31), 2**32 - 1, 2**32, 2**40, -(2**62)]
OPERATORS = ["+", "+", "-", "-", "*", "*", "//", "%", "&", "|", "^", "<<", ">>"]


class Int(int):
    """A Python int that follows the language's rules: it wraps at 64 bits, and divides by zero to zero."""

    def __new__(cls, value):
        return super().__new__(cls, (int(value) + 2**63) % 2**64 - 2**63)

    def __neg__(self):
        return Int(-int(self))

    def __abs__(self):
        return Int(abs(int(self)))

    def __invert__(self):
        return Int(~int(self))


for name, function in {
    **{name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")},
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "lshift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "rshift": lambda a, b: a >> (b if 0 <= b < 64 else 63),
}.items():
    setattr(Int, f"__{name}__", lambda a, b, function=function: Int(function(int(a), int(b))))
    setattr(Int, f"__r{name}__", lambda a, b, function=function: Int(function(int(b), int(a))))


class Writer:
    """Writes a module with a kernel. Numbers enter through `number`, which is `tack.i64` or `Int`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.functions, self.count = [], [], 0

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def expression(self, names, depth=2):
        pick, roll = self.random.choice, self.random.random()
        if depth == 0 or roll < 0.15:
            return pick(names) if self.random.random() < 0.7 else f"number({pick(LITERALS)})"
        a, b = (self.expression(names, depth - 1) for _ in range(2))
        if roll < 0.65:
            return f"({a} {pick(OPERATORS)} {b})"
        choices = [
            f"number({pick(['small', 'wide', 'byte'])}[{a} % {SIZE}])",
            f"({a} if {self.condition(names, depth - 1)} else {b})",
            f"{pick(['min', 'max'])}({a}, {b})",
            f"{pick(['abs', '-', '~'])}({a})",
            f"({a} {pick(['and', 'or'])} {b})",
            f"number(tack.{pick(['u8', 'i16', 'i32', 'u32'])}({a}))",
            f"({a} >> {pick([1, 8, 20, 33])} & {pick([1, 255, 65535])})",
            f"({a} {pick(['%', '//'])} {pick([4, 7, 256])})",
            f"number((3, -9, 2**35, 70)[{a} & 3])",
            *(f"{function}({a}, {b}, small, wide, byte)" for function in self.functions),
        ]
        return pick(choices)

    def condition(self, names, depth=1):
        pick = self.random.choice
        a, b = self.expression(names, depth), self.expression(names, 0)
        simple = f"{a} {pick(['<', '<=', '>', '>=', '==', '!='])} {b}"
        if self.random.random() < 0.6:
            return simple
        return pick([f"not {simple}", f"0 <= {a} < {pick([5, 300])}", f"{a} & 1 {pick(['and', 'or'])} {simple}"])

    def block(self, indent, reads, writes, depth, exits, extras=()):
        """Write statements that assign to `writes`, and may end in one of `exits` or do one of `extras`."""
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent, reads, writes, depth, exits, extras)
        if exits and self.random.random() < 0.25:
            self.emit(indent, self.random.choice(exits).format(self.expression(reads)))

    def statement(self, indent, reads, writes, depth, exits, extras):
        pick, roll = self.random.choice, self.random.random()
        if extras and roll < 0.25:
            pick(extras)(indent, reads)
        elif depth == 0 or roll < 0.55:
            first, second = self.random.sample(writes, 2)
            value = self.expression(reads)
            self.emit(
                indent, pick([f"{first} = {value}", f"{first} += {value}", f"{first}, {second} = {value}, {first}"])
            )
        elif roll < 0.8:
            for opening in [f"if {self.condition(reads)}:", *pick([[], ["else:"]])]:
                self.emit(indent, opening)
                self.block(indent + 1, reads, writes, depth - 1, exits, extras)
        else:
            self.loop(indent, reads, writes, depth, exits, extras)

    def loop(self, indent, reads, writes, depth, exits, extras):
        pick, index, bound = self.random.choice, self.fresh("k"), f"{self.expression(reads, 1)} % 4"
        if self.random.random() < 0.3:
            self.emit(indent, f"{index} = number(0)")
            self.emit(indent, f"while {index} < {bound}{pick(['', f' and ({self.condition(reads)})'])}:")
            self.emit(indent + 1, f"{index} += 1")
        else:
            items = [f"range({bound})", "range(3)", f"range(5, {bound}, -2)", f"range(-1, 4, 1 + {bound})", "(2, -7)"]
            self.emit(indent, f"for {index} in {pick(items)}:")
            self.emit(indent + 1, f"{index} = number({index})")
        inner = ["break", "continue", *(exit for exit in exits if exit.startswith("return"))]
        self.block(indent + 1, [*reads, index], writes, depth - 1, inner, extras)
        if self.random.random() < 0.2:
            self.emit(indent, "else:")
            self.block(indent + 1, reads, writes, depth - 1, exits, extras)

    def emit(self, indent, line):
        self.lines.append("    " * indent + line)

    def parallel_loop(self, indent, reads):
        outer = [name for name in reads if name != "total"]
        self.emit(
            indent, f"for i in tack.parallel({self.random.choice(['len(out)', f'{self.expression(outer, 1)} % 12'])}):"
        )
        self.emit(indent + 1, f"j, p, q = number(i), {self.expression(outer, 1)}, number(out[i])")
        update = self.random.choice(["total += {}", "total ^= {}", "total = max(total, {})"])
        extras = [lambda indent, reads: self.emit(indent, update.format(self.expression(reads)))]
        self.block(indent + 1, [*outer, "j", "p", "q"], ["p", "q"], 2, ["continue"], extras)
        self.emit(
            indent + 1,
            f"out[i] = p + q * 3\n{'    ' * (indent + 1)}halves[i] = tack.i32({self.expression(['p', 'j'])})",
        )

    def store(self, indent, reads):
        self.emit(indent, f"out[{self.expression(reads, 1)} % {SIZE}] = {self.expression(reads)}")

    def module(self):
        for _ in range(self.random.randint(0, 2)):
            name = self.fresh("function")
            self.emit(0, f"@tack.func\ndef {name}(a, b, small, wide, byte):")
            self.block(1, ["a", "b"], ["a", "b"], 2, ["return {}"])
            self.emit(1, "return a - b")
            self.functions = [name]
        self.emit(0, "def program(n, big, small, wide, byte, out, halves):")
        self.emit(1, "x, y, total = number(n), number(big), number(0)")
        names = ["x", "y", "total"]
        for _ in range(2):
            self.block(1, names, names, 2, [], [self.parallel_loop, self.store])
            self.emit(1, f"if {self.condition(names)}:\n        return x, total, y")
            self.parallel_loop(1, names)
        self.emit(1, "return x, y, total")
        return "\n".join(self.lines) + "\n"


def arguments(seed):
    rng = np.random.default_rng(seed)
    inputs = [
        rng.integers(-9, 9, SIZE, np.int32),
        rng.integers(-(2**63), 2**63, SIZE, np.int64) >> rng.integers(0, 60, SIZE),
        rng.integers(0, 256, SIZE, np.uint8),
    ]
    return int(rng.integers(-5, 40)), 2**33 + seed, *inputs, np.arange(SIZE), np.zeros(SIZE, np.int32)


def load(path, number):
    namespace = {"tack": tack, "number": number}
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace["program"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TACK_TEST_SEEDS", "40"))))
def test_a_random_program_gives_pythons_answer(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(Writer(seed).module())
    wanted_arguments, got_arguments = arguments(seed), arguments(seed)
    wanted = load(path, Int)(*wanted_arguments)
    # The grid interpreter faults on an `exact` op that wraps, and has memory of its own, so stages must carry values.
    with tack.device("interpreter", grid=True):
        got = tack.kernel(load(path, tack.i64))(*got_arguments)
    assert got == wanted, path.read_text()
    np.testing.assert_equal(got_arguments, wanted_arguments, path.read_text())
