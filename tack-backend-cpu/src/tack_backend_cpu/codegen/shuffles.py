"""Rearranging vectors."""

from __future__ import annotations

from collections.abc import Sequence

from tack_backend_cpu.llvm_text import Value


def concatenated(vectors: Sequence[Value]) -> Value:
    """Join vectors of one type, whose number is a power of two."""
    while len(vectors) > 1:
        vectors = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def interleaved(vectors: Sequence[Value]) -> Value:
    """Return the first lane of each vector, then the second of each, and so on."""
    count, width = len(vectors), vectors[0].lanes
    padded = [*vectors, *[vectors[-1]] * ((1 << (count - 1).bit_length()) - count)]
    half = len(padded) // 2
    order = [number * width + lane for lane in range(width) for number in range(count)]
    return concatenated(padded[:half]).shuffle(order, concatenated(padded[half:]))


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Return the columns of short rows. Each shuffle stays within one row's length, so it is a single instruction."""
    length = rows[0].lanes
    half, starts = length // 2, range(0, len(rows), length)
    low = [start + lane + side * len(rows) for start in starts for lane in range(half) for side in (0, 1)]
    high = [position + half for position in low]
    vectors = [concatenated(rows[number::length]) for number in range(length)]
    for _ in range(length.bit_length() - 1):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.shuffle(order, b) for a, b in pairs for order in (low, high)]
    return vectors
