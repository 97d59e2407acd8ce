"""Kernels of the same kinds as the eight workloads, which show whether the compiler's rules are general."""

import numpy as np

import tack


def axpy_f64(a, x, y):
    """Add a multiple of one f64 vector to another."""
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


def brighten_u8(image, out):
    """Brighten an 8-bit image, saturating."""
    for i, j in tack.ndindex(image.shape[0], image.shape[1]):
        out[i, j] = min(image[i, j], 215) + 40


def add_columns(a, b, out):
    """Add two arrays whose rows are very short."""
    for i, j in tack.ndindex(a.shape[0], a.shape[1]):
        out[i, j] = a[i, j] + b[i, j]


def difference(x, out):
    """Take central differences, whose neighbours are not aligned."""
    for i in range(1, len(x) - 1):
        out[i] = x[i + 1] - x[i - 1]


def dot(x, y):
    """Take a dot product."""
    s = 0.0
    for i in range(len(x)):
        s += x[i] * y[i]
    return s


def highest(a):
    """Find the greatest element of a matrix."""
    best = a[0, 0]
    for i, j in tack.ndindex(a.shape[0], a.shape[1]):
        best = max(best, a[i, j])
    return best


def weighted_histogram(keys, weights, bins):
    """Sum floats by key."""
    for i in range(len(keys)):
        bins[keys[i]] += weights[i]


def matvec(a, x, out):
    """Multiply a vector by a dense matrix."""
    for i in range(a.shape[0]):
        s = 0.0
        for j in range(a.shape[1]):
            s += a[i, j] * x[j]
        out[i] = s


def column_sums(a, out):
    """Sum each column."""
    for j in range(a.shape[1]):
        s = 0.0
        for i in range(a.shape[0]):
            s += a[i, j]
        out[j] = s


KERNELS = {
    function.__name__: function
    for function in (
        axpy_f64,
        brighten_u8,
        add_columns,
        difference,
        dot,
        highest,
        weighted_histogram,
        matvec,
        column_sums,
    )
}

SIZES = {
    "axpy_f64": 1 << 26,
    "brighten_u8": 16384,
    "add_columns": 1 << 24,
    "difference": 1 << 26,
    "dot": 1 << 26,
    "highest": 8192,
    "weighted_histogram": 1 << 26,
    "matvec": 8192,
    "column_sums": 8192,
}


def arguments(name, n):
    """Build a kernel's inputs for a size, the same every time."""
    rng = np.random.default_rng(0)

    def uniform(*shape):
        return rng.random(shape, dtype=np.float32)

    def zeros(*shape):
        return np.zeros(shape, np.float32)

    return {
        "axpy_f64": lambda: (0.5, rng.random(n), rng.random(n)),
        "brighten_u8": lambda: (rng.integers(0, 256, (n, n), np.uint8), np.zeros((n, n), np.uint8)),
        "add_columns": lambda: (uniform(n, 3), uniform(n, 3), zeros(n, 3)),
        "difference": lambda: (uniform(n), zeros(n)),
        "dot": lambda: (uniform(n), uniform(n)),
        "highest": lambda: (uniform(n, n),),
        "weighted_histogram": lambda: (rng.integers(0, 256, n, np.int32), uniform(n), zeros(256)),
        "matvec": lambda: (uniform(n, n), uniform(n), zeros(n)),
        "column_sums": lambda: (uniform(n, n), zeros(n)),
    }[name]()
