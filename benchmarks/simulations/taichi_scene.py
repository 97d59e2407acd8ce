"""The material-point step in Taichi, with every size and rate compiled in."""

import numpy as np
import taichi as ti

from material_point import BULK, GRAVITY, WALL, Scene


@ti.func
def _footprint(position, spacing):
    corner = ti.cast(position / spacing - 0.5, ti.i32)
    place = position / spacing - corner
    return corner, place, ti.Matrix.rows([0.5 * (1.5 - place) ** 2, 0.75 - (place - 1) ** 2, 0.5 * (place - 0.5) ** 2])


@ti.func
def _stress_of(deformation, stiffness):
    turn = ti.Vector([deformation.trace(), deformation[1, 0] - deformation[0, 1]]).normalized()
    rotation = ti.Matrix([[turn.x, -turn.y], [turn.y, turn.x]])
    volume = deformation.determinant()
    shear = 2 * stiffness * (deformation - rotation) @ deformation.transpose()
    return shear + BULK * volume * (volume - 1) * ti.Matrix.identity(ti.f32, 2)


@ti.data_oriented
class TaichiScene:
    """A copy of a scene. It scatters on all threads with atomic additions, or on one with plain ones."""

    def __init__(self, scene: Scene, is_serial: bool) -> None:
        self.spacing, self.time_step, self.is_serial = scene.spacing, scene.time_step, is_serial
        self.count, self.cells = len(scene.position), scene.node_mass.shape
        self.position, self.velocity = (ti.Vector.field(2, ti.f32, self.count) for _ in range(2))
        self.gradient, self.deformation = (ti.Matrix.field(2, 2, ti.f32, self.count) for _ in range(2))
        self.density, self.stiffness = (ti.field(ti.f32, self.count) for _ in range(2))
        self.node_mass, self.node_motion = ti.field(ti.f32, self.cells), ti.Vector.field(2, ti.f32, self.cells)
        for name in ("position", "velocity", "gradient", "deformation", "density", "stiffness"):
            getattr(self, name).from_numpy(getattr(scene, name).numpy())

    @ti.func
    def _scatter(self, p):
        corner, place, weights = _footprint(self.position[p], self.spacing)
        mass, momentum = self.density[p], self.density[p] * self.velocity[p]
        stress = _stress_of(self.deformation[p], self.stiffness[p])
        slope = mass * self.spacing * self.gradient[p] - 4 * self.time_step / self.spacing * stress
        for i, j in ti.static(ti.ndrange(3, 3)):
            offset, weight = ti.Vector([i, j]), weights[i, 0] * weights[j, 1]
            self.node_mass[corner + offset] += weight * mass
            self.node_motion[corner + offset] += weight * (momentum + slope @ (offset - place))

    @ti.func
    def _move_node(self, node):
        velocity = self.node_motion[node] / ti.max(self.node_mass[node], 1e-20)
        velocity.y -= GRAVITY * self.time_step
        blocked = ((node < WALL) & (velocity < 0)) | ((node >= ti.Vector(self.cells) - WALL) & (velocity > 0))
        self.node_motion[node] = ti.select(blocked, 0.0, velocity)

    @ti.func
    def _gather(self, p):
        corner, place, weights = _footprint(self.position[p], self.spacing)
        velocity, gradient = ti.Vector.zero(ti.f32, 2), ti.Matrix.zero(ti.f32, 2, 2)
        for i, j in ti.static(ti.ndrange(3, 3)):
            offset = ti.Vector([i, j])
            share = weights[i, 0] * weights[j, 1] * self.node_motion[corner + offset]
            velocity += share
            gradient += share.outer_product(offset - place)
        gradient *= 4 / self.spacing
        identity = ti.Matrix.identity(ti.f32, 2)
        deformation = (identity + self.time_step * gradient) @ self.deformation[p]
        if self.stiffness[p] == 0:
            deformation = ti.sqrt(ti.min(deformation.determinant(), 1.0)) * identity
        self.position[p] = self.position[p] + self.time_step * velocity
        self.velocity[p], self.gradient[p], self.deformation[p] = velocity, gradient, deformation

    @ti.kernel
    def step(self):
        """Advance by one time step."""
        for node in ti.grouped(self.node_mass):
            self.node_mass[node] = 0
            self.node_motion[node] = 0
        ti.loop_config(serialize=self.is_serial)
        for p in range(self.count):
            self._scatter(p)
        for node in ti.grouped(self.node_mass):
            self._move_node(node)
        for p in range(self.count):
            self._gather(p)

    def result(self) -> np.ndarray:
        """Give the particles' velocities."""
        return self.velocity.to_numpy()


FORMS = {
    "atomic": lambda scene: TaichiScene(scene, is_serial=False),
    "serial scatter": lambda scene: TaichiScene(scene, is_serial=True),
}
