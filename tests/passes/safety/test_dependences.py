"""Provable dependences between iterations are refused, and nothing else is."""

import numpy as np
import pytest

import tack
from tack.passes.dependences import refuse_dependences

from .support import define, lines, lower, run

REFUSED = [
    "for i in range(1, len(a)): a[i] = a[i - 1] + 1",
    "for i in range(1, n): a[i] += a[i - 1]",
    "for i in range(m, n): a[i] = a[i + 1]",
    "for i in range(n): a[i + 2] = a[i]",
    "for i in range(n - 2, -1, -1): a[i] = a[i + 1]",
    "for i in range(16, len(a)): a[i] = a[i - 16] + 1",
    "for i in range(1000): a[i] = a[i + 100]",
    "for i in range(2): a[i] = a[1 - i]",
    "for i in range(n): a[s + i] = a[s + i - 1]",
    "for i in range(n): if i > 0: a[i] = a[i - 1]",
    "for i in range(n): if i == 0: continue; < a[i] = a[i - 1]",
    "for i in range(n): a[i] = a[max(i - 1, 0)] + 1",
    "for i in range(n): a[i] = a[(i + 1) % n]",
    "for i in range(1, n): a[i] = max(a[i], a[i - 1])",
    "for i in range(n): a[i] = a[i] / a[0]",
    "for i in range(n): a[i] = a[n - 1 - i]",
    "for i in range(n): a[i], a[n - 1 - i] = a[n - 1 - i], a[i]",
    "for i, j in tack.ndindex(n, n): u[i, j] = u[j, i]",
    "for i, j in tack.ndindex((1, h - 1), (1, w - 1)): u[i, j] = u[i - 1, j] + u[i, j + 1]",
    "for i in range(1, h): for j in range(w): a[i * w + j] = a[(i - 1) * w + j]",
    "for i, j, k in tack.ndindex(n, h, (1, w)): cube[i, j, k] = cube[i, j, k - 1]",
    "for i in range(1, n): for j in range(i): a[i] -= u[i, j] * a[j]",
    "for t in range(s): for i in range(1, n - 1): b[i] = a[i - 1] + a[i + 1]; < for i in range(n): a[i] = b[i]",
    "for t in range(s): for i in range(n): a[i] = 0.5 * a[i] + 1",
    "for t in range(s): for i in range(n): y[i] -= x[i]; x[i] += y[i]",
    "for t in range(s): for i in tack.parallel(1, n): u[t, i] = u[t, i - 1]",
    "for i in range(n): a[0] = x[i]; y[i] = a[0]",
    "for i in range(n): a[0] += x[i]; y[i] = a[0]",
    "for i in range(n): a[0] += x[i]; a[0] *= 2",
    "for i in range(n): a[i] = x[i]; a[i + 1] += 1",
    "for i in range(n): a[i] = 1; a[i + 1] = 2",
    "for i in range(n): a[i] = x[i]; a[i + 1] = y[i]",
    "for i in range(n): bins[0] %= keys[i]",
    "if s > 0: for i in range(1, n): a[i] = a[i - 1]",
]
ACCEPTED = [
    "for i in range(n): a[i] = a[i] * 2 + 1",
    "for i in range(n): a[i] = a[i + n]",
    "for i in range(m): a[i] = a[i + n]",
    "for i in range(n, m): a[i] = a[i - n]",
    "for i in range(len(b)): a[i] = a[i + 512]",
    "for i in range(len(b)): a[i] = a[len(a) - 1 - i]",
    "for i in range(100): a[i] = a[i + 100]",
    "for i in range(1, n): u[i, 0] = u[i - 1, 1]",
    "for i in range(1, n, 2): a[i] = a[i - 1] + a[i + 1]",
    "for i in range(1, n, s): a[i] = a[i - 1]",
    "for i in range(n): if i % 2: a[i] = a[i - 1]",
    "for i in range(n): if i % s == 0: a[i] = a[i + 1]",
    "for i in range(n): if keys[i]: a[i] = a[i - 1]",
    "for i, j in tack.ndindex(h, w): if (i + j) % 2 == s: u[i, j] = u[i - 1, j] + u[i, j + 1]",
    "for i in range(n): for j in range(i): u[i, j], u[j, i] = u[j, i], u[i, j]",
    "for i, j in tack.ndindex(n, n): if i < j: u[i, j], u[j, i] = u[j, i], u[i, j]",
    "for i in range(n // 2): a[i], a[n - 1 - i] = a[n - 1 - i], a[i]",
    "for i in range(n): j = i ^ s; if j > i: a[i], a[j] = a[j], a[i]",
    "for i in range(n): for k in range(m): a[3 * i + k] = a[3 * i + k] * 2 + 1",
    "for i, k in tack.ndindex(n, u.shape[1]): a[3 * i + k] = a[3 * i + k] * 2 + 1",
    "for i in range(n): a[i * s] = a[i * s + 1]",
    "for i in range(n): a[i] = a[0]",
    "for i in range(n): a[keys[i]] = a[keys[i]] * 2 + 1",
    "for i in range(n): a[0] = x[i]",
    "for i in range(n): a[0] += x[i]; a[0] -= y[i]",
    "for i in range(n): a[i] += 1; a[i + 1] += 1",
    "for i in range(n): if x[i] > a[0]: a[0] = x[i]",
    "for i in range(n): a[i] = i * 0.5; a[i + 1] = (i + 1) * 0.5",
    "for i, j in tack.ndindex(n, n): u[i, j] = u[j, i] = x[i] * x[j]",
    "for t in range(s): for i in tack.parallel(1, n): u[t + 1, i] = u[t, i - 1]",
    "for t in range(s): for i in tack.parallel(1, n): u[1 - t % 2, i] = u[t % 2, i - 1]",
    "p, q = 0, 1; for t in range(s): for i in tack.parallel(1, n): u[p, i] = u[q, i - 1]; < p, q = q, p",
    "for k in range(n): for i, j in tack.parallel(tack.ndindex(n, n)): u[i, j] = min(u[i, j], u[i, k] + u[k, j])",
    "for i in range(0, 4, 2): for j in range(i, min(i + 2, n)): u[m, j // 2 + 1] = u[1, j // 2]",
    "if n <= 3: for i in range(n): a[i] = a[i + 3]",
    "for i in tack.serial(1, n): a[i] = a[i - 1] + 1",
    "for i in range(1): a[i] = a[i + 1] + a[0]",
]


@pytest.mark.parametrize("text", REFUSED)
def test_a_provable_dependence_is_refused(text):
    function, _ = lower(lines(text))
    with pytest.raises(tack.CompileError, match="depend on each other"):
        refuse_dependences(function)


@pytest.mark.parametrize("text", ACCEPTED)
def test_a_kernel_that_can_be_correct_is_accepted(text):
    function, _ = lower(lines(text))
    assert refuse_dependences(function) is None


@pytest.mark.quick
def test_the_error_names_both_accesses_and_the_way_out():
    with pytest.raises(tack.CompileError) as raised:
        run(lines("for i in range(1, len(a)): before = a[i - 1]; a[i] = before + 1"))
    error = raised.value
    assert "'a[i - 1]' (line 3) reads an element that 'a[i]' (line 4) writes" in error.message
    assert error.location.line == 3
    assert "tack.serial" in error.hint
    assert "tack.parallel" in error.hint


def test_one_view_passed_twice_is_one_array():
    function, _ = define(lines("for i in range(1, len(a)): b[i] = a[i - 1]"))
    kernel, array, other = tack.kernel(function), np.arange(4.0), np.zeros(4)
    with tack.device("interpreter"):
        kernel(array, other)
        with pytest.raises(tack.CompileError, match="depend on each other"):
            kernel(array, array)
    assert other.tolist() == [0, 0, 1, 2]
