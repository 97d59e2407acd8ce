"""Kernels with random indices and guards. A region that is too small shows as a wrong answer or a stray access."""

import os
import random

import numpy as np
import pytest

import tack
from tack import tasks
from tack.conformance.sources import define

CASES = int(os.environ.get("TACK_TEST_PIECE_CASES", "40"))


def integer(rng, names, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice([*names, *names, str(rng.randint(0, 5)), "n", "s"])
    left, right, small = integer(rng, names, depth - 1), integer(rng, names, depth - 1), rng.randint(1, 7)
    forms = [f"({left} + {right})", f"({left} - {right})", f"({left} - {small})", f"({left} + {small})"]
    forms += [f"({left} * {rng.choice([2, -1, 's', right])})", f"({left} // {rng.choice([small, -small, right])})"]
    forms += [f"({left} % {rng.choice(['n', 'n', small, right])})", f"min({left}, {right})", f"max({left}, {right})"]
    forms += [f"abs({left})", f"({left} >> 1)", f"({left} {rng.choice('&|^')} {rng.choice([small, right])})"]
    forms += [f"int(tack.i8({left}) * tack.i8({small * 9}))", f"int(d[{left} % n])"]
    return rng.choice([*forms, f"({left} if {condition(rng, names, depth - 1)} else {right})"])


def condition(rng, names, depth):
    test = f"{integer(rng, names, depth)} {rng.choice(['<', '<=', '==', '!=', '>'])} {integer(rng, names, depth)}"
    if rng.random() < 0.25:
        return f"not ({test} {rng.choice(['and', 'or'])} {condition(rng, names, 0)})"
    return test


def read(rng, names):
    index, array = integer(rng, names, rng.randint(1, 3)), rng.choice(["a[{}]", "a[{}]", "b[{}, 1]", "c[1, {}]"])
    if rng.random() < 0.15:
        return [f"t += b.flat[({index}) % b.size]"]
    if rng.random() < 0.4:
        return [f"t += {array.format(f'({index}) % n')}"]
    return [f"x = {index}", "if 0 <= x < n:", f"    t = t * 3 + {array.format('x')}"]


def statements(rng, names):
    lines, kind = read(rng, names), rng.random()
    if kind < 0.3:
        low = f"max(min({integer(rng, names, 1)}, 40), -9)"
        head = f"for k in range({low}, {rng.choice([f'{low} + 3', f'min({integer(rng, names, 1)}, 40)'])}):"
        return [head, *(f"    {line}" for line in read(rng, [*names, "k", "k"]))]
    if kind < 0.5:
        return [f"if {condition(rng, names, 1)}:", *(f"    {line}" for line in lines)]
    return [f"if {condition(rng, names, 1)}:", "    continue"] if kind < 0.55 else lines


def source(rng):
    loop = rng.choice(["n", "n", "2, n - 1", "n - 1, -1, -1", "1, n, 3", "s % 3, n, abs(s) + 1"])
    body = [line for _ in range(rng.randint(1, 4)) for line in statements(rng, ["i"])]
    store = rng.choice(["out[i] = t", "out[n - 1 - i] += t", "if t % 2: out[i] = t"])
    lines = [f"for i in range({loop}):", *(f"    {line}" for line in ["t = i", *body, store])]
    return "\n    ".join(["def generated(a, b, c, d, out, s):", "n = len(a)", *lines]) + "\n"


@pytest.mark.parametrize("seed", range(CASES))
def test_random_indices(seed, checked):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    text = source(rng)
    kernel, n = tack.kernel(define(f"random indices {seed}", text)), rng.randint(17, 33)
    inputs = [numbers.integers(1, 10**6, shape) for shape in (n, (n, 2), (2, n))] + [numbers.integers(-3, 4, n)]
    for shift in rng.sample(range(-4, 5), 2):
        expected, out = np.full((2, n), -1)
        with tack.device("interpreter"):
            kernel(*inputs, expected, shift)
        pieces = rng.randint(2, 7)
        tasks.run(tasks.spread(kernel, *inputs, out, shift, pieces=pieces), on=checked[:1] * pieces)
        assert out.tolist() == expected.tolist(), text
