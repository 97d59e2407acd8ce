"""Sums of floats whose error grows with the logarithm of their length, as NumPy's do."""

from __future__ import annotations

from typing import Any

import numpy as np

_BLOCK = 1024


class PairwiseSum:
    """A running sum, which adds its terms pairwise in blocks, and then the blocks' sums in the same way."""

    def __init__(self, start: Any) -> None:
        self._terms = [start]
        self._blocks: PairwiseSum | None = None

    def add(self, term: Any) -> None:
        """Take one more term."""
        if len(self._terms) == _BLOCK:
            block, self._terms = _sum(self._terms), []
            if self._blocks:
                self._blocks.add(block)
            else:
                self._blocks = PairwiseSum(block)
        self._terms.append(term)

    def total(self) -> Any:
        """Return the sum so far."""
        return _sum(self._terms) + self._blocks.total() if self._blocks else _sum(self._terms)


def _sum(terms: list[Any]) -> Any:
    return np.add.reduce(np.array(terms), initial=-0.0)
