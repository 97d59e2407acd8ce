"""The functions that are timed, as a NumPy user would write them, each with its numexpr form if it has one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

try:
    from numexpr import evaluate
except ImportError:
    evaluate = None


class Case(NamedTuple):
    """A function, and the shapes of its arguments, which hold numbers from 0.5 to 1.5."""

    function: Callable
    shapes: list[tuple[int, ...]]
    numexpr: Callable | None = None
    label: str = ""

    @property
    def name(self):
        """What a table calls it."""
        return self.label or self.function.__name__

    def arguments(self, dtype):
        """Return seeded arguments."""
        random = np.random.default_rng(0)
        return [random.random(shape, dtype) + 0.5 for shape in self.shapes]


def softmax(x):
    """Turn each row into probabilities."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, gain, bias):
    """Normalize each row."""
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * gain + bias


def standardize(x):
    """Normalize the whole array."""
    return (x - x.mean()) / x.std()


def standardize_columns(x):
    """Normalize each column."""
    return (x - x.mean(axis=0)) / x.std(axis=0)


def stencil(u):
    """Take one step of diffusion, and keep the border."""
    out = u.copy()
    out[1:-1, 1:-1] += 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    return out


def laplacian(u):
    """Give the five-point Laplacian of the interior."""
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def jacobi(u):
    """Smooth a grid in 200 sweeps, which a graph unrolls."""
    a, b = u.copy(), u.copy()
    for _ in range(200):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a, b = b, a
    return a


def formula(a, b, c):
    """Compute twenty operations on each element."""
    return np.sqrt(a * a + b * b) * np.exp(-c / 2) + np.where(a > b, a * c - 1, b / (c + 1)) + 3 * (a - b) * (b + c)


def matmul(a, b):
    """Multiply two matrices."""
    return a @ b


def matmul_transposed(a, b):
    """Multiply a matrix by another's transpose."""
    return a @ b.T


def matvec(a, x):
    """Multiply a vector by a matrix, and then by its transpose."""
    return (a @ x) @ a


# numexpr has no broadcast of a reduction, and its own reductions are slower than NumPy's, so these use NumPy's.


def _softmax(x):
    e = evaluate("exp(x - top)", {"x": x, "top": x.max(axis=-1, keepdims=True)})
    return evaluate("e / total", {"e": e, "total": e.sum(axis=-1, keepdims=True)}, out=e)


def _normalized(x, axis, epsilon=0.0, **more):
    names = {"x": x, "mean": x.mean(axis, keepdims=axis is not None), **more}
    squares = evaluate("(x - mean) ** 2", names)
    names["deviation"] = np.sqrt(squares.mean(axis, keepdims=axis is not None) + epsilon)
    return evaluate("(x - mean) / deviation" + " * gain + bias" * bool(more), names, out=squares)


def _neighbours(u):
    return {"n": u[:-2, 1:-1], "s": u[2:, 1:-1], "w": u[1:-1, :-2], "e": u[1:-1, 2:], "c": u[1:-1, 1:-1]}


def _stencil(u):
    out = u.copy()
    evaluate("c + k * (n + s + w + e - 4 * c)", {**_neighbours(u), "k": u.dtype.type(0.25)}, out=out[1:-1, 1:-1])
    return out


def _formula(a, b, c):
    text = "sqrt(a * a + b * b) * exp(-c / 2) + where(a > b, a * c - 1, b / (c + 1)) + 3 * (a - b) * (b + c)"
    return evaluate(text, {"a": a, "b": b, "c": c})


_ROWS = (4096, 1024)
CASES = [
    Case(softmax, [_ROWS], _softmax),
    Case(softmax, [(400_000, 10)], _softmax, "softmax_short_rows"),
    Case(
        layer_norm, [_ROWS, _ROWS[1:], _ROWS[1:]], lambda x, gain, bias: _normalized(x, -1, 1e-5, gain=gain, bias=bias)
    ),
    Case(standardize, [_ROWS], lambda x: _normalized(x, None)),
    Case(standardize_columns, [_ROWS], lambda x: _normalized(x, 0)),
    Case(stencil, [(2048, 2048)], _stencil),
    Case(laplacian, [(2048, 2048)], lambda u: evaluate("n + s + w + e - 4 * c", _neighbours(u))),
    Case(formula, [(1 << 22,)] * 3, _formula),
    Case(jacobi, [(500, 500)]),
    Case(matvec, [(2048, 2048), (2048,)]),
    Case(matmul, [(1024, 1024)] * 2),
    Case(matmul_transposed, [(1024, 1024)] * 2),
]
