"""Devices without 64-bit types: what runs as it is, what `narrow=True` adds, and what is refused."""

import subprocess
import sys

import numpy as np
import pytest

import tack
from tack.conformance.operands import operand_rows
from tack.conformance.uses import Use
from tack.ir import OPS, SCALARS, boolean, f32, f64, i8, i32, i64, u32, u64

from .support import NARROW, WORDS_ONLY, assert_same_floats, check_use, interpreter, kernel_of, stage_text, types_in

pytestmark = pytest.mark.filterwarnings("error")

STRICT = {"grid": True, "dtypes": WORDS_ONLY}
NO_DOUBLES = {**NARROW, "dtypes": tuple(dtype.name for dtype in SCALARS if dtype is not f64)}
without_doubles = pytest.mark.parametrize("options", [NARROW, NO_DOUBLES], ids=["words", "with-i64"])
WIDE_USES = [
    Use(code, operands, result)
    for code, spec in OPS.items()
    for operands, result in spec.overloads
    if {i64, u64} & {*operands, result} and {*operands, result} <= {i64, u64, boolean, i8, i32, u32, f32}
]


def line_of(kernel, offset):
    """Return the number of a line, counted from the kernel's `def`."""
    return kernel.py_func.__code__.co_firstlineno + 1 + offset


@pytest.mark.parametrize("use", WIDE_USES, ids=lambda use: f"{use.code}-{use.operands[-1]}-{use.result}")
def test_64_bit_integers_are_exact(use):
    assert types_in(check_use(use, interpreter(**NARROW))) <= set(WORDS_ONLY)


@pytest.mark.parametrize("use", [Use("cast", (i64,), f64), Use("to_int", (f64,), u64)], ids=str)
def test_conversions_where_there_is_f64_but_no_i64(use):
    device = interpreter(**{**NARROW, "dtypes": (*WORDS_ONLY, "f64")})
    assert types_in(check_use(use, device)).isdisjoint({"i64", "u64"})


@tack.kernel
def smooth(out, x, passes):
    total = 0.0
    for i, j in tack.ndindex(*x.shape):
        value = x[i, j]
        for k in range(passes):
            value += x[(i + 1) % x.shape[0], max(j - k, 0)]
        out[i, j] = value
        total += value
        if i + j == 0:
            print(i, j, x.shape[0])
    return total


@pytest.mark.quick
@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("grid", [False, True], ids=["host", "grid"])
def test_what_is_proved_to_fit_needs_no_option(grid, debug, capsys):
    x = np.arange(70, dtype=np.float32).reshape(7, 10).T
    out, expected = np.empty_like(x), np.empty_like(x)
    tack.set_debug(debug)
    try:
        with interpreter(grid=grid, dtypes=WORDS_ONLY):
            assert smooth(out, x, 3) == smooth.py_func(expected, x, 3)
            assert types_in(stage_text(smooth, out, x, 3)) <= set(WORDS_ONLY)
    finally:
        tack.set_debug(False)
    np.testing.assert_array_equal(out, expected)
    assert capsys.readouterr().out == "0 0 10\n" * 2


@tack.kernel
def weighted_total(x, scale):
    total = 0
    for i in range(len(x)):
        total += x[i] * scale
    return total


def test_a_wide_sum_is_refused_or_exact():
    x = np.full(700, 2**31 - 1, np.int32)
    with interpreter(**STRICT), pytest.raises(tack.UnsupportedError, match="has no i64") as raised:
        weighted_total(x, -(2**20))
    assert "narrow=True" in raised.value.hint
    assert line_of(weighted_total, 1) <= raised.value.location.line <= line_of(weighted_total, 3)
    with interpreter(**NARROW):
        assert weighted_total(x, -(2**20)) == 700 * (2**31 - 1) * -(2**20)
        assert weighted_total(np.arange(700), 2**33 + 1) == 350 * 699 * (2**33 + 1)


@pytest.mark.parametrize("dtype", [i64, u64, f64], ids=str)
def test_wide_arrays_are_refused_without_the_option(dtype):
    with interpreter(**STRICT), pytest.raises(tack.UnsupportedError, match=f"has no {dtype}"):
        kernel_of("cast", 1, dtype)(np.empty(4, dtype), np.ones(4, np.int32))


@tack.kernel
def walk(out, first, stop):
    for i in range(len(out)):
        for k in range(first + i, stop):
            if k % 2:
                continue
            out[i] ^= k * (2**40 + 1, -3)[k >> 1 & 1]
            if k > first + 8:
                break


@pytest.mark.parametrize(("first", "stop"), [(2**32 - 5, 2**33 + 2), (-4, 3), (5, -(2**40))])
def test_loops_and_tables_of_wide_integers(first, stop):
    out, expected = np.zeros(5, np.int64), np.zeros(5, np.int64)
    with interpreter():
        walk(expected, first, stop)
    with interpreter(**NARROW):
        walk(out, first, stop)
    np.testing.assert_array_equal(out, expected)


@tack.kernel
def tally(sums, bits, keys, x):
    for i in range(len(x)):
        sums[keys[i]] += x[i]
        bits[keys[i]] ^= x[i]


@tack.kernel
def take_tickets(tickets, counter):
    for i in range(len(tickets)):
        tickets[i] = tack.atomic_add(counter, 0, 1)


def test_wide_updates_carry_or_are_refused():
    (x,) = operand_rows((i64,))
    keys = np.random.default_rng(3).integers(0, 5, len(x), np.int32)
    sums, bits, expected = np.zeros(5, np.int64), np.zeros(5, np.int64), np.zeros((2, 5), np.int64)
    np.add.at(expected[0], keys, x)
    np.bitwise_xor.at(expected[1], keys, x)
    with interpreter(**NARROW):
        tally(sums, bits, keys, x)
        with pytest.raises(tack.UnsupportedError, match="has no i64, so it cannot update one atomically"):
            take_tickets(keys, sums)
    np.testing.assert_array_equal([sums, bits], expected)


@pytest.mark.parametrize("options", [STRICT, NARROW], ids=["strict", "narrow"])
def test_an_array_too_large_to_address_is_refused(options):
    huge = np.broadcast_to(np.float32(1), 2**30)
    with interpreter(**options), pytest.raises(tack.UnsupportedError, match="'a' spans over 1073741823") as refusal:
        kernel_of("neg", 1)(np.empty(4, np.float32), huge)
    assert refusal.value.capability == "i64"


@tack.kernel
def choose(out, flags, x, otherwise):
    for i in range(len(x)):
        kept = otherwise
        for k in range(flags[i]):
            kept = x[i] if k == 0 else kept
        out[i] = kept


@without_doubles
def test_doubles_that_only_move_keep_every_bit(options):
    (x,) = operand_rows((f64,))
    flags, out = np.arange(len(x), dtype=np.int32) % 3, np.empty_like(x)
    with interpreter(**options):
        choose(out, flags, x, np.float64(0.1))
    assert_same_floats(out, np.where(flags, x, 0.1))


@without_doubles
def test_conversions_between_floats_are_exact(options):
    rng = np.random.default_rng(4)
    singles = np.frombuffer(rng.bytes(1200), np.float32)
    singles = np.concatenate([singles, np.arange(40, dtype=np.uint32).view(np.float32), *operand_rows((f32,))])
    with np.errstate(all="ignore"):
        ties = singles.astype(float) + np.spacing(singles).astype(float) / 2
        doubles = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), *operand_rows((f64,))])
        rounded, widened = np.empty(len(doubles), np.float32), np.empty(len(singles))
        with interpreter(**options, flush_denormals=True):
            kernel_of("cast", 1, f32)(rounded, doubles)
            kernel_of("cast", 1, f64)(widened, singles)
        assert_same_floats(rounded, doubles.astype(np.float32))
        assert_same_floats(widened, singles.astype(float))


@without_doubles
def test_arithmetic_on_doubles_is_single_and_warns(options):
    @tack.kernel
    def scale(out, x, factor):
        greatest = -np.inf
        for i in range(len(x)):
            out[i] = x[i] * factor
            greatest = max(greatest, x[i])
        return greatest

    x = np.random.default_rng(5).normal(size=300)
    out = np.empty_like(x)
    with (
        interpreter(**options),
        pytest.warns(UserWarning, match="has no f64, so this kernel computes it in f32") as seen,
    ):
        assert scale(out, x, 0.1) == np.float32(x.max())
    assert [(warning.filename, warning.lineno) for warning in seen] == [(__file__, line_of(scale, 3))]
    assert_same_floats(out, (x.astype(np.float32) * np.float32(0.1)).astype(float))


def test_a_full_target_imports_none_of_this(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, numpy, tack\n"
        "@tack.kernel\n"
        "def count(bins, x):\n"
        "    for i in range(len(x)):\n"
        "        bins[x[i]] += 1.0 / x[i]\n"
        "tack.inspect(count, numpy.zeros(2), numpy.ones(2, 'u1'), target='interpreter/grid')\n"
        "print(*sorted(name for name in sys.modules if name.startswith('tack.passes.legalize.')))\n"
    )
    loaded = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout.split()
    assert loaded == [f"tack.passes.legalize.{name}" for name in ("atomics", "inlining", "ops", "steps")]


def test_the_size_of_a_table_of_bins_is_no_reason_to_refuse():
    @tack.kernel
    def count(table, keys):
        for i in range(len(keys)):
            table[keys[i] & 1, keys[i] >> 1] += 1

    keys, table = np.random.default_rng(7).integers(0, 8, 900, np.int32), np.zeros((2, 4), np.int32)
    with interpreter(**STRICT):
        count(table, keys)
    np.testing.assert_array_equal(table.T.ravel(), np.bincount(keys))
