"""Building a workgroup loop from its plan: a `threads` op for each segment, and storage for what outlives one."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from tack.analysis.effects import Changes, free_values, leaves_iteration
from tack.ir import (
    ArrayType,
    Block,
    Builder,
    CellType,
    Function,
    Op,
    Rewriter,
    access_indices,
    i32,
    i64,
    is_access,
    is_pure,
    parameter,
)
from tack.passes.workgroups.plan import Plan, Segment, plan_body, segments_of

#: A value that takes up to this many ops is computed again in a later segment, which also shows how it varies.
_MOST_RECOMPUTED = 12


def split_at_barriers(function: Function, live_threads: Mapping[Op, Op], per_thread: bool) -> Function:
    """Rewrite loops that count groups. With `per_thread`, the device gives each thread storage of its own."""
    return _Loops(live_threads, per_thread).run(function)


class _Loops(Rewriter):
    def __init__(self, live_threads: Mapping[Op, Op], per_thread: bool) -> None:
        super().__init__()
        self._live_threads, self._per_thread = live_threads, per_thread

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if "workgroup" not in op.attrs:
            return self.copy(op, args)
        body = Block(op.regions[0].params)
        self.builder.nest("parallel", args, [body], op.attrs)
        with self.builder.into(body):
            _Group(self, op, self._live_threads[body.params[0]], self._per_thread).build()
        return None


class _Group:
    """Builds the body of one loop. `code` holds the values of the group as a whole."""

    def __init__(self, code: Rewriter, loop: Op, live: Op, per_thread: bool) -> None:
        self._code, self._live, self._per_thread = code, live, per_thread
        self._size: int = loop.attrs["workgroup"]
        self._plan = plan_body(loop.regions[0])
        self._top = code.builder.placeholder()
        self._order = {op: position for position, op in enumerate(loop.regions[0].walk())}
        self._changes = Changes()
        self._segments = list(segments_of(self._plan))
        self._owners = {op: segment for segment in self._segments for op in segment.ops}
        self._inputs = {segment: self._inputs_of(segment) for segment in self._segments}
        self._storage: dict[Op, Op] = {}

    def build(self) -> None:
        users: dict[Op, list[Segment]] = {}
        for segment in self._segments:
            for value in self._inputs[segment]:
                users.setdefault(value, []).append(segment)
        with self._code.builder.into(self._top):
            for value, segments in users.items():
                if not is_pure(value) or not self._is_cheap(value):
                    self._reserve(value, segments)
        self._emit(self._plan)

    def _inputs_of(self, segment: Segment) -> list[Op]:
        """Return what a segment takes from earlier ones, in order: the values that it recomputes, and those stored."""
        found: set[Op] = set()
        pending = free_values(segment.ops)
        while pending:
            value = pending.pop()
            if value in self._owners and value not in found:
                found.add(value)
                pending += value.args if is_pure(value) and self._is_cheap(value) else ()
        return sorted(found, key=self._order.__getitem__)

    def _is_cheap(self, value: Op) -> bool:
        """Tell whether a few integer ops give a value from the thread's place and the group's values."""
        pending, count = [value], 0
        while pending and count <= _MOST_RECOMPUTED:
            op, count = pending.pop(), count + 1
            if not is_pure(op) or op.dtype.is_float:
                return False
            pending += [arg for arg in op.args if arg in self._owners]
        return not pending

    def _reserve(self, value: Op, users: Sequence[Segment]) -> None:
        builder, name = self._code.builder, value.attrs.get("name", "kept")
        if isinstance(value.type, ArrayType):
            if len(users) == 1 and not users[0].repeats and value not in free_values(self._others(value)):
                return  # Its one user declares it.
            shape = value.attrs["shape"] if self._per_thread else (*value.attrs["shape"], self._size)
        else:
            shape = (self._size,)
        if self._per_thread and not isinstance(value.type, ArrayType):
            self._storage[value] = builder.emit("var", builder.const(0, value.dtype), name=name, per_thread=True)
        else:
            array = ArrayType(value.dtype, len(shape), "local" if self._per_thread else "shared")
            self._storage[value] = builder.emit("allocate", type=array, shape=shape, name=name, spill=True)

    def _others(self, value: Op) -> list[Op]:
        return [op for op in self._owners[value].ops if op is not value]

    def _emit(self, plan: Plan) -> None:
        code = self._code
        for item in plan:
            if isinstance(item, Segment):
                self._segment(item)
            elif not item.plans:
                code.inline([item.op])
            else:
                blocks = [Block(region.params) for region in item.op.regions]
                code.builder.location = item.op.loc
                code.builder.nest(item.op.code, [code.values.get(arg, arg) for arg in item.op.args], blocks)
                for block, inner in zip(blocks, item.plans, strict=True):
                    with code.builder.into(block):
                        self._emit(inner)

    def _segment(self, segment: Segment) -> None:
        builder = self._code.builder
        body = Block((parameter("thread", i32, segment.ops[0].loc),))
        builder.nest("threads", [self._code.values[self._live]], [body])
        with builder.into(body):
            thread = _Thread(builder, body.params[0], self._storage, self._size)
            thread.values.update(self._code.values)
            for value in self._inputs[segment]:
                thread.restore(value)
            skips = any(map(leaves_iteration, segment.ops))
            # A loop of one trip gives `continue` something to end. No later segment uses this one's values.
            with builder.counted(builder.const(1, i32), "once") if skips else contextlib.nullcontext():
                thread.inline(segment.ops)
            changed = self._changes.among(segment.ops)
            for value in [*segment.ops, *(value for value in self._inputs[segment] if value in changed)]:
                thread.save(value)


class _Thread(Rewriter):
    """Copies the ops of one segment."""

    def __init__(self, builder: Builder, index: Op, storage: Mapping[Op, Op], size: int) -> None:
        super().__init__(builder)
        self._place, self._storage, self._size = builder.cast(index, i64), storage, size

    def restore(self, value: Op) -> None:
        storage, emit = self._storage.get(value), self.builder.emit
        if storage is None or isinstance(value.type, ArrayType):
            self.inline([value])
            return
        kept = emit("get", storage) if storage.code == "var" else emit("load", storage, self._place)
        self.values[value] = emit("var", kept, **value.attrs) if isinstance(value.type, CellType) else kept

    def save(self, value: Op) -> None:
        storage, emit = self._storage.get(value), self.builder.emit
        if storage is not None and not isinstance(value.type, ArrayType):
            kept = emit("get", self.values[value]) if isinstance(value.type, CellType) else self.values[value]
            emit("set", storage, kept) if storage.code == "var" else emit("store", storage, self._place, kept)

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        builder = self.builder
        if op.code == "group_place":
            return self._place
        if op.code == "allocate" and op in self._storage:
            return self._storage[op]
        if not is_access(op) or args[0].type == op.args[0].type:
            return self.copy(op, args)
        # A local array that outlives the segment has gained a last axis, for the thread.
        end = 1 + len(access_indices(op))
        if op.attrs.get("flat"):
            row = builder.binary("mul", builder.cast(args[1], i64), self._size)
            return self.copy(op, [args[0], builder.emit("add", row, self._place), *args[end:]])
        return self.copy(op, [*args[:end], self._place, *args[end:]])
