"""Seeded random kernels of nested divergent control flow give what the interpreter gives.

`TACK_RANDOM_KERNELS=1000:3000` runs another range of seeds.
"""

import os
import random
import runpy

import numpy as np
import pytest

import tack

SEEDS = range(*map(int, os.environ.get("TACK_RANDOM_KERNELS", "0:12").split(":")))
INTEGERS = ["i8", "u8", "i16", "u16", "i32", "i32", "i32", "u32", "i64", "i64"]
HEADERS = {
    "flat": ["for k in range(h * w):", "    i, j = k // w, k % w"],
    "rows": ["for i, j in tack.ndindex(h, w):"],
    "columns": ["for j, i in tack.ndindex(w, h):"],
    "nested": ["for i in range(h):", "    for j in range(w):"],
    "serial": ["for i in tack.serial(h):", "    for j in range(w):"],
}


class Writer:
    """Writes a kernel whose result does not depend on the order of its iterations, nor on how floats are fused."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.types = {f"v{number}": self.random.choice(INTEGERS) for number in range(4)}
        self.uniform = ["p", "q"]
        self.counters = 0
        self.lines = []

    def kernel(self):
        header = HEADERS[self.random.choice([*HEADERS, "rows", "rows"])]
        depth = 3 if header[-1].strip().startswith("for j in") else 2
        for name, dtype in self.types.items():
            self.write(depth, f"{name} = tack.{dtype}({self.random.choice(['i', 'j', 'p', '3', 'a[i, j]'])})")
        self.write(depth, "f, flag, u = x[i, j], p > 2, q")
        self.block(depth, budget=3, in_loop=False)
        self.write(depth, f"out[i, j] = {' + '.join(f'int({name})' for name in self.types)} + int(flag) + u")
        self.write(depth, "y[i, j] = f")
        start = ["h, w = a.shape", "total, highest = 0, -5", *header]
        signature = "def kernel(a, b, triples, x, out, y, marks, bins, p, q):"
        body = [f"    {line}" for line in start] + self.lines + ["    return total, highest"]
        return "\n".join(["import tack", signature, *body, ""])

    def write(self, depth, line):
        self.lines.append("    " * depth + line)

    def block(self, depth, budget, in_loop):
        for _ in range(self.random.randint(1, 4)):
            kinds = [self.simple] * 4 + ([self.branch] * 3 + [self.counted, self.repeated] if budget else [])
            self.random.choice(kinds)(depth, budget - 1, in_loop)

    def simple(self, depth, budget, in_loop):
        name = self.random.choice(list(self.types))
        choices = [
            *[lambda: f"{name} = tack.{self.types[name]}({self.integer()})"] * 5,
            lambda: f"flag = {self.condition()}",
            lambda: f"u = u + {self.random.choice(self.uniform)}",
            lambda: f"f = {self.random.choice(['min', 'max'])}(f, tack.f32({self.integer(1)})) - x[i, {self.column()}]",
            lambda: f"marks[i, j, {self.random.randrange(3)}] = {self.integer()}",
            lambda: f"bins[int({self.integer(1)}) % 7] += {self.integer(1)}",
            lambda: f"total += int({self.integer()})",
            lambda: f"highest = max(highest, int({self.integer()}))",
        ]
        self.write(depth, self.random.choice(choices)())

    def branch(self, depth, budget, in_loop):
        for line in [f"if {self.condition()}:", "else:"][: self.random.randint(1, 2)]:
            self.write(depth, line)
            jumps = self.random.random() < (0.45 if in_loop else 0.05)
            if not jumps or self.random.random() < 0.5:
                self.block(depth + 1, budget, in_loop)
            if jumps:
                self.write(depth + 1, self.random.choice(["break", "continue"]) if in_loop else "continue")

    def counted(self, depth, budget, in_loop):
        name = self.counter()
        self.write(depth, f"for {name} in range({self.limit()}):")
        self.loop_body(name, depth, budget)

    def repeated(self, depth, budget, in_loop):
        name = self.counter()
        self.write(depth, f"{name} = 0")
        self.write(depth, f"while {name} < {self.limit()}:")
        self.write(depth + 1, f"{name} += 1")
        self.loop_body(name, depth, budget)
        if self.random.random() < 0.6:
            self.write(depth, f"total += {name}")

    def counter(self):
        self.counters += 1
        return f"n{self.counters}"

    def loop_body(self, name, depth, budget):
        self.uniform.append(name)
        self.block(depth + 1, budget, in_loop=True)
        self.uniform.pop()

    def limit(self):
        return self.random.choice(["3", "p", "p", "j % 4", f"int({self.integer(1)}) % 5 - 1"])

    def column(self):
        shift = self.random.choice([*self.uniform, "1", "-1"])
        choices = ["j", "w - 1 - j", f"(j + {shift}) % w", f"min(max(j + {shift}, 0), w - 1)", f"({shift}) % w"]
        return self.random.choice([*choices, f"int({self.random.choice(list(self.types))}) % w"])

    def integer(self, depth=2):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.25:
            loads = [f"a[i, {self.column()}]", f"b[i, {self.column()}]", f"triples[i, j, {pick('012')}]"]
            return pick([*self.types, *self.types, *self.uniform, *loads, "i", "j", "u", "int(f)", "5"])
        left, right = self.integer(depth - 1), self.integer(depth - 1)
        choices = [
            f"({left} {pick(['+', '-', '*', '^', '&', '|', '//', '%'])} {right})",
            f"({left} {pick(['+', '*', '//', '%', '>>', '<<'])} {pick(['3', '4', 'p'])})",
            f"{pick(['min', 'max'])}({left}, {right})",
            f"({left} if {self.condition(depth - 1)} else {right})",
            f"tack.{pick(INTEGERS)}({left})",
        ]
        return pick(choices)

    def condition(self, depth=1):
        pick = self.random.choice
        choices = [
            lambda: f"{self.integer(depth)} {pick(['<', '>=', '!='])} {self.integer(depth)}",
            lambda: f"{self.integer(depth)} % 3 == 1",
            lambda: f"{pick(self.uniform)} % 2 == {pick('01')}",
            lambda: pick(["flag", "f > 0.5", "j < w - 2", "j == 17", "j > 3 and a[i, j - 4] > 0"]),
        ]
        return pick(choices)()


def arguments(seed):
    rng = np.random.default_rng(seed)
    shape = (2, int(rng.choice([5, 37, 70])))
    return (
        rng.integers(-50, 50, shape, dtype=np.int32),
        rng.integers(0, 256, shape, dtype=np.uint8),
        rng.integers(-9, 9, (*shape, 3), dtype=np.int16),
        rng.standard_normal(shape, dtype=np.float32),
        np.zeros(shape, np.int64),
        np.zeros(shape, np.float32),
        np.zeros((*shape, 3), np.int32),
        np.zeros(7, np.int64),
        int(rng.integers(2, 5)),
        int(rng.integers(-3, 3)),
    )


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.quick] * (seed < 3)) for seed in SEEDS])
def test_agrees_with_the_interpreter(seed, tmp_path, forced_lanes):
    source = Writer(seed).kernel()
    (tmp_path / "generated.py").write_text(source)
    kernel = tack.kernel(runpy.run_path(str(tmp_path / "generated.py"))["kernel"])
    forced_lanes(seed)
    outcomes = []
    for device in ("interpreter", "cpu"):
        values = arguments(seed)
        with tack.device(device):
            outcomes.append((kernel(*values), *values))
    for expected, actual in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(actual, expected, err_msg=source)
