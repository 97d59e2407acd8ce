"""The optimizations apply where they should, as the IR shows."""

import collections
import re

import numpy as np
import pytest

import tack

VECTOR, MATRIX = np.zeros(64, np.float32), np.zeros((8, 8), np.float32)


def stages(function, *arguments, **options):
    """Return the text of each stage. Arrays are copied to the device, which aligns them."""
    with tack.device("interpreter", grid=True, **options):
        arguments = [tack.array(value) if isinstance(value, np.ndarray) else value for value in arguments]
        return tack.inspect(tack.kernel(function), *arguments, mode="ir").split("\n\n")[:-2]


def codes(text):
    return re.findall(r"^ +(?:%\S+: .*? = )?(\w+)", text, re.MULTILINE)


def tally(text):
    return collections.Counter(codes(text))


def double(x, out):
    for i in range(len(x)):
        out[i] = 2 * x[i]


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


@pytest.mark.quick
def test_a_map_is_wide_and_32_bit_with_no_loop():
    (stage,) = stages(double, VECTOR, VECTOR)
    assert {"load_wide", "store_wide"} <= set(codes(stage))
    assert not {"loop", "for"} & set(codes(stage))
    assert ": i64 =" not in stage


def test_an_unaligned_map_still_loads_ahead_of_its_stores():
    unaligned = tack.array(VECTOR, device=tack.device("interpreter", grid=True))[1:]
    (stage,) = stages(double, unaligned, VECTOR)
    accesses = [code for code in codes(stage) if code.startswith(("load", "store"))]
    assert accesses == ["load"] * 8 + ["store"] * 8 + ["load", "store"]


def test_a_stencil_shares_rows_and_does_not_divide():
    def blur(u, out):
        for i, j in tack.ndindex((1, u.shape[0] - 1), u.shape[1]):
            out[i, j] = u[i - 1, j] + u[i, j] + u[i + 1, j]

    (stage,) = stages(blur, MATRIX, MATRIX)
    found = tally(stage)
    # A tile of eight rows, and one row that is left over.
    assert (found["load"], found["store"]) == (10 + 3, 8 + 1)
    assert not {"quot", "rem", "floordiv", "mod", "loop"} & set(found)


def test_a_loop_over_whole_arrays_has_a_wide_form():
    def copy(a, out):
        for i, j in tack.ndindex(a.shape[0], a.shape[1]):
            out[i, j] = a[i, j]

    assert ["load_wide" in codes(stage) for stage in stages(copy, MATRIX, MATRIX)] == [False, True]


def test_iterations_share_the_loads_of_an_inner_loop():
    def distances(a, b, out):
        for i, j in tack.ndindex(a.shape[1], b.shape[1]):
            s = 0.0
            for k in range(a.shape[0]):
                s += abs(a[k, i] - b[k, j])
            out[i, j] = s

    alone, *in_patches = stages(distances, MATRIX, MATRIX, MATRIX)
    assert (tally(alone)["load"], tally(alone)["abs"]) == (8 + 4 + 2, 8 * 4 + 1)
    # A thread's iterations stand once for whole tiles, and once for the last.
    assert [tally(stage)["abs"] for stage in in_patches] == [2 * 8 * 4, 2 * 8 * 8]


def test_a_heavy_body_is_not_copied():
    def heavy(x, out):
        for i in range(len(x)):
            v = x[i]
            for _ in range(16):
                v = tack.sin(v) + tack.exp(v)
            out[i] = v

    assert tally(*stages(heavy, VECTOR, VECTOR))["store"] == 1


def test_a_reduction_shuffles_where_it_can_and_has_no_atomics():
    for without, shuffles in [((), 5), (("shuffle_xor",), 0)]:
        found = [tally(stage) for stage in stages(total, VECTOR, without=without)]
        assert [(stage["shuffle_xor"], stage["atomic"]) for stage in found] == [(shuffles, 0)] * 2


@pytest.mark.parametrize("shared_bytes", [64, 256, 4096])
def test_shared_memory_stays_within_the_limit(shared_bytes):
    def gather(x, keys, bins, others):
        s, count = 0.0, 0
        for i in range(len(x)):
            s += x[i]
            count += keys[i]
            bins[keys[i]] += x[i]
            others[keys[i]] += 1
        return s, count

    arguments = VECTOR, VECTOR.astype(np.int32), VECTOR, VECTOR.astype(np.int64)
    for stage in stages(gather, *arguments, without=("shuffle_xor",), shared_bytes=shared_bytes):
        arrays = re.findall(r"shared<\D(\d+), 1> = allocate shape=\((\d+),\)", stage)
        assert 0 < sum(int(bits) // 8 * int(length) for bits, length in arrays) <= shared_bytes


def test_an_inner_loop_moves_its_row_in_wide_accesses():
    def running_sums(a):
        for i in range(a.shape[0]):
            s = 0.0
            for j in range(a.shape[1]):
                s += a[i, j]
                a[i, j] = s

    found = tally(stages(running_sums, MATRIX)[0])
    assert [found[code] for code in ("load_wide", "store_wide", "load", "store")] == [1, 1, 1, 1]


def test_threads_that_each_walk_a_row_get_small_groups_and_deep_unrolling():
    def row_sums(a, out):
        for i in range(a.shape[0]):
            s = 0.0
            for j in range(a.shape[1]):
                s += a[i, j]
            out[i] = s

    def column_sums(a, out):
        for j in range(a.shape[1]):
            s = 0.0
            for i in range(a.shape[0]):
                s += a[i, j]
            out[j] = s

    rows, columns = (stages(function, MATRIX, VECTOR)[0] for function in (row_sums, column_sums))
    assert "workgroup=(32, 1, 1)" in rows and "unroll=16" in rows and "workgroup=(128, 1, 1)" in columns


def test_repeated_squaring_is_not_multiplied_out():
    def square(out):
        for i in range(len(out)):
            v = i
            for _ in range(48):
                v *= v
            out[i] = v

    assert tally(*stages(square, np.zeros(8, np.int64)))["mul"] >= 48
