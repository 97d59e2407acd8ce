"""One use of an op from the table: its operands, and which results are right."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tack.conformance.operands import COUNT, operand_rows
from tack.ir import OPS, DType, meaning_of

Flushes: TypeAlias = Collection[DType]

_EITHER_ZERO = ("min", "max", "minimum", "maximum")


@dataclass(frozen=True)
class Use:
    """An overload of an op. One operand may be a constant, which invites a compiler to rewrite the op."""

    code: str
    operands: tuple[DType, ...]
    result: DType
    #: The position and value of the constant operand.
    constant: tuple[int, Any] | None = None

    def __str__(self) -> str:
        return f"{self.code}({', '.join(map(str, self.operands))}) -> {self.result}"

    def rows(self, debug: bool) -> list[NDArray[Any]]:
        """Return a row of values for each operand, in whose every column the op is defined."""
        rows = list(operand_rows(self.operands))
        if self.constant:
            position, value = self.constant
            rows = [operand_rows((dtype,))[0] for dtype in self.operands]
            rows[position] = np.full(COUNT, self.operands[position](value))
        if domain := OPS[self.code].domain:
            defined = np.array(
                [domain(self.result, *column) for column in zip(*(r.tolist() for r in rows), strict=True)]
            )
        elif debug and self.code in ("floordiv", "mod") and self.result.is_integer:
            defined = rows[1] != 0
        else:
            return rows
        return [np.resize(row[defined], COUNT) for row in rows]

    def faults(self, rows: Sequence[NDArray[Any]], results: NDArray[Any], flushes: Flushes = ()) -> Iterator[str]:
        """Describe each result that is wrong for its column of operands, on a target that `flushes` some types."""
        meaning = meaning_of(self.code, self.result, {})
        assert meaning is not None
        columns = list(zip(*rows, strict=True))
        with np.errstate(all="ignore"):
            expected = np.array([meaning(*column) for column in columns], self.result.numpy_dtype)
            bits = f"u{self.result.itemsize}"
            suspects = np.flatnonzero(results.view(bits) != expected.view(bits))
            wrong = [place for place in suspects if not self._allows(columns[place], results[place], flushes)]
        for place in wrong:
            operands = ", ".join(map(str, columns[place]))
            constant = f" (operand {self.constant[0]} is a constant)" if self.constant else ""
            yield f"{self} of {operands}{constant} gave {results[place]!s}, not {expected[place]!s}"

    def _allows(self, operands: Sequence[Any], got: Any, flushes: Flushes) -> bool:
        may_flush = self.result in flushes
        readings = [
            (value, _flushed(value)) if dtype in flushes else (value,)
            for value, dtype in zip(operands, self.operands, strict=True)
        ]
        # A device that flushes may still pass a denormal operand through, as a select does. It then stands for zero.
        passed_through = may_flush and any(abs(got) == abs(value) for value in operands)
        if passed_through and got != 0 and _flushed(got) == 0 and self._allows(operands, _flushed(got), flushes):
            return True
        for code in (self.code, "fma") if self.code == "muladd" else (self.code,):
            meaning = meaning_of(code, self.result, {})
            assert meaning is not None
            for reading in itertools.product(*readings):
                want = self.result(meaning(*reading))
                if self._is_near(got, want) or (may_flush and self._is_near(got, _flushed(want))):
                    return True
        return False

    def _is_near(self, got: Any, want: Any) -> bool:
        if not self.result.is_float:
            return bool(got == want)
        if math.isnan(got) or math.isnan(want):
            return math.isnan(got) and math.isnan(want)
        if got == want:
            return np.signbit(got) == np.signbit(want) or self.code in _EITHER_ZERO
        ulps = OPS[self.code].ulps
        if not ulps or math.isinf(want):
            return False
        # The meaning is itself rounded. Near the zeros of lgamma it is accurate only in absolute terms.
        scale = max(abs(want), self.result(1 if self.code == "lgamma" else 0))
        spacing = scale - np.nextafter(scale, self.result(-1))
        return bool(abs(got - want) <= (ulps + 1) * spacing)


def _flushed(value: Any) -> Any:
    is_denormal = isinstance(value, np.floating) and abs(value) < np.finfo(value.dtype).tiny
    return value * 0 if is_denormal else value
