"""Loading and storing several components of each lane's record at once, such as a pixel or a small matrix."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir import Op
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.places import Place
from tack_backend_cpu.codegen.shuffles import deinterleaved, interleaved, transposed, transposed_back
from tack_backend_cpu.codegen.types import to_memory
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import Value, Variable, bits_of, vector_of
from tack_backend_cpu.planning.accesses import piece_length
from tack_backend_cpu.planning.neighbours import Group


class Records:
    """Writes one gang's grouped accesses: a group's loads at the first of them, and its stores at the last."""

    def __init__(self, values: Values, gang: Gang) -> None:
        self._values = values
        self._gang = gang
        self._loaded: dict[Op, Value] = {}
        self._reached: set[Op] = set()

    def load(self, op: Op, group: Group) -> Value:
        """Return what one load of a group gives."""
        if op not in self._loaded:
            load = self._load_packed if self._gang.lanes.is_packed(group) else self._load_pieces
            components = load(Place(op, self._values, self._gang), group.index(op), len(group))
            self._loaded.update(zip(group, components, strict=True))
        return self._loaded.pop(op)

    def _load_pieces(self, place: Place, position: int, count: int) -> list[Value]:
        """Return the components of the records, of which a place is the one at some position."""
        addresses = self._addresses(place)
        components: dict[int, Value] = {}
        for start, length in self._pieces(place, count):
            piece = vector_of(place.element, length)
            rows = [address.offset(place.element, start - position).load(piece) for address in addresses]
            components.update(enumerate(transposed(rows), start))
        return list(components.values())

    def _load_packed(self, place: Place, position: int, count: int) -> list[Value]:
        gang, code = self._gang, self._gang.code
        (together, first), results = place.guess(), [Variable(code, place.type) for _ in range(count)]
        for at_once in code.branches(gang.all_active() & together, usually=True):
            if at_once:
                whole = first.offset(place.element, -position).load(vector_of(place.element, count * gang.width))
                for result, component in zip(results, deinterleaved(whole, count), strict=True):
                    result.set(component)
                continue
            copies = [code.variable(code.constant(0, place.type)) for _ in results]
            for lane, (offset,) in gang.each_active_lane([place.offsets()]):
                for number, copy in enumerate(copies):
                    component = place.at(offset).offset(place.element, number - position).load(place.element)
                    copy.address.offset(place.element, lane).store(component)
            for result, copy in zip(results, copies, strict=True):
                result.set(copy.get())
        return [result.get() for result in results]

    def store(self, op: Op, group: Group) -> None:
        """Note one store of a group, and write them all if it is the last."""
        self._reached.add(op)
        if not self._reached.issuperset(group):
            return
        self._reached.difference_update(group)
        gang, place = self._gang, Place(group[0], self._values, self._gang)
        components = [to_memory(self._values.vector(store.args[2], gang.width)) for store in group]
        together, first = place.guess() if gang.lanes.is_packed(group) else (True, None)
        for at_once in gang.code.branches(gang.all_active() & together):
            if not at_once:
                for _, (offset, *scalars) in gang.each_active_lane([place.offsets(), *components]):
                    for position, scalar in enumerate(scalars):
                        place.at(offset).offset(place.element, position).store(scalar)
            elif first:
                first.store(interleaved(components))
            else:
                self._store_pieces(place, group, components)

    def _store_pieces(self, place: Place, group: Group, components: list[Value]) -> None:
        addresses = self._addresses(place)
        for start, length in self._pieces(place, len(group)):
            for address, row in zip(addresses, transposed_back(components[start : start + length]), strict=True):
                address.offset(place.element, start).store(row)

    def _pieces(self, place: Place, count: int) -> Iterator[tuple[int, int]]:
        """Yield the start and length of pieces that cover a record. The last may overlap the one before."""
        length = piece_length(min(count, self._gang.width), bits_of(place.element))
        for start in range(0, count, length):
            yield min(start, count - length), length

    def _addresses(self, place: Place) -> list[Value]:
        """Return each lane's address. An inactive lane gets an active one's."""
        gang = self._gang
        if gang.full and place.pattern.kind == "strided":
            return list(place.addresses(place.first(), place.pattern.stride or place.stride()))
        offsets = gang.padded(place.offsets())
        return [place.at(offsets.extract(lane)) for lane in range(gang.width)]
