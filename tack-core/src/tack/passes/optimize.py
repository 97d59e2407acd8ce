"""The passes that keep a function's meaning and make it cheaper, in the order in which they feed each other."""

from __future__ import annotations

from tack.ir import Function
from tack.passes.dead_code import remove_dead_code
from tack.passes.narrowing import narrow
from tack.passes.simplify import simplify
from tack.passes.unroll import unroll


def tidy(function: Function) -> Function:
    """Simplify, and remove what is then unused."""
    return remove_dead_code(simplify(function))


def optimize(function: Function) -> Function:
    """Unroll and narrow."""
    return tidy(narrow(tidy(unroll(function))))
