"""Gangs that are clear of every edge take a body of their own. Wherever the edges fall, the answer is Python's."""

import numpy as np
import pytest

import tack
from tack_backend_cpu.codegen import walker

rng = np.random.default_rng(0)
#: Across the width of any gang, and past what 32 bits or a span's bounds can hold.
SHIFTS = (-70, -33, -1, 0, 1, 15, 16, 64, 200, 2**31, -(2**41), 2**62)


def guarded(a, out, shift, length):
    for i in range(len(out)):
        for k in range(length):
            if i + k < shift or i + k - shift >= len(a):
                continue
            out[i] += a[i + k - shift]


def clamped(a, out, shift, length):
    for i in range(len(out)):
        for k in range(length):
            out[i] += a[min(max(i - 2 * k + shift, 0), len(a) - 1)] * a[min(abs(shift - i), len(a) - 1)]


def window(a, out, shift, length):
    for i in range(len(out)):
        for k in range(max(i + shift, 0), min(i + shift + length, len(a))):
            out[i] = max(out[i], a[k])


def wrapped(a, out, shift, length):
    for i in range(len(out)):
        row, column = divmod(i + shift, 40 * length - 120)
        if column != 7:
            out[i] = a[row % len(a)] + a[(i + shift) % len(a)]


def narrow(a, out, shift, length):
    for i in range(len(out)):
        if tack.i8(i) < length:
            out[i] = a[max(i - 1, 0)]


@pytest.mark.parametrize("function", [guarded, clamped, window, wrapped, narrow])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_each_kind_of_edge(agrees, forced_lanes, monkeypatch, function, dtype):
    found, find = [], walker.find_interior
    monkeypatch.setattr(walker, "find_interior", lambda *arguments: found.append(find(*arguments)) or found[-1])
    forced_lanes(3 if dtype is np.uint8 and function is narrow else 0)
    calls = [(*rng.integers(0, 6, (2, 300)).astype(dtype), shift, length) for shift in SHIFTS for length in (0, 2, 5)]
    agrees(function, *calls)
    assert any(found)


def test_a_triangle_runs_each_lane_to_its_own_end(agrees, forced_lanes):
    def triangle(points, out, shift):
        for i in range(len(out)):
            for j in range(i + shift, len(points)):
                out[i] = out[i] // 2 + points[j, 0] * points[j, 1] - points[i, 2]
            for j in range(2 * i - 40):
                out[i] ^= j

    forced_lanes(0)
    agrees(triangle, *((rng.integers(0, 9, (70, 3)), np.zeros(70, int), shift) for shift in (0, 1, 30, 80)))
