"""`a[k] += v` is plain where that is provably safe, and otherwise takes the cheapest exact protection."""

import numpy as np
import pytest

from .support import assert_as_python, codes, lines, protected, protections

PLAIN = [
    "for i in range(n): a[i] += x[i]",
    "for i in range(n - 1, -1, -1): a[i] += 1",
    "for i in range(m, n, s): a[i] += 1",
    "for i in range(n): a[i + keys[0]] += 1",
    "for i in range(len(a)): a[tack.i32(i)] += 1",
    "for i, j, k in tack.ndindex(n, m, w): cube[i + 1, j, k] += 1",
    "for i in range(m): for j in range(n): a[i * n + j] += 1",
    "for i in range(n): for j in range(m): a[j * n + i] += 1",
    "for i in range(n): a[keys[i] * n + i] += 1",
    "for i in range(n): u[keys[i], i] += 1",
    "for i, j in tack.ndindex(h, w): a[(i + 1) * (w + 2) + j + 1] += 1",
    "for i, j, k in tack.ndindex(n, h, w): a[(i * h + j) * w + k] += 1",
    "for i, j in tack.ndindex(h, w): a[i * w + w - 1 - j] += 1",
    "for i in range(n): for k in range(3): a[3 * i + k] += 1",
    "for i in range(n): a[3 * i] += 1; a[3 * i + 1] += 1; a[3 * i + 2] += a[3 * i]",
    "for i in range(n): for j in range(m): if j < 4: a[4 * i + j] += 1",
    "for i in range(n): a[i] += 1; a[i + n] += 1",
    "for i in range(n): " + "; ".join(f"a[{plane} * n + i] += 1" for plane in range(100)),
    "for i, j in tack.ndindex(h, w): " + "; ".join(f"a[({plane} * h + i) * w + j] += 1" for plane in range(27)),
    "for i in range(n): u[i, 0] += u[i - 1, 1]",
    "for i in range(h * w): u[i // w, i % w] += 1",
    "for i in range(u.size): u[i // u.shape[1], i % u.shape[1]] += 1",
    "for i in range(h * w): row = i // w; u[row, i - row * w] += 1",
    "for i in range(n): a[(i + 1) % n] += 1",
    "for i in range(0, n, s): for j in range(i, min(i + s, n)): a[j] += 1",
    "for i in range(n): if i == 0: a[0] += 1",
    "for i in range(n): for j in range(i): u[i, j] += u[j, i]",
    "for i in range(1, n, 2): a[i] += a[i - 1] + a[i + 1]",
    "for i, j in tack.ndindex(h, w): if (i + j) % 2 == s: u[i, j] += u[i - 1, j] + u[i, j + 1]",
    "for i, j in tack.ndindex(h, w): if (i + j) & 1 == 0: u[i, j] += u[i - 1, j] + u[i, j + 1]",
    "for i in range(h): for j in range((i + s) % 2, w, 2): u[i, j] += u[i - 1, j] + u[i, j + 1]",
    "for k in range(n): for i in tack.parallel(k + 1, n): for j in range(n): u[i, j] -= u[k, j]",
    "for i in range(len(u)): for j in range(u.shape[1]): u[i, j] += u.flat[i * u.shape[1]]",
    "for i in tack.serial(n): bins[keys[i]] += 1",
]
CONTENDED = [
    "for i in range(n): a[0] += x[i]",
    "for i in range(n): a[i * s] += 1",
    "for i in range(n): a[i // 2] += 1",
    "for i in range(n): a[i % m] += 1",
    "for i in range(n): a[tack.u8(i)] += 1",
    "for i in range(n): a[i * 2**62] += 1",
    "for i in range(n): a[i] += 1; a[i + 1] += 1",
    "for i in range(n): a[i] += 1; a[keys[i]] += 1",
    "for i in range(n): a[i] += 1; a[i + m] += 1",
    "for i in range(n): a[i + keys[i]] += 1",
    "for i in range(n): keys[i] = i; a[i + keys[0]] += 1",
    "for i, j in tack.ndindex(h, w): a[i] += u[i, j]",
    "for i, j in tack.ndindex(h, w): a[i + j] += 1",
    "for i in range(m): for j in range(n + 1): a[i * n + j] += 1",
    "for i in range(n): for k in range(4): a[3 * i + k] += 1",
    "for i in range(n): u[i // w, i % w] += 1",
    "for i in range(n): for j in range(i): a[i] += 1; a[j] -= 1",
    "for i in range(n): k = i; if x[i] > 0: k = 0; < a[k] += 1",
    "for i in range(n): k = i; while x[k] > 0: a[k] += 1; k += 1",
]


@pytest.mark.parametrize("text", PLAIN, ids=lambda text: text[:99])
def test_an_update_of_an_iterations_own_element_stays_plain(text):
    assert protections(text) == []


@pytest.mark.parametrize("text", CONTENDED)
def test_every_update_of_a_shared_element_is_protected(text):
    stores = [op for op in protected(text).walk() if op.code == "store"]
    assert not [op for op in stores if op.args[0].dtype.is_float]


FORMS = {
    "bins[keys[i]] += 1": ["accumulate add"],
    "bins[keys[i]] += i": ["accumulate add"],
    "bins[keys[i]] -= i": ["accumulate add"],
    "bins[keys[i]] = 2 + bins[keys[i]]": ["accumulate add"],
    "bins[keys[i]] *= 3": ["accumulate mul"],
    "bins[keys[i]] ^= i": ["accumulate xor"],
    "bins[keys[i]] = max(bins[keys[i]], i)": ["accumulate max"],
    "bins[keys[i]] = min(keys[i], bins[keys[i]])": ["accumulate min"],
    "a[keys[i]] += x[i] * y[i]": ["accumulate add"],
    "a[keys[i]] -= x[i] * y[i]": ["accumulate add"],
    "a[keys[i]] = a[keys[i]] + x[i] - y[i]": ["accumulate add"] * 2,
    "a[keys[i]] += 1; a[keys[i]] += 2": ["accumulate add"] * 2,
    "if x[i] > 1: a[keys[i]] += 1; < else: a[keys[i]] -= 1": ["accumulate add"] * 2,
    "if a[keys[i]] >= 0: if x[i] > 1: a[keys[i]] += 1; continue; < a[keys[i]] += 2": ["atomic add"] * 2,
    "a[keys[i]] = np.maximum(a[keys[i]], x[i])": ["accumulate maximum"],
    "a[keys[i]] = max(a[keys[i]], wide[i])": ["accumulate max"],
    "a[keys[i]] += 1; a[keys[i] + 8] *= 2": ["atomic add", "atomic mul"],
    "a[keys[i]] += a[63]": ["atomic add"],
    "if x[i] > a[keys[i]]: a[keys[i]] = x[i]": ["atomic max"],
    "if bins[keys[i]] >= -i: bins[keys[i]] = -i": ["atomic min"],
    "if bins[keys[i]] >= i: continue; < bins[keys[i]] = i": ["atomic max"],
    "flags[keys[i]] |= x[i] > 7": [],
    "flags[keys[i]] &= x[i] > 7": [],
    "flags[keys[i]] ^= x[i] > 7": ["atomic xor"],
    "bins[keys[i]] += x[i]": ["atomic_cas"],
    "bins[keys[i]] = max(bins[keys[i]], 3 * i)": ["atomic_cas"],
    "bins[keys[i]] //= 2": ["atomic_cas"],
    "bins[keys[i]] <<= 1": ["atomic_cas"],
    "bins[keys[i]] *= -1": ["atomic_cas"],
    "bins[keys[i]] ^= -1": ["atomic_cas"],
    "bins[keys[i]] **= 3": ["atomic_cas"],
    "bins[keys[i]] %= 7": ["atomic_cas"],
    "bins[keys[i]] += 0": [],
    "a[keys[i]] /= 2": ["accumulate mul"],
    "a[keys[i]] /= y[i]": ["atomic_cas"],
    "a[keys[i]] += wide[i]": ["atomic_cas"],
}


@pytest.mark.parametrize(("statement", "expected"), FORMS.items())
def test_each_form_of_update_gets_its_protection(statement, expected):
    assert protections(f"for i in range(len(keys)): {statement}") == expected


@pytest.mark.parametrize("statement", FORMS)
def test_protected_updates_give_pythons_result(statement, device):
    assert_as_python(
        lines(f"for i in range(len(keys)): {statement}"),
        device,
        keys=np.arange(12, dtype=np.int32) % 5,
        bins=np.arange(8, dtype=np.int32) * 3 - 1,  # No sum is negative, or truncating would depend on the order.
        a=np.arange(64, dtype=np.float32),
        x=np.arange(12, dtype=np.float32) * 1.5,
        y=np.full(12, 2, np.float32),
        wide=np.arange(12) * 0.5,
        flags=np.arange(8) % 2 == 0,
    )


@pytest.mark.device("cpu")
@pytest.mark.parametrize("statement", ["bins[keys[i]] += 1.0", "bins[keys[i]] += 1; bins[keys[i] + 2] ^= i"])
def test_threads_lose_no_update(statement):
    keys = np.arange(100_001, dtype=np.int32) % 2
    assert_as_python(lines(f"for i in range(len(keys)): {statement}"), "cpu", keys=keys)


@pytest.mark.quick
def test_a_histogram_keeps_no_load_of_its_bins():
    assert codes(protected("for i in range(len(keys)): bins[keys[i]] += 1")).count("load") == 1


def test_an_update_that_changes_nothing_stores_nothing():
    assert "store" not in codes(protected("for i in range(n): bins[keys[i]] += 0; bins[keys[i + 1]] += 1"))


def test_a_strided_array_does_not_accumulate():
    text = "for i in range(len(keys)): bins[keys[i]] += 1"
    assert protections(text, bins=np.zeros(16, np.int32)[::2]) == ["atomic add"]


def test_only_the_contended_updates_of_an_array_are_protected():
    assert protections("for i in range(n): u[0, i] += 1; u[1, keys[i]] += 1") == ["atomic add"]


def test_a_store_of_an_outdated_value_is_no_update():
    text = "for i in range(4): old = a[keys[i]]; a[keys[i]] = 9; a[keys[i]] = old + 1"
    assert_as_python(lines(text), keys=np.arange(4, dtype=np.int32))


def test_a_guarded_maximum_leaves_nan_alone():
    text = "for i in range(4): if x[i] > a[i // 2]: a[i // 2] = x[i]"
    assert_as_python(lines(text), a=np.array([np.nan, 0], np.float32), x=np.array([1, 2, 3, np.nan], np.float32))
