"""Ten kernels of other kinds than the eight workloads, as a user would write them, with their inputs and sizes.

They show whether the compiler's rules are general. Each writes its result to its last array.
"""

import math

import numpy as np

import tack


def sparse_matvec(starts, columns, values, x, y):
    """Multiply a vector by a matrix in compressed rows."""
    for i in range(y.shape[0]):
        s = 0.0
        for k in range(starts[i], starts[i + 1]):
            s += values[k] * x[columns[k]]
        y[i] = s


def stencil_3d(u, out):
    """Apply the seven-point Laplacian, in nested loops."""
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            for k in range(1, u.shape[2] - 1):
                across = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                out[i, j, k] = across + u[i, j, k - 1] + u[i, j, k + 1] - 6.0 * u[i, j, k]


def transpose(a, out):
    """Swap rows and columns."""
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] = a[j, i]


def convolution(image, weights, out):
    """Filter an image, clamping at its edges."""
    h, w = image.shape
    for i, j in tack.ndindex(h, w):
        s = 0.0
        for di in range(weights.shape[0]):
            for dj in range(weights.shape[1]):
                s += weights[di, dj] * image[min(max(i + di - 2, 0), h - 1), min(max(j + dj - 2, 0), w - 1)]
        out[i, j] = s


def k_means(points, centres, labels):
    """Label each point with its nearest centre."""
    for i in range(points.shape[0]):
        least, nearest = 1e30, 0
        for c in range(centres.shape[0]):
            distance = 0.0
            for k in range(points.shape[1]):
                step = points[i, k] - centres[c, k]
                distance += step * step
            if distance < least:
                least, nearest = distance, c
        labels[i] = nearest


@tack.func
def next_state(state):
    """Take a step of Marsaglia's xorshift generator."""
    first = tack.u32(state ^ (state << 13))
    second = tack.u32(first ^ (first >> 17))
    return tack.u32(second ^ (second << 5))


def monte_carlo(seeds, steps, payoffs):
    """Follow a share's price along random paths, for an option on its average."""
    for i in range(seeds.shape[0]):
        state, price, summed = seeds[i], 100.0, 0.0
        for _ in range(steps):
            other = next_state(state)
            state = next_state(other)
            radius = math.sqrt(-2.0 * math.log(float((other >> 8) + 1) * 2.0**-24))
            price *= math.exp(0.0005 + 0.02 * radius * math.cos(float(state >> 8) * (6.2831853 * 2.0**-24)))
            summed += price
        payoffs[i] = max(summed / steps - 100.0, 0.0)


@tack.func
def distance_to_scene(x, y, z):
    """Measure how far a point is from a floor, and from a ball and a ring that melt together."""
    ball = math.sqrt(x * x + y * y + z * z) - 0.6
    around = math.sqrt(x * x + z * z) - 1.0
    ring = math.sqrt(around * around + y * y) - 0.25
    blend = max(0.3 - abs(ball - ring), 0.0)
    return min(min(ball, ring) - blend * blend * 0.8, y + 0.7)


def ray_march(limit, depth):
    """Trace a ray through each pixel until it meets a surface."""
    for i, j in tack.ndindex(depth.shape[0], depth.shape[1]):
        dx, dy = j / depth.shape[1] - 0.5, 0.2 - i / depth.shape[0]
        dz = 1.0 / math.sqrt(dx * dx + dy * dy + 1.0)
        travelled = 0.0
        for _ in range(limit):
            gap = distance_to_scene(travelled * dx * dz, 1.0 + travelled * dy * dz, travelled * dz - 3.0)
            if gap < 0.0002 or travelled > 20.0:
                break
            travelled += gap
        depth[i, j] = travelled


def blur_u8(image, out):
    """Blur an 8-bit image with a 3 x 3 binomial filter."""
    for i, j in tack.ndindex((1, image.shape[0] - 1), (1, image.shape[1] - 1)):
        weighted = 8
        for di in range(-1, 2):
            for dj in range(-1, 2):
                weighted += (2 - abs(di)) * (2 - abs(dj)) * int(image[i + di, j + dj])
        out[i, j] = weighted // 16


def row_sums(a, out):
    """Sum each row."""
    for i in range(a.shape[0]):
        s = 0.0
        for j in range(a.shape[1]):
            s += a[i, j]
        out[i] = s


def lennard_jones(position, box, force):
    """Sum the forces between atoms in a periodic box, up to a cutoff, in f64."""
    for i in range(position.shape[0]):
        fx, fy, fz = 0.0, 0.0, 0.0
        for j in range(position.shape[0]):
            dx = position[i, 0] - position[j, 0]
            dy = position[i, 1] - position[j, 1]
            dz = position[i, 2] - position[j, 2]
            dx -= box * np.floor(dx / box + 0.5)
            dy -= box * np.floor(dy / box + 0.5)
            dz -= box * np.floor(dz / box + 0.5)
            r2 = dx * dx + dy * dy + dz * dz
            if i != j and r2 < 6.25:
                inverse = 1.0 / r2
                sixth = inverse * inverse * inverse
                push = 48.0 * sixth * (sixth - 0.5) * inverse
                fx += push * dx
                fy += push * dy
                fz += push * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


KERNELS = {
    function.__name__: function
    for function in (
        *(sparse_matvec, stencil_3d, transpose, convolution, k_means),
        *(monte_carlo, ray_march, blur_u8, row_sums, lennard_jones),
    )
}

SIZES = {
    "sparse_matvec": {"cpu": 200_000, "gpu": 1 << 21},
    "stencil_3d": {"cpu": 160, "gpu": 400},
    "transpose": {"cpu": 2048, "gpu": 8192},
    "convolution": {"cpu": 1024, "gpu": 8192},
    "k_means": {"cpu": 100_000, "gpu": 1 << 22},
    "monte_carlo": {"cpu": 1 << 14, "gpu": 1 << 21},
    "ray_march": {"cpu": 512, "gpu": 4096},
    "blur_u8": {"cpu": 2048, "gpu": 16384},
    "row_sums": {"cpu": 2048, "gpu": 8192},
    "lennard_jones": {"cpu": 13, "gpu": 32},
}
#: Rounding may send a few elements of these down another branch.
SENSITIVE = ("k_means", "ray_march")


def arguments(name, n):
    """Build a kernel's inputs for a size, the same every time."""
    rng = np.random.default_rng(0)

    def uniform(*shape):
        return rng.random(shape, dtype=np.float32)

    def zeros(*shape, dtype=np.float32):
        return np.zeros(shape, dtype)

    def sparse():
        starts = np.concatenate([[0], np.cumsum(rng.integers(1, 30, n))]).astype(np.int32)
        return starts, rng.integers(0, n, starts[-1], dtype=np.int32), uniform(starts[-1]), uniform(n), zeros(n)

    def crystal():
        sites = 1.1 * np.indices((n, n, n)).reshape(3, -1).T
        return np.ascontiguousarray(sites + 0.1 * rng.random(sites.shape)), 1.1 * n, np.zeros(sites.shape)

    return {
        "sparse_matvec": sparse,
        "stencil_3d": lambda: (uniform(n, n, n), zeros(n, n, n)),
        "transpose": lambda: (uniform(n, n), zeros(n, n)),
        "convolution": lambda: (uniform(n, n), uniform(5, 5), zeros(n, n)),
        "k_means": lambda: (uniform(n, 8), uniform(32, 8), zeros(n, dtype=np.int32)),
        "monte_carlo": lambda: (rng.integers(1, 1 << 32, n, dtype=np.uint32), 64, zeros(n)),
        "ray_march": lambda: (128, zeros(n, n)),
        "blur_u8": lambda: (rng.integers(0, 256, (n, n), np.uint8), zeros(n, n, dtype=np.uint8)),
        "row_sums": lambda: (uniform(n, n), zeros(n)),
        "lennard_jones": crystal,
    }[name]()
