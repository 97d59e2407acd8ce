"""The lattice Boltzmann step in Taichi, with every size and rate compiled in."""

import numpy as np
import taichi as ti

from lattice_boltzmann import Flow, Lattice

DIRECTIONS, WEIGHTS, OPPOSITE = Lattice.directions, Lattice.weights, Lattice.opposite
RUN = 64


@ti.data_oriented
class TaichiFlow:
    """A copy of a flow around a cylinder, with its populations in nine planes or side by side in each cell."""

    def __init__(self, flow: Flow, layout: ti.Layout) -> None:
        self.width, self.height, self.rate = flow.width, flow.height, flow.fluid.rate
        self.x, self.y, self.radius = flow.obstacle.x, flow.obstacle.y, flow.obstacle.radius
        self.old, self.new = (ti.Vector.field(9, ti.f32, (flow.height, flow.width), layout=layout) for _ in range(2))
        for field in (self.old, self.new):
            field.from_numpy(np.ascontiguousarray(np.moveaxis(flow.old.numpy(), 0, -1)))

    @ti.func
    def _collide(self, populations):
        density = populations.sum()
        velocity = ti.Vector([0.0, 0.0])
        for k in ti.static(range(9)):
            velocity += populations[k] * ti.Vector(DIRECTIONS[k])
        velocity *= 1 / density
        still = 1 - 1.5 * velocity.norm_sqr()
        leaving = populations
        for k in ti.static(range(9)):
            along = velocity.dot(ti.Vector(DIRECTIONS[k]))
            leaving[k] += self.rate * (WEIGHTS[k] * density * (still + along * (3 + 4.5 * along)) - populations[k])
        return leaving

    @ti.kernel
    def _stream_and_collide(self, old: ti.template(), new: ti.template()):
        # An inner loop spares Taichi a division for each cell. It covers only part of a row, because Taichi gives a
        # thread at least 512 iterations of the outer loop: with whole rows, one thread would have them all.
        for y, part in ti.ndrange((1, self.height - 1), (self.width - 3) // RUN + 1):
            for x in range(1 + part * RUN, ti.min(1 + (part + 1) * RUN, self.width - 1)):
                arriving = ti.Vector([old[y - DIRECTIONS[k][1], x - DIRECTIONS[k][0]][k] for k in ti.static(range(9))])
                reflected = ti.Vector([arriving[k] for k in ti.static(OPPOSITE)])
                is_solid = (x - self.x) ** 2 + (y - self.y) ** 2 < self.radius**2
                new[y, x] = ti.select(is_solid, reflected, self._collide(arriving))

    def step(self) -> None:
        """Advance by one unit of time."""
        self._stream_and_collide(self.old, self.new)
        self.old, self.new = self.new, self.old

    def result(self) -> np.ndarray:
        """Give the populations, laid out as the example's."""
        return np.moveaxis(self.old.to_numpy(), -1, 0)


FORMS = {
    "planes": lambda flow: TaichiFlow(flow, ti.Layout.SOA),
    "cells": lambda flow: TaichiFlow(flow, ti.Layout.AOS),
}
