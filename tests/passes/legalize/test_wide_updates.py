"""Updates of 64-bit integers, on a target that has the type but only 32-bit atomics."""

import numpy as np
import pytest

import tack

from .support import interpreter

WIDE_ATOMICS = tuple(f"{code}:{dtype}" for code in ("atomic", "atomic_cas") for dtype in ("i64", "u64", "f64"))


def update(keys, values, sums, differences, ands, ors, xors):
    for i in range(len(keys)):
        sums[keys[i]] += values[i]
        differences[keys[i]] -= values[i]
        ands[keys[i]] &= values[i]
        ors[keys[i]] |= values[i]
        xors[keys[i]] ^= values[i]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("step", [1, -2], ids=["in_bins", "strided"])
def test_updates_carry_between_the_words(dtype, step):
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, 20, 70), np.frombuffer(rng.bytes(8 * 70), dtype)
    got = np.frombuffer(rng.bytes(8 * 200), dtype).reshape(5, 40).copy()
    wanted = got.copy()
    with np.errstate(over="ignore"):
        update(keys, values, *wanted[:, ::step])
    with interpreter(grid=True, without=WIDE_ATOMICS):
        arrays = [tack.array(row) for row in got]
        tack.kernel(update)(keys, values, *(array[::step] for array in arrays))
    np.testing.assert_array_equal([array.numpy() for array in arrays], wanted)


def greatest(keys, out):
    for i in range(len(keys)):
        out[keys[i]] = max(out[keys[i]], i)


def tickets(keys, out):
    for i in range(len(keys)):
        keys[i] = tack.atomic_add(out, 0, 1)


@pytest.mark.parametrize("function", [greatest, tickets])
def test_what_needs_both_words_at_once_is_refused(function):
    refusal = pytest.raises(tack.UnsupportedError, match="cannot update an element of i64 atomically in this way")
    with interpreter(grid=True, without=WIDE_ATOMICS), refusal as caught:
        tack.kernel(function)(np.zeros(4, np.int32), np.zeros(4, np.int64))
    assert caught.value.capability == "wide_atomics"
