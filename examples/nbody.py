"""Collide two galaxies, in which every star pulls on every other.

Each workgroup copies a tile of stars to shared memory, and all its threads read them from there. That is how a GPU
is kept from fetching each star once for every thread, and the same kernel runs on a CPU. The pulls are checked
against NumPy, and the whole run by its energy, which should not change.
"""

import math

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from tqdm import trange

import support
import tack

TILE = 256
#: Added to each squared distance, so that close passes need no tiny time steps.
SOFTENING = 0.15**2
TIME_STEP = 0.025


@tack.kernel(workgroup=TILE)
def attract(position, mass, acceleration, potential):
    """Sum the pull of all stars on each."""
    for i in range(len(position)):
        tile_position, tile_mass = tack.shared_like(position, TILE), tack.shared_like(mass, TILE)
        here, pull, depth = position[i], tack.vec3(0.0), 0.0
        for start in range(0, len(position), TILE):
            count = min(TILE, len(position) - start)
            # A loop, because the last group may have fewer threads than a tile has stars.
            for k in range(tack.thread_id(), count, tack.group_size()):
                tile_position[k], tile_mass[k] = position[start + k], mass[start + k]
            tack.barrier()
            # Each tile has a sum of its own, or the light stars would be rounded away beside a heavy one.
            tile_pull = tack.vec3(0.0)
            for k in range(count):
                towards = tile_position[k] - here
                nearness = 1 / towards.norm(SOFTENING)
                tile_pull += tile_mass[k] * nearness**3 * towards
                depth += tile_mass[k] * nearness
            pull += tile_pull
            tack.barrier()  # No thread may refill the tile while another still reads it.
        acceleration[i] = pull
        potential[i] = mass[i] / math.sqrt(SOFTENING) - depth  # The sum took in the star itself.


@tack.kernel
def advance(value, rate, time):
    """Change each value at its rate."""
    for i in range(len(value)):
        value[i] += time * rate[i]


@tack.kernel
def total_energy(mass, velocity, potential):
    """Sum the kinetic and the potential energy."""
    energy = 0.0
    for i in range(len(mass)):
        energy += 0.5 * mass[i] * (velocity[i].norm_sqr() + potential[i])
    return energy


@tack.kernel
def expose(position, colors, film):
    """Add each star's light to the four pixels around it, as seen from above."""
    height, width = film.shape
    for i in range(len(position)):
        x, y = width / 2 + position[i].x * height / 8, height / 2 - position[i].y * height / 8
        if 0 <= x < width - 1 and 0 <= y < height - 1:
            for row, column in tack.ndindex((int(y), int(y) + 2), (int(x), int(x) + 2)):
                film[row, column] += (1 - abs(x - column)) * (1 - abs(y - row)) * colors[i]


def develop(film: np.ndarray) -> Image.Image:
    """Turn light into a picture, with a glow around the bright parts."""
    picture = stars = support.picture(1 - np.exp(-film))
    for radius in (2, 8):
        picture = ImageChops.screen(picture, stars.filter(ImageFilter.GaussianBlur(radius)))
    return picture


def galaxy(stars: int, tilt: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the positions, velocities and masses of a heavy core and a light disc that circles it, of mass 1 in all."""
    radius = np.sort(0.05 + 1.25 * rng.random(stars) ** 0.9)
    mass = np.full(stars, 0.1 / (stars - 1))
    radius[0], mass[0] = 0, 0.9
    speed = radius * np.sqrt(np.cumsum(mass) / (radius**2 + SOFTENING) ** 1.5)
    angle = rng.uniform(0, 2 * np.pi, stars)
    plane = np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)]])
    outwards, onwards = np.c_[np.cos(angle), np.sin(angle)] @ plane, np.c_[-np.sin(angle), np.cos(angle)] @ plane
    return radius[:, None] * outwards, speed[:, None] * onwards, mass


def collision(stars: int) -> list[tack.Array]:
    """Give the positions, velocities, masses and colors of two galaxies that are about to graze each other."""
    rng, galaxies = np.random.default_rng(0), []
    for side, tilt, color in [(1, 0.3, (1.0, 0.55, 0.25)), (-1, -0.8, (0.3, 0.55, 1.0))]:
        position, velocity, mass = galaxy(stars // 2, tilt, rng)
        position += side * np.array([2.2, -1.2, 0])
        velocity += side * np.array([-0.13, 0.32, 0])
        galaxies.append((position, velocity, mass, np.tile(color, (len(mass), 1))))
    dtypes = tack.vec3(), tack.vec3(), tack.f32, tack.vec3()
    return [tack.array(np.concatenate(parts), dtype) for *parts, dtype in zip(*galaxies, dtypes, strict=True)]


def pull_error(position: np.ndarray, mass: np.ndarray, acceleration: np.ndarray) -> float:
    """Compare the accelerations of some stars, the last included, with NumPy's."""
    chosen = np.linspace(0, len(mass) - 1, 100).astype(int)
    towards = position.astype(np.float64) - position[chosen, None]
    expected = (mass[:, None] * towards / ((towards**2).sum(-1, keepdims=True) + SOFTENING) ** 1.5).sum(1)
    return float(np.abs(acceleration[chosen] - expected).max() / np.abs(expected).max())


def main() -> None:
    """Run the collision by the leapfrog method, and animate it."""
    parser = support.parser_for(__doc__, "nbody.gif")
    parser.add_argument("--stars", type=support.at_least(100), default=10_000)
    parser.add_argument("--frames", type=support.at_least(1), default=110)
    options = support.start(parser)
    position, velocity, mass, colors = collision(options.stars)
    acceleration, potential = tack.empty_like(position), tack.empty_like(mass)
    attract(position, mass, acceleration, potential)
    first_energy = total_energy(mass, velocity, potential)

    frames = []
    for _ in trange(options.frames, desc=f"{len(mass):,} stars", unit="frame"):
        for _ in range(4):
            advance(velocity, acceleration, TIME_STEP / 2)
            advance(position, velocity, TIME_STEP)
            attract(position, mass, acceleration, potential)
            advance(velocity, acceleration, TIME_STEP / 2)
        film = tack.zeros((450, 720), tack.vec3())
        expose(position, colors, film)
        frames.append(develop(film.numpy() * min(3, 15_000 / len(mass))))

    error = pull_error(position.numpy(), mass.numpy(), acceleration.numpy())
    support.check("the relative difference from NumPy's pulls", error, 1e-4)
    support.check(
        "the relative change in energy", abs(total_energy(mass, velocity, potential) / first_energy - 1), 0.005
    )
    support.save(options.output, frames)


if __name__ == "__main__":
    main()
