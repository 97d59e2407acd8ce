"""Shed vortices from an obstacle in a stream, by the lattice Boltzmann method.

Each cell holds nine populations: the fluid that moves in each of nine directions. In a step they move to the next cell
and then relax towards an equilibrium. The lattice, the fluid, the obstacle and the flow are device classes, which
kernels take as they would arrays. The last steps are checked against NumPy.
"""

import math

import numpy as np
from tqdm import trange

import support
import tack
from tack.math import clamp

#: In cells a step. The method needs it far below the lattice's speed of sound, 0.58.
SPEED = 0.1
CHECKED_STEPS = 10


@tack.device_class
class Lattice:
    """Nine directions on a square grid. Numbers that belong to a class are compiled in."""

    directions = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
    weights = (4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36)
    opposite = (0, 3, 4, 1, 2, 7, 8, 5, 6)

    @tack.func
    def moments(self, populations):
        """Give a cell's density and velocity."""
        density = populations.sum()
        momentum = sum(populations[k] * tack.vec2(*self.directions[k]) for k in range(9))
        return density, momentum * (1 / density)

    @tack.func
    def equilibrium(self, density, velocity):
        """Give the populations that a cell tends to."""
        along = [velocity.dot(tack.vec2(*direction)) for direction in self.directions]
        still = 1 - 1.5 * velocity.norm_sqr()
        return [self.weights[k] * density * (still + 3 * along[k] + 4.5 * along[k] ** 2) for k in range(9)]


@tack.device_class
class Fluid:
    """A fluid with one rate of relaxation. Numbers that belong to an instance are read at each call."""

    def __init__(self, viscosity: float) -> None:
        self.lattice = Lattice()
        self.rate = 1 / (3 * viscosity + 0.5)

    @tack.func
    def collide(self, populations):
        """Move a cell's populations towards their equilibrium."""
        density, velocity = self.lattice.moments(populations)
        return populations + self.rate * (self.lattice.equilibrium(density, velocity) - populations)


@tack.device_class
class Cylinder:
    """A round obstacle. Any device class with `contains` can take its place."""

    def __init__(self, x: float, y: float, radius: float) -> None:
        self.x, self.y, self.radius = x, y, radius

    @tack.func
    def contains(self, x, y):
        """Tell whether a cell is solid."""
        return (x - self.x) ** 2 + (y - self.y) ** 2 < self.radius**2


class Plate(Cylinder):
    """A flat obstacle, tilted against the stream."""

    angle = 0.7

    @tack.func
    def contains(self, x, y):
        """Tell whether a cell is solid."""
        offset = tack.vec2(x - self.x, y - self.y)
        chord = tack.vec2(math.cos(self.angle), math.sin(self.angle))
        return abs(offset.dot(chord)) < 1.4 * self.radius and abs(offset.cross(chord)) < 0.15 * self.radius


@tack.device_class
class Flow:
    """A stream from the left. The cells on the edge never change, and stand for the undisturbed stream around."""

    def __init__(self, width: int, height: int, fluid: Fluid, obstacle: Cylinder) -> None:
        self.width, self.height, self.fluid, self.obstacle = width, height, fluid, obstacle
        self.old = tack.empty((9, height, width))
        self.fill()
        self.new = self.old.copy()

    @tack.kernel
    def fill(self):
        """Start the stream, with a gust behind the obstacle that sets off the shedding."""
        for y, x in tack.ndindex(self.height, self.width):
            behind = tack.vec2(x - self.obstacle.x, y - self.obstacle.y) / self.obstacle.radius - tack.vec2(3, 0)
            velocity = SPEED * tack.vec2(1, 0.5 * math.exp(-0.25 * behind.norm_sqr()))
            self.old[:, y, x] = self.fluid.lattice.equilibrium(1.0, velocity)

    @tack.kernel
    def stream_and_collide(self):
        """Gather each population from the cell that it comes from. A solid cell sends them back the way they came."""
        lattice = self.fluid.lattice
        for y, x in tack.ndindex((1, self.height - 1), (1, self.width - 1)):
            arriving = [self.old[k, y - dy, x - dx] for k, (dx, dy) in enumerate(lattice.directions)]
            if self.obstacle.contains(x, y):
                leaving = [arriving[k] for k in lattice.opposite]
            else:
                leaving = self.fluid.collide(arriving)
            self.new[:, y, x] = leaving

    def step(self) -> None:
        """Advance by one unit of time."""
        self.stream_and_collide()
        self.old, self.new = self.new, self.old

    @tack.func
    def velocity(self, x, y):
        """Give the velocity in a cell."""
        if self.obstacle.contains(x, y):
            return tack.vec2(0.0, 0.0)
        return self.fluid.lattice.moments([self.old[k, y, x] for k in range(9)])[1]


@tack.kernel
def draw(flow, colors, image):
    """Color each cell by how fast it spins, and which way."""
    for y, x in tack.ndindex((1, flow.height - 1), (1, flow.width - 1)):
        spin = flow.velocity(x + 1, y).y - flow.velocity(x - 1, y).y
        spin -= flow.velocity(x, y + 1).x - flow.velocity(x, y - 1).x
        level = int(clamp(128 + 128 * math.tanh(0.4 * spin * flow.obstacle.radius / SPEED), 0, 255))
        image[y - 1, x - 1] = tack.vec3(0.55, 0.57, 0.62) if flow.obstacle.contains(x, y) else colors[level]


def populations_in_numpy(flow: Flow, steps: int) -> np.ndarray:
    """Give the populations that the flow should have after some more steps."""
    # A Tack function is plain Python too.
    solid = np.vectorize(flow.obstacle.contains)(np.arange(flow.width), np.arange(flow.height)[:, None])
    directions, weights = np.array(Lattice.directions), np.array(Lattice.weights)[:, None, None]
    populations = flow.old.numpy().astype(np.float64)
    for _ in range(steps):
        arriving = np.stack([np.roll(populations[k], directions[k], axis=(1, 0)) for k in range(9)])
        density = arriving.sum(0)
        velocity = np.tensordot(directions.T, arriving, 1) / density
        along = np.tensordot(directions, velocity, 1)
        equilibrium = weights * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * (velocity**2).sum(0))
        collided = arriving + flow.fluid.rate * (equilibrium - arriving)
        populations[:, 1:-1, 1:-1] = np.where(solid, arriving[list(Lattice.opposite)], collided)[:, 1:-1, 1:-1]
    return populations


def make_flow(height: int, reynolds: float = 200, shape: type[Cylinder] = Cylinder) -> Flow:
    """Set up a channel three times as wide as it is high, with an obstacle near its inlet."""
    radius = height / 14
    return Flow(3 * height, height, Fluid(SPEED * 2 * radius / reynolds), shape(height / 2, height / 2, radius))


def main() -> None:
    """Run the flow, and animate its vortices."""
    parser = support.parser_for(__doc__, "lattice_boltzmann.gif")
    parser.add_argument("--height", type=support.at_least(28), default=280, help="in cells")
    parser.add_argument("--frames", type=support.at_least(1), default=150)
    parser.add_argument("--reynolds", type=float, default=200, help="more needs more cells")
    parser.add_argument("--plate", action="store_true", help="a tilted plate in place of the cylinder")
    options = support.start(parser)
    flow = make_flow(options.height, options.reynolds, Plate if options.plate else Cylinder)
    colors = tack.array(
        support.palette("#d8f6ff", "#2f9be8", "#123a75", "#0a0c14", "#7a1d2e", "#f0703c", "#fff0c2"), tack.vec3()
    )
    image = tack.empty((flow.height - 2, flow.width - 2), tack.vec3())

    frames = []
    for _ in trange(options.frames, unit="frame"):
        for _ in range(math.ceil(options.height / 3)):
            flow.step()
        draw(flow, colors, image)
        frames.append(support.picture(image.numpy()[3:-3, 3:-3]))  # The fixed edges make a false spin.

    expected = populations_in_numpy(flow, CHECKED_STEPS)
    for _ in range(CHECKED_STEPS):
        flow.step()
    support.check("the difference from NumPy's populations", np.abs(flow.old.numpy() - expected).max(), 1e-5)
    support.save(options.output, frames)


if __name__ == "__main__":
    main()
