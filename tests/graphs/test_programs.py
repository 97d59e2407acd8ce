"""Whole programs of the kind that people write, after those of the NPBench suite."""

import numpy as np
import pytest

import tack


def jacobi_2d(steps, a, b):
    for _ in range(1, steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def heat_3d(steps, a, b):
    for _ in range(2 * steps):
        centre = a[1:-1, 1:-1, 1:-1]
        b[1:-1, 1:-1, 1:-1] = (
            0.125 * (a[2:, 1:-1, 1:-1] - 2.0 * centre + a[:-2, 1:-1, 1:-1])
            + 0.125 * (a[1:-1, 2:, 1:-1] - 2.0 * centre + a[1:-1, :-2, 1:-1])
            + 0.125 * (a[1:-1, 1:-1, 2:] - 2.0 * centre + a[1:-1, 1:-1, :-2])
            + centre
        )
        a, b = b, a


def fdtd_2d(steps, ex, ey, hz, source):
    for t in range(steps):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


def horizontal_diffusion(field, out, coefficient):
    rows, columns, _ = out.shape
    laplacian = 4.0 * field[1:-1, 1:-1] - (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2])
    jump = laplacian[1:, 1 : columns + 1] - laplacian[:-1, 1 : columns + 1]
    down = np.where(jump * (field[2 : rows + 3, 2:-2] - field[1 : rows + 2, 2:-2]) > 0, 0, jump)
    jump = laplacian[1 : rows + 1, 1:] - laplacian[1 : rows + 1, :-1]
    across = np.where(jump * (field[2:-2, 2 : columns + 3] - field[2:-2, 1 : columns + 2]) > 0, 0, jump)
    out[:, :, :] = field[2:-2, 2:-2] - coefficient * (down[1:] - down[:-1] + across[:, 1:] - across[:, :-1])


def gemver(alpha, beta, a, u1, v1, u2, v2, w, x, y, z):
    a += np.outer(u1, v1) + np.outer(u2, v2)
    x += beta * y @ a + z
    w += alpha * a @ x


def atax(a, x):
    return (a @ x) @ a


def relu(x):
    return np.maximum(x, 0)


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def perceptron(x, w1, b1, w2, b2):
    return softmax(relu(x @ w1 + b1) @ w2 + b2)


def arc_distance(theta1, phi1, theta2, phi2):
    half = np.sin((theta2 - theta1) / 2) ** 2 + np.cos(theta1) * np.cos(theta2) * np.sin((phi2 - phi1) / 2) ** 2
    return 2 * np.arctan2(np.sqrt(abs(half)), np.sqrt(abs(1 - half)))


def relax_pressure(iterations, p, dx, dy, b):
    old = np.empty_like(p)
    for _ in range(iterations):
        old = p.copy()
        neighbours = (old[1:-1, 2:] + old[1:-1, :-2]) * dy**2 + (old[2:, 1:-1] + old[:-2, 1:-1]) * dx**2
        p[1:-1, 1:-1] = (neighbours - dx**2 * dy**2 * b[1:-1, 1:-1]) / (2 * (dx**2 + dy**2))
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0


def cavity_flow(steps, iterations, u, v, p, dt, dx, dy, rho, nu):
    def along_x(f):
        return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * dx)

    def along_y(f):
        return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * dy)

    def moved(f, un, vn):
        centre = f[1:-1, 1:-1]
        carried = un[1:-1, 1:-1] / dx * (centre - f[1:-1, :-2]) + vn[1:-1, 1:-1] / dy * (centre - f[:-2, 1:-1])
        spread = (f[1:-1, 2:] - 2 * centre + f[1:-1, :-2]) / dx**2 + (f[2:, 1:-1] - 2 * centre + f[:-2, 1:-1]) / dy**2
        return centre + dt * (nu * spread - carried)

    b = np.zeros(u.shape)
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        shear = along_x(u) ** 2 + 2 * along_y(u) * along_x(v) + along_y(v) ** 2
        b[1:-1, 1:-1] = rho * ((along_x(u) + along_y(v)) / dt - shear)
        relax_pressure(iterations, p, dx, dy, b)
        u[1:-1, 1:-1] = moved(un, un, vn) - dt / rho * along_x(p)
        v[1:-1, 1:-1] = moved(vn, un, vn) - dt / rho * along_y(p)
        u[0, :] = u[:, 0] = u[:, -1] = 0
        u[-1, :] = 1
        v[0, :] = v[-1, :] = v[:, 0] = v[:, -1] = 0


def covariance(data):
    data -= data.mean(axis=0)
    result = np.zeros((data.shape[1],) * 2, dtype=data.dtype)
    for i in range(len(result)):
        result[i:, i] = result[i, i:] = data[:, i] @ data[:, i:] / (len(data) - 1.0)
    return result


def accelerations(position, mass):
    dx, dy = (each.T - each for each in (position[:, 0:1], position[:, 1:2]))
    inverse = dx**2 + dy**2
    inverse[inverse > 0] = inverse[inverse > 0] ** -1.5
    return np.hstack(((dx * inverse) @ mass, (dy * inverse) @ mass))


def convolution(image, weights):
    size = len(weights)
    out = np.empty((len(image), image.shape[1] - size + 1, image.shape[2] - size + 1, weights.shape[3]), np.float32)
    for i, j in np.ndindex(out.shape[1:3]):
        out[:, i, j] = np.sum(image[:, i : i + size, j : j + size, :, np.newaxis] * weights[np.newaxis], axis=(1, 2, 3))
    return out


#: Each program, its arguments for a length, how near NumPy it comes, and the most launches and distinct kernels.
PROGRAMS = [
    (jacobi_2d, lambda r, n: (21, r(n, n), r(n, n)), 0, 40, 1),
    (heat_3d, lambda r, n: (10, r(n, 11, 12), r(n, 11, 12)), 0, 20, 1),
    (fdtd_2d, lambda r, n: (20, r(n, 30), r(n, 30), r(n, 30), r(20)), 0, 80, 4),
    (horizontal_diffusion, lambda r, n: (r(n + 4, 16, 9), r(n, 12, 9), r(n, 12, 9)), 0, 1, 1),
    (gemver, lambda r, n: (1.5, 1.2, r(n, n), *(r(n) for _ in range(8))), 1e-9, 2, 2),
    (atax, lambda r, n: (r(n, 60), r(60)), 1e-9, 2, 2),
    (perceptron, lambda r, n: (r(n, 20), r(20, 40), r(40), r(40, 10) / 99, r(10)), 1e-9, 3, 3),
    (arc_distance, lambda r, n: (r(n), r(n), r(n), r(n)), 1e-9, 1, 1),
    (cavity_flow, lambda r, n: (6, 5, *np.zeros((3, n, n)).copy(), 1e-3, 0.1, 0.1, 1.0, 0.1), 0, 300, 14),
    (covariance, lambda r, n: (r(n, 9),), 1e-9, 20, 7),
    (accelerations, lambda r, n: (r(n, 2), r(n, 1)), 1e-9, 1, 1),
    (convolution, lambda r, n: (r(n, 8, 9, 3, dtype="f"), r(3, 3, 3, 8, dtype="f")), 1e-3, 42, 3),
]


@pytest.mark.parametrize(
    ("program", "make", "tolerance", "launches", "kernels"), PROGRAMS, ids=[row[0].__name__ for row in PROGRAMS]
)
def test_a_program_agrees_in_few_kernels_that_serve_any_length(
    program, make, tolerance, launches, kernels, random, agrees
):
    graph = agrees(program, *make(random, 23), tolerance=tolerance)
    plan = graph.plan(*make(random, 23))
    assert len(plan.kernels) <= launches and len({kernel.source for kernel in plan.kernels}) <= kernels, plan
    compiled = tack.cache.stats()["compiled"]
    agrees(graph, *make(random, 60), tolerance=tolerance)
    assert tack.cache.stats()["compiled"] == compiled
