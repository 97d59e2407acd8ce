"""More kernels, of other kinds than the eight workloads, so that tuning for those cannot pass for speed in general."""

import math

import numpy as np

import tack

CASES = {}


def case(make_arguments):
    """Register a kernel, with a function that builds its inputs from a random generator."""

    def register(function):
        CASES[function.__name__] = function, lambda: make_arguments(np.random.default_rng(0))
        return function

    return register


def _floats(rng, *shape):
    return rng.random(shape, dtype=np.float32)


def _bytes(rng, *shape):
    return rng.integers(0, 256, shape, dtype=np.uint8)


def _zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@case(lambda rng: (rng.random(1 << 20), rng.random(1 << 20), _zeros(1 << 20, dtype=np.float64)))
def pendulum_f64(angle, speed, out):
    """Take a step of a damped pendulum, in f64."""
    for i in range(len(angle)):
        out[i] = speed[i] * math.exp(-0.1 * angle[i]) - 0.01 * math.sin(angle[i])


@case(lambda rng: (_bytes(rng, 2048, 2048), _bytes(rng, 2048, 2048), 77, _zeros(2048, 2048, dtype=np.uint8)))
def blend_u8(a, b, weight, out):
    """Mix two 8-bit images."""
    for i, j in tack.ndindex(a.shape[0], a.shape[1]):
        out[i, j] = (int(a[i, j]) * weight + int(b[i, j]) * (256 - weight)) >> 8


@case(lambda rng: (_bytes(rng, 2048, 2048, 3), _zeros(2048, 2048, dtype=np.uint8)))
def grey_u8(rgb, out):
    """Turn interleaved colours into grey."""
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] = (77 * int(rgb[i, j, 0]) + 150 * int(rgb[i, j, 1]) + 29 * int(rgb[i, j, 2])) >> 8


@case(lambda rng: (_bytes(rng, 1024, 1024) & 1, _zeros(1024, 1024, dtype=np.uint8)))
def life(cells, out):
    """Take a step of Conway's game on a torus."""
    h, w = cells.shape
    for i, j in tack.ndindex(h, w):
        n = 0
        for di in range(-1, 2):
            for dj in range(-1, 2):
                n += cells[(i + di) % h, (j + dj) % w]
        out[i, j] = n == 3 or (n == 4 and cells[i, j] == 1)


@case(lambda rng: (_floats(rng, 4096, 1000), _zeros(4096, 1000)))
def softmax(x, out):
    """Normalize the exponentials of each row."""
    for i in range(x.shape[0]):
        top = x[i, 0]
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - top)
        s = 0.0
        for j in range(x.shape[1]):
            s += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] = out[i, j] / s


@case(lambda rng: (_floats(rng, 1 << 20, 3), _floats(rng, 1 << 20, 3), _zeros(1 << 20, 3)))
def short_rows(position, velocity, out):
    """Move particles whose coordinates are the last axis."""
    for i, k in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, k] = position[i, k] + 0.01 * velocity[i, k]


@case(lambda rng: (_floats(rng, 1 << 22)[::2], _floats(rng, 1 << 21)[::-1], _zeros(1 << 21)))
def strided_views(a, b, out):
    """Take the norm of two views that are not contiguous."""
    for i in range(len(out)):
        out[i] = math.sqrt(a[i] * a[i] + b[i] * b[i])


_EAST = (0, 1, 0, -1, 0, 1, -1, -1, 1)
_NORTH = (0, 0, 1, 0, -1, 1, 1, -1, -1)
_WEIGHTS = (4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36)


@case(lambda rng: (1 + _floats(rng, 9, 500, 500), _zeros(9, 500, 500)))
def lattice_boltzmann(f, out):
    """Stream and collide on a periodic D2Q9 lattice."""
    _, h, w = f.shape
    for i, j in tack.ndindex(h, w):
        density, u, v = 0.0, 0.0, 0.0
        for q in range(9):
            arriving = f[q, (i - _NORTH[q]) % h, (j - _EAST[q]) % w]
            density += arriving
            u += arriving * float(_EAST[q])
            v += arriving * float(_NORTH[q])
        u, v = u / density, v / density
        for q in range(9):
            along = 3.0 * (u * float(_EAST[q]) + v * float(_NORTH[q]))
            settled = float(_WEIGHTS[q]) * density * (1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v))
            arriving = f[q, (i - _NORTH[q]) % h, (j - _EAST[q]) % w]
            out[q, i, j] = arriving + 0.6 * (settled - arriving)


@case(lambda rng: (_floats(rng, 2048, 2048), _floats(rng, 2048), _zeros(2048)))
def matvec(a, x, out):
    """Multiply a vector by a dense matrix."""
    for i in range(a.shape[0]):
        s = 0.0
        for j in range(a.shape[1]):
            s += a[i, j] * x[j]
        out[i] = s


@case(lambda rng: (_floats(rng, 4096, 768), _zeros(4096, 768)))
def layer_norm(x, out):
    """Give each row a mean of 0 and a variance of 1."""
    n = x.shape[1]
    for i in range(x.shape[0]):
        mean, spread = 0.0, 0.0
        for j in range(n):
            mean += x[i, j]
        mean /= n
        for j in range(n):
            spread += (x[i, j] - mean) * (x[i, j] - mean)
        scale = 1.0 / math.sqrt(spread / n + 1e-5)
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale


@case(lambda rng: (_bytes(rng, 2048, 2048), 2, _zeros(2048, 2048, dtype=np.uint8)))
def dilate_u8(image, radius, out):
    """Find the brightest pixel of each window, which the edges cut short."""
    h, w = image.shape
    for i, j in tack.ndindex(h, w):
        brightest = 0
        for row in range(max(i - radius, 0), min(i + radius + 1, h)):
            for column in range(max(j - radius, 0), min(j + radius + 1, w)):
                brightest = max(brightest, image[row, column])
        out[i, j] = brightest


@case(lambda rng: (_bytes(rng, 2048, 2048), _zeros(1024, 1024, dtype=np.uint8)))
def halve_u8(image, out):
    """Average each square of four pixels."""
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        upper = int(image[2 * i, 2 * j]) + int(image[2 * i, 2 * j + 1])
        out[i, j] = (upper + int(image[2 * i + 1, 2 * j]) + int(image[2 * i + 1, 2 * j + 1]) + 2) // 4


@case(lambda rng: (_bytes(rng, 2048, 2048), _bytes(rng, 256), _zeros(2048, 2048, dtype=np.uint8)))
def look_up_u8(image, table, out):
    """Map each pixel through a table."""
    for i, j in tack.ndindex(image.shape[0], image.shape[1]):
        out[i, j] = table[image[i, j]]


@case(lambda rng: (rng.random((4096, 3)), _zeros(4096, dtype=np.float64)))
def pair_energy_f64(points, out):
    """Sum a potential over each pair of points once."""
    for i in range(points.shape[0]):
        energy = 0.0
        for j in range(i + 1, points.shape[0]):
            dx, dy, dz = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            energy += (dx * dx + dy * dy + dz * dz) ** -1.5
        out[i] = energy


@case(lambda rng: (_zeros(100_000, dtype=np.int32),))
def collatz(out):
    """Count each number's steps to 1."""
    for i in range(len(out)):
        n, steps = i + 1, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        out[i] = steps
