"""The ways in which an array of words can hold elements of another type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tack.ir import Builder, DType, Op, integer_type, u32, u64
from tack.passes.idioms import same_bits
from tack.passes.legalize.atomics import swap_until_settled

#: Gives an element's new value from its old one.
Change = Callable[[Op], Op]


def to_word(builder: Builder, value: Op, word: DType) -> Op:
    """Return a scalar's bits in an unsigned type that is at least as wide. A negative one fills it."""
    return builder.emit("bitcast", value, type=word) if value.dtype.is_float else builder.cast(value, word)


def from_word(builder: Builder, word: Op, dtype: DType) -> Op:
    """Undo `to_word`."""
    return builder.emit("bitcast", word, type=dtype) if dtype.is_float else builder.cast(word, dtype)


def to_halves(builder: Builder, value: Op) -> list[Op]:
    """Return the low and the high word of a 64-bit scalar."""
    bits = to_word(builder, value, u64)
    return [builder.cast(bits, u32), builder.cast(builder.binary("shr_unchecked", bits, 32), u32)]


def from_halves(builder: Builder, halves: Sequence[Op], dtype: DType) -> Op:
    """Undo `to_halves`."""
    low, high = (builder.cast(half, u64) for half in halves)
    return from_word(builder, builder.emit("or", low, builder.binary("shl_unchecked", high, 32)), dtype)


@dataclass
class Storage:
    """One element to a word: a float's bits, or a small integer with room to spare."""

    builder: Builder
    array: Op
    dtype: DType

    @staticmethod
    def word_type(dtype: DType) -> DType:
        """Return the type of the array that holds elements of a type."""
        return integer_type(max(dtype.bits, 32), signed=False)

    @staticmethod
    def words_for(count: int, dtype: DType) -> int:
        """Return the length of the array that holds so many elements."""
        return count

    def load(self, offset: Op) -> Op:
        """Read an element."""
        return from_word(self.builder, self.builder.emit("load", self.array, offset), self.dtype)

    def store(self, offset: Op, value: Op) -> None:
        """Write an element."""
        self.builder.emit("store", self.array, offset, self._word(value))

    def load_run(self, offset: Op, count: int) -> list[Op]:
        """Read consecutive elements, whose address is a multiple of their size."""
        return [self.load(self.builder.binary("add", offset, lane)) for lane in range(count)]

    def store_run(self, offset: Op, values: Sequence[Op]) -> None:
        """Write consecutive elements, whose address is a multiple of their size."""
        for lane, value in enumerate(values):
            self.store(self.builder.binary("add", offset, lane), value)

    def swap(self, offset: Op, expected: Op, value: Op) -> Op:
        """Do what `atomic_cas` does."""
        found = self.builder.emit("atomic_cas", self.array, offset, self._word(expected), self._word(value))
        return from_word(self.builder, found, self.dtype)

    def update(self, offset: Op, change: Change) -> Op:
        """Change an element in one step, and return the old one."""
        guess = self.builder.const(0, self.dtype)
        return swap_until_settled(self.builder, guess, lambda old: self.swap(offset, old, change(old)))

    def _word(self, value: Op) -> Op:
        return to_word(self.builder, value, self.array.dtype)


@dataclass
class Packed(Storage):
    """Two or four elements to a word, as memory has them. A write swaps the whole word, so its neighbours are safe."""

    #: How many bytes of the first word come before element 0.
    skew: Op | None = None

    @staticmethod
    def words_for(count: int, dtype: DType) -> int:
        """Round up to whole words."""
        return -(-count * dtype.itemsize // 4)

    def load(self, offset: Op) -> Op:
        """Read an element out of its word."""
        index, shift = self._locate(offset)
        return self._extract(self.builder.emit("load", self.array, index), shift)

    def store(self, offset: Op, value: Op) -> None:
        """Write an element into its word."""
        self.update(offset, lambda old: value)

    def load_run(self, offset: Op, count: int) -> list[Op]:
        """Read whole words, if the elements fill them."""
        if count % self._per_word:
            return super().load_run(offset, count)
        words = [self.builder.emit("load", self.array, index) for index in self._indices(offset, count)]
        return [self._extract(word, shift) for word in words for shift in self._shifts()]

    def store_run(self, offset: Op, values: Sequence[Op]) -> None:
        """Write whole words, with no need to swap, if the elements fill them."""
        if len(values) % self._per_word:
            super().store_run(offset, values)
            return
        remaining = iter(values)
        for index in self._indices(offset, len(values)):
            word = self.builder.const(0, u32)
            for shift in self._shifts():
                word = self.builder.emit("or", word, self._placed(self._word(next(remaining)), shift))
            self.builder.emit("store", self.array, index, word)

    def swap(self, offset: Op, expected: Op, value: Op) -> Op:
        """Do what `atomic_cas` does, however the neighbours change meanwhile."""
        builder = self.builder
        return self.update(offset, lambda old: builder.emit("select", same_bits(builder, old, expected), value, old))

    def update(self, offset: Op, change: Change) -> Op:
        """Change an element in one step, and return the old one."""
        builder, (index, shift) = self.builder, self._locate(offset)
        others = builder.emit("not", self._placed(builder.const(u32.max, u32), shift))

        def swap(word: Op) -> Op:
            field = self._placed(self._word(change(self._extract(word, shift))), shift)
            changed = builder.emit("or", builder.emit("and", word, others), field)
            return builder.emit("atomic_cas", self.array, index, word, changed)

        return self._extract(swap_until_settled(builder, builder.emit("load", self.array, index), swap), shift)

    @property
    def _per_word(self) -> int:
        return 4 // self.dtype.itemsize

    def _locate(self, offset: Op) -> tuple[Op, Op]:
        """Return the index of an element's word, and the element's first bit in it. An offset may be negative."""
        builder = self.builder
        if self.skew:
            before = builder.binary("shr_unchecked", self.skew, self.dtype.itemsize - 1)
            offset = builder.emit("add", offset, builder.cast(before, offset.dtype))
        place = builder.binary("and", builder.cast(offset, u32), self._per_word - 1)
        index = builder.binary("shr_unchecked", offset, self._per_word.bit_length() - 1)
        return index, builder.binary("mul", place, self.dtype.bits)

    def _indices(self, offset: Op, count: int) -> list[Op]:
        first, _ = self._locate(offset)
        return [self.builder.binary("add", first, step) for step in range(count // self._per_word)]

    def _shifts(self) -> list[Op]:
        return [self.builder.const(shift, u32) for shift in range(0, 32, self.dtype.bits)]

    def _field(self, word: Op) -> Op:
        return self.builder.binary("and", word, (1 << self.dtype.bits) - 1)

    def _placed(self, word: Op, shift: Op) -> Op:
        return self.builder.emit("shl_unchecked", self._field(word), shift)

    def _extract(self, word: Op, shift: Op) -> Op:
        return self.builder.cast(self._field(self.builder.emit("shr_unchecked", word, shift)), self.dtype)


class Halved(Storage):
    """Two words to an element, the low one first. No atomic spans both, so it cannot `swap` or `update`."""

    #: The operators by which `combine` works.
    COMBINERS = ("add", "and", "or", "xor")

    @staticmethod
    def word_type(dtype: DType) -> DType:
        """Return u32."""
        return u32

    @staticmethod
    def words_for(count: int, dtype: DType) -> int:
        """Return twice the count."""
        return 2 * count

    def load(self, offset: Op) -> Op:
        """Read both words."""
        halves = [self.builder.emit("load", self.array, index) for index in self._indices(offset)]
        return from_halves(self.builder, halves, self.dtype)

    def store(self, offset: Op, value: Op) -> None:
        """Write both words."""
        for index, half in zip(self._indices(offset), to_halves(self.builder, value), strict=True):
            self.builder.emit("store", self.array, index, half)

    def combine(self, offset: Op, operator: str, value: Op) -> None:
        """Combine an integer into an element, a word at a time. The element is right once all such updates end."""
        builder = self.builder
        (first, second), (low, high) = self._indices(offset), to_halves(builder, value)
        old = builder.emit("atomic", self.array, first, low, operator=operator)
        if operator == "add":
            high = builder.emit("add", high, builder.cast(builder.emit("lt", builder.emit("add", old, low), low), u32))
        with builder.when(builder.binary("ne", high, u32.max if operator == "and" else 0)):
            builder.emit("atomic", self.array, second, high, operator=operator)

    def _indices(self, offset: Op) -> tuple[Op, Op]:
        first = self.builder.binary("mul", offset, 2)
        return first, self.builder.binary("add", first, 1)
