"""The steps of the example simulations, beside Taichi."""

import sys
from pathlib import Path

# The examples are scripts, which import each other by their bare names.
sys.path.append(str(Path(__file__).parents[2] / "examples"))
