"""What each workload should give, by NumPy in f64, and whether a contender gave it."""

import numpy as np

from benchmarks import applications


def _normal_cdf(d):
    t = 1.0 / (1.0 + 0.2316419 * abs(d))
    series = t * np.polyval([1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153], t)
    tail = 0.39894228 * np.exp(-0.5 * d * d) * series
    return np.where(d > 0, 1 - tail, tail)


def _black_scholes(spot, strike, years, rate, volatility, call):
    spread = volatility * np.sqrt(years)
    d = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    return spot * _normal_cdf(d) - strike * np.exp(-rate * years) * _normal_cdf(d - spread)


def _mandelbrot(counts, limit):
    h, w = counts.shape
    c = ((-2 + 3 * np.arange(w) / w) + 1j * (-1.5 + 3 * np.arange(h)[:, None] / h)).ravel()
    z, inside, steps = np.zeros_like(c), np.arange(c.size), np.zeros(c.size)
    for _ in range(limit):
        staying = abs(z) <= 2
        z, inside = z[staying], inside[staying]
        z = z * z + c[inside]
        steps[inside] += 1
    return steps.reshape(h, w)


def _nbody(x, y, z, mass, force):
    position = np.stack([x, y, z])
    for i in range(len(x)):
        offset = position - position[:, i, None]
        force[:, i] = offset @ (mass * ((offset**2).sum(0) + 0.01) ** -1.5)
    return force


_REFERENCES = {
    "saxpy": lambda a, x, y: a * x + y,
    "total": np.sum,
    "stencil": lambda u, out: np.pad(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]), 1),
    "histogram": lambda keys, bins: np.bincount(keys.astype(int), minlength=len(bins)),
    "black_scholes": _black_scholes,
    "mandelbrot": _mandelbrot,
    "nbody": _nbody,
    "matmul": lambda a, b, c: a @ b,
}


def reference(name, arguments):
    """Return a workload's result."""
    return _REFERENCES[name](*(a.astype(np.float64) if isinstance(a, np.ndarray) else a for a in arguments))


def outcome(kernel, arguments):
    """Run a kernel on fresh inputs, and return what it returns, or else its last array."""
    result = kernel(*arguments)
    return [a for a in arguments if isinstance(a, np.ndarray)][-1] if result is None else result


def agrees(name, actual, expected):
    """Tell whether a result is right. Rounding changes a few points, such as those on the Mandelbrot set's edge."""
    exact = np.asarray(actual).dtype.kind in "iu"
    close = np.isclose(actual, expected, rtol=0, atol=0 if exact else 1e-4 * np.max(np.abs(expected)))
    return bool(np.mean(close) >= (0.995 if name in ("mandelbrot", *applications.SENSITIVE) else 1))
