"""The native entry runs a call that is just as its variant describes, and declines any other untouched."""

import pickle
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import tack
from tack.ir.journal import PRINT_START, PRINT_WORDS, PRINTED_WORDS
from tack_backend_cpu import calls

pytestmark = pytest.mark.quick


@pytest.fixture
def fast_call_for(monkeypatch):
    """Give a function that compiles a kernel for some arguments, and returns its native callable."""

    def compile_for(function, *arguments):
        made, make = [], calls.fast_call
        monkeypatch.setattr(calls, "fast_call", lambda *given: made.append(make(*given)) or made[-1])
        tack.kernel(function)(*arguments)
        return made[0]

    return compile_for


def shift(by, x, y):
    for i in range(len(x)):
        y[i] = x[i] + by


def ones(size=6, dtype=np.int64):
    return np.ones(size, dtype)


def test_contiguous_arrays(fast_call_for):
    fast = fast_call_for(shift, 1, ones(), ones())
    memory, read_only = ones(12), np.frombuffer(bytes(48), np.int64)
    for x, y in [(ones(dtype="q"), ones()), (pickle.loads(pickle.dumps(ones())), ones()), (memory[:6], memory[6:])]:
        assert fast(2, x, y) == () and (y == 3).all()
    assert fast(2, read_only, ones()) == fast(2, ones(0), ones(0)) == fast(2, ones(2)[::2], ones(1)) == ()
    unaligned = np.zeros(49, np.uint8)[1:].view(np.int64)
    others = [ones(dtype=dtype) for dtype in (np.int32, np.uint64, np.float64, ">i8")]
    y = ones()
    for x in [*others, ones((6, 1)), ones(12)[::2], unaligned, ones().view(np.ma.MaskedArray), [1] * 6, y, ones(7)]:
        assert fast(2, x, y) is NotImplemented
    assert fast(2, ones(), read_only) is fast(2, memory[:6], memory[5:11]) is fast(2, ones()) is NotImplemented
    assert (y == 1).all()


def test_views(fast_call_for):
    def add(x, y):
        for i, j in tack.ndindex(x.shape[0], x.shape[1]):
            y[i, j] = x[i, j] + 1

    def view():
        return ones((4, 8))[:, :3]

    fast = fast_call_for(add, view(), view())
    x, y = np.arange(40).reshape(4, 10)[::-1, 2:5], view()
    assert fast(x, y) == () and (y == x + 1).all()
    far_apart = as_strided(ones(), (2, 3), (2**34, 8))
    for x in (ones((4, 3)), ones((8, 8))[:3, :4].T, ones((4, 6))[:, ::2], far_apart):
        assert fast(x, view()) is NotImplemented
    assert fast(view(), as_strided(ones(32), (4, 3), (16, 8))) is NotImplemented


def test_the_same_view_twice(fast_call_for):
    x = ones()
    fast = fast_call_for(shift, 1, x, x)
    assert fast(1, x, x[:]) == () and (x == 3).all()
    assert fast(1, x, ones()) is fast(1, x[:3], x) is NotImplemented


@pytest.mark.parametrize(
    ("accepted", "declined"),
    [
        ([0, 2**30 - 1, 1 - 2**30], [2**30, -(2**30), 2**70, 1.0, True]),
        ([2**30, -(2**63), 2**63 - 1], [5, 2**63, -(2**63) - 1]),
        ([2**63, 2**64 - 1], [5, -1, 2**64]),
        ([True, False], [1]),
        ([0.5, float("inf")], [1]),
        ([np.uint8(255)], []),
        ([np.int16(-3)], []),
        ([np.uint64(2**64 - 1)], []),
        ([np.float32(0.1)], []),
        ([np.True_], []),
    ],
)
def test_scalars_go_in_and_come_out(fast_call_for, accepted, declined):
    def echo(value):
        return value

    fast = fast_call_for(echo, accepted[0])
    assert [fast(value) for value in accepted] == [(value,) for value in accepted]
    assert all(fast(value) is NotImplemented for value in declined)


def test_a_journal_follows_the_arguments(fast_call_for, capsys):
    def show(x):
        print(x[0])

    fast = fast_call_for(show, ones())
    assert capsys.readouterr().out == "1\n"
    journal = np.zeros(PRINT_START + PRINT_WORDS, np.uint32)
    assert fast(ones()) is NotImplemented
    assert fast(ones(), journal) == () and journal[PRINTED_WORDS] > 0


def test_no_reference_leaks(fast_call_for):
    x, y = ones(), ones()
    fast = fast_call_for(shift, 1, x, y)
    before = sys.getrefcount(x), sys.getrefcount(NotImplemented)
    for _ in range(100):
        fast(1, x, y), fast(1, x, x)
    assert (sys.getrefcount(x), sys.getrefcount(NotImplemented)) == before
