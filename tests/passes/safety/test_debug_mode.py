"""Debug mode checks every access and division where it happens."""

import numpy as np
import pytest

import tack
from tack.ir import ArrayType, Builder, Function, f32, i64, parameter, verify
from tack.ir.signature import Signature
from tack.passes.bounds import check_every_access

from .support import assert_as_python, codes, lines, lower, run


@pytest.fixture(autouse=True)
def debug():
    before = tack.get_debug()
    tack.set_debug(True)
    yield
    tack.set_debug(before)


def keys(*values, dtype=np.int32):
    return np.array(values, dtype)


@pytest.mark.quick
def test_a_bad_load_gives_zero_and_is_named(device):
    y = np.full(3, 9, np.float32)
    message = r"example\d+\.py:3: index 70 is out of bounds for axis 0 of 'x', whose extent is 2"
    with pytest.raises(IndexError, match=message):
        run(lines("for i in range(3): y[i] = x[keys[i]]"), device, x=np.ones(2, np.float32), y=y, keys=keys(0, 70, 1))
    assert y.tolist() == [1, 0, 1]


@pytest.mark.parametrize("statement", ["a[keys[i]] = 2", "a[keys[i]] += 1", "a[keys[i]] /= 0.5"])
@pytest.mark.parametrize("bad", [-1, 4])
def test_a_bad_write_is_skipped(device, statement, bad):
    memory = np.ones(6, np.float32)
    with pytest.raises(IndexError, match=f"index {bad} is"):
        run(lines(f"for i in range(2): {statement}"), device, a=memory[1:5], keys=keys(0, bad))
    assert memory.tolist() == [1, 2, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("element", "index", "message"),
    [
        ("u[0, keys[i]]", keys(8), "index 8 is out of bounds for axis 1 of 'u', whose extent is 8"),
        ("u.flat[keys[i]]", keys(64), "index 64 is out of bounds for 'u.flat', whose size is 64"),
        ("a[keys[i]]", keys(2**64 - 1, dtype=np.uint64), f"index {2**64 - 1} is"),
        ("a[keys[i]]", keys(2**32, dtype=np.int64), f"index {2**32} is"),
        ("a[keys[i]]", keys(-3, dtype=np.int8), "index -3 is"),
    ],
)
def test_each_kind_of_index_is_checked(device, element, index, message):
    with pytest.raises(IndexError, match=message):
        run(lines(f"for i in range(1): x[i] = {element}"), device, keys=index)


@pytest.mark.parametrize(("operator", "word"), [("//", "division"), ("%", "modulo")])
def test_integer_division_by_zero_raises_in_debug_mode_alone(device, operator, word):
    text = lines(f"for i in range(2): bins[i] = 7 {operator} keys[i]")
    with pytest.raises(ZeroDivisionError, match=f":3: integer {word} by zero"):
        run(text, device, keys=keys(2, 0))
    tack.set_debug(False)
    assert run(text, device, keys=keys(2, 0))["bins"][1] == 0


def test_a_guarded_division_raises_nothing(device):
    assert_as_python(lines("for i in range(2): bins[i] = 7 // keys[i] if keys[i] else -1"), device, keys=keys(2, 0))


def test_a_while_loop_ends_once_an_access_has_failed(device):
    with pytest.raises(IndexError, match="index 64 is"):
        run(lines("for i in range(4): k = i; while a[k] == 0: k += 1; < bins[i] = k"), device)


def test_a_kernel_works_again_after_a_failure(device):
    @tack.kernel
    def gather(x, indices, out):
        for i in range(len(out)):
            out[i] = x[indices[i]]

    x, out = np.arange(3.0), np.zeros(2)
    with device:
        with pytest.raises(IndexError):
            gather(x, keys(5, 6), out)
        gather(x, keys(2, 1), out)
    assert out.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("statement", "count"),
    [
        ("y[i] = x[i + 1] + u[3, i]", 0),
        ("y[i] = u[keys[i], i]", 1),
        ("if x[i] > 0: y[i] = x[i]", 1),
        ("if 0 <= keys[i] < len(y): y[keys[i]] = 1", 0),
        ("y[i * i] = 1", 1),
        ("for j in range(i): y[j] += 1", 2),
    ],
)
def test_an_index_that_is_known_to_be_good_is_not_checked_again(statement, count):
    assert codes(check_every_access(*lower(lines(f"for i in range(len(x)): {statement}")))).count("check") == count


def test_an_allocated_array_is_checked_against_its_shape():
    indices = parameter("indices", ArrayType(i64))
    builder = Builder([indices])
    index = builder.emit("load", indices, builder.const(0, i64))
    scratch = builder.emit("allocate", type=ArrayType(f32, 2, "local"), shape=(3, 5), name="tile")
    builder.emit("result", builder.emit("load", scratch, index, index))
    checked = check_every_access(Function("f", builder.block.freeze()), Signature(()))
    verify(checked)
    checks = [op for op in checked.walk() if op.code == "check"]
    assert [op.args[2].constant for op in checks] == [3, 5]
    assert "axis 1 of 'tile'" in checks[1].attrs["text"]
