"""Making a workgroup loop count groups. An iteration's index becomes its group's start plus its `group_place`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tack.ir import Block, Function, Op, Rewriter, i32, i64, identity_of, parameter


def number_groups(function: Function) -> tuple[Function, dict[Op, Op]]:
    """Rewrite each workgroup loop, leaving `group_place` and `barrier` as its only ops of their kind.

    Also return, for the index of each such loop, the op in its body that counts the live threads.
    """
    numberer = _Numberer()
    return numberer.run(function), numberer.live_threads


@dataclass(frozen=True)
class _Group:
    size: int
    start: Op
    place: Op
    #: The number of the iteration among all of the loop's.
    position: Op
    live: Op


class _Numberer(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._group: _Group | None = None
        self.live_threads: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        group, builder = self._group, self.builder
        if "workgroup" in op.attrs:
            self._loop(op, args)
            return None
        if group is None:
            return self.copy(op, args)
        if op.code in ("group_place", "group_size"):
            return group.place if op.code == "group_place" else group.live
        if op.code == "group_reduce":
            total = builder.emit(
                "var", builder.const(identity_of(op.attrs["operator"], op.dtype), op.dtype), name="total"
            )
            builder.emit("reduce", total, args[0], **op.attrs)
            builder.emit("barrier")
            return builder.emit("get", total)
        if op.code == "sub" and tuple(args) == (group.position, group.place):
            return group.start
        if op.code in ("floordiv", "mod", "shr_unchecked", "and") and args[0] is group.position and args[1].constant:
            return self._of_position(group, op, args[1])
        return self.copy(op, args)

    def _of_position(self, group: _Group, op: Op, constant: Op) -> Op | None:
        """Spell out that `i // size` is the same for a whole group, and that `i % size` is the place in it."""
        value = constant.constant
        divisor = {"floordiv": value, "shr_unchecked": 1 << min(max(value, 0), 63)}.get(op.code)
        if divisor and divisor > 0 and divisor % group.size == 0:
            return self.copy(op, [group.start, constant])
        is_mask = op.code == "and" and value + 1 == group.size and not value & group.size
        if is_mask or (op.code == "mod" and value == group.size):
            return group.place
        return self.copy(op, [group.position, constant])

    def _loop(self, op: Op, counts: Sequence[Op]) -> None:
        builder, size = self.builder, op.attrs["workgroup"]
        counts = [builder.binary("max", count, 0) for count in counts]
        total = counts[0]
        for count in counts[1:]:
            total = builder.emit("mul", total, count)
        groups = builder.binary("floordiv", builder.binary("add", total, size - 1), size)
        body = Block((parameter("group", i64, op.loc),))
        builder.nest("parallel", [groups], [body], op.attrs)
        with builder.into(body):
            start, place = builder.binary("mul", body.params[0], size), builder.emit("group_place", size=size)
            live = builder.binary("max", builder.binary("min", builder.emit("sub", total, start), size), 1)
            self._group = _Group(size, start, place, builder.emit("add", start, place), live)
            self.live_threads[body.params[0]] = builder.emit("cast", live, type=i32, exact=True)
            rest, indices = self._group.position, op.regions[0].params
            for index, count in zip(indices[:0:-1], counts[:0:-1], strict=True):
                self.values[index], rest = builder.emit("rem", rest, count), builder.emit("quot", rest, count)
            self.values[indices[0]] = rest
            self.inline(op.regions[0].ops)
        self._group = None
