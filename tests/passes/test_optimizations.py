"""What each optimization leaves of small kernels. Their answers are the conformance suite's business."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import tack
from tack.frontend.definition import Definition
from tack.frontend.kernel import lower_kernel
from tack.interpreter import make_target
from tack.ir import as_dtype, f32, f64, i32, i64, u32
from tack.ir.signature import ArrayArgument, ScalarArgument, Signature
from tack.passes.pipeline import compile_program

pytestmark = pytest.mark.quick

FLOATS, INTS, BYTES = (ArrayArgument(as_dtype(name), 1) for name in ("f32", "i32", "u8"))
SMALL_INT, ANY_INT, FLOAT = ScalarArgument(i64, True, True), ScalarArgument(i64, True), ScalarArgument(f64, True)


def compiled(function, *arguments, **options):
    """Compile for a device that runs parallel loops itself and checks nothing."""
    target = make_target(**options)
    target = replace(target, always_checks_bounds=False, narrow_offsets=True)
    signature = Signature(arguments)
    return compile_program(lower_kernel(Definition(function), signature).function, signature, target, True).module


def loop_of(module):
    (loop,) = (op for stage in module.stages for op in stage.walk() if op.code == "parallel")
    return loop.regions[0]


def codes(subject):
    return Counter(op.code for op in subject.walk())


def integer_types(region):
    return {
        op.dtype for op in (*region.params, *region.walk()) if op.type and op.dtype.is_integer and op.code != "load"
    }


def test_a_counter_that_a_condition_bounds_takes_32_bits():
    def steps(x, limit):
        for i in range(len(x)):
            n = 0
            while n < limit and x[i] > n:
                n += 1
            x[i] = n

    assert integer_types(loop_of(compiled(steps, FLOATS, SMALL_INT))) == {i32}
    assert i64 in integer_types(loop_of(compiled(steps, FLOATS, ANY_INT)))


def test_a_sum_keeps_64_bits_unless_only_its_low_half_is_stored():
    def window_sums(x, out, width):
        for i in range(len(out)):
            total = 0
            for k in range(width):
                total += x[i + k]
            out[i] = total

    assert integer_types(loop_of(compiled(window_sums, INTS, INTS, SMALL_INT))) == {i32}
    assert i64 in integer_types(loop_of(compiled(window_sums, INTS, FLOATS, SMALL_INT)))


def test_fixed_point_blending_of_bytes_takes_32_bits():
    def blend(a, b, weight):
        for i in range(len(a)):
            a[i] = (int(a[i]) * weight + int(b[i]) * (256 - weight)) >> 8

    assert {dtype.bits for dtype in integer_types(loop_of(compiled(blend, BYTES, BYTES, SMALL_INT)))} == {8, 32}


def test_a_large_array_keeps_64_bit_offsets():
    def clear(x):
        for i in range(len(x)):
            x[i] = 0

    assert loop_of(compiled(clear, ArrayArgument(f32, 1, small=False))).params[0].type is i64


def test_periodic_neighbours_take_no_division():
    def smooth(x, out):
        n = len(x)
        for i in range(n):
            out[i] = x[(i - 1) % n] + x[i % n] + x[(i + 1) % n]

    assert not codes(loop_of(compiled(smooth, FLOATS, FLOATS))).keys() & {"mod", "rem", "quot"}


def test_periodic_neighbours_in_part_of_a_range_take_no_division():
    def smooth(x, out):
        n = len(x)
        for i in range(len(out) // 2, n):
            out[i] = x[(i - 1) % n] + x[(i + 1) % n]

    assert not codes(loop_of(compiled(smooth, FLOATS, FLOATS))).keys() & {"mod", "rem", "quot"}


def test_an_index_from_a_float_is_converted_in_32_bits():
    def look_up(x, table, out):
        for i in range(len(x)):
            out[i] = table[min(max(int(x[i]), 0), 3)]

    x, table = np.float32([-np.inf, -3e10, -1.5, np.nan, 1.9, 2, 2**32, 3e19]), np.arange(4, dtype=np.float32)
    out = np.empty_like(x)
    loop = loop_of(compiled(look_up, FLOATS, FLOATS, FLOATS))
    assert [op.dtype.name for op in loop.walk() if op.code == "to_int"] == ["i32"]
    tack.kernel(look_up)(x, table, out)
    assert out.tolist() == [0, 0, 0, 0, 1, 2, 3, 3]


def test_a_division_that_meets_no_edge_case_is_the_plain_one():
    def rows(out, width):
        for i in range(len(out)):
            out[i] = i // 7 + i // width

    found = codes(loop_of(compiled(rows, INTS, SMALL_INT)))
    assert (found["quot"], found["floordiv"]) == (1, 1)


def test_a_load_is_repeated_only_after_a_store_that_may_change_it():
    def twice(x, y, keys):
        for i in range(len(x)):
            y[i] = x[i] * x[i]
            y[keys[i]] = x[i]
            x[i] = y[i]

    assert codes(loop_of(compiled(twice, FLOATS, FLOATS, INTS)))["load"] == 3


WEIGHTS = (0.25, 0.5, 0.125)


def test_unrolling_turns_tables_and_local_arrays_into_plain_values():
    def weigh(x):
        for i in range(len(x)):
            terms = tack.local_array(tack.f32, 3)
            for k in range(3):
                terms[k] = WEIGHTS[k] * x[i]
            x[i] = terms.sum()

    assert codes(loop_of(compiled(weigh, FLOATS))).keys() == {"load", "mul", "add", "store"}


def test_vectors_leave_what_the_scalar_code_does():
    def by_vectors(x, y):
        for i in range(len(x)):
            v = tack.vec2(x[i], y[i])
            x[i] = (v / v.norm()).x

    def by_scalars(x, y):
        for i in range(len(x)):
            x[i] = x[i] / math.sqrt(x[i] * x[i] + y[i] * y[i])

    assert codes(loop_of(compiled(by_vectors, FLOATS, FLOATS))) == codes(loop_of(compiled(by_scalars, FLOATS, FLOATS)))


def test_a_costly_invariant_leaves_the_loop():
    def turn(x, angle):
        for i in range(len(x)):
            x[i] = math.sin(2 * angle) * math.cos(x[i])

    module = compiled(turn, FLOATS, FLOAT)
    assert (codes(loop_of(module))["sin"], codes(module.stages[0])["sin"], codes(loop_of(module))["cos"]) == (0, 1, 1)


def test_a_reduction_reaches_the_next_loop_without_the_host_waiting():
    def normalize(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
        for i in range(len(x)):
            x[i] /= total

    found = codes(compiled(normalize, FLOATS).main)
    assert (found["launch"], found["fetch"]) == (2, 0)


def test_the_host_waits_once_for_each_test_of_convergence():
    def halve(x, tolerance):
        while True:
            largest = 0.0
            for i in tack.parallel(len(x)):
                x[i] *= 0.5
                largest = max(largest, x[i])
            if largest < tolerance:
                break

    (loop,) = (op for op in compiled(halve, FLOATS, FLOAT).main.walk() if op.code == "loop")
    assert (codes(loop.regions[0])["launch"], codes(loop.regions[0])["fetch"]) == (1, 1)


def test_a_load_before_a_loop_shares_its_stage_unless_the_loop_writes_that_array():
    def scale(x, factors):
        factor = factors[0]
        for i in range(len(x)):
            x[i] *= factor

    assert len(compiled(scale, FLOATS, FLOATS).stages) == 1
    assert len(compiled(scale, FLOATS, ArrayArgument(f32, 1, same_as=0)).stages) == 2


def test_only_what_outlives_a_barrier_is_spilled():
    def rotate(x):
        for i in range(len(x)):
            tile, mine = tack.shared(tack.f32, 256), x[i]
            tile[tack.thread_id()] = mine * mine
            tack.barrier()
            x[i] = mine + tile[(tack.thread_id() + 1) % tack.group_size()]

    body = loop_of(compiled(rotate, FLOATS))
    assert [op.code for op in body.ops if op.code in ("threads", "barrier")] == ["threads", "barrier", "threads"]
    assert [op.dtype for op in body.ops if op.attrs.get("spill")] == [f32]


def test_the_legalizer_expands_only_what_a_target_lacks():
    def count(x):
        for i in range(len(x)):
            x[i] = tack.popcount(x[i]) + tack.clz(x[i])

    found = codes(loop_of(compiled(count, ArrayArgument(u32, 1), without=("popcount",))))
    assert (found["popcount"], found["clz"]) == (0, 1)


def test_a_type_that_a_target_lacks_is_refused_at_its_line():
    def widen(x):
        for i in range(len(x)):
            x[i] = tack.f64(x[i]) / 3

    with pytest.raises(tack.UnsupportedError, match=r"has no f64(.|\n)*tack\.f64\(x\[i\]\)"):
        compiled(widen, FLOATS, dtypes=("bool", "i32", "i64", "f32"))


def test_an_update_is_seen_through_a_barrier_in_its_right_side():
    def add_sums(x, keys, out):
        for i in range(len(x)):
            out[keys[i]] = out[keys[i]] + tack.block_sum(x[i])

    assert codes(loop_of(compiled(add_sums, INTS, INTS, INTS)))["atomic"] == 1
