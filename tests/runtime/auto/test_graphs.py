"""A graph under "auto" runs on one device as a whole."""

import itertools
import types
import warnings

import numpy as np
import pytest

import tack
from tack import interpreter
from tack.graphs import memories
from tack.plugin import hookimpl


def test_a_graph_is_copied_once_and_falls_back_as_a_whole(installed, monkeypatch):
    @tack.graph
    def normalize(x, scale):
        x -= x.min()
        return x / x.max() * scale

    installed(target={"dtypes": ("bool", "i32", "u32", "i64", "u64", "f32")})
    monkeypatch.setenv("TACK_FORCE_GPU", "1")
    tack.set_default_device("auto")
    for scale, device in ((2.0, "acme:0"), (np.float64(2), "cpu:0")):
        x = np.float32([3, 5, 7])
        with tack.profile() as profile:
            assert normalize(x, scale).tolist() == [0, 1, 2] and x.tolist() == [0, 2, 4]
        assert device in str(profile) and ("cpu:0" in str(profile)) == (device == "cpu:0")


def break_compiler(monkeypatch, error, successes):
    """Have the made-up GPUs that are installed from now on fail to compile, after some kernels."""
    compile_source, attempts = interpreter.tack_compile, itertools.count()

    @hookimpl
    def tack_compile(target, source):
        if next(attempts) >= successes:
            raise error
        return compile_source(target, source)

    monkeypatch.setattr(interpreter, "tack_compile", tack_compile)
    monkeypatch.setenv("TACK_FORCE_GPU", "1")


def update_in_steps(x):
    x += np.arange(3.0)
    x[1:] *= x[:-1].max()
    return x.sum()


@pytest.mark.parametrize("uses_host_memory", [False, True])
@pytest.mark.parametrize("successes", [0, 1])
@pytest.mark.parametrize("error", [RuntimeError("it is broken"), tack.UnsupportedError("it is too large")], ids=repr)
def test_a_graph_that_the_gpu_cannot_compile_updates_once(installed, monkeypatch, error, successes, uses_host_memory):
    break_compiler(monkeypatch, error, successes)
    installed(target={"grid": not uses_host_memory})
    graph, ours, theirs = tack.graph(update_in_steps), np.ones(3), np.ones(3)
    with tack.device("auto"), warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert graph(ours) == update_in_steps(theirs) and ours.tolist() == theirs.tolist()
    expected = ["update_in_steps() stays on the host, since acme:0 failed: it is broken"]
    assert [str(each.message) for each in caught] == (expected if type(error) is RuntimeError else [])


def test_a_graph_that_may_have_updated_in_place_is_not_run_again(installed, monkeypatch):
    def allocate(shape, dtype, empty=np.empty):
        if x[1] != 1:
            raise MemoryError
        return empty(shape, dtype)

    installed(target={"grid": False})
    monkeypatch.setenv("TACK_FORCE_GPU", "1")
    monkeypatch.setattr(memories, "np", types.SimpleNamespace(empty=allocate, ndarray=np.ndarray))
    x = np.ones(3)
    with tack.device("auto"), pytest.raises(MemoryError):
        tack.graph(update_in_steps)(x)
    assert x.tolist() == [1, 2, 3]
