"""Other shapes that a `parallel` op's iterations can be given."""

from __future__ import annotations

from tack.analysis.effects import defined_values
from tack.ir import Op, Region, is_access


def with_last(loop: Op, last: int) -> Op:
    """Return a loop with one of its axes moved to the end."""
    order = [*(axis for axis in range(len(loop.args)) if axis != last), last]
    body = Region(loop.regions[0].ops, tuple(loop.regions[0].params[axis] for axis in order))
    return Op(loop.code, tuple(loop.args[axis] for axis in order), loop.attrs, (body,), None, loop.loc)


def linear_offsets(body: Region) -> list[Op] | None:
    """Return the ops that are linear in a body's indices, in order, if the indices serve for nothing but such offsets.

    Where each row of every array then starts just as the one before ends, the rows can run as one long row.
    """
    inside, linear = defined_values(body), dict.fromkeys(body.params)
    for op in body.walk():
        positions = [position for position, arg in enumerate(op.args) if arg in linear]
        if not positions or (not op.regions and is_access(op) and positions == [1]):
            continue
        if not _stays_linear(op, len(positions)) or any(arg in inside and arg not in linear for arg in _factors(op)):
            return None
        linear[op] = None
    return [op for op in linear if op.code != "param"]


def _factors(op: Op) -> list[Op]:
    return [arg for arg in op.args if arg.code != "const"] if op.code == "mul" else []


def _stays_linear(op: Op, linear_operands: int) -> bool:
    if op.code == "cast":
        # An index of the long row is checked to fit its type. A product of it is not, so must not be widened.
        widens = op.dtype.bits > op.args[0].dtype.bits and op.args[0].code != "param"
        return op.dtype.is_signed and op.dtype.bits >= 32 and not widens
    return op.code in ("add", "sub", "neg") or (op.code == "mul" and linear_operands == 1)
