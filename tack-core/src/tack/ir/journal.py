"""The journal: an array of u32 words through which any device prints and reports errors.

    header | the first error's record | the records of prints

A record is the number of its `Message`, then, for a print, three words that order it, then its values: one word
each, or two (low, high) for 64 bits. The runtime zeroes the header before a call and reads the journal after it.

Prints sort by their *epoch*, which counts the parallel loops that have begun and ended, then by the high and the low
word of their iteration's number. The prints of one iteration are in order already.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tack.ir.types import as_dtype

FAILED, PRINTED_WORDS, OVERFLOWED = range(3)
HEADER_WORDS = 3
ORDER_WORDS = 3
MOST_ERROR_VALUES = 16
ERROR_START = HEADER_WORDS
PRINT_START = ERROR_START + 1 + 2 * MOST_ERROR_VALUES
PRINT_WORDS = 1 << 22


def escaped(text: str) -> str:
    """Spell literal text for a message, which is a template for `str.format`."""
    return text.replace("{", "{{").replace("}", "}}")


class Message(NamedTuple):
    """What a record means, as JSON data. `error` names a built-in exception, or is None for a print."""

    error: str | None
    text: str
    dtypes: Sequence[str]

    @property
    def value_words(self) -> int:
        """The number of words that its values take."""
        return sum(2 if as_dtype(name).bits == 64 else 1 for name in self.dtypes)

    def format(self, words: Sequence[int]) -> str:
        """Fill in the text from the words of its values."""
        return self.text.format(*self._values(iter(words)))

    def _values(self, words: Iterator[int]) -> Iterator[Any]:
        for dtype in map(as_dtype, self.dtypes):
            bits = next(words) | (next(words) << 32 if dtype.bits == 64 else 0)
            yield np.array(bits, f"u{dtype.itemsize}").view(dtype.numpy_dtype)[()] if dtype.is_float else dtype(bits)


def journal_words(messages: Sequence[Message]) -> int:
    """Return the length of the journal that a kernel with these messages needs."""
    return PRINT_START + (PRINT_WORDS if any(message.error is None for message in messages) else 0)


def used_words(header: NDArray[np.uint32]) -> int:
    """Return how much of the journal a call has filled, given its header."""
    return PRINT_START + min(int(header[PRINTED_WORDS]), PRINT_WORDS)


def printed_text(journal: NDArray[np.uint32], messages: Sequence[Message]) -> str:
    """Return what a call printed, in the order in which plain Python would have."""
    words = journal[PRINT_START : used_words(journal)].tolist()
    records = []
    start = 0
    while start < len(words):
        message = messages[words[start]]
        values = start + 1 + ORDER_WORDS
        end = values + message.value_words
        if end > len(words):
            break
        records.append((words[start + 1 : values], message.format(words[values:end])))
        start = end
    return "".join(text for _, text in sorted(records, key=lambda record: record[0]))


def reported_error(journal: NDArray[np.uint32], messages: Sequence[Message]) -> Exception | None:
    """Return the exception that a call should raise, if any."""
    if not journal[FAILED]:
        return None
    number, *words = journal[ERROR_START:PRINT_START].tolist()
    error: Exception = getattr(builtins, str(messages[number].error))(messages[number].format(words))
    return error
