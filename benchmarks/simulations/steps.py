"""The simulations to time: the examples' own code, in a state where something is happening."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import lattice_boltzmann
import material_point


class Simulation(NamedTuple):
    """How to make a simulation of some size, and what its next step should give."""

    make: Callable[[int], Any]
    #: The example's own size, and one that does not fit the caches.
    sizes: tuple[int, int]
    describe: Callable[[Any], str]
    result: Callable[[Any], np.ndarray]
    expected: Callable[[Any], np.ndarray]
    tolerance: float
    #: The module that holds Taichi's forms.
    peer: str
    #: How many times as fast as the best of them Tack should be.
    target: float


SIMULATIONS = {
    "lattice_boltzmann": Simulation(
        make=lattice_boltzmann.make_flow,
        sizes=(280, 800),
        describe=lambda flow: f"{flow.width} x {flow.height} cells",
        result=lambda flow: flow.old.numpy(),
        expected=lambda flow: lattice_boltzmann.populations_in_numpy(flow, steps=1),
        tolerance=1e-6,
        peer="taichi_flow",
        target=2,
    ),
    "material_point": Simulation(
        make=lambda rows: material_point.make_scene(rows)[0],
        sizes=(100, 500),
        describe=lambda scene: f"{len(scene.position):,} particles",
        result=lambda scene: scene.velocity.numpy(),
        expected=material_point.velocities_in_numpy,
        tolerance=1e-4,
        peer="taichi_scene",
        target=1,
    ),
}
