"""How many kernels a graph makes, what it allocates, and when it compiles."""

import tracemalloc
import weakref

import numpy as np
import pytest

import tack

pytestmark = pytest.mark.quick


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * x[0]


def stencil(u):
    out = np.zeros_like(u)
    out[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / u.shape[0]
    return out


def relaxed(u):
    out = u.copy()
    out[1:-1] += u[2:] - out[:-2]
    return out


def updated(x):
    x *= 2
    x += np.sin(x)
    x[x > 1] = 1


@tack.func
def cube(x):
    return x * x * x


@tack.func
def leaky(x, slope=0.1):
    return x if x > 0 else slope * x


inner = tack.graph(softmax)

KINDS = [
    (softmax, ["row reduction"]),
    (layer_norm, ["row reduction"]),
    (lambda x: softmax(x, 0), ["column reduction"]),
    (lambda x: softmax(x.T, 0), ["row reduction"]),
    (lambda x: softmax(x, None), ["whole reduction", "whole reduction", "map"]),
    (lambda x: x / np.sqrt((x * x).sum()), ["whole reduction", "map"]),
    (lambda x: (x.min(), x.max() - x.mean()), ["whole reduction"]),
    (lambda x: (np.exp(x) + 1, np.exp(x) * x), ["map"]),
    (lambda x: np.exp(2 * x).T[::2].astype("f8") + 1, ["map"]),
    (lambda x: np.exp(x).reshape(-1, 2).sum(1), ["row reduction"]),
    (lambda x: (np.sort, x + 1)[1], ["map"]),
    (lambda x: inner(cube(x) + leaky(x)) * 2, ["row reduction"]),
    (lambda x: np.tanh(x[:9] @ x.T + 1), ["matrix product"]),
    (stencil, ["map"] * 3),
    (relaxed, ["map"] * 2),
    (updated, ["map"]),
]


@pytest.mark.parametrize(("function", "kinds"), KINDS)
def test_plans(function, kinds, random):
    plan = tack.graph(function).plan(x := random(200, 100, dtype="f"))
    assert [kernel.kind for kernel in plan.kernels] == kinds
    assert plan.temporary_bytes < x.nbytes / 4 or kinds == ["matrix product"]


@pytest.mark.parametrize(("function", "kinds"), KINDS)
def test_no_kernels_text_depends_on_a_length(function, kinds, device):
    graph = tack.graph(function)
    shapes = [(12, 12), (10, 300), (5000, 14), (77, 50)]
    texts = {tuple(kernel.source for kernel in graph.plan(np.empty(shape, "f")).kernels) for shape in shapes}
    assert len(texts) == 1


@pytest.mark.parametrize("function", [softmax, stencil, lambda x: x[-1] - x[len(x) // 2]])
def test_a_new_length_compiles_nothing(function, device, agrees, random):
    graph = agrees(function, random(9, 9, dtype="f"), tolerance=1e-6)
    compiled = tack.cache.stats()["compiled"]
    for shape in [(7, 50), (31, 6), (10, 303)]:
        agrees(graph, random(*shape, dtype="f"), tolerance=1e-6)
    assert tack.cache.stats()["compiled"] == compiled


@pytest.mark.device("cpu")
@pytest.mark.parametrize("function", [softmax, layer_norm, stencil, lambda x: softmax(x, None)])
def test_a_call_allocates_little_but_its_result(function, agrees, random):
    graph = agrees(function, x := random(300, 500, dtype="f"), tolerance=1e-5)
    tracemalloc.start()
    graph(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert x.nbytes <= peak < 1.05 * x.nbytes


def test_a_graph_keeps_no_argument_alive():
    graph, x = tack.graph(softmax), np.ones(3)
    graph.plan(x)
    reference = weakref.ref(x)
    del x
    assert reference() is None


def test_a_plan_prints_and_runs_nothing():
    x, before = np.ones((3, 4)), tack.cache.stats()
    text = str(tack.graph(updated).plan(x))
    assert "1 kernel" in text and "sin" in text and f"test_fusion.py:{updated.__code__.co_firstlineno + 3}" in text
    assert (x == 1).all() and tack.cache.stats() == before


def test_a_long_loop_of_maps_reuses_a_few_kernels_in_place(agrees, random):
    def oscillate(x, v):
        for step in range(1000):
            v -= 0.01 * x + step * 1e-6
            x += 0.01 * v

    plan = agrees(oscillate, random(50), random(50)).plan(random(50), random(50))
    assert len(plan.kernels) < 150 and len({kernel.source for kernel in plan.kernels}) <= 2
    assert plan.temporary_bytes == 0


def test_a_loop_keeps_few_temporaries_alive(agrees, random):
    def smooth(u):
        for _ in range(100):
            u = (np.roll(u, 1) + u) / 2
        return u

    assert agrees(smooth, u := random(50)).plan(u).temporary_bytes <= 3 * u.nbytes


def test_a_deep_expression_needs_no_deep_recursion():
    names = {}
    exec("def chain(x):\n" + "    x = x * 0.5 + 1\n" * 1000 + "    return x", names)
    assert 1 < len(tack.graph(names["chain"]).plan(np.ones(5)).kernels) < 30
