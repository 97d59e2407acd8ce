"""The eight benchmark kernels, as a user would write them, with their inputs and sizes.

`tack.kernel(KERNELS[name])` compiles one, and `arguments(name, SIZES[name]["cpu"])` builds its inputs.
"""

import math

import numpy as np

import tack


def saxpy(a, x, y):
    """Add a multiple of one vector to another."""
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


def total(x):
    """Sum a vector."""
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


def stencil(u, out):
    """Average each inner point's four neighbours."""
    for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        out[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def histogram(keys, bins):
    """Count the keys."""
    for i in range(len(keys)):
        bins[keys[i]] += 1


@tack.func
def normal_cdf(d):
    """Approximate the standard normal distribution function."""
    t = 1.0 / (1.0 + 0.2316419 * abs(d))
    series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = 0.39894228 * math.exp(-0.5 * d * d) * series
    return 1.0 - tail if d > 0.0 else tail


def black_scholes(spot, strike, years, rate, volatility, call):
    """Price European call options."""
    for i in range(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)


def mandelbrot(counts, limit):
    """Count the steps that each point takes to escape."""
    h, w = counts.shape
    for i, j in tack.ndindex(h, w):
        cr, ci = -2.0 + 3.0 * j / w, -1.5 + 3.0 * i / h
        zr, zi, n = 0.0, 0.0, 0
        while n < limit:
            if zr * zr + zi * zi > 4.0:
                break
            zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
            n += 1
        counts[i, j] = n


def nbody(x, y, z, mass, force):
    """Sum the pull of all bodies on each."""
    for i in range(len(x)):
        fx, fy, fz = 0.0, 0.0, 0.0
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (r2 * math.sqrt(r2))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        force[0, i], force[1, i], force[2, i] = fx, fy, fz


def matmul(a, b, c):
    """Multiply two matrices."""
    for i, j in tack.ndindex(c.shape[0], c.shape[1]):
        s = 0.0
        for k in range(a.shape[1]):
            s += a[i, k] * b[k, j]
        c[i, j] = s


KERNELS = {
    function.__name__: function
    for function in (saxpy, total, stencil, histogram, black_scholes, mandelbrot, nbody, matmul)
}

SIZES = {
    "saxpy": {"cpu": 1 << 24, "gpu": 1 << 27},
    "total": {"cpu": 1 << 24, "gpu": 1 << 27},
    "stencil": {"cpu": 2048, "gpu": 8192},
    "histogram": {"cpu": 1 << 24, "gpu": 1 << 27},
    "black_scholes": {"cpu": 1 << 22, "gpu": 1 << 26},
    "mandelbrot": {"cpu": 1024, "gpu": 8192},
    "nbody": {"cpu": 4096, "gpu": 65536},
    "matmul": {"cpu": 544, "gpu": 2048},
}


def arguments(name, n):
    """Build a workload's inputs for a size, the same every time."""
    rng = np.random.default_rng(0)

    def uniform(*shape):
        return rng.random(shape, dtype=np.float32)

    def zeros(*shape, dtype=np.float32):
        return np.zeros(shape, dtype)

    return {
        "saxpy": lambda: (0.5, uniform(n), uniform(n)),
        "total": lambda: (uniform(n),),
        "stencil": lambda: (uniform(n, n), zeros(n, n)),
        "histogram": lambda: (rng.integers(0, 256, n, dtype=np.int32), zeros(256, dtype=np.int32)),
        "black_scholes": lambda: (5 + 25 * uniform(n), 1 + 99 * uniform(n), 0.25 + 9 * uniform(n), 0.02, 0.3, zeros(n)),
        "mandelbrot": lambda: (zeros(n, n, dtype=np.int32), 256),
        "nbody": lambda: (uniform(n), uniform(n), uniform(n), uniform(n), zeros(3, n)),
        "matmul": lambda: (uniform(n, n), uniform(n, n), zeros(n, n)),
    }[name]()
