"""Loads and stores, in the cheapest way that each one's `Pattern` allows."""

from __future__ import annotations

import hashlib

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.places import Place
from tack_backend_cpu.codegen.records import Records
from tack_backend_cpu.codegen.shuffles import picked
from tack_backend_cpu.codegen.tiles import Tiles
from tack_backend_cpu.codegen.types import from_memory, memory_type, to_memory
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import I32, I64, VOID, Value, Variable, bits_of, literal, vector_of
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import is_dense


class Memory:
    """Writes the loads and stores of one gang."""

    def __init__(self, values: Values, gang: Gang, machine: Machine) -> None:
        self._values = values
        self._gang = gang
        self._code = gang.code
        self._machine = machine
        self.tiles = Tiles(values, gang, machine)
        self._records = Records(values, gang)
        #: The address of each load of a whole vector from an array that never changes.
        self._rereadable: dict[Op, Value] = {}

    def load(self, op: Op) -> Value:
        """Write a `load`."""
        place = Place(op, self._values, self._gang)
        self._rereadable.pop(op, None)
        if self._gang.full and place.pattern == ("strided", 1) and op.args[0].attrs.get("written") is False:
            self._rereadable[op] = place.first()
        if group := self._gang.lanes.groups.get(op):
            loaded = self._records.load(op, group)
        elif slot := self.tiles.slot(op):
            loaded = slot.load(place.type)
        else:
            loaded = self._load(place)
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
            self._records.store(op, group)
            return
        place = Place(op, self._values, gang)
        if place.pattern.kind == "uniform" and gang.uniformity.is_uniform(op.args[2]):
            place.first().store(to_memory(self._values.scalar(op.args[2])))
            return
        value = to_memory(self._values.vector(op.args[2], gang.width))
        if slot := self.tiles.slot(op):
            slot.store(value)
        elif place.pattern.kind == "uniform":
            place.first().store(value.extract(gang.last_active()))
        elif place.pattern.kind == "strided":
            self._store_strided(place, place.first(), value)
        elif place.pattern.kind == "guessed":
            right, first = place.guess()
            for holds in self._code.branches(right, usually=True):
                if holds:
                    self._store_strided(place, first, value)
                else:
                    self._store_one_by_one(place, value)
        else:
            self._scatter(place, value)

    def _load(self, place: Place) -> Value:
        if place.pattern.kind == "uniform":
            return place.first().load(place.element)
        if place.pattern.kind == "strided":
            return self._load_strided(place, place.first())
        if place.pattern.kind == "scattered":
            return self._gather(place)
        result = Variable(self._code, place.type)
        right, first = place.guess()
        for holds in self._code.branches(right, usually=True):
            result.set(self._load_strided(place, first) if holds else self._load_one_by_one(place))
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
        stride = place.pattern.stride
        if stride == 1:
            return first.load(place.type)
        if stride is not None and is_dense(stride):
            return self._load_with_gaps(place, first, stride)
        return self._assemble(place.element, list(place.addresses(first, stride or place.stride())))

    def _load_with_gaps(self, place: Place, first: Value, stride: int) -> Value:
        """Read whole vectors and drop the gaps, which lie inside the array. The last vector ends with the last lane."""
        width = self._gang.width
        lowest, last_start = min(0, (width - 1) * stride), (width - 1) * (abs(stride) - 1)
        starts = [*range(0, last_start, width), last_start]
        vectors = [first.offset(place.element, lowest + start).load(place.type) for start in starts]
        shift = (len(starts) - 1) * width - last_start
        positions = [lane * stride - lowest for lane in range(width)]
        return picked(vectors, [each + shift if each >= last_start + shift else each for each in positions])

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
        if not place.is_private and (offsets := self._reread(place.index)):
            return self._assemble(place.element, [place.at(offset) for offset in offsets])
        # Some lane is really reading this array, so it has an element at offset 0 for the inactive ones to read.
        return self._gather_all(place.at(self._code.constant(0)), place.element, gang.blend(place.offsets(), 0))

    def _reread(self, index: Op) -> list[Value] | None:
        """Load each lane of an offset that comes straight from memory. That is cheaper than taking a vector apart."""
        source = index.args[0] if index.code == "cast" and index.args[0].dtype.is_integer else index
        if not self._gang.full or source not in self._rereadable:
            return None
        first, element = self._rereadable[source], memory_type(source.dtype)
        lanes = [first.offset(element, lane).load(element) for lane in range(self._gang.width)]
        return [lane.resize(memory_type(index.dtype), source.dtype.is_signed) for lane in lanes]

    def _gather_all(self, array: Value, element: str, offsets: Value) -> Value:
        if offsets.lanes == 1:
            return array.offset(element, offsets).load(element)
        return self._assemble(element, [array.offset(element, offsets.extract(lane)) for lane in range(offsets.lanes)])

    def _load_one_by_one(self, place: Place) -> Value:
        """Load the active lanes in a loop, which is slow but short."""
        result = self._code.variable(self._code.constant(0, place.type))
        for lane, (offset,) in self._gang.each_active_lane([place.offsets()]):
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
                    self._store_one_by_one(place, value)

    def _store_all(self, place: Place, first: Value, value: Value) -> None:
        width = self._gang.width
        if place.pattern.stride == 1:
            first.store(value)
        elif place.pattern.stride == -1:
            first.offset(place.element, 1 - width).store(value.shuffle(range(width - 1, -1, -1)))
        else:
            for lane, address in enumerate(place.addresses(first, place.pattern.stride or place.stride())):
                address.store(value.extract(lane))

    def _scatter(self, place: Place, value: Value) -> None:
        gang = self._gang
        if self._machine.has_mask_registers and bits_of(place.element) >= 32:
            self._code.call(VOID, "llvm.masked.scatter", value, place.at(place.offsets()), gang.active())
            return
        offsets, value = gang.padded(place.offsets()), gang.padded(value)
        for lane in range(gang.width):
            place.at(offsets.extract(lane)).store(value.extract(lane))

    def _store_one_by_one(self, place: Place, value: Value) -> None:
        for _, (offset, element) in self._gang.each_active_lane([place.offsets(), value]):
            place.at(offset).store(element)
