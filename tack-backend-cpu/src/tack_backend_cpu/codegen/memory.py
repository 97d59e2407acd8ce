"""Loads and stores, in the cheapest way that each one's `Pattern` allows."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.shuffles import interleaved, transposed
from tack_backend_cpu.codegen.types import from_memory, memory_type, to_memory
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import I32, I64, VOID, Value, Variable, bits_of, literal, vector_of
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import is_dense

#: A tile takes a cache line from each row, in pieces within which shuffles are cheap.
_TILE_BITS, _PIECE_BITS = 512, 128


class Place:
    """The elements that the lanes of one access touch."""

    def __init__(self, op: Op, values: Values, gang: Gang) -> None:
        self._array, self._index = op.args[:2]
        self._values = values
        self._gang = gang
        self.pattern = gang.lanes.pattern(op)
        self.element = memory_type(self._array.dtype)
        self.type = vector_of(self.element, gang.width)
        #: Whether each lane has its own copy of the array. Those copies are interleaved, element by element.
        self.is_private = not gang.uniformity.is_uniform(self._array)

    def at(self, offset: Value) -> Value:
        """Return the address of an offset, or of a vector of them."""
        return self._values.scalar(self._array).offset(self.element, offset)

    def first(self) -> Value:
        """Return lane 0's address, for an index that is uniform or strided."""
        base = self._unwrapped(self._values.base(self._index))
        return self.at(base * self._gang.width if self.is_private else base)

    def stride(self) -> Value:
        """Return the distance in elements between lanes, for an index that is strided."""
        return self._unwrapped(self._values.stride(self._index))

    def _unwrapped(self, wide: Value) -> Value:
        return wide if self._gang.uniformity.of(self._index).exact else wide.resize(I32).resize(I64)

    def offsets(self) -> Value:
        """Return every lane's offset."""
        width = self._gang.width
        offsets = self._values.vector(self._index, width)
        if self.is_private:
            return offsets.resize(I32) * width + self._gang.code.constants(range(width), I32)
        return offsets

    def guesses(self) -> Iterator[Value | None]:
        """Branch on whether the likely stride holds. Yield lane 0's address in the branch where it does, then None."""
        gang, offsets = self._gang, self.offsets()
        assert self.pattern.stride is not None
        steps = gang.code.constants([lane * self.pattern.stride for lane in range(gang.width)], offsets.element)
        first = offsets.extract(0)
        for holds in gang.code.branches(gang.everywhere(offsets.equals(first.splat(gang.width) + steps))):
            yield self.at(first) if holds else None


class Memory:
    """Writes the loads and stores of one gang."""

    def __init__(self, values: Values, gang: Gang, machine: Machine) -> None:
        self._values = values
        self._gang = gang
        self._code = gang.code
        self._machine = machine
        #: The stores of groups that have been reached.
        self._waiting: set[Op] = set()

    def load(self, op: Op) -> Value:
        """Write a `load`."""
        place = Place(op, self._values, self._gang)
        loop = self._gang.lanes.tiled.get(op) if self._gang.full else None
        loaded = self._load_through_tile(place, loop) if loop else self._load(place)
        # Unwritten stack memory is undefined to LLVM, in a way that would spread from a lane to its whole gang.
        return from_memory(loaded.freeze() if place.is_private else loaded, op.dtype)

    def look_up(self, op: Op) -> Value:
        """Write a `table`."""
        entries, (index,) = op.attrs["values"], op.args
        element = memory_type(op.dtype)
        body = ", ".join(f"{element} {literal(op.dtype(entry).item(), element)}" for entry in entries)
        name = f"table.{hashlib.sha256(body.encode()).hexdigest()[:16]}"
        self._code.unit.globals[name] = f"@{name} = private unnamed_addr constant [{len(entries)} x {element}] [{body}]"
        position = self._values.vector(index, 1 if self._gang.uniformity.is_uniform(op) else self._gang.width)
        position = position.resize(I64 if index.dtype.bits == 64 else I32, index.dtype.is_signed)
        position = position.intrinsic("umin", len(entries) - 1).resize(I32)
        return from_memory(self._gather_all(self._code.symbol(name), element, position), op.dtype)

    def store(self, op: Op) -> None:
        """Write a `store`. Where lanes collide, the last one wins."""
        gang = self._gang
        if group := gang.lanes.groups.get(op):
            self._waiting.add(op)
            if self._waiting.issuperset(group):
                self._store_group(group)
            return
        place = Place(op, self._values, gang)
        if place.pattern.kind == "uniform" and gang.uniformity.is_uniform(op.args[2]):
            place.first().store(to_memory(self._values.scalar(op.args[2])))
            return
        value = to_memory(self._values.vector(op.args[2], gang.width))
        if place.pattern.kind == "uniform":
            place.first().store(value.extract(gang.last_active()))
        elif place.pattern.kind == "strided":
            self._store_strided(place, place.first(), value)
        elif place.pattern.kind == "guessed":
            for first in place.guesses():
                if first:
                    self._store_strided(place, first, value)
                else:
                    self._scatter(place, value, unrolled=False)
        else:
            self._scatter(place, value, unrolled=True)

    def _load(self, place: Place) -> Value:
        if place.pattern.kind == "uniform":
            return place.first().load(place.element)
        if place.pattern.kind == "strided":
            return self._load_strided(place, place.first())
        if place.pattern.kind == "scattered":
            return self._gather(place)
        result = Variable(self._code, place.type)
        for first in place.guesses():
            result.set(self._load_strided(place, first) if first else self._load_one_by_one(place))
        return result.get()

    def _load_strided(self, place: Place, first: Value) -> Value:
        gang, stride = self._gang, place.pattern.stride
        if gang.full or place.is_private:
            return self._load_all(place, first)
        if stride == 1 and self._machine.masks_memory(bits_of(place.element)):
            zero = self._code.constant(0, place.type)
            return self._code.call(place.type, "llvm.masked.load", first, gang.active(), zero)
        if not is_dense(stride):
            return self._gather(place)
        result = Variable(self._code, place.type)
        for everyone in self._code.branches(gang.all_active()):
            result.set(self._load_all(place, first) if everyone else self._load_one_by_one(place))
        return result.get()

    def _load_all(self, place: Place, first: Value) -> Value:
        """Load every lane of a strided access."""
        width, stride = self._gang.width, place.pattern.stride
        if stride == 1:
            return first.load(place.type)
        if stride is not None and is_dense(stride):
            # The gaps lie between elements of one array, so they can be read and dropped.
            lowest = min(0, (width - 1) * stride)
            span = first.offset(place.element, lowest).load(vector_of(place.element, (width - 1) * abs(stride) + 1))
            return span.shuffle([lane * stride - lowest for lane in range(width)])
        return self._assemble(place.element, list(self._addresses(place, first)))

    def _load_through_tile(self, place: Place, loop: Op) -> Value:
        """Load from a buffer, which every few trips of the loop is filled with the next stretch of each lane's row."""
        code, element, width = self._code, place.element, self._gang.width
        length, piece = _TILE_BITS // bits_of(element), min(_PIECE_BITS // bits_of(element), width)
        tile = code.reserve(place.type, length)
        trip = self._values.base(loop.regions[0].params[0])
        position = trip & (length - 1)
        with code.when(position.equals(0), rarely=True):
            left = (self._values.base(loop.args[0]) - trip).intrinsic("smin", length)
            with code.counted(0, left & -piece, piece) as start:
                rows = self._addresses(place, place.first().offset(element, start))
                for number, column in enumerate(transposed([row.load(vector_of(element, piece)) for row in rows])):
                    tile.offset(place.type, start + number).store(column)
            with code.counted(left & -piece, left) as start, code.counted(0, width) as lane:
                single = place.first().offset(element, lane * place.stride() + start).load(element)
                tile.offset(place.type, start).offset(element, lane).store(single)
        return tile.offset(place.type, position).load(place.type)

    def _addresses(self, place: Place, first: Value) -> Iterator[Value]:
        step = place.stride() if place.pattern.stride is None else place.pattern.stride
        for _ in range(self._gang.width):
            yield first
            first = first.offset(place.element, step)

    def _assemble(self, element: str, addresses: list[Value]) -> Value:
        vector = Value(self._code, vector_of(element, len(addresses)), "poison")
        for lane, address in enumerate(addresses):
            vector = vector.insert(address.load(element), lane)
        return vector

    def _gather(self, place: Place) -> Value:
        gang = self._gang
        if self._machine.has_mask_registers and bits_of(place.element) >= 32:
            zero = self._code.constant(0, place.type)
            return self._code.call(place.type, "llvm.masked.gather", place.at(place.offsets()), gang.active(), zero)
        # Some lane is really reading this array, so it has an element at offset 0 for the inactive ones to read.
        return self._gather_all(place.at(self._code.constant(0)), place.element, gang.blend(place.offsets(), 0))

    def _gather_all(self, array: Value, element: str, offsets: Value) -> Value:
        if offsets.lanes == 1:
            return array.offset(element, offsets).load(element)
        return self._assemble(element, [array.offset(element, offsets.extract(lane)) for lane in range(offsets.lanes)])

    def _load_one_by_one(self, place: Place) -> Value:
        """Load the active lanes in a loop, which is slow but short."""
        result = self._code.variable(self._code.constant(0, place.type))
        for lane, (offset,) in self._gang.each_lane([place.offsets()]):
            result.address.offset(place.element, lane).store(place.at(offset).load(place.element))
        return result.get()

    def _store_strided(self, place: Place, first: Value, value: Value) -> None:
        gang = self._gang
        maskable = place.pattern.stride == 1 and self._machine.masks_memory(bits_of(place.element))
        if gang.full:
            self._store_all(place, first, value)
        elif place.is_private:
            first.store(gang.blend(value, first.load(place.type)))
        elif maskable and self._machine.has_mask_registers:
            self._code.call(VOID, "llvm.masked.store", value, first, gang.active())
        else:
            # Even where AVX has a masked store, it is several times slower than a plain one on AMD's processors.
            for everyone in self._code.branches(gang.all_active()):
                if everyone:
                    self._store_all(place, first, value)
                elif maskable:
                    self._code.call(VOID, "llvm.masked.store", value, first, gang.active())
                else:
                    self._scatter(place, value, unrolled=False)

    def _store_group(self, group: list[Op]) -> None:
        gang = self._gang
        places = [Place(op, self._values, gang) for op in group]
        components = [to_memory(self._values.vector(op.args[2], gang.width)) for op in group]
        for everyone in [True] if gang.full else self._code.branches(gang.all_active()):
            if everyone:
                places[0].first().store(interleaved(components))
            else:
                for place, component in zip(places, components, strict=True):
                    self._scatter(place, component, unrolled=False)

    def _store_all(self, place: Place, first: Value, value: Value) -> None:
        width = self._gang.width
        if place.pattern.stride == 1:
            first.store(value)
        elif place.pattern.stride == -1:
            first.offset(place.element, 1 - width).store(value.shuffle(range(width - 1, -1, -1)))
        else:
            for lane, address in enumerate(self._addresses(place, first)):
                address.store(value.extract(lane))

    def _scatter(self, place: Place, value: Value, unrolled: bool) -> None:
        for _, (offset, element) in self._gang.each_lane([place.offsets(), value], unrolled):
            place.at(offset).store(element)
