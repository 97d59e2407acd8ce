"""Each conclusion about random kernels is compared with a record of every access that plain Python makes.

TACK_TEST_SEEDS sets how many kernels each test tries.
"""

import os
import random
import sys
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

import tack
from tack.passes.bounds import check_every_access
from tack.passes.dependences import refuse_dependences
from tack.passes.launch_checks import launch_checks
from tack.passes.updates import protect_updates

from .support import codes, define, lines, lower, on_host

SEEDS = range(int(os.environ.get("TACK_TEST_SEEDS", "120")))


def affine(rng, variables):
    chosen = rng.sample(variables, rng.randint(1, len(variables)))
    terms = [f"{rng.choice(['1', '1', '1', '1', '2', '3', '-1', 'n', 'm', '(m + 1)', 's'])} * {v}" for v in chosen]
    return " + ".join([*terms, rng.choice(["0", "0", "0", "1", "-1", "2", "n", "m"])])


def any_index(rng, variables):
    shape = rng.choice(["{}"] * 8 + ["({}) // 2", "({}) % 3", "({}) % n", "({}) // m", "min({}, m)", "({}) >> 1", "0"])
    return shape.format(affine(rng, variables))


def condition(rng, variables):
    a, b = rng.choice(variables), rng.choice(variables)
    simple = [f"{a} < {b}", f"{a} < m", f"{a} == 1", f"{a} != 0", f"({a} + {b}) % 2 == 0", f"{a} & 1", "n > m"]
    first, second = rng.sample(simple, 2)
    return rng.choice([first, first, f"not {first}", f"{first} and {second}", f"{first} or {second}"])


def loops(rng, simple):
    """Return the headers of a nest of loops, and their variables. A simple triangle has steps of 1."""

    def bounds(*outer):
        starts, stops = ["0", "0", "0", "1", *outer], ["n", "n", "m", "n - 1", "3", *outer]
        start, stop, step = rng.choice(starts), rng.choice(stops), rng.choice([1, 1, 1, 2])
        if outer and (start in outer or stop in outer):
            stop, step = (stop, 1) if simple else (rng.choice([stop, f"min({start} + 2, n)"]), step)
        return f"{start}, {stop}, {step}"

    shape = rng.randrange(4)
    if shape == 0:
        return f"for i in tack.parallel({bounds()}): ", ["i"]
    if shape == 1:
        return f"for i, j in tack.parallel(tack.ndindex(({bounds()}), ({bounds()}))): ", ["i", "j"]
    if shape == 2:
        return f"for i in tack.parallel({bounds()}): for j in range({bounds('i')}): ", ["i", "j"]
    return f"for j in range({bounds()}): for i in tack.parallel({bounds('j')}): ", ["i", "j"]


def kernel_text(rng, statements, simple=False):
    text, variables = loops(rng, simple)
    index = affine if simple else any_index
    axes = [index(rng, variables) for _ in range(rng.randint(1, 2))]

    def element():
        near = [rng.choice([a, a, a, f"{a} + 1", f"{a} + n", index(rng, variables)]) for a in axes]
        return f"{'au'[len(axes) - 1]}[{', '.join(near)}]"

    if not simple and rng.random() < 0.3:
        text += rng.choice(["if {}: ", "if {}: continue; < "]).format(condition(rng, variables))
    return lines(text + "; ".join(each.format(element(), element()) for each in statements))


class Record:
    """Stands in for the array and for `tack.parallel`, and notes who touches each element."""

    def __init__(self, text, scalars):
        self.touches = defaultdict(list)
        self.launch, self.iteration = 0, None
        function, arguments = define(text, a=self, u=self, **scalars)
        function.__globals__["tack"] = SimpleNamespace(ndindex=tack.ndindex, parallel=self.parallel)
        function(**arguments)

    def parallel(self, *bounds):
        self.launch += 1
        for iteration in tack.parallel(*bounds):
            self.iteration = iteration
            yield iteration

    def __getitem__(self, element):
        self.note(element, False)
        return 0

    def __setitem__(self, element, value):
        self.note(element, True)

    def note(self, element, writes):
        touch = SimpleNamespace(iteration=self.iteration, writes=writes, line=sys._getframe(2).f_lineno)
        self.touches[self.launch, element if isinstance(element, tuple) else (element,)].append(touch)

    def contended_lines(self):
        shared = (touches for touches in self.touches.values() if len({touch.iteration for touch in touches}) > 1)
        return {touch.line for touches in shared for touch in touches if touch.writes}

    def elements(self):
        return {element for _, element in self.touches}


def scalars(rng, least, most):
    # NumPy integers divide by zero as a kernel does.
    return {"n": np.int64(rng.randint(least, most)), "m": np.int64(rng.randint(least, most)), "s": rng.randint(-2, 3)}


@np.errstate(all="ignore")
def test_no_update_that_stays_plain_shares_its_element():
    plain = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        text = kernel_text(rng, rng.choice([["{} += 1"], ["{} += 1"] * 2, ["{} += {}"]]))
        stores = {op.loc.line for op in protect_updates(*lower(text)).walk() if op.code == "store"}
        plain += bool(stores)
        for _ in range(12 if stores else 0):
            values = scalars(rng, -1, 7)
            assert not stores & Record(text, values).contended_lines(), f"{values}\n{text}"
    assert plain > len(SEEDS) / 8


@np.errstate(all="ignore")
def test_every_refused_kernel_has_a_dependence_once_its_loops_are_long():
    refused = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        text = kernel_text(rng, ["{} = 2 * {} + 1"])
        try:
            refuse_dependences(lower(text)[0])
        except tack.CompileError:
            refused += 1
            for _ in range(4):
                values = scalars(rng, 16, 30)
                record = Record(text, values)
                assert record.contended_lines() or len(record.elements()) < 4, f"{values}\n{text}"
    assert refused > len(SEEDS) / 20


@np.errstate(all="ignore")
def test_the_launch_check_fails_exactly_when_an_affine_access_does():
    outcomes = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        exact = seed % 2 == 0
        text = kernel_text(rng, rng.choice([["{} = 1"], ["{} = {}"]]), simple=exact)
        function, signature = lower(text)
        checks = launch_checks(function, signature)
        settled = "check" not in codes(check_every_access(function, signature))
        for _ in range(12):
            values = scalars(rng, -1, 5)
            elements = Record(text, values).elements()
            # Shapes at the very edge of what the kernel needs are the ones that tell.
            needed = np.max([*elements] or [(0, 0)], axis=0) + 1
            shape = tuple(max(length - (rng.random() < 0.3), 0) for length in np.resize(needed, 2))
            arguments = define(text, a=np.zeros(shape[:1]), u=np.zeros(shape), **values)[1]
            outside = any(not 0 <= at < size for each in elements for at, size in zip(each, shape, strict=False))
            try:
                on_host(checks.check, arguments)
            except IndexError:
                assert outside, f"false alarm: {values} {shape}\n{text}"
                outcomes.add("raised")
            else:
                assert not (outside and exact), f"missed: {values} {shape}\n{text}"
                assert not (outside and settled), f"not checked at all: {values} {shape}\n{text}"
                if not outside and on_host(checks.overwrites, arguments) == (True,):
                    assert len(elements) == arguments.get("a", arguments.get("u")).size, f"{values} {shape}\n{text}"
                    outcomes.add("overwrites")
    assert outcomes == {"raised", "overwrites"}
