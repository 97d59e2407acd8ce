"""The kernels in Taichi, with its default of fast math. On the CPU it takes NumPy arrays with no copy.

The eight workloads are written out. The ten applications are made from their own source.
"""

import ast

import numpy as np
import taichi as ti

from benchmarks import applications
from benchmarks.translation import called_functions, is_single, redefined

Vector, Matrix = ti.types.ndarray(ti.f32, 1), ti.types.ndarray(ti.f32, 2)
Integers, IntegerMatrix = ti.types.ndarray(ti.i32, 1), ti.types.ndarray(ti.i32, 2)


@ti.kernel
def _saxpy(a: ti.f32, x: Vector, y: Vector):
    for i in range(x.shape[0]):
        y[i] = a * x[i] + y[i]


@ti.kernel
def _total(x: Vector) -> ti.f32:
    s = 0.0
    for i in range(x.shape[0]):
        s += x[i]
    return s


@ti.kernel
def _stencil(u: Matrix, out: Matrix):
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            out[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@ti.kernel
def _histogram(keys: Integers, bins: Integers):
    for i in range(keys.shape[0]):
        bins[keys[i]] += 1


@ti.func
def _normal_cdf(d):
    t = 1.0 / (1.0 + 0.2316419 * abs(d))
    series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = 0.39894228 * ti.exp(-0.5 * d * d) * series
    return 1.0 - tail if d > 0.0 else tail


@ti.kernel
def _black_scholes(spot: Vector, strike: Vector, years: Vector, rate: ti.f32, volatility: ti.f32, call: Vector):
    for i in range(spot.shape[0]):
        spread = volatility * ti.sqrt(years[i])
        d = (ti.log(spot[i] / strike[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread
        call[i] = spot[i] * _normal_cdf(d) - strike[i] * ti.exp(-rate * years[i]) * _normal_cdf(d - spread)


@ti.kernel
def _mandelbrot(counts: IntegerMatrix, limit: ti.i32):
    for i, j in ti.ndrange(counts.shape[0], counts.shape[1]):
        cr, ci = -2.0 + 3.0 * j / counts.shape[1], -1.5 + 3.0 * i / counts.shape[0]
        zr, zi, n = 0.0, 0.0, 0
        while n < limit:
            if zr * zr + zi * zi > 4.0:
                break
            zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
            n += 1
        counts[i, j] = n


@ti.kernel
def _nbody(x: Vector, y: Vector, z: Vector, mass: Vector, force: Matrix):
    for i in range(x.shape[0]):
        fx, fy, fz = 0.0, 0.0, 0.0
        for j in range(x.shape[0]):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (r2 * ti.sqrt(r2))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        force[0, i], force[1, i], force[2, i] = fx, fy, fz


@ti.kernel
def _matmul(a: Matrix, b: Matrix, c: Matrix):
    for i, j in ti.ndrange(c.shape[0], c.shape[1]):
        s = 0.0
        for k in range(a.shape[1]):
            s += a[i, k] * b[k, j]
        c[i, j] = s


def start(threads):
    """Set Taichi up, before any kernel runs."""
    ti.init(ti.cpu, cpu_max_num_threads=threads, offline_cache=False, log_level=ti.ERROR)


class _ForTaichi(ast.NodeTransformer):
    def __init__(self, single):
        self._single = single

    def visit_Attribute(self, attribute):
        module, _, name = ast.unparse(attribute).partition(".")
        if module not in ("tack", "math", "np"):
            return self.generic_visit(attribute)
        return ast.parse(f"ti.{name.replace('ndindex', 'ndrange')}", mode="eval").body

    def visit_Constant(self, literal):
        is_double = isinstance(literal.value, float) and not self._single
        return ast.parse(f"ti.f64({literal.value})", mode="eval").body if is_double else literal

    def visit_For(self, loop):
        self.generic_visit(loop)
        if ast.unparse(loop.iter) == "range(-1, 2)":
            loop.iter = ast.parse("ti.static(range(-1, 2))", mode="eval").body
        return loop


def _translated(function, arguments):
    translator = _ForTaichi(is_single(arguments))
    called = called_functions(function).items()
    names = {name: ti.func(redefined(inner, translator, {"ti": ti})) for name, inner in called}
    kernel = redefined(function, translator, {**names, "ti": ti})
    scalars = {int: ti.i32, float: ti.f32 if is_single(arguments) else ti.f64}
    for name, value in zip(kernel.__code__.co_varnames, arguments, strict=False):
        kernel.__annotations__[name] = ti.types.ndarray() if isinstance(value, np.ndarray) else scalars[type(value)]
    return ti.kernel(kernel)


def contenders(function, arguments):
    """Return a kernel's form by name, if it has one."""
    if function in applications.KERNELS.values():
        return {"taichi": _translated(function, arguments)}
    kernel = globals().get(f"_{function.__name__}")
    return {"taichi": kernel} if kernel else {}
