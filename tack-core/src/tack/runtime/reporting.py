"""Gives a call a journal, and turns what the device wrote there into output and exceptions."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import journal as records
from tack.ir import u32
from tack.ir.journal import Message
from tack.plugin import Device
from tack.runtime.layout import layout_of
from tack.runtime.transfers import download, upload
from tack.runtime.view import allocate

_CLEAN_HEADER = np.zeros(records.HEADER_WORDS, np.uint32)
_CLEAN_BYTES = _CLEAN_HEADER.tobytes()


class Journal:
    """The memory in which one call at a time reports. Its header is zero between calls."""

    def __init__(self, device: Device, words: int) -> None:
        self.view = allocate(device, layout_of(u32, (words,)))
        self._header = self.view.rearranged(layout_of(u32, _CLEAN_HEADER.shape))
        self._host_header: NDArray[np.uint32] = _CLEAN_HEADER.copy() if self.view.host is None else self._header.host
        upload(self._header, _CLEAN_HEADER)

    def collect(self) -> NDArray[np.uint32] | None:
        """Wait for the call, and return the words that it wrote, or None if it wrote none."""
        if self.view.host is None:
            download(self._header, self._host_header)
        else:
            self.view.device.synchronize()
        if self._host_header.tobytes() == _CLEAN_BYTES:
            return None
        words = np.empty(records.used_words(self._host_header), np.uint32)
        download(self.view.rearranged(layout_of(u32, words.shape)), words)
        upload(self._header, _CLEAN_HEADER)
        return words


@functools.cache
def _spare_journals(device: Device, words: int) -> list[Journal]:
    return []


def with_journal(
    run: Callable[[Journal, tuple[Any, ...]], Any], device: Device, messages: Sequence[Message]
) -> Callable[..., Any]:
    """Return a function that calls `run` with a journal and its own arguments, then prints and raises for it."""
    length = records.journal_words(messages)
    spares = _spare_journals(device, length)

    def call(*arguments: Any) -> Any:
        try:
            journal = spares.pop()
        except IndexError:
            journal = Journal(device, length)
        results = run(journal, arguments)
        words = journal.collect()
        spares.append(journal)
        if words is not None:
            _report(words, messages)
        return results

    return call


def _report(words: NDArray[np.uint32], messages: Sequence[Message]) -> None:
    print(records.printed_text(words, messages), end="")
    if words[records.OVERFLOWED]:
        warnings.warn("a kernel printed more than its buffer holds; the rest is lost", RuntimeWarning, stacklevel=4)
    error = records.reported_error(words, messages)
    if error:
        raise error
