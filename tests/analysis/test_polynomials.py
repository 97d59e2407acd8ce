"""Polynomials and the proofs about them, against evaluation at every point of a small box."""

import itertools
import math
import random

import pytest

from tack.analysis.inequalities import Facts
from tack.analysis.polynomials import Polynomial
from tack.analysis.symbols import Symbols

LIMITS = (-2, 3), (0, 4), (1, 3)
SYMBOLS = Symbols()
NAMES = [SYMBOLS.fresh(0, limits).last_symbol for limits in LIMITS]
POINTS = [dict(zip(NAMES, point, strict=True)) for point in itertools.product(*(range(a, b + 1) for a, b in LIMITS))]


def random_polynomial(rng):
    monomials = [tuple(sorted(rng.choices(NAMES, k=rng.choice([0, 1, 1, 1, 2])))) for _ in range(rng.randint(1, 3))]
    return Polynomial((monomial, rng.choice([1, -1, 1, -1, 2, -3])) for monomial in monomials)


def at(polynomial, point):
    return sum(factor * math.prod(point[symbol] for symbol in monomial) for monomial, factor in polynomial)


@pytest.mark.quick
def test_arithmetic_agrees_with_evaluation():
    rng = random.Random(0)
    for _ in range(300):
        p, q, point = random_polynomial(rng), random_polynomial(rng), rng.choice(POINTS)
        assert at(p * q - p + 2, point) == at(p, point) * at(q, point) - at(p, point) + 2
        assert at(p.substitute(NAMES[0], q), point) == at(p, point | {NAMES[0]: at(q, point)})
        low, high = p.interval(SYMBOLS.limits)
        assert low <= at(p, point) <= high
        if q:
            quotient, remainder = p.divide(q)
            assert quotient * q + remainder == p
            assert (p * q).divide(q) == (p, Polynomial())


def test_whatever_is_proved_holds_wherever_the_facts_do():
    rng = random.Random(1)
    needed_the_facts = 0
    for _ in range(1500):
        assumed = [random_polynomial(rng) for _ in range(2)]
        goal = rng.choice([random_polynomial(rng), assumed[0] + random_polynomial(rng)])
        facts = Facts(SYMBOLS, assumed)
        claims = facts.prove(goal), facts.prove_nonzero(goal), goal.has_no_integer_root()
        if any(claims):
            values = {at(goal, point) for point in POINTS if all(at(fact, point) >= 0 for fact in assumed)}
            truths = min(values, default=0) >= 0, 0 not in values, 0 not in values
            assert all(truth for claim, truth in zip(claims, truths, strict=True) if claim), (goal, assumed)
            needed_the_facts += claims[0] and not Facts(SYMBOLS).prove(goal)
    assert needed_the_facts > 100
