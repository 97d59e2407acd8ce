"""What is measured: each kernel with its inputs, and a check of its result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tack
from benchmarks import applications, workloads
from benchmarks.gpu import others
from benchmarks.gpu.formulas import FORMULAS

WORKLOADS = (*workloads.KERNELS, "launch")
OTHERS = (*applications.KERNELS, *others.KERNELS)
LAUNCH_SIZE = 1024
#: Rows or bodies that are checked, for the kernels that NumPy would take minutes over.
SAMPLES = 24
CHUNK = 1 << 16


@dataclass(frozen=True)
class Case:
    """A kernel and its host arguments. Its result is the number that it returns, or else its last array."""

    name: str
    function: Callable
    arguments: tuple
    #: Raises AssertionError for a wrong result of one call on fresh arguments.
    check: Callable[[np.ndarray], None]


def make_case(name, shrink=1):
    """Build a case, with its size divided by `shrink`."""
    if name == "launch":
        function, arguments = workloads.saxpy, workloads.arguments("saxpy", LAUNCH_SIZE)
    elif name in others.KERNELS:
        function, arguments = others.KERNELS[name], others.arguments(name, max(others.SIZES[name] // shrink, 8))
    else:
        home = workloads if name in workloads.KERNELS else applications
        function, arguments = home.KERNELS[name], home.arguments(name, max(home.SIZES[name]["gpu"] // shrink, 8))
    if name in applications.KERNELS:
        return Case(name, function, arguments, _as_on_the_cpu(function, arguments))
    return Case(name, function, arguments, _SAMPLED[name](*arguments) if name in _SAMPLED else _whole(name, arguments))


def _as_on_the_cpu(function, arguments):
    """Check against Tack's result on the CPU, which the CPU's benchmark checks against Numba's."""
    expected = arguments[-1].copy()
    with tack.device("cpu"):
        tack.kernel(function)(*arguments[:-1], expected)
    if function.__name__ not in applications.SENSITIVE:
        return lambda result: _agrees(result, expected, 1e-3)

    def check(result):
        assert np.isclose(result, expected, rtol=1e-3).mean() > 0.995, "over 0.5% of the elements are wrong"

    return check


def _sample(length, count=SAMPLES):
    return np.linspace(0, length - 1, count).astype(np.int64)


def _agrees(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape, f"the shape is {actual.shape}, not {expected.shape}"
    actual, expected = actual.ravel(), expected.ravel()
    # Temporaries of the arrays' own size would take longer than all the timing does.
    for start in range(0, len(expected), CHUNK):
        got, wanted = actual[start : start + CHUNK], expected[start : start + CHUNK]
        if not np.array_equal(got, wanted):
            assert wanted.dtype.kind == "f", f"an integer from element {start} on is wrong"
            allowed = tolerance * (np.abs(wanted) + np.abs(wanted).mean())
            assert (np.abs(got - wanted) <= allowed).all(), f"a float from element {start} on is wrong"


def _whole(name, arguments):
    if name in ("total", "dot"):
        # NumPy's own dot product of this many f32 is less accurate than the contenders'.
        expected = FORMULAS[name](np, *(array.astype(np.float64) for array in arguments))
    else:
        output = arguments[-1].copy()
        returned = FORMULAS[name](np, *arguments[:-1], output)
        expected = output if returned is None else returned
    return lambda result: _agrees(np.asarray(result), np.asarray(expected))


def _black_scholes(spot, strike, years, rate, volatility, call):
    chosen = _sample(len(spot), 100_003)
    expected = np.empty(len(chosen))
    inputs = (array[chosen].astype(np.float64) for array in (spot, strike, years))
    FORMULAS["black_scholes"](np, *inputs, rate, volatility, expected)
    return lambda result: _agrees(result[chosen], expected)


def _mandelbrot(counts, limit):
    height, width = counts.shape
    rows = _sample(height)
    c = (-2.0 + 3.0 * np.arange(width) / width) + 1j * (-1.5 + 3.0 * rows[:, None] / height)
    z, expected = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(limit):
        inside = np.abs(z) <= 2.0
        z = np.where(inside, z * z + c, z)
        expected += inside

    def check(result):
        # Points on the set's edge are chaotic, so f32 and f64 disagree on a few.
        assert (result[rows] != expected).mean() < 0.01, "over 1% of the counts are wrong"

    return check


def _nbody(x, y, z, mass, force):
    bodies = _sample(len(x))
    positions = np.array([x, y, z], np.float64)
    offsets = positions[:, None, :] - positions[:, bodies, None]
    expected = (offsets * mass * ((offsets**2).sum(axis=0) + 0.01) ** -1.5).sum(axis=2)
    return lambda result: _agrees(result[:, bodies], expected)


def _matmul(a, b, c):
    rows = _sample(len(c))
    expected = a[rows].astype(np.float64) @ b
    return lambda result: _agrees(result[rows], expected)


_SAMPLED = {"black_scholes": _black_scholes, "mandelbrot": _mandelbrot, "nbody": _nbody, "matmul": _matmul}
