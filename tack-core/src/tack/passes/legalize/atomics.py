"""The pieces from which atomics are built where a target has only compare-and-swap."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tack.ir import Builder, Op
from tack.passes.idioms import same_bits


def updated(builder: Builder, atomic: Op, old: Op, values: Sequence[Op]) -> Op:
    """Return what an atomic op with these values makes of an element. The ops may need legalizing."""
    if atomic.code == "atomic_cas":
        return builder.emit("select", same_bits(builder, old, values[0]), values[1], old)
    operator = atomic.attrs["operator"]
    return values[0] if operator == "exchange" else builder.emit(operator, old, values[0])


def swap_until_settled(builder: Builder, guess: Op, swap: Callable[[Op], Op]) -> Op:
    """Repeat `swap`, from what an element is expected to hold to what it held, until the two agree; return that."""
    seen = builder.emit("var", guess, name="seen")
    with builder.loop():
        expected = builder.emit("get", seen)
        found = swap(expected)
        builder.emit("set", seen, found)
        with builder.when(same_bits(builder, found, expected)):
            builder.emit("break")
    return builder.emit("get", seen)
