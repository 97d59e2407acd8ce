"""Small elements through words, small arithmetic in 32 bits, and atomics through an integer compare-and-swap."""

import numpy as np
import pytest

import tack
from tack.conformance.operands import operand_rows
from tack.conformance.uses import Use
from tack.interpreter.memory import CheckedMemory
from tack.ir import FLOATS, OPS, boolean, f32, i8, i16, u8, u16, u64

from .support import SMALL_INTEGERS, check_use, interpreter, ops_in, stage_text, types_in

SMALL = (boolean, i8, u8, i16, u16)
STORAGES = {
    "native": {},
    "packed": {"packed": ("bool", *SMALL_INTEGERS)},
    "promoted": {"packed": ("bool",), "promoted": SMALL_INTEGERS},
}
storages = pytest.mark.parametrize("storage", STORAGES)
small_types = pytest.mark.parametrize("dtype", SMALL, ids=str)


def holds(text, dtype):
    """Tell whether a stage has an array or a parameter of a type."""
    return f"<{dtype}, 1>" in text or any(f": {dtype}" in line for line in text.split("\n") if line.startswith("func"))


@tack.kernel
def copy_but(out, x, unwanted, instead):
    for i in range(len(x)):
        out[i] = instead if x[i] == unwanted else x[i]


@storages
@small_types
@pytest.mark.parametrize("grid", [False, True], ids=["host", "grid"])
def test_views_start_anywhere_and_leave_their_neighbours(dtype, storage, grid):
    rng, (values,) = np.random.default_rng(1), operand_rows((dtype,))
    unwanted, instead = dtype(1), dtype(dtype.min)
    with interpreter(grid=grid, **STORAGES[storage]):
        for _ in range(10):
            length, (source, target) = rng.integers(0, 20), rng.integers(0, 8, 2)
            read, written = (slice(start, start + length * 2) for start in (source, target))
            steps = ((1, 1), (1, 1), (2, -1))[rng.integers(3)]
            expected, out, x = values[:64].copy(), tack.array(values[:64]), tack.array(values[64:128])
            taken = values[64:128][read][:: steps[0]][:length]
            expected[written][:: steps[1]][:length] = np.where(taken == unwanted, instead, taken)
            arguments = out[written][:: steps[1]][:length], x[read][:: steps[0]][:length], unwanted, instead
            copy_but(*arguments)
            np.testing.assert_array_equal(out.numpy(), expected)
        assert holds(stage_text(copy_but, out, x, unwanted, instead), dtype) == (storage == "native")


@small_types
def test_long_aligned_arrays(dtype):
    x = np.resize(operand_rows((dtype,))[0], 5003)
    out = np.empty_like(x)
    with interpreter(grid=True, resident_threads=64, **STORAGES["promoted"]):
        copy_but(out, x, dtype(1), dtype(0))
    np.testing.assert_array_equal(out, np.where(x == 1, 0, x))


def test_any_byte_but_zero_is_true():
    x, out = np.array([0, 1, 2, 128, 0, 255], np.uint8).view(bool), np.empty(6, bool)
    with interpreter(packed=("bool",)):
        copy_but(out, x, False, False)
    assert out.view(np.uint8).tolist() == [0, 1, 1, 1, 0, 1]


@tack.kernel
def bump_first(counts):
    return tack.atomic_add(counts, 0, counts.dtype(1))


@pytest.mark.parametrize("storing", [False, True], ids=["atomic", "store"])
def test_a_neighbour_written_meanwhile_survives(storing, monkeypatch):
    swap, interruptions = CheckedMemory.compare_and_swap, [7, 9]

    def interrupted(memory, index, expected, value, site):
        if interruptions:
            memory.store_atomic(index, memory.load_atomic(index, site) & ~0xFF00 | interruptions.pop(0) << 8, site)
        return swap(memory, index, expected, value, site)

    monkeypatch.setattr(CheckedMemory, "compare_and_swap", interrupted)
    with interpreter(grid=True, packed=("u8",)):
        data = tack.array(np.array([1, 2, 3, 4], np.uint8))
        if storing:
            copy_but(data[:1], np.array([2], np.uint8), u8(0), u8(0))
        else:
            assert bump_first(data) == 1
        assert data.numpy().tolist() == [2, 9, 3, 4]


@tack.kernel
def tally(sums, least, keys, x):
    for i in range(len(x)):
        sums[keys[i]] += x[i]
        tack.atomic_min(least, keys[i], x[i])


@pytest.mark.parametrize("grid", [False, True], ids=["host", "grid"])
@pytest.mark.parametrize("on", [False, True], ids=["off", "on"])
@pytest.mark.parametrize("dtype", [i8, u8, i16, u16, *FLOATS], ids=str)
def test_atomics_through_a_swap_of_words(dtype, on, grid):
    rng = np.random.default_rng(2)
    keys = rng.integers(0, 7, 300, np.int32)
    x = rng.integers(-99, 99, 300).astype(dtype) if dtype.is_float else operand_rows((dtype,))[0][:300]
    if dtype.is_float:
        x[:4], keys[:4] = (np.nan, np.inf, -np.inf, -0.0), range(4)
    expected = np.full((2, 9), 5, dtype)
    np.add.at(expected[0, 1:], keys, x)
    np.fmin.at(expected[1, 1:], keys, x)
    lacking = tuple(f"{code}:{dtype}" for code in ("atomic", "atomic_cas", "accumulate")) if on else ()
    with interpreter(grid=grid, without=lacking):
        results = tack.array(np.full((2, 9), 5, dtype))
        arguments = results[0, 1:], results[1, 1:], keys, x
        tally(*arguments)
        np.testing.assert_array_equal(results.numpy(), expected)
        assert (f"%least: global<{dtype}" in stage_text(tally, *arguments)) != on


@tack.kernel(workgroup=64)
def reverse_groups(out, x):
    for i in range(len(x)):
        tile = tack.shared(x.dtype, 64)
        tile[tack.thread_id()] = x[i]
        tack.barrier()
        out[i] = tile[63 - tack.thread_id()]


@pytest.mark.parametrize(("shared_bytes", "words"), [(1024, 64), (128, 32)])
def test_shared_elements_are_packed_only_to_fit(shared_bytes, words):
    x = operand_rows((i16,))[0][:128]
    out = np.empty_like(x)
    with interpreter(grid=True, shared_bytes=shared_bytes, promoted=SMALL_INTEGERS):
        reverse_groups(out, x)
        assert f"shape=({words},)" in stage_text(reverse_groups, out, x)
    np.testing.assert_array_equal(out, x.reshape(2, 64)[:, ::-1].ravel())


@storages
@small_types
def test_tables(dtype, storage):
    entries = tuple(operand_rows((dtype,))[0][:11])

    @tack.kernel
    def look_up(out, keys):
        for i in range(len(keys)):
            out[i] = entries[keys[i]]

    keys, out = np.arange(11, dtype=np.uint8)[::-1].copy(), np.empty(11, dtype)
    with interpreter(**STORAGES[storage]):
        look_up(out, keys)
        assert (f": {dtype} = table" in stage_text(look_up, out, keys)) == (storage == "native")
    np.testing.assert_array_equal(out, entries[::-1])


PROMOTED_USES = [
    Use(code, operands, result)
    for code, spec in OPS.items()
    for operands, result in spec.overloads
    if (operands[-1] in (i8, u16) and (not spec.bind_meaning or result in (boolean, u8, i16, f32, u64)))
    or (operands[0] is f32 and result in (i8, u16))
]


@pytest.mark.parametrize("use", PROMOTED_USES, ids=lambda use: f"{use.code}-{use.operands[-1]}-{use.result}")
def test_small_arithmetic_in_32_bits(use):
    assert types_in(check_use(use, interpreter(promoted=SMALL_INTEGERS))).isdisjoint(SMALL_INTEGERS)


@tack.kernel
def wrapped_total(x):
    total, greatest = x.dtype(3), x[0]
    for i in range(len(x)):
        total += x[i]
        greatest = max(greatest, x[i])
    return total, greatest, total < 0


@pytest.mark.parametrize("grid", [False, True], ids=["host", "grid"])
@pytest.mark.parametrize("dtype", [i8, u16], ids=str)
def test_small_reductions_wrap(dtype, grid):
    (x,) = operand_rows((dtype,))
    total = dtype(int(x.sum()) + 3)
    with interpreter(grid=grid, **STORAGES["promoted"]):
        assert wrapped_total(x) == (total, x.max(), total < 0)


def test_packed_stores_need_a_swap():
    x = np.ones(4, np.uint8)
    with interpreter(packed=("u8",)):
        assert "store" not in ops_in(stage_text(copy_but, x.copy(), x, u8(0), u8(0)))
    with interpreter(packed=("u8",), without=("atomic_cas",)), pytest.raises(tack.UnsupportedError, match="no atomics"):
        copy_but(x.copy(), x, u8(0), u8(0))
