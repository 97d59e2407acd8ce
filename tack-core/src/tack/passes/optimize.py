"""The passes that keep a function's meaning and make it cheaper, in the order in which they feed each other."""

from __future__ import annotations

from tack.ir import Function
from tack.passes.dead_code import remove_dead_code
from tack.passes.narrowing import narrow
from tack.passes.scalarize import scalarize_scratch
from tack.passes.simplify import simplify
from tack.passes.unroll import unroll


def tidy(function: Function) -> Function:
    """Simplify, and remove what is then unused."""
    return remove_dead_code(simplify(function))


def optimize(function: Function, keep_scratch: bool = False) -> Function:
    """Unroll and narrow. `keep_scratch` leaves local arrays as memory, whose reads a device can check."""
    function = tidy(unroll(function))
    if not keep_scratch and (scalarized := scalarize_scratch(function)) is not function:
        function = tidy(scalarized)
    return tidy(narrow(function))
