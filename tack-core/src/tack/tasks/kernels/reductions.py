"""Combining the pieces' partial reductions, in a tree that depends on nothing but their number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tack.ir import DType, identity_of, meaning_of
from tack.tasks.graph import Data, Task
from tack.tasks.window import Window


class Combine(Task):
    """For each of a loop's reductions, combine an array of partials into a total. A loop with no pieces has none."""

    kind = "combine"

    def __init__(self, operators: Sequence[str], partials: Sequence[Data], totals: Sequence[Data]) -> None:
        self._operators = list(operators)
        self.reads = [array[...] for array in partials if array.shape[0]]
        self.writes = [array[...] for array in totals]

    def encode(self) -> Any:
        """Give the operators."""
        return {"operators": self._operators}

    @staticmethod
    def run(encoding: Any, windows: Sequence[Window]) -> None:
        """Combine on the host, so that every device gives the same bits."""
        operators = encoding["operators"]
        partials, totals = windows[: -len(operators)], windows[-len(operators) :]
        for position, (operator, total) in enumerate(zip(operators, totals, strict=True)):
            dtype = total.buffer.dtype
            assert isinstance(dtype, DType)
            values = list(partials[position].array.numpy()) if partials else []
            total.array[...] = np.array([_in_a_tree(operator, dtype, values)], dtype.numpy_dtype)


def _in_a_tree(operator: str, dtype: DType, values: list[Any]) -> Any:
    """Combine neighbours, level by level."""
    combine = meaning_of(operator, dtype, {})
    assert combine is not None
    with np.errstate(all="ignore"):
        while len(values) > 1:
            paired = [combine(left, right) for left, right in zip(values[::2], values[1::2], strict=False)]
            values = paired + values[2 * len(paired) :]
    return values[0] if values else identity_of(operator, dtype)
