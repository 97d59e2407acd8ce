"""Let a wall of water fall on blocks of jelly, by the material point method.

Particles carry the material, each with a matrix for its deformation. In a step they add their mass and momentum to a
grid, the grid applies gravity and the walls, and the particles read their new motion back. Many particles add to one
node at once, so Tack makes those additions atomic. The last step is checked against NumPy.
"""

import math

import numpy as np
from tqdm import trange

import support
import tack

GRAVITY = 9.8
#: How hard every material resists a change of volume.
BULK = 300.0
#: The cells along each edge that are wall.
WALL = 3


@tack.func
def footprint(position, spacing):
    """Give the first of a particle's 3 by 3 nodes, its place from there in cells, and its weights along each axis."""
    corner = tack.i32(position / spacing - 0.5)
    place = position / spacing - corner
    return corner, place, tack.mat(0.5 * (1.5 - place) ** 2, 0.75 - (place - 1) ** 2, 0.5 * (place - 0.5) ** 2)


@tack.func
def stress_of(deformation, stiffness):
    """Give the Kirchhoff stress of a material that resists stretching and compression, but not rotation."""
    cosine, sine = tack.vec2(deformation.trace(), deformation[1, 0] - deformation[0, 1]).normalized()
    rotation = tack.mat2(cosine, -sine, sine, cosine)
    volume = deformation.determinant()
    shear = 2 * stiffness * (deformation - rotation) @ deformation.transpose()
    return shear + BULK * volume * (volume - 1) * tack.identity(2)


@tack.device_class
class Scene:
    """Particles in a box of height 1, and the grid through which they act on each other."""

    def __init__(
        self, cells: tuple[int, int], position: np.ndarray, density: np.ndarray, stiffness: np.ndarray
    ) -> None:
        self.spacing = 1 / cells[1]
        self.time_step = 0.012 * self.spacing
        self.position = tack.array(position, tack.vec2())
        self.density, self.stiffness = tack.array(density, tack.f32), tack.array(stiffness, tack.f32)
        self.velocity = tack.zeros(len(position), tack.vec2())
        self.gradient = tack.zeros(len(position), tack.mat2())  # Of the velocity.
        self.deformation = tack.array(np.tile(np.eye(2), (len(position), 1, 1)), tack.mat2())
        self.node_mass = tack.zeros(cells)
        self.node_motion = tack.zeros(cells, tack.vec2())  # Momentum at first, and then velocity.

    @tack.func
    def scatter(self, p):
        """Add a particle's mass and momentum, and the push of its stress, to its nodes."""
        corner, place, weights = footprint(self.position[p], self.spacing)
        mass, momentum = self.density[p], self.density[p] * self.velocity[p]
        stress = stress_of(self.deformation[p], self.stiffness[p])
        slope = mass * self.spacing * self.gradient[p] - 4 * self.time_step / self.spacing * stress
        for i, j in tack.ndindex(3, 3):
            offset, weight = tack.vec2(i, j), weights[i, 0] * weights[j, 1]
            self.node_mass[corner + offset] += weight * mass
            self.node_motion[corner + offset] += weight * (momentum + slope @ (offset - place))

    @tack.func
    def move_node(self, node):
        """Turn a node's momentum into a velocity, add gravity, and stop any motion into a wall."""
        velocity = self.node_motion[node] / max(self.node_mass[node], 1e-20)
        velocity.y -= GRAVITY * self.time_step
        far_wall = tack.vec2(*self.node_mass.shape) - WALL
        blocked = ((node < WALL) & (velocity < 0)) | ((node >= far_wall) & (velocity > 0))
        self.node_motion[node] = tack.select(blocked, 0.0, velocity)

    @tack.func
    def gather(self, p):
        """Read a particle's velocity and its gradient from its nodes, and move and deform it."""
        corner, place, weights = footprint(self.position[p], self.spacing)
        velocity, gradient = tack.vec2(0.0), tack.mat2(0.0)
        for i, j in tack.ndindex(3, 3):
            offset = tack.vec2(i, j)
            share = weights[i, 0] * weights[j, 1] * self.node_motion[corner + offset]
            velocity += share
            gradient += share.outer_product(offset - place)
        gradient *= 4 / self.spacing
        deformation = (tack.identity(2) + self.time_step * gradient) @ self.deformation[p]
        if self.stiffness[p] == 0:
            # Water remembers how far it is squeezed, but not its shape.
            deformation = math.sqrt(deformation.determinant()) * tack.identity(2)
        self.position[p] += self.time_step * velocity
        self.velocity[p], self.gradient[p], self.deformation[p] = velocity, gradient, deformation

    @tack.kernel
    def step(self):
        """Advance by one time step. Each loop is parallel, and ends before the next begins."""
        for i, j in tack.ndindex(*self.node_mass.shape):
            self.node_mass[i, j] = 0
            self.node_motion[i, j] = 0
        for p in range(len(self.position)):
            self.scatter(p)
        for i, j in tack.ndindex(*self.node_mass.shape):
            self.move_node(tack.vec2(i, j))
        for p in range(len(self.position)):
            self.gather(p)


@tack.kernel
def draw(scene, colors, sums, image):
    """Spread each particle's color over the pixels around it, and take the average in each."""
    height, width = image.shape
    for row, column in tack.ndindex(height, width):
        sums[row, column] = 0
    for p in range(len(scene.position)):
        foam = min(0.05 * scene.velocity[p].norm_sqr(), 1.0) if scene.stiffness[p] == 0 else 0.0
        color = colors[p] + foam * (1 - colors[p])
        x, y = scene.position[p].x * height, (1 - scene.position[p].y) * height
        for row, column in tack.ndindex((int(y) - 3, int(y) + 4), (int(x) - 3, int(x) + 4)):
            weight = math.exp(-0.5 * ((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2))
            if 0 <= row < height and 0 <= column < width:
                sums[row, column] += weight * tack.vec4(*color, 1)
    for row, column in tack.ndindex(height, width):
        red, green, blue, weight = sums[row, column]
        cover = min(6 * weight, 1.0)
        image[row, column] = cover * tack.vec3(red, green, blue) / (weight + 1e-9) + (1 - cover) * tack.vec3(
            0.04, 0.05, 0.09
        )


def velocities_in_numpy(scene: Scene) -> np.ndarray:
    """Give the velocities that the particles should have after the next step."""
    position, mass, deformation = scene.position.numpy(), scene.density.numpy()[:, None], scene.deformation.numpy()
    left, _, right = np.linalg.svd(deformation.astype(np.float64))
    left[..., 1] *= np.linalg.det(left @ right)[:, None]  # A rotation, never a reflection.
    volume = np.linalg.det(deformation)[:, None, None]
    stress = 2 * scene.stiffness.numpy()[:, None, None] * (deformation - left @ right) @ deformation.mT
    stress += BULK * volume * (volume - 1) * np.eye(2)
    slope = mass[..., None] * scene.spacing * scene.gradient.numpy() - 4 * scene.time_step / scene.spacing * stress

    nodes = (position / scene.spacing - 0.5).astype(int) + np.array(list(np.ndindex(3, 3)))[:, None]
    reach = nodes - position / scene.spacing
    weight = np.where(abs(reach) < 0.5, 0.75 - reach**2, 0.5 * (1.5 - abs(reach)) ** 2).prod(-1, keepdims=True)
    where, cells = (nodes[..., 0], nodes[..., 1]), scene.node_mass.shape
    node_mass, motion = np.full((*cells, 1), 1e-20), np.zeros((*cells, 2))
    np.add.at(node_mass, where, weight * mass)
    np.add.at(motion, where, weight * (mass * scene.velocity.numpy() + np.einsum("pab,npb->npa", slope, reach)))

    motion = motion / node_mass - (0, GRAVITY * scene.time_step)
    node = np.moveaxis(np.indices(cells), 0, -1)
    motion[((node < WALL) & (motion < 0)) | ((node >= np.array(cells) - WALL) & (motion > 0))] = 0
    return (weight * motion[where]).sum(0)


def make_scene(rows: int) -> tuple[Scene, np.ndarray]:
    """Stand water at the left of the box and a stack of jelly at the right. Give the particles' colors too."""
    floor, rng = WALL / rows, np.random.default_rng(0)
    # The left, bottom, width and height; the density and stiffness; and the color.
    bodies = [
        ((floor, floor, 0.55, 0.7), 1.0, 0.0, (0.1, 0.42, 0.85)),
        ((0.95, floor, 0.16, 0.16), 0.5, 15.0, (0.95, 0.35, 0.3)),
        ((1.17, floor, 0.16, 0.16), 0.5, 15.0, (0.98, 0.75, 0.25)),
        ((1.06, 0.3, 0.16, 0.16), 0.5, 15.0, (0.45, 0.82, 0.45)),
        ((0.86, 0.62, 0.45, 0.07), 0.5, 15.0, (0.85, 0.5, 0.9)),
    ]
    particles = []
    for (left, bottom, width, height), density, stiffness, color in bodies:
        # Four particles to a cell.
        for x in np.arange(left, left + width, 0.5 / rows):
            for y in np.arange(bottom, bottom + height, 0.5 / rows):
                is_dark = stiffness > 0 and ((x - left) // 0.04 + (y - bottom) // 0.04) % 2 == 1
                particles.append(((x, y), density, stiffness, np.multiply(color, 0.8 if is_dark else 1)))
    position, densities, stiffnesses, colors = map(np.array, zip(*particles, strict=True))
    position += rng.uniform(0, 0.25 / rows, position.shape)
    return Scene((rows * 8 // 5, rows), position, densities, stiffnesses), colors


def main() -> None:
    """Run the scene, and animate it."""
    parser = support.parser_for(__doc__, "material_point.gif")
    parser.add_argument("--rows", type=support.at_least(20), default=100, help="of the grid")
    parser.add_argument("--frames", type=support.at_least(1), default=120, help="50 to a second of the scene")
    options = support.start(parser)
    scene, colors = make_scene(options.rows)
    pixels = (4 * options.rows, 4 * scene.node_mass.shape[0])
    canvas = tack.array(colors, tack.vec3()), tack.empty(pixels, tack.vec4()), tack.empty(pixels, tack.vec3())

    frames = []
    for _ in trange(options.frames, desc=f"{len(colors):,} particles", unit="frame"):
        for _ in range(round(0.02 / scene.time_step)):
            scene.step()
        draw(scene, *canvas)
        frames.append(support.picture(canvas[-1].numpy()))

    expected = velocities_in_numpy(scene)
    scene.step()
    support.check("the difference from NumPy's velocities", np.abs(scene.velocity.numpy() - expected).max(), 1e-4)
    support.save(options.output, frames)


if __name__ == "__main__":
    main()
