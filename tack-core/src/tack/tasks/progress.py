"""Showing how far a run has come."""

from __future__ import annotations

import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Progress: TypeAlias = Callable[[int, int], object] | bool | None
#: Unless asked for, a bar appears only once a run has taken this many seconds.
PATIENCE = 2.0


@contextmanager
def reporting(progress: Progress, total: int) -> Iterator[Callable[[int], object]]:
    """Give a function that takes how many of a run's `total` rounds are done."""
    if callable(progress):
        yield lambda done: progress(done, total)
    elif progress is False or (progress is None and not _is_watched()):
        yield lambda done: None
    else:
        bar = _Bar(total, PATIENCE if progress is None else 0)
        try:
            yield bar.show
        finally:
            bar.close()


def _is_watched() -> bool:
    """Tell whether a bar would go to a terminal or a notebook, and not into a log."""
    is_seen = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return is_seen and importlib.util.find_spec("tqdm") is not None


class _Bar:
    """A bar that is made when it is due, so that a short run does not wait for the import."""

    def __init__(self, total: int, delay: float) -> None:
        self._total, self._due = total, time.monotonic() + delay
        self._bar: Any = None
        if not delay:
            self.show(0)

    def show(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._due:
            try:
                from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]
            except ImportError:
                raise ImportError("a progress bar needs tqdm; install it, or pass a function as progress=") from None
            self._bar = tqdm(total=self._total, initial=done, desc="tack.tasks", unit="round")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
