import os

import numpy as np
import pytest

import tack

NAMES = os.environ["TACK_TEST_DEVICES"].split(",")


def open_device(name):
    return tack.device("interpreter", grid=True) if name == "interpreter/grid" else tack.device(name)


@pytest.fixture(autouse=True)
def on_the_cpu():
    """Most of what a graph does is the same on every device, and the CPU compiles soonest."""
    with tack.device("cpu" if "cpu" in NAMES else NAMES[0].partition("/")[0]):
        yield


@pytest.fixture(params=[name for name in NAMES if name != "interpreter"])
def device(request, on_the_cpu):
    with open_device(request.param) as opened:
        yield opened


def assert_same(actual, expected, tolerance):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()), tolerance)
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(expected, np.ndarray | np.generic) and expected.dtype.kind == "f" and tolerance:
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def duplicate(value):
    """Copy an array with its strides, and the gaps between its elements."""
    if not isinstance(value, np.ndarray):
        return value
    if value.base is None or not value.size:
        return value.copy("K")
    offset = value.ctypes.data - value.base.ctypes.data
    return np.ndarray(value.shape, value.dtype, value.base.copy(), offset, value.strides)


@pytest.fixture
def agrees():
    """Check that a graph returns what its function does, and changes its arguments alike. Return the graph."""

    def check(function, *arguments, tolerance=0.0):
        graph = function if hasattr(function, "plan") else tack.graph(function)
        ours, theirs = (list(map(duplicate, arguments)) for _ in range(2))
        with np.errstate(all="ignore"):
            expected = graph.py_func(*theirs)
        assert_same(graph(*ours), expected, tolerance)
        for one, other in zip(ours, theirs, strict=True):
            if isinstance(one, np.ndarray):
                assert_same(*((each if each.base is None else each.base) for each in (one, other)), tolerance)
        return graph

    return check


@pytest.fixture
def random():
    generator = np.random.default_rng(7)
    return lambda *shape, dtype=np.float64: (4 * generator.standard_normal(shape)).astype(dtype)
