"""What a graph reads besides its arrays, and that no change of that goes unseen."""

import collections
import concurrent.futures
import functools
import math
import os
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest
from numpy import zeros

import tack

pytestmark = pytest.mark.quick

X = np.array([1.0, -2.0, 3.0])
SCALE, WEIGHTS, SETTINGS, TAPS = 2.0, np.ones(3), types.SimpleNamespace(offset=1), [1.0, {"last": 2.0}]


def helper(x):
    out = zeros(len(x))
    out += x * SCALE
    return out


@tack.graph
def reader(x):
    return helper(x) * WEIGHTS + SETTINGS.offset + TAPS[0] * TAPS[1]["last"]


def test_each_change_outside_is_seen(monkeypatch):
    changes = [
        lambda: None,
        lambda: monkeypatch.setitem(globals(), "SCALE", 3.0),
        lambda: monkeypatch.setitem(globals(), "SCALE", -0.5),
        lambda: monkeypatch.setitem(globals(), "WEIGHTS", np.arange(3.0)),
        lambda: WEIGHTS.fill(5),
        lambda: monkeypatch.setitem(globals(), "WEIGHTS", np.ones((2, 1), int)),
        lambda: monkeypatch.setattr(SETTINGS, "offset", 7),
        lambda: monkeypatch.setitem(TAPS[1], "last", 9),
        lambda: monkeypatch.setitem(globals(), "len", lambda x: (1, 1, 3)),
        lambda: monkeypatch.setitem(globals(), "helper", np.abs),
    ]
    results = []
    for change in changes:
        change()
        results.append(reader(X).tolist())
        assert results[-1] == reader.py_func(X).tolist()
    assert len(set(map(str, results))) == len(changes)


def test_closures_defaults_keywords_and_imports():
    def make(factor):
        def scaled(x, shift=1, *more, power=2, **others):
            import numpy

            return factor * x**power + shift + sum(more) + numpy.ones(1) * len(others)

        def change(new):
            nonlocal factor
            factor = new

        return tack.graph(scaled), change

    graph, change = make(2.0)
    for args, kwargs in [((X,), {}), ((X, 2, 3, 4), {}), ((), {"x": X, "power": 3, "other": "text"})] * 2:
        assert graph(*args, **kwargs).tolist() == graph.py_func(*args, **kwargs).tolist()
        change(len(args) + 0.5)


Pair = collections.namedtuple("Pair", "first second")


class Base:
    def gain(self):
        return SCALE


class Model(Base):
    rate = 0.5

    def __init__(self, weights):
        self.weights = weights

    def __call__(self, x):
        return x * self.weights * super().gain()

    @property
    def bias(self):
        return self.weights[:1]

    @tack.graph
    def train(self, x):
        self.weights -= Model.rate * (self(x) + self.bias)
        return Pair(self.weights.max(), {"is": isinstance(self, Model), "made": Model(x)(x)})


def test_objects_and_methods(monkeypatch):
    ours, theirs = Model(np.ones(3)), Model(np.ones(3))
    for rate, scale in ((0.5, 2.0), (0.25, 2.0), (0.25, 4.0)):
        monkeypatch.setattr(Model, "rate", rate)
        monkeypatch.setitem(globals(), "SCALE", scale)
        result, expected = ours.train(X), Model.train.py_func(theirs, X)
        assert type(result) is Pair and result.first == expected.first and result.second["is"]
        assert result.second["made"].tolist() == expected.second["made"].tolist()
        assert ours.weights.tolist() == theirs.weights.tolist()
    assert ours.train.plan(X).kernels


def test_a_parent_method_sees_a_rebound_global(monkeypatch):
    graph, model = tack.graph(lambda model, x: model(x)), Model(np.ones(3))
    for scale in (2.0, 5.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert graph(model, X).tolist() == (scale * X).tolist()


class Maker:
    def __init__(self):
        self.weights = WEIGHTS * 2

    def apply(self, x):
        return x * self.weights * TAPS[1]["last"] * Base().gain()


@np.errstate(all="ignore")
def quietly(x):
    return helper(x)


@functools.singledispatch
def dispatched(x):
    return x * SCALE


@functools.cache
def cached():
    return np.ones(3)


POLYNOMIAL = np.poly1d([1.0, 2.0])


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (quietly, lambda patch: patch.setitem(globals(), "SCALE", 9.0)),
        (lambda x: dispatched(x), lambda patch: patch.setitem(globals(), "SCALE", 9.0)),
        (lambda x: x * cached(), lambda patch: cached().fill(4)),
        (lambda x: x * POLYNOMIAL(2.0), lambda patch: POLYNOMIAL.coeffs.fill(4)),
        (lambda x: Maker().apply(x), lambda patch: patch.setitem(globals(), "SCALE", 9.0)),
        (lambda x: Maker().apply(x), lambda patch: patch.setitem(TAPS[1], "last", 9.0)),
        (lambda x: Maker().apply(x), lambda patch: np.add(WEIGHTS, 1, out=WEIGHTS)),
    ],
)
def test_a_change_is_seen_through_code_that_has_no_stand_ins(function, change, monkeypatch):
    graph = tack.graph(function)
    before = graph(X).tolist()
    assert graph(X).tolist() == before == function(X).tolist() and len(graph._variants) == 1
    change(monkeypatch)
    assert graph(X).tolist() == function(X).tolist() != before


def test_functions_as_arguments_and_decorated_functions():
    def doubled(function):
        return functools.wraps(function)(lambda *args: 2 * function(*args))

    graph = tack.graph(doubled(lambda function, x: function(x)))
    for function in (np.abs, functools.partial(np.add, 1), lambda x: x - 1, tack.graph(np.negative), helper):
        assert graph(function, X).tolist() == (2 * function(X)).tolist()


def test_a_number_that_keeps_changing_is_traced_only_twice():
    graph = tack.graph(lambda x, dt, step: (x * (dt**2 / 2 + np.cos(dt)) + step if dt > 0 else x, step + 1))
    for step, dt in enumerate([0.1, 0.2, 0.3, 1e9, 0.5]):
        assert graph(X, dt, step)[0].tolist() == graph.py_func(X, dt, step)[0].tolist()
        assert graph(X, dt, step)[1] == step + 1
    assert len(graph._variants) == 2
    assert graph(X, -1.0, 0)[0] is X


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: {n: x + 1},
        lambda x, n: x[n:] + math.sqrt(n) + float(n),
        lambda x, n: x * {1: 5, 2: 6, 3: 7}[n] * (type(n) is int) * isinstance(n, int),
        lambda x, n: x * np.array([n, 1, 2]) + np.float32(n) + np.zeros(n).sum() + len(f"{n * 5}"),
        lambda x, n: x.astype(np.int8) * 2 ** (2 - n) + max(n, 2) + n.bit_length(),
        lambda x, n: sum(x**n for _ in range(n)) + np.where(x > 0, n, 0) + np.clip(x, -n, n),
    ],
)
def test_a_changing_number_acts_as_a_number(function, agrees):
    graph = tack.graph(function)
    for n in (1, 2, 3, 2):
        agrees(graph, X, n)


@tack.func
def collatz_steps(n, limit=50):
    steps = 0
    while n != 1 and steps < limit:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps, n


@tack.func
def bell(x):
    return math.exp(-x * x) * SCALE


def test_a_func_of_scalars_runs_on_each_element(monkeypatch):
    steps, _ = tack.graph(lambda n: collatz_steps(n + 1))(np.arange(9))
    assert steps.tolist() == [collatz_steps(n + 1)[0] for n in range(9)]
    graph = tack.graph(lambda x: bell(x) + 1)
    for scale in (2.0, 3.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        np.testing.assert_allclose(graph(X), [bell(x) + 1 for x in X], rtol=1e-14)


def test_pickling():
    assert pickle.loads(pickle.dumps(reader)) is reader
    local = tack.graph(lambda x: helper(x) + inner(x))
    inner = tack.graph(lambda x: x + 1)
    local(X)
    assert pickle.loads(pickle.dumps(local))(X).tolist() == local.py_func(X).tolist()


def test_threads_trace_and_run_at_once():
    graph = tack.graph(lambda x, k: helper(x) * k - x.max())
    device = tack.get_default_device()

    def check(n):
        with device:
            x = np.arange(2.0 + n % 7)
            return (graph(x, n) == graph.py_func(x, n)).all() and type(np.zeros(1)) is np.ndarray

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(200)))


SCRIPT = """
import sys, numpy as np, tack
assert "tack.graphs" not in sys.modules
graph = tack.graph(lambda x: x - x.mean(axis=1, keepdims=True))
for _ in range(2):
    assert not graph(np.ones((3, int(sys.argv[1])))).any()
print(*tack.cache.stats().values(), "tack.passes.pipeline" in sys.modules)
"""


@pytest.mark.device("cpu")
def test_another_process_finds_the_kernels_on_disk(tmp_path):
    environment = {**os.environ, "TACK_CACHE": "write", "TACK_CACHE_DIR": str(tmp_path / "cache"), "TACK_DEVICE": "cpu"}
    run = functools.partial(subprocess.check_output, env=environment, text=True)
    assert [run([sys.executable, "-c", SCRIPT, n]).split() for n in ("5", "99")] == [
        ["1", "0", "1", "True"],
        ["0", "1", "1", "False"],
    ]


def test_a_module_that_has_the_name_of_one_of_pythons_is_watched(monkeypatch, tmp_path):
    wave = types.ModuleType("wave")
    wave.__file__ = str(tmp_path / "wave.py")
    exec("SPEED = 1.0\ndef step(x): return x * SPEED", vars(wave))
    monkeypatch.setitem(sys.modules, "wave", wave)
    step = tack.graph(wave.step)
    for wave.SPEED in (2.0, 3.0):
        assert step(np.ones(1)) == wave.SPEED
