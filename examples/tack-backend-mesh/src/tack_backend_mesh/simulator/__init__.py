"""The simulated machine. It is given nothing but bytes, and knows neither the IR nor the planner."""

from tack_backend_mesh.simulator.memory import Block, MeshError
from tack_backend_mesh.simulator.mesh import Mesh

__all__ = ["Block", "Mesh", "MeshError"]
