"""Seeded loops with any control flow around a product give Python's answer in patches, which mostly overhang."""

import os
import random

import numpy as np
import pytest

import tack
from tack.conformance.sources import define
from tack.passes.grid import patches

SEEDS = range(*map(int, os.environ.get("TACK_TEST_PRODUCTS", "0:8").split(":")))
#: `r` starts out the same along a row, `c` along a column and `u` everywhere. Later statements may change that.
CELLS = "s", "t", "r", "c", "u"
ANYWHERE = *CELLS, "i", "j", "3", "a[i, 1]", "b[2, j]", "out[i, j]", "a[{cell} % n, {cell} % depth]", "{cell} // {cell}"
IN_A_TRIP = *CELLS, "k", "i", "a[i, k]", "b[k, j]", "a[0, k]", "a[n - 1 - i, depth - 1 - k]", "b[k, a[0, k] % m]"


class Program:
    def __init__(self, seed):
        self.choose = random.Random(seed).choice

    def value(self, leaves):
        left, right = (self.choose(leaves).format_map(self) for _ in range(2))
        return self.choose(["{} + {}", "{} - {}", "min({}, {})", "{} ^ {}", "{} * {}"]).format(left, right)

    def __getitem__(self, name):
        return self.choose(CELLS)

    def condition(self, leaves):
        return f"({self.value(leaves)}) & 3 == 1"

    def statement(self, depth):
        kind, value = self.choose(range(7 if depth else 3)), self.value(ANYWHERE)
        if kind < 3:
            return [[f"{self.choose(CELLS)} = {value}"], [f"out[i, j] += {value}"], [f"out[i, j] = {value}"]][kind]
        if kind == 3:
            return [f"t = tack.atomic_exchange(swapped, (i, j), {value})"]
        inner = self.statement(depth - 1) + self.statement(depth - 1)
        if kind == 4:
            jump = [f"if {self.condition(ANYWHERE)}:", f"    {self.choose(['break', 'continue'])}"]
            return ["for _ in range(2):", *indented(jump + inner)]
        return [f"if {self.condition(ANYWHERE)}:", *indented(inner), "else:", *indented(self.statement(0))]

    def product(self):
        other = [f"{self.choose(CELLS)} = {self.value(IN_A_TRIP)}"]
        other = self.choose([[], other, [f"if {self.condition(IN_A_TRIP)}:", "    t += 1"]])
        loop = ["for k in range(depth):", *indented(["s += a[i, k] * b[k, j]", *other])]
        header = self.choose([None, None, "if depth > 17:", "for lap in range(depth % 3):"])
        return [header, *indented(loop + self.statement(0))] if header else loop

    def source(self):
        body = ["s, t, r, c, u = 0, out[i, j], a[i, 0], b[0, j], depth", *self.statement(1), *self.product()]
        body += [*self.statement(2), "out[i, j] += s ^ t ^ r ^ c ^ u"]
        lines = ["(n, depth), m = a.shape, b.shape[1]", "for i, j in tack.ndindex(n, m):", *indented(body)]
        return "\n".join(["def generated(a, b, out, swapped):", *indented(lines), ""])


def indented(lines):
    return ["    " + line for line in lines]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_products(roomy_device, seed, monkeypatch):
    monkeypatch.setenv("TACK_CACHE", "off")
    monkeypatch.setattr(patches, "LAYOUTS", [patches.Layout((4, 4), [(2, 2)], [8], 1 << 30)])
    rng = np.random.default_rng(seed)
    n, depth, m = rng.integers(5, 12), rng.integers(16, 26), rng.integers(5, 12)
    expected = [rng.integers(-9, 9, shape) for shape in [(n, depth), (depth, m), (n, m), (n, m)]]
    actual = [array.copy() for array in expected]
    source = Program(seed).source()
    kernel = tack.kernel(define(f"random product {seed}", source))
    with tack.device("interpreter"):
        kernel(*expected)
    with roomy_device:
        kernel(*actual)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, source)
