"""Rearranging vectors."""

from __future__ import annotations

from collections.abc import Sequence

from tack_backend_cpu.llvm_text import Value, bits_of, vector_of


def concatenated(vectors: Sequence[Value]) -> Value:
    """Join vectors of one type, whose number is a power of two."""
    while len(vectors) > 1:
        vectors = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def picked(vectors: Sequence[Value], order: Sequence[int]) -> Value:
    """Return some lanes of vectors of one type, whose lanes are numbered straight through."""
    half = max((1 << (len(vectors) - 1).bit_length()) // 2, 1)
    padded = [*vectors, *[vectors[-1]] * (2 * half - len(vectors))]
    return concatenated(padded[:half]).shuffle(order, concatenated(padded[half:]))


def interleaved(vectors: Sequence[Value]) -> Value:
    """Return the first lane of each vector, then the second of each, and so on."""
    count, width = len(vectors), vectors[0].lanes
    return picked(vectors, [number * width + lane for lane in range(width) for number in range(count)])


def deinterleaved(whole: Value, count: int) -> list[Value]:
    """Return each component of some records. Those that make up a small integer are shifted out, which is quicker."""
    bits, width = bits_of(whole.element), whole.lanes // count
    if count * bits not in (16, 32):
        return [whole.shuffle(range(number, whole.lanes, count)) for number in range(count)]
    type = vector_of(f"i{count * bits}", width)
    records = whole.code.value(type, f"bitcast {whole} to {type}")
    return [records.apply("lshr", number * bits).resize(whole.element) for number in range(count)]


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Return the columns of short rows."""
    length = rows[0].lanes
    return _transposed_squares([concatenated(rows[number::length]) for number in range(length)])


def transposed_back(columns: Sequence[Value]) -> list[Value]:
    """Return the rows of a few columns."""
    length, vectors = len(columns), _transposed_squares(columns)
    starts = range(0, columns[0].lanes, length)
    return [vector.shuffle(range(start, start + length)) for start in starts for vector in vectors]


def _transposed_squares(vectors: Sequence[Value]) -> list[Value]:
    """Transpose each square of some vectors' lanes. No shuffle leaves its square, so each is a single instruction."""
    half, width, result = len(vectors) // 2, vectors[0].lanes, list(vectors)
    low = [start + lane + side for start in range(0, width, 2 * half) for lane in range(half) for side in (0, width)]
    high = [position + half for position in low]
    for _ in range(half.bit_length()):
        pairs = zip(result[:half], result[half:], strict=True)
        result = [a.shuffle(order, b) for a, b in pairs for order in (low, high)]
    return result
