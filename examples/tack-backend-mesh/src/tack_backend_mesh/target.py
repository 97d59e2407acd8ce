"""What the units can do. The core expands every other op, and refuses a kernel that needs another feature."""

from __future__ import annotations

from tack.ir import COMBINERS, Target

TARGET = Target(
    "mesh",
    "simulated",
    native=frozenset({"parallel", "reduce", "allocate", "atomic", "atomic_cas", "floor", "sqrt", *COMBINERS}),
    # There are no workgroups, since a unit has no barrier and no memory that its lanes share.
    features=frozenset({"reductions", "branches", "loops", "gathers", "local_arrays", "reports"}),
)
