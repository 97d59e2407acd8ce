"""How a launch passes a stage its arguments. The generator and the launcher both follow this.

Binding 0 is a struct with each scalar's value and each array's offset in elements. The arrays' buffers follow. They are
bound whole, since an index may be negative, and a view need not be aligned as a binding must.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import DType, Target
from tack.plugin import Parameter


def share_bindings(parameters: Sequence[Parameter], target: Target) -> list[list[int]]:
    """Return, for each binding from 1 on, the places of its arrays among the parameters.

    Where bindings run out, arrays of one type that are only read share one, and a launch copies them together.
    """
    surplus = sum(parameter.is_array for parameter in parameters) - target.options["most_bindings"]
    bindings: list[list[int]] = []
    shared: dict[DType, list[int]] = {}
    for place, parameter in enumerate(parameters):
        if not parameter.is_array:
            continue
        if surplus > 0 and not parameter.written and parameter.dtype in shared:
            shared[parameter.dtype].append(place)
            surplus -= 1
            continue
        bindings.append([place])
        if not parameter.written:
            shared[parameter.dtype] = bindings[-1]
    return bindings
