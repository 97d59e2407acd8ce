"""The kernels in numba-cuda, with f32 literals and one thread for each iteration.

The eight workloads are written out. The ten applications are made from their own source.
"""

import ast
import functools
import math

import numpy as np

# numba-cuda 0.30 imports a name that NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda, float32, int32  # noqa: E402

from benchmarks import applications  # noqa: E402
from benchmarks.gpu.contenders import Contender, one_thread_each, upload  # noqa: E402
from benchmarks.translation import ForNumba, called_functions, is_single, redefined  # noqa: E402


def _saxpy(a, x, y):
    i = cuda.grid(1)
    if i < len(x):
        y[i] = a * x[i] + y[i]


def _stencil(u, out):
    j, i = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = float32(0.25) * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def _histogram(keys, bins):
    i = cuda.grid(1)
    if i < len(keys):
        cuda.atomic.add(bins, keys[i], 1)


def _black_scholes(spot, strike, years, rate, volatility, call):
    def normal_cdf(d):
        t = float32(1.0) / (float32(1.0) + float32(0.2316419) * abs(d))
        series = float32(-1.821255978) + t * float32(1.330274429)
        series = t * (float32(0.31938153) + t * (float32(-0.356563782) + t * (float32(1.781477937) + t * series)))
        tail = float32(0.39894228) * math.exp(float32(-0.5) * d * d) * series
        return float32(1.0) - tail if d > float32(0.0) else tail

    i = cuda.grid(1)
    if i < len(spot):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + float32(0.5) * volatility * volatility) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)


def _mandelbrot(counts, limit):
    j, i = cuda.grid(2)
    h, w = counts.shape
    if i < h and j < w:
        cr = float32(-2.0) + float32(3.0) * float32(j) / float32(w)
        ci = float32(-1.5) + float32(3.0) * float32(i) / float32(h)
        zr, zi, n = float32(0.0), float32(0.0), int32(0)
        while n < limit:
            if zr * zr + zi * zi > float32(4.0):
                break
            zr, zi = zr * zr - zi * zi + cr, float32(2.0) * zr * zi + ci
            n = int32(n + 1)
        counts[i, j] = n


def _nbody(x, y, z, mass, force):
    i = cuda.grid(1)
    if i < len(x):
        fx, fy, fz = float32(0.0), float32(0.0), float32(0.0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + float32(0.01)
            pull = mass[j] / (r2 * math.sqrt(r2))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        force[0, i], force[1, i], force[2, i] = fx, fy, fz


def _matmul(a, b, c):
    j, i = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        s = float32(0.0)
        for k in range(a.shape[1]):
            s += a[i, k] * b[k, j]
        c[i, j] = s


KERNELS = {
    "saxpy": _saxpy,
    "stencil": _stencil,
    "histogram": _histogram,
    "black_scholes": _black_scholes,
    "mandelbrot": _mandelbrot,
    "nbody": _nbody,
    "matmul": _matmul,
    "launch": _saxpy,
}


class _OneThreadEach(ForNumba):
    """Turns the outermost loops, which walk the first axes of the result, into the axes of a grid."""

    def __init__(self, single, rank):
        super().__init__(single)
        self._rank = rank

    def parallel(self, loop):
        indices, tests = [], []
        for _ in range(self._rank):
            *start, stop = map(ast.unparse, loop.iter.args)
            indices.insert(0, loop.target.id)
            tests.append(" <= ".join([*start, f"{loop.target.id} < {stop}"]))
            body, loop = loop.body, loop.body[0]
        place, guard = ast.parse(f"{', '.join(indices)} = cuda.grid({self._rank})\nif {' and '.join(tests)}: pass").body
        guard.body = body
        return [place, guard]


def _translated(case, fastmath):
    """Return an application's kernel, and its grid and block."""
    result = case.arguments[-1]
    shape = result.shape[:1] if case.name == "lennard_jones" else result.shape
    translator = _OneThreadEach(is_single(case.arguments), len(shape))
    names = {**translator.names(), "cuda": cuda, "np": math}
    for name, inner in called_functions(case.function).items():
        names[name] = cuda.jit(device=True, fastmath=fastmath)(redefined(inner, translator, names))
    block = [(128,), (32, 8), (32, 4, 2)][len(shape) - 1]
    grid = tuple(-(-length // threads) for length, threads in zip(shape[::-1], block, strict=True))
    return redefined(case.function, translator, names), grid, block


def with_numba(case, fastmath):
    """Compile the case's kernel, with or without fast math."""
    if case.name in applications.KERNELS:
        function, grid, block = _translated(case, fastmath)
    elif case.name in KERNELS:
        function, (_, grid, block) = KERNELS[case.name], one_thread_each(case)
    else:
        return None
    arguments, last = upload(case, cuda.to_device, narrow=is_single(case.arguments))
    kernel = cuda.jit(fastmath=fastmath)(function)[grid, block]
    return Contender(functools.partial(kernel, *arguments), cuda.synchronize, last.copy_to_host)
