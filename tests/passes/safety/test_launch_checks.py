"""The bounds check before a launch, and what the host learns of each array's use."""

import numpy as np
import pytest

from tack.ir import Builder, Function, f32, parameter, verify
from tack.ir.ops.memory import IMAGE
from tack.ir.program import Usage
from tack.ir.signature import ImageArgument, Signature
from tack.passes.launch_checks import launch_checks

from .support import codes, define, lines, lower, on_host, run


def checks_of(text, **given):
    checks = launch_checks(*lower(lines(text), **given))
    for function in (checks.check, checks.overwrites, checks.function):
        verify(function)
    return checks


def failure(text, **given):
    """Return what the check raises, or None."""
    try:
        on_host(checks_of(text, **given).check, define(lines(text), **given)[1])
    except (IndexError, ValueError) as error:
        return str(error)
    return None


def floats(*shape):
    return np.zeros(shape, np.float32)


#: Each kernel, with the least length of `a` that it needs when n is 5 and m is 3.
LEAST_LENGTHS = {
    "a[n] = 1": 6,
    "a[-2] = 1": 2,
    "for i in range(n): a[i] = 1": 5,
    "for i in range(n): x[0] += a[i + 1] + a[i + 2] + a[i]": 7,
    "for i in range(n, 0, -2): a[i] = 1": 6,
    "for i in range(0, 4 * n, m): a[i] = 1": 19,
    "for i in range(n): a[len(a) - 1 - i] = 1": 5,
    "for i, j in tack.ndindex(n, m): a[i * m + j] = 1": 15,
    "for i in range(n): for j in range(m): x[i] += a[i + j]": 7,
    "for t in range(m): for i in tack.parallel(n): a[t * n + i] = 1": 15,
    "for i in range(n): for j in range(i): x[i] += a[j]": 4,
    "for i in range(n): for j in range(i + 1, n): x[i] += a[i]": 4,
    "for i in range(n): for j in range(i): x[i] += a[i - 1]": 4,
    "for i in range(n): for j in range(i, m): x[i] += a[i]": 3,
    "for i in range(0, n, m): for j in range(i, min(i + m, n)): a[j] = 1": 5,
    "for i in range(n): for j in range(0, i, 2): x[i] += a[j]": 3,
    "for i in range(0, n, 2): for j in range(i + 1, n): x[j] += a[i]": 3,
    "for i in range(n): if m > 2: a[i] = 1": 5,
    "for i in range(n): if m > 2 and n // m == 1: a[i] = 1": 5,
    "for i in range(n): if m < 2: continue; < a[i] = 1": 5,
    "for i in range(n): if x[i] > 0: x[i] = 0; < a[i] = 1": 5,
    "for i in range(n): k = m; while k > 0: k -= 1; < a[i] = k": 5,
    "for t in range(m): for i in tack.parallel(n): a[i] = 1; < if x[0] == 0: break": 5,
    "t = 0; while t < m: for i in tack.parallel(n): a[i] = 1; < t += 1": 5,
    "for i in range(n): a.flat[i] = 1": 5,
}


@pytest.mark.parametrize(("text", "length"), LEAST_LENGTHS.items())
def test_an_array_one_element_short_is_caught(text, length):
    assert failure(text, a=floats(length), n=5, m=3) is None
    assert "out of bounds" in failure(text, a=floats(length - 1), n=5, m=3)


@pytest.mark.parametrize(
    "text",
    [
        "for i in range(n - 9): a[i + 100] = 1",
        "for i, j in tack.ndindex(n, m - 4): a[i + 100] = 1",
        "for i in range(n): for j in range(m - 4): a[100] += 1",
        "for i in range(n): for j in range(i - 9): a[100] += 1",
        "for i in range(n): if m > 9: a[i + 100] = 1",
        "for i in range(100): if i < len(a): a[i] = 1",
        "for i in range(100): if i >= len(a): continue; < a[i] = 1",
        "for i in range(n): for j in range(100): if x[j] == 0: break; < a[j + 100] = 1",
        "for i in range(n): for j in range(100): a[j] += 1; if j == 3: break",
        "for i in range(n): for j in range(keys[i]): a[100] += 1",
        "t = 9; while t < m: a[100] = 1; t += 1",
        "for i in range(1000): a[tack.u8(i) // 4] += 1",
    ],
)
def test_an_access_that_may_never_happen_raises_no_alarm(text):
    assert failure(text) is None


@pytest.mark.quick
def test_the_error_names_everything_and_nothing_is_written():
    u = floats(4, 3)
    message = r"example\d+\.py:3: index 3 is out of bounds for axis 1 of 'u', whose extent is 3"
    with pytest.raises(IndexError, match=message):
        run(lines("for i, j in tack.ndindex(4, 4): u[i, j] = 1"), u=u)
    assert not u.any()


def test_a_computed_negative_index_is_out_of_bounds():
    assert "index -1 is out of bounds for axis 0 of 'a'" in failure("for i in range(n): x[i] = a[i - 1]")
    assert "index -9 " in failure("for i in range(n): x[i] = a[i * s]", s=-3)


def test_the_affine_axes_of_a_gather_are_checked():
    assert "axis 1 of 'u'" in failure("for i in range(9): x[i] = u[keys[i], i]")


@pytest.mark.parametrize(("n", "s"), [(5, 2**62), (3, 2**63 - 1), (3, -(2**63)), (2**32 + 1, 2**32), (2, 2**63 + 1)])
def test_overflow_does_not_fool_the_check(n, s):
    assert "out of bounds" in failure("for i in range(n): x[0] += a[i * s]", n=n, s=s)


def test_huge_numbers_raise_no_false_alarm():
    assert failure("for i in range(n): x[0] += a[i * s]", n=1, s=2**63 - 1) is None
    assert failure("for i in range(m, n): a[i - m] = 1", m=2**63 - 9, n=2**63 - 1) is None
    assert failure("for i in range(n): a[i] = 1", n=-(2**63)) is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("for i in range(len(x)): x[i] = 1", 0),
        ("for i in range(len(x)): y[i] = 2 * x[i] + y[i]", 1),
        ("for i in range(1, len(x) - 1): y[i] = x[i - 1] + x[i + 1]", 1),
        ("for i in range(len(x)): y[i] = a[i] + a[i + 1] + a[i + 2]; < for i in range(len(x)): y[i] += 1", 2),
        ("for i, j in tack.ndindex(u.shape[0], u.shape[1]): u[i, j] = 0", 0),
        ("for i in range(len(x) // 2): x[2 * i] = x[2 * i + 1]", 0),
        ("for i in range(n): x[i] = x[n + i] + x[3 * n + i] + x[2 * n + i]", 1),
        ("for i in range(0, len(x), 3): x[i] = 0", 0),
        ("for i in range(min(len(x), len(y))): y[i] = x[i]", 0),
    ],
)
def test_the_check_holds_only_what_can_fail(text, count):
    assert codes(checks_of(text).check).count("check") == count


def test_a_check_of_arguments_moves_before_the_launch():
    text = "for i in range(n): for j in range(0, 4, s): a[i] += j"
    assert "check" not in codes(checks_of(text).function)
    assert "step" in failure(text, s=0)
    assert failure(text, s=0, n=0) is None


def test_a_check_of_data_stays_in_the_kernel():
    checks = checks_of("for i in range(n): for j in range(0, 4, keys[i]): a[i] += j")
    assert "check" in codes(checks.function)


def test_usage_lists_the_arrays_that_are_accessed():
    usage = checks_of("for i in range(len(a)): y[i] = x[i]; bins[keys[i]] += 1").usage
    read, written, both = Usage(True, False), Usage(False, True), Usage(True, True)
    assert usage == {1: read, 2: written, 3: read, 4: both}


def test_a_sampled_image_is_read():
    image = parameter("image", IMAGE, leaf=0)
    builder = Builder([image])
    builder.emit("result", builder.emit("sample", image, *[builder.const(0.5, f32)] * 3))
    checks = launch_checks(Function("f", builder.block.freeze()), Signature((ImageArgument(),)))
    assert checks.usage == {0: Usage(True, False)}
    assert [result.constant for result in checks.overwrites.results] == [False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("for i in range(len(a)): a[i] = 1", True),
        ("for i in range(n * 16): a[i] = 1", True),
        ("for i in range(n): a[i] = 1", False),
        ("for i in range(1, len(a)): a[i] = 1", False),
        ("for i in range(0, len(a), 2): a[i] = 1", False),
        ("for i in range(len(a)): a[i] += 1", False),
        ("for i in range(len(a)): if i != 3: a[i] = 1", False),
        ("for i in range(len(a)): if n > 3: a[i] = 1", True),
        ("for i in range(len(a)): if n > 4: a[i] = 1", False),
        ("for i in range(len(a)): for j in range(n - 4): a[i] = 1", False),
        ("for i in tack.serial(len(a)): a[i] = 1; if i == 3: break", False),
        ("for i, j in tack.ndindex(16, n): a[i * n + j] = 1", True),
        ("for i, j in tack.ndindex(16, 3): a[i * n + j] = 1", False),
        ("for i in range(32): a[2 * i] = 1; a[2 * i + 1] = 2", True),
        ("for i, j in tack.ndindex(8, 8): u[j, i] = 1", True),
        ("for i in range(8): u[i, i] = 1", False),
        ("for i in range(8): for j in range(i): u[i, j] = 1", False),
        ("for i in range(8): u[0, i] = 1; u[7, i] = 1", False),
    ],
)
def test_overwrites_tells_whether_the_old_contents_matter(text, expected):
    assert on_host(checks_of(text).overwrites, define(lines(text))[1]) == (expected,)
