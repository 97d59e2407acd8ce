"""Grow spots, worms and mazes from two chemicals that spread and react: the Gray-Scott model.

The first chemical, u, is fed in. The second, v, eats it and is drained away. The two rates change across the picture,
so that each part grows a pattern of its own. The same steps in NumPy check the result, and are timed beside it.
"""

import math
import time

import numpy as np
from tqdm import trange

import support
import tack

SPREAD_U, SPREAD_V = 0.2, 0.1
#: Few enough that rounding, which the reaction amplifies, has not yet moved any spot.
CHECKED_STEPS = 200
#: The cells along the edge, which the picture leaves out.
MARGIN = 16


@tack.func
def laplacian(a, i, j):
    """Give how far a cell's neighbours are above it."""
    return a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1] - 4 * a[i, j]


@tack.kernel
def react(u, v, feed, drain, new_u, new_v):
    """Take one step. The cells on the edge stay as they are."""
    height, width = u.shape
    for i, j in tack.ndindex((1, height - 1), (1, width - 1)):
        eaten = u[i, j] * v[i, j] ** 2
        new_u[i, j] = u[i, j] + SPREAD_U * laplacian(u, i, j) - eaten + feed[j] * (1 - u[i, j])
        new_v[i, j] = v[i, j] + SPREAD_V * laplacian(v, i, j) + eaten - drain[i, j] * v[i, j]


def react_in_numpy(u, v, feed, drain, new_u, new_v):
    """Take the same step with whole arrays."""

    def laplacians(a):
        return a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1]

    inner = np.s_[1:-1, 1:-1]
    eaten = u[inner] * v[inner] ** 2
    new_u[inner] = u[inner] + SPREAD_U * laplacians(u) - eaten + feed[1:-1] * (1 - u[inner])
    new_v[inner] = v[inner] + SPREAD_V * laplacians(v) + eaten - drain[inner] * v[inner]


@tack.kernel
def shade(v, colors, image):
    """Draw the second chemical as a glossy relief, lit from the top left."""
    height, width, _ = image.shape
    for row, column in tack.ndindex(height, width):
        i, j = row + MARGIN, column + MARGIN
        slope_down, slope_right = 6 * (v[i + 1, j] - v[i - 1, j]), 6 * (v[i, j + 1] - v[i, j - 1])
        light = max(0.0, (0.8 + 0.42 * (slope_down + slope_right)) / math.sqrt(1 + slope_down**2 + slope_right**2))
        level = min(int(v[i, j] * 640), 255)
        for channel in range(3):
            image[row, column, channel] = colors[level, channel] * (0.35 + 0.8 * light) + 0.4 * light**40


def starting_state(height: int, width: int) -> list[np.ndarray]:
    """Give the arguments of a step: scattered drops of v, and the rates."""
    blocks = np.random.default_rng(0).random((height // 8 + 1, width // 8 + 1)) < 0.12
    drops = blocks.repeat(8, axis=0).repeat(8, axis=1)[:height, :width]
    drops[[0, -1], :] = drops[:, [0, -1]] = False
    u, v = 1 - 0.5 * drops, 0.25 * drops
    feed = np.linspace(0.022, 0.058, width)
    # Patterns live in a narrow band along this curve, where the even mixture stops being stable.
    drain = np.sqrt(feed) / 2 + (0.00015 / feed) * np.linspace(1.25, -0.35, height)[:, None]
    return [array.astype(np.float32) for array in (u, v, feed, drain, u, v)]


def run(step, state, steps: int, label: str):
    """Take some steps. Give the second chemical, and the seconds that a step took."""
    u, v, feed, drain, new_u, new_v = state
    started = time.perf_counter()
    for _ in trange(steps, desc=label, unit="step", leave=False, disable=None):
        step(u, v, feed, drain, new_u, new_v)
        u, v, new_u, new_v = new_u, new_v, u, v
    tack.sync()
    return v, (time.perf_counter() - started) / steps


def main() -> None:
    """Check the kernel against NumPy, run it for much longer, and draw what has grown."""
    parser = support.parser_for(__doc__, "reaction_diffusion.png")
    parser.add_argument("--width", type=support.at_least(1), default=960)
    parser.add_argument("--height", type=support.at_least(1), default=540)
    parser.add_argument("--steps", type=support.at_least(1), default=10_000)
    options = support.start(parser)
    state = starting_state(options.height + 2 * MARGIN, options.width + 2 * MARGIN)

    # NumPy's own arrays would do, but a GPU would then copy them in and out at each step.
    _, first_seconds = run(react, [tack.array(array) for array in state], 1, "Compile")
    print(f"The first step took {first_seconds:.2f} s, to compile the kernel or to load it from the cache")
    v, _ = run(react, [tack.array(array) for array in state], CHECKED_STEPS, "Check")
    expected, numpy_seconds = run(react_in_numpy, [array.copy() for array in state], CHECKED_STEPS, "NumPy")
    support.check(f"the difference from NumPy after {CHECKED_STEPS} steps", np.abs(v.numpy() - expected).max(), 1e-3)

    v, seconds = run(react, [tack.array(array) for array in state], options.steps, "Tack")
    print(f"NumPy {1000 * numpy_seconds:7.3f} ms a step, over {CHECKED_STEPS:,} steps")
    print(f"Tack  {1000 * seconds:7.3f} ms a step, over {options.steps:,}: {numpy_seconds / seconds:.1f} times as fast")

    image = np.empty((options.height, options.width, 3), np.float32)
    shade(v, support.palette("#071426", "#0d3b5c", "#1b8a8f", "#f2b84b", "#f0643c", "#fff1d6"), image)
    support.save(options.output, [support.picture(image)])


if __name__ == "__main__":
    main()
