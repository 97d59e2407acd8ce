"""The lanes that run a region together, and the mask that says which of them are active."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tack_backend_cpu.llvm_text import BIT, I32, I64, Code, Value, vector_of
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning.accesses import Lanes


class Gang:
    """A number of lanes. One lane is plain scalar code, which is never masked.

    Whenever anything but harmless arithmetic runs, at least one lane is active. So uniform code needs no mask.
    """

    def __init__(self, code: Code, machine: Machine, lanes: Lanes, mask_bits: int = 1) -> None:
        self.code = code
        self.lanes = lanes
        self.width = lanes.width
        self.uniformity = lanes.uniformity
        #: Whether every lane is known to be active.
        self.full = True
        # A mask is as wide as the data, where there are no mask registers: LLVM would pack a vector of bits into
        # bytes at the end of each block, and unpack it in the next.
        self._mask_element = f"i{mask_bits}"
        self._register_lanes = machine.register_bits // mask_bits
        self._mask = code.variable(code.constant(-1, vector_of(self._mask_element, self.width)))

    @property
    def mask(self) -> Value:
        """All ones in the active lanes, and zero in the others."""
        return self.code.constant(-1, self._mask.type) if self.full else self._mask.get()

    def activate(self, mask: Value, full: bool = False) -> None:
        """Change the mask."""
        self._mask.set(mask)
        self.full = full

    def activate_first(self, count: Value) -> None:
        """Activate the lanes below a positive i64."""
        element = I32 if self._mask_element == BIT else self._mask_element
        limit = count.intrinsic("smin", self.width).resize(element).splat(self.width)
        self.activate(self.widen(self.code.constants(range(self.width), element) < limit))

    def widen(self, condition: Value) -> Value:
        """Turn a vector of bits into a mask."""
        return condition.convert("sext", self._mask_element)

    def narrow(self, mask: Value) -> Value:
        """Turn a mask into a vector of bits."""
        return mask if self._mask_element == BIT else mask < 0

    def active(self) -> Value:
        """Return a bit for each lane."""
        return self.code.constant(True, vector_of(BIT, self.width)) if self.full else self.narrow(self.mask)

    def blend(self, value: Value, otherwise: Value | float) -> Value:
        """Return one value in the active lanes, and another in the rest."""
        return value if self.full else self.active().select(value, otherwise)

    def any_active(self) -> Value:
        """Tell whether a lane is active."""
        return self._packed(self.narrow(self._folded("or", self.mask))).differs(0)

    def all_active(self) -> Value:
        """Tell whether every lane is active."""
        if self.full:
            return self.code.constant(True, BIT)
        return self._packed(self.narrow(self._folded("and", self.mask))).equals(-1)

    def everywhere(self, condition: Value) -> Value:
        """Tell whether a condition holds in every active lane."""
        failures = self.mask & ~self.widen(condition)
        return self._packed(self.narrow(self._folded("or", failures))).equals(0)

    def last_active(self) -> Value | int:
        """Return the number of the highest active lane."""
        if self.full:
            return self.width - 1
        leading = self._active_bits().intrinsic("ctlz", self.code.constant(False, BIT))
        return leading.like(63) - leading

    def padded(self, vector: Value) -> Value:
        """Give each inactive lane what the last active one has, so that it can harmlessly do the same."""
        return vector if self.full else self.blend(vector, vector.extract(self.last_active()).splat(self.width))

    def each_active_lane(self, vectors: Sequence[Value]) -> Iterator[tuple[Value | int, list[Value]]]:
        """Yield a lane's number and its part of each vector, inside a loop that takes the active lanes in order."""
        if self.width == 1:
            yield 0, list(vectors)
            return
        copies = [self.code.variable(vector).address for vector in vectors]
        left = self.code.variable(self._active_bits())
        with self.code.loop() as done:
            bits = left.get()
            lane = bits.intrinsic("cttz", self.code.constant(True, BIT))
            pairs = zip(copies, vectors, strict=True)
            yield lane, [copy.offset(vector.element, lane).load(vector.element) for copy, vector in pairs]
            left.set(bits & (bits - 1))
            self.code.jump_if(left.get().equals(0), done)

    def _folded(self, instruction: str, mask: Value) -> Value:
        """Combine the halves of a mask until it is one register, which one instruction can test."""
        while mask.lanes > self._register_lanes:
            half = mask.lanes // 2
            mask = mask.shuffle(range(half)).apply(instruction, mask.shuffle(range(half, 2 * half)))
        return mask

    def _packed(self, bits: Value) -> Value:
        return self.code.value(f"i{bits.lanes}", f"bitcast {bits} to i{bits.lanes}")

    def _active_bits(self) -> Value:
        return self._packed(self.active()).resize(I64, signed=False)
