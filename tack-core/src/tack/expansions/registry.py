"""Which function, written in Tack, computes an op from simpler ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tack.frontend.definition import Func
from tack.ir import OPS, DType

EXPANSIONS: dict[tuple[str, DType], Func] = {}


def expansion(code: str, dtypes: Iterable[DType]) -> Callable[[Callable[..., Any]], Func]:
    """Register a function as the op `code`, for these types of its first operand.

    The function takes the op's operands, and then its result type if the op converts. What it returns is cast to the
    op's type. It may use any op whose own expansion does not lead back to it.
    """

    def register(function: Callable[..., Any]) -> Func:
        definition = Func(function)
        for dtype in dtypes:
            assert code in OPS and (code, dtype) not in EXPANSIONS, f"bad expansion of '{code}' for {dtype}"
            EXPANSIONS[code, dtype] = definition
        return definition

    return register
