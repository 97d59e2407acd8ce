"""`tack.inspect`."""

import numpy as np
import pytest

import tack


@tack.kernel
def tally(keys, bins, divisor=3):
    total = 0
    for i in range(len(keys)):
        bins[keys[i]] += 1
        total += keys[i] // divisor
    return total


def arguments():
    return np.arange(4), np.zeros(4, np.int32)


def test_every_mode_runs_and_counts_nothing(device, counted):
    keys, bins = arguments()
    shown = {mode: tack.inspect(tally, keys, bins=bins, mode=mode) for mode in ("ir", "source", "optimized", "binary")}
    assert [type(result) for result in shown.values()] == [str, str, str, bytes]
    assert "function main(" in shown["ir"]
    assert shown["source"] == tack.inspect(tally, keys, bins) != shown["ir"]
    assert not bins.any()
    assert not counted()


def test_the_report_marks_lines(device):
    rows = tack.inspect(tally, *arguments(), mode="report").splitlines()
    [update] = [row for row in rows if "bins[keys[i]] += 1" in row]
    [reduction] = [row for row in rows if "total +=" in row]
    assert update.startswith(f"test_inspect.py:{tally.py_func.__code__.co_firstlineno + 4}:")
    assert "atomic" in update
    assert "reduced" not in update
    assert "reduced" in reduction
    assert "slow 64-bit arithmetic" in reduction


def test_a_target_needs_no_device(interpreter):
    assert "workgroup=" in tack.inspect(tally, *arguments(), mode="ir", target="interpreter/grid")
    assert "workgroup=" not in tack.inspect(tally, *arguments(), mode="ir", target="interpreter")


@pytest.mark.parametrize(
    ("kernel", "options", "error", "text"),
    [
        (tally.py_func, {}, TypeError, "@tack.kernel"),
        (tally, {"mode": "assembly"}, ValueError, "'report'"),
        (tally, {"target": "interpreter/nonsense"}, ValueError, "nonsense"),
        (tally, {"target": "nonsense/one"}, RuntimeError, "not installed"),
        (tally, {"unknown": 1}, TypeError, "unknown"),
    ],
)
def test_refusals(interpreter, kernel, options, error, text):
    with pytest.raises(error, match=text):
        tack.inspect(kernel, *arguments(), **options)
