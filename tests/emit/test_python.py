"""The Python source of host functions."""

import itertools
import math
import subprocess
import sys
import warnings
from contextlib import ExitStack

import numpy as np
import pytest

from tack.emit.python.host import host_source
from tack.emit.python.loading import load_host
from tack.ir import (
    OPS,
    ArrayType,
    Builder,
    Function,
    Module,
    boolean,
    f32,
    f64,
    i32,
    i64,
    meaning_of,
    parameter,
    verify,
)
from tack.ir.program import Program
from tack.plugin.device import Buffer

EMPTY = Function("empty", Builder().block.freeze())


def function(types, body):
    params = [parameter(f"p{number}", type) for number, type in enumerate(types)]
    builder = Builder(params)
    results = body(builder, *params)
    if results:
        builder.emit("result", *results)
    made = Function("f", builder.block.freeze())
    verify(made)
    return made


def program(main=EMPTY, check=EMPTY, overwrites=EMPTY):
    return Program(Module("kernel", (), main, check), check, overwrites, {}, ())


def host_main(types, body, **bindings):
    return load_host(host_source(program(function(types, body))), **bindings).main


def edge_values(dtype):
    if dtype.is_float:
        return [dtype(value) for value in (0.0, -0.0, 1.5, -2.5, 3e38, math.inf, math.nan)]
    values = (0, 1, 7, -1, -7, dtype.min, dtype.max, 2**60 + 2**36 + 1)
    return list({dtype(value) for value in values})


@pytest.mark.parametrize("code", [code for code, spec in OPS.items() if spec.overloads])
def test_each_scalar_op_has_its_meaning_in_the_table(code):
    spec = OPS[code]
    for types, result in spec.overloads:
        main = host_main(types, lambda builder, *params, result=result: [builder.emit(code, *params, type=result)])
        for operands in itertools.product(*map(edge_values, types)):
            if spec.domain and not spec.domain(result, *operands):
                continue
            with np.errstate(all="ignore"):
                want = result(meaning_of(code, result, {})(*operands)).item()
            with warnings.catch_warnings(action="error"):
                (got,) = main(*(operand.item() for operand in operands))
            assert repr(got) == repr(want), (types, operands)


def test_constants_and_tables_keep_their_values():
    values = [(-3, i32), (True, boolean), (0.1, f32), (0.1, f64), (-0.0, f64), (-math.inf, f32), (-math.nan, f64)]

    def body(builder, index):
        entry = builder.emit("table", index, type=f64, values=(0.5, -math.inf, math.nan))
        return [entry, *(builder.const(*value) for value in values)]

    entry, *constants = host_main([i32], body)(1)
    assert entry == -math.inf
    assert [repr(value) for value in constants] == [repr(dtype(value).item()) for value, dtype in values]
    assert math.copysign(1, constants[-1]) == -1


@pytest.mark.quick
def test_main_launches_with_scratch_and_fetches():
    calls = []

    def body(builder, array, count, scale):
        builder.emit("scratch", type=ArrayType(i32), size=2)
        partials = builder.emit("scratch", type=ArrayType(f32), size=8)
        one = builder.const(1, i64)
        with builder.counted(count) as step:
            builder.emit("launch_grid", count, one, one, array, step, scale, partials, entry="second stage")
        return [builder.binary("mul", builder.emit("fetch", partials, builder.const(3, i32)), 2.0)]

    main = host_main(
        [ArrayType(f32), i64, f32],
        body,
        launchers={"second stage": lambda *arguments: calls.append(arguments)},
        scratch=lambda slot, size: Buffer(1000 * slot + size, size),
        fetch=lambda buffer, offset, dtype: dtype(buffer.address + offset),
    )
    assert repr(main("pointer", 2, 0.1)) == "(2088.0,)"
    assert calls == [(2, 1, 1, "pointer", step, 0.1, 1032) for step in range(2)]


def test_exact_arithmetic_is_plain_python():
    def body(builder, count):
        return [
            builder.emit("cast", builder.emit("add", count, builder.const(255, i64), exact=True), type=i32, exact=True)
        ]

    source = host_source(program(function([i64], body)))
    assert "= v0 + 255\n" in source
    assert "errstate" not in source and "&" not in source


def test_a_check_raises_its_exception():
    def body(builder, index, scale):
        inside = builder.binary("lt", index, 4)
        builder.emit("check", inside, index, scale, error="IndexError", text="'a\\' {{b}}\n{} by {}")

    check = load_host(host_source(program(check=function([i64, f32], body)), with_main=False)).check
    check(3, 0.5)
    with pytest.raises(IndexError) as caught:
        check(4, 0.5)
    assert str(caught.value) == "'a\\' {b}\n4 by 0.5"


def test_what_is_not_needed_is_not_written():
    host = load_host(host_source(program(), with_main=False))
    assert (host.main, host.check, host.overwrites()) == (None, None, ())


def test_loops_nest_deeper_than_python_allows():
    def body(builder, count):
        total = builder.emit("var", builder.const(0, i64))
        with ExitStack() as nest:
            for depth in range(45):
                index = nest.enter_context(builder.counted(count if depth % 20 == 0 else builder.const(1, i64)))
                builder.emit("set", total, builder.binary("add", builder.emit("get", total), index))
        return [builder.emit("get", total)]

    assert host_main([i64], body)(3) == (3 + 9 + 27,)


@pytest.mark.parametrize(("jump", "expected"), [("break", 3 * 101 + 1), ("continue", 10 * 101 - 100)])
def test_jumps_leave_branches_deeper_than_python_allows(jump, expected):
    def body(builder, count):
        total = builder.emit("var", builder.const(0, i64))

        def add(amount):
            builder.emit("set", total, builder.binary("add", builder.emit("get", total), amount))

        with builder.counted(count) as index:
            with ExitStack() as nest:
                for _ in range(130):
                    nest.enter_context(builder.when(builder.binary("lt", index, 50)))
                add(1)
                with builder.when(builder.binary("eq", index, 3)):
                    builder.emit(jump)
            add(100)
        return [builder.emit("get", total)]

    assert host_main([i64], body)(10) == (expected,)


def test_loading_imports_no_writer():
    script = "import sys, tack.emit.python.loading; print(*(name for name in sys.modules if 'tack.emit.' in name))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "tack.emit.python.loading" in loaded
    assert not {"tack.emit.python.writer", "tack.emit.python.scalars"} & set(loaded)
