"""What a graph cannot do is an error that names the line. That is the one marked `# here`, or a lambda's own."""

import copy
import datetime
import importlib
import inspect
import math
import os
import pickle
import sys
import time

import numpy as np
import pytest

import tack
from tack.graphs.tracing import trace

pytestmark = pytest.mark.quick

COUNT, LOG, GENERATOR = 0, [], np.random.default_rng(0)


@tack.kernel
def clear(x):
    for i in range(len(x)):
        x[i] = 0


@tack.func
def by_total(x):
    return x if np.sum(x) > 0 else -x


def branches(x):
    if x.sum() > 0:  # here
        return x
    return -x


def hides_its_branch(x):
    try:
        return x if x[0] else -x  # here
    except Exception:
        return x


def counts(x):
    global COUNT
    COUNT += 1  # here


def logs(x):
    LOG.append(x.sum())  # here


def fills_a_real_array(x):
    out = np.arange(3.0)
    out[:] = x  # here


def adds_to_a_real_array(x):
    out = np.arange(3.0)
    out += x  # here


def wants_to_raise(x):
    with np.errstate(divide="raise"):
        return 1 / x  # here


def mixes_masks(x):
    x[x > 0] = x[x > 1]  # here


def uses_a_stale_mask(x):
    chosen = x[x > 0]
    x -= 1
    x[x > 0] = chosen  # here


def returns_a_selection(x):
    y = x + 1
    return y[y > 0]  # here


REFUSED = [
    (branches, "cannot branch on traced data"),
    (hides_its_branch, "cannot branch"),
    (lambda x: max(x[0], 1), "cannot branch"),
    (lambda x: by_total(x), "cannot branch"),
    (lambda x: float(x.sum()), "Python number"),
    (lambda x: math.exp(x[0]), "Python number"),
    (lambda x: x.dtype.type(x), r"x.astype\(t\), since a type that is computed"),
    (lambda x: type(x[0])(x.sum()), r"x.astype\(t\), since a type that is computed"),
    (lambda x: np.dtype("f4").type(x[0]), r"x.astype\(t\), since a type that is computed"),
    (lambda x: np.sort(x), "numpy.sort is not supported"),
    (lambda x: np.fft.fft(x), "fft is not supported"),
    (lambda x: x.cumsum(), "cumsum"),
    (lambda x: np.add.accumulate(x), "accumulate"),
    (lambda x: np.gcd(x, x), "gcd"),
    (lambda x: np.exp(x, order="F"), "order"),
    (lambda x: np.where(x > 0), "one argument"),
    (lambda x: x[[0, 1]], "array of indices"),
    (lambda x: x[x.argmax()], "traced data"),
    (lambda x: x[x > 0] + x, "cannot meet an array"),
    (lambda x: len(x[x > 0]), "how many"),
    (lambda x: x * 1j, "complex128"),
    (lambda x: np.sqrt(x.astype(np.int8)), "float16"),
    (lambda x: x + np.random.rand(), "only while tracing"),
    (lambda x: x + GENERATOR.normal(), "only while tracing"),
    (lambda x: x + time.time(), "only while tracing"),
    (lambda x: print(x), "only while tracing"),
    (lambda x: x * len(os.environ), "only while tracing"),
    (lambda x: tack.ones(3) + x, "has made itself"),
    (lambda x: x * importlib.import_module(__name__).COUNT, "only while tracing"),
    (lambda x: x + copy.copy(GENERATOR).normal(), "only while tracing"),
    (lambda x: x * len(sys.argv), "only while tracing"),
    (lambda x: x * np.loadtxt("absent"), "only while tracing"),
    (lambda x: x * datetime.datetime.now().second, "only while tracing"),
    (lambda x: np.roll(x[x > 0], 1), "what a mask selects"),
    (wants_to_raise, "floating-point errors"),
    (lambda x: clear(x), "the kernel 'clear'"),
    (counts, "outer 'COUNT'"),
    (logs, "outer 'LOG'"),
    (fills_a_real_array, "real array"),
    (adds_to_a_real_array, "real array"),
    (mixes_masks, "different masks"),
    (uses_a_stale_mask, "different masks"),
    (returns_a_selection, "what a mask selects"),
]


def place_of(function):
    lines, first = inspect.getsourcelines(function)
    return f'{__file__}", line {first + next((n for n, line in enumerate(lines) if "# here" in line), 0)}'


@pytest.mark.parametrize(("function", "words"), REFUSED)
def test_refusals(function, words):
    x = np.ones(3)
    with pytest.raises(tack.CompileError, match=words) as caught:
        tack.graph(function)(x)
    assert place_of(function) in str(caught.value) and caught.value.location.file == __file__
    assert (x == 1).all() and not COUNT and not LOG


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + x[1:],
        lambda x: x @ x[1:],
        lambda x: x[3],
        lambda x: x[0.5],
        lambda x: x.sum(1),
        lambda x: x[:0].max(),
        lambda x: x.reshape(2, -1),
        lambda x: x.astype(np.uint8) + 300,
        lambda x: np.add(x, 1, out=x.astype(int)),
        lambda x: (x > 0) - (x > 0),
        lambda x: x.astype(int) ** -1,
        lambda x: x.astype(int) ** -x.astype(int),
        lambda x: x[x < 0].max(),
    ],
)
def test_numpys_own_errors(function):
    with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as expected:
        function(np.ones(3))
    kind = next(base for base in expected.type.__mro__ if base.__module__ == "builtins")
    with pytest.raises(kind, match=rf"test_errors.py:{function.__code__.co_firstlineno}\b"):
        tack.graph(function)(np.ones(3))


def test_errors_name_the_file_of_a_graph_and_a_function_that_came_by_value():
    def faulty(x):
        return np.sort(x)  # here

    with pytest.raises(tack.CompileError) as caught:
        pickle.loads(pickle.dumps(tack.graph(lambda x: faulty(x))))(np.ones(3))
    assert [place.file for place in caught.value.location.chain()] == [__file__] * 2
    assert place_of(faulty) in str(caught.value) and "return np.sort(x)" in str(caught.value)


def test_the_limit_on_unrolling(monkeypatch):
    def endless(x):
        while True:
            x = x + 1  # here

    monkeypatch.setattr(trace, "MOST_OPERATIONS", 500)
    with pytest.raises(tack.CompileError, match="limit of 500 operations") as caught:
        tack.graph(endless)(np.ones(3))
    assert place_of(endless) in str(caught.value)


def test_a_type_that_the_device_lacks():
    def halves(x):
        return x / 2  # here

    with tack.device("interpreter", dtypes=("bool", "i32", "u32", "i64", "u64", "f32")):
        assert tack.graph(halves)(np.ones(2, np.float32)).tolist() == [0.5, 0.5]
        with pytest.raises(tack.UnsupportedError, match="f64") as caught:
            tack.graph(halves)(np.ones(2, np.int32))
    assert place_of(halves) in str(caught.value)


@pytest.mark.parametrize(
    "argument", [np.ones(2, complex), np.ma.ones(2), np.ones((2, 2)).view(np.matrix), np.array(["a"])], ids=repr
)
def test_arrays_that_a_graph_cannot_take(argument):
    with pytest.raises(TypeError, match="argument 'x' of <lambda>"):
        tack.graph(lambda x: x * x)(argument)


def test_another_librarys_lazy_array_is_refused_by_name():
    class Lazy:
        def __array__(self):
            return np.ones(2)

    with pytest.raises(TypeError, match="'x' is a 'Lazy'"):
        tack.graph(lambda x: x + 1)(Lazy())
