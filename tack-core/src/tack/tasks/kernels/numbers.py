"""The values that a call's arguments decide, computed on the host from the op table."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from tack.analysis.symbols import Symbols, in_order
from tack.ir import Function, Op, meaning_of


class Numbers:
    """The values for one call. `leaves` has a number for each scalar, and a shape for each array."""

    def __init__(self, leaves: Sequence[Any]) -> None:
        self.leaves = leaves
        self._values: dict[Op, Any] = {}

    def value(self, op: Op, symbols: Symbols) -> Any:
        """Return the Python number of an op whose origin is the arguments."""
        op = symbols.resolve(op)
        if op not in self._values:
            for each in in_order([op], lambda each: [] if each in self._values else symbols.operands(each)):
                if each not in self._values:
                    self._compute(each, symbols.operands(each))
        return self._values[op].item()

    def require(self, check: Function) -> None:
        """Raise what the kernel would before a launch, such as IndexError for an array that is too short."""
        for op in check.body.ops:
            for arg in op.args:
                if arg.code == "param" and op.code != "extent":
                    self._compute(arg, ())
            if op.code == "check":
                passed, *shown = (self._values[arg] for arg in op.args)
                if not passed:
                    raise getattr(builtins, op.attrs["error"])(op.attrs["text"].format(*shown))
            elif op.type:
                self._compute(op, op.args)

    def _compute(self, op: Op, operands: Sequence[Op]) -> None:
        if op.code == "const":
            value = op.constant
        elif op.code == "param":
            value = self.leaves[op.attrs["leaf"]]
        elif op.code == "extent":
            array = op.args[0]
            shape = array.attrs["shape"] if array.code == "allocate" else self.leaves[array.attrs["leaf"]]
            value = shape[op.attrs["axis"]]
        else:
            meaning = meaning_of(op.code, op.type, op.attrs)
            assert meaning is not None
            with np.errstate(all="ignore"):
                value = meaning(*(self._values[operand] for operand in operands))
        self._values[op] = op.dtype(value)
