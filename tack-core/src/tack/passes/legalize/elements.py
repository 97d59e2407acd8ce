"""Choosing the arrays of a stage that the target must see as words, and rewriting the accesses to them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tack.ir import (
    ArrayType,
    DType,
    Function,
    Op,
    PackType,
    Rewriter,
    Target,
    UnsupportedError,
    f64,
    i32,
    i64,
    is_access,
    u32,
)
from tack.ir.nodes import space_of
from tack.ir.ops.memory import ATOMIC_OPS
from tack.passes.legalize.atomics import updated
from tack.passes.legalize.storage import Halved, Packed, Storage


def held_as(dtype: DType, target: Target) -> type[Storage] | None:
    """Return how words hold a type that the target's memory and parameters cannot, or None if they can."""
    if dtype in target.packed or dtype in target.promoted:
        return Packed
    if dtype.bits < 64 or dtype in target.dtypes or (dtype is f64 and not target.narrow):
        return None
    return Halved if i64 not in target.dtypes else Storage if dtype is f64 else None


def choose_storage(stage: Function, target: Target) -> dict[Op, type[Storage]]:
    """Return how words hold each array that needs them, for its type or for an atomic that the target lacks."""
    chosen: dict[Op, type[Storage]] = {}
    for op in filter(is_access, stage.walk()):
        if kind := held_as(op.args[0].dtype, target) or _for_atomics(op, target):
            chosen[op.args[0]] = kind
    packs_shared = target.grid is not None and _shared_bytes(stage, chosen) > target.grid.shared_bytes
    for array, kind in chosen.items():
        # Nobody else reads the layout of a stage's own array, and with a word to an element a store is a store.
        if kind is Packed and array.code == "allocate" and not (packs_shared and space_of(array) == "shared"):
            chosen[array] = Storage
    return chosen


def _for_atomics(op: Op, target: Target) -> type[Storage] | None:
    array, dtype = op.args[0], op.args[0].dtype
    if op.code not in ATOMIC_OPS or space_of(array) == "local" or target.implements(op):
        return None
    native = target.has("atomic_cas", dtype) or (
        op.code == "accumulate" and target.has("atomic", dtype, op.attrs["operator"])
    )
    if native:
        return None
    if target.has("atomic_cas", Storage.word_type(dtype)):
        return Packed if dtype.bits < 32 else Storage
    return Halved if dtype.is_integer and target.has("atomic_cas", u32) else None


def _shared_bytes(stage: Function, chosen: dict[Op, type[Storage]]) -> int:
    """Return the shared memory that a stage would take with a word for each small element."""
    arrays = [op for op in stage.walk() if op.code == "allocate" and space_of(op) == "shared"]
    return sum(math.prod(op.attrs["shape"]) * max(op.dtype.itemsize, 4 * (op in chosen)) for op in arrays)


class ElementRewriter(Rewriter):
    """Rewrites the `chosen` arrays that a stage allocates, all accesses through `storages`, and small tables."""

    def __init__(self, stage: Function, target: Target) -> None:
        super().__init__()
        self.target = target
        self.chosen = choose_storage(stage, target)
        self.storages: dict[Op, Storage] = {}
        self._used = {arg for op in stage.walk() for arg in op.args}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Emit what replaces an op."""
        if op in self.chosen:
            return self._allocate(op, self.chosen[op])
        if op.code == "table" and held_as(op.dtype, self.target) is Packed:
            values = tuple(u32(int(value)).item() for value in op.attrs["values"])
            return self.builder.cast(self.builder.emit("table", *args, type=u32, values=values), op.dtype)
        if is_access(op) and op.args[0] in self.storages:
            return self._access(op, self.storages[op.args[0]], *args[1:])
        return self.copy(op, args)

    def _allocate(self, op: Op, kind: type[Storage]) -> Op:
        assert isinstance(op.type, ArrayType)
        attrs = {**op.attrs, "shape": (kind.words_for(math.prod(op.attrs["shape"]), op.dtype),)}
        if kind is Packed:
            attrs["packed"] = True
        array = self.builder.emit("allocate", type=ArrayType(kind.word_type(op.dtype), 1, op.type.space), **attrs)
        self.storages[op] = kind(self.builder, array, op.dtype)
        return array

    def _access(self, op: Op, storage: Storage, offset: Op, *values: Op) -> Op | None:
        builder = self.builder
        if isinstance(storage, Halved):
            # An offset in words is twice one in elements, so it may need 64 bits where that did not.
            may_be_far = i64 in self.target.dtypes and space_of(storage.array) == "global"
            offset = builder.cast(offset, i64 if may_be_far else i32)
        if op.code == "load":
            return storage.load(offset)
        if op.code == "load_wide":
            return builder.emit("pack", *storage.load_run(offset, op.attrs["lanes"]))
        if op.code == "store":
            storage.store(offset, *values)
        elif op.code == "store_wide":
            assert isinstance(values[0].type, PackType)
            lanes = range(values[0].type.lanes)
            storage.store_run(offset, [builder.emit("lane", *values, lane=lane) for lane in lanes])
        elif space_of(storage.array) == "local":
            old = storage.load(offset)
            storage.store(offset, updated(builder, op, old, values))
            return old
        elif isinstance(storage, Halved):
            self._combine_halves(op, storage, offset, values[0])
        elif op.code == "atomic_cas":
            return storage.swap(offset, *values)
        else:
            return storage.update(offset, lambda old: updated(builder, op, old, values))
        return None

    def _combine_halves(self, op: Op, storage: Halved, offset: Op, value: Op) -> None:
        if value.dtype.is_float or op in self._used or op.attrs.get("operator") not in Halved.COMBINERS:
            has_type = value.dtype in self.target.dtypes
            lacked, element = ("wide_atomics", f"an element of {value.dtype}") if has_type else (value.dtype, "one")
            raise UnsupportedError(
                f"{self.target} has no {lacked}, so it cannot update {element} atomically in this way",
                op.loc,
                "use an array of 32-bit elements; of 64-bit updates, +=, &=, |= and ^= on integers work",
                "wide_atomics",
            )
        storage.combine(offset, op.attrs["operator"], value)
