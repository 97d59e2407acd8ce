"""Each rule for intervals, and each identity of the simplifier, against the op table's meanings."""

import itertools
import random

import numpy as np
import pytest

from tack.analysis.intervals import Interval, exact_result
from tack.ir import OPS, Builder, Function, Op, i8, i64, meaning_of, parameter, u8
from tack.passes.simplify import simplify

ON_INTEGERS = [
    (code, operands, result)
    for code, spec in OPS.items()
    for operands, result in spec.overloads
    if operands[0] in (i8, u8) and not result.is_float
]


def evaluate(code, result, values):
    """Return what an op gives, or None where it is undefined."""
    domain = OPS[code].domain
    with np.errstate(all="ignore"):
        return None if domain and not domain(result, *values) else result(meaning_of(code, result, {})(*values))


@pytest.mark.quick
@pytest.mark.parametrize("code", sorted({code for code, _, _ in ON_INTEGERS}))
def test_an_interval_that_fits_its_type_holds_every_result(code):
    rng = random.Random(code)
    for _, operands, result in (row for row in ON_INTEGERS if row[0] == code):
        for _ in range(40):
            lows = [rng.choice([dtype.min, dtype.max - 5, max(dtype.min, rng.randint(-9, 9))]) for dtype in operands]
            intervals = [Interval(low, low + rng.randint(0, 5)) for low in lows]
            bound = exact_result(Op(code, type=result), intervals)
            if bound is None or not bound.fits(result):
                continue
            for values in itertools.product(*(range(low, high + 1) for low, high in intervals)):
                value = evaluate(code, result, [dtype(value) for dtype, value in zip(operands, values, strict=True)])
                assert value is None or bound.low <= value <= bound.high, (intervals, values)


def run(function, argument):
    values = {function.params[0]: argument}
    for op in function.body.ops[:-1]:
        operands = [values[arg] for arg in op.args]
        values[op] = op.dtype(op.constant) if op.code == "const" else evaluate(op.code, op.type, operands)
    return values[function.results[0]]


def test_simplifying_a_chain_of_ops_keeps_its_value():
    rng = random.Random(0)
    rows = [
        (code, operands, result)
        for code, spec in OPS.items()
        for operands, result in spec.overloads
        if not spec.domain and not any(dtype.is_float for dtype in (*operands, result))
    ]
    favoured = [row for row in rows if row[0] in ("cast", "add", "sub", "shr", "and", "not", "select", "lt", "mod")]
    for _ in range(1500):
        builder = Builder([parameter("x", i64)])
        values = list(builder.block.params)
        for _ in range(4):
            code, operands, result = rng.choice(
                [row for row in rng.choice([rows, favoured]) if values[-1].type in row[1]]
            )
            options = [[value for value in values[-2:] if value.type is dtype] for dtype in operands]
            args = [
                rng.choice([*known, *known, builder.const(rng.choice([0, 1, -1, 8, 255, 256]), dtype)])
                for known, dtype in zip(options, operands, strict=True)
            ]
            values.append(builder.emit(code, *args, type=result))
        builder.emit("result", values[-1])
        function = Function("chain", builder.block.freeze())
        simpler = simplify(function)
        for argument in map(i64, (0, -1, 200, -77777, 2**31 + 5, rng.getrandbits(64))):
            assert run(simpler, argument) == run(function, argument)
