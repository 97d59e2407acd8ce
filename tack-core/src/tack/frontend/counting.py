"""The arithmetic that ranges and slices share: how many items there are, and which one is at a position."""

from __future__ import annotations

from collections.abc import Sequence

from tack.frontend.arithmetic import apply, binary
from tack.frontend.context import Context
from tack.frontend.promotion import truth, typed
from tack.frontend.values import Literal, Value, known
from tack.ir import Op, is_pure

ZERO, ONE = Literal(0), Literal(1)


def require_step(cx: Context, step: Value, owner: str) -> None:
    """Refuse a step of zero, now or at run time."""
    if known(step) == 0:
        raise cx.error(f"the step of {owner} cannot be zero")
    cx.check(truth(cx, step), ValueError, f"the step of {owner} cannot be zero")


def range_count(cx: Context, start: Value, stop: Value, step: Value) -> Value:
    """Give the length of a range of Python ints, or a negative number if it is empty."""
    stride = known(step)
    counts_up_from_zero = known(start) == 0 and (stride or 0) > 0
    if not counts_up_from_zero and any(_may_be_huge(typed(cx, bound).op) for bound in (start, stop)):
        return _careful_count(cx, start, stop, step)
    if stride is None:
        return binary(cx, "sub", ZERO, binary(cx, "floordiv", binary(cx, "sub", start, stop), step))
    span = binary(cx, "sub", stop, start) if stride > 0 else binary(cx, "sub", start, stop)
    if abs(stride) == 1:
        return span
    return binary(cx, "add", binary(cx, "floordiv", binary(cx, "sub", span, ONE), Literal(abs(stride))), ONE)


def _may_be_huge(integer: Op, depth: int = 0) -> bool:
    """Tell whether an integer could be so near to the limits of i64 that its distance from another wraps."""
    if integer.dtype.bits < 64 or integer.code == "extent":
        return False
    if integer.code in ("const", "param"):
        return abs(integer.constant or 0) >= 2**62 or ("leaf" in integer.attrs and "high" not in integer.attrs)
    return depth > 4 or not is_pure(integer) or any(_may_be_huge(arg, depth + 1) for arg in integer.args)


def _careful_count(cx: Context, start: Value, stop: Value, step: Value) -> Value:
    if known(step) in (1, -1):
        return apply(cx, "sub_sat", *((stop, start) if known(step) == 1 else (start, stop)))
    whole_steps = apply(cx, "sub_sat", *(binary(cx, "floordiv", bound, step) for bound in (stop, start)))
    rests = (apply(cx, "abs", binary(cx, "mod", bound, step)) for bound in (start, stop))
    return binary(cx, "add", whole_steps, binary(cx, "lt", *rests))


def unravel(cx: Context, position: Value, lengths: Sequence[Value]) -> list[Value]:
    """Split a position in C order into an index for each axis. The first takes whatever is left."""
    indices = []
    for length in reversed(lengths[1:]):
        divisor = apply(cx, "max", length, ONE)
        indices.append(binary(cx, "mod", position, divisor))
        position = binary(cx, "floordiv", position, divisor)
    return [position, *reversed(indices)][: len(lengths)]
