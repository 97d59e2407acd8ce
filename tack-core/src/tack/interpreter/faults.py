"""What the interpreter raises where another device would go wrong in silence."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from tack.ir import OPS, DType


class ExecutionError(RuntimeError):
    """A running kernel did something whose result the IR leaves undefined."""


class Site(NamedTuple):
    """Where an op came from: `file:line`, and its source as a traceback shows it."""

    place: str
    source: str

    def fail(self, complaint: str) -> NoReturn:
        """Raise an ExecutionError here."""
        raise ExecutionError(f"{self.place}: {complaint}\n{self.source}".rstrip())

    def wrapped(self, code: str, dtype: DType, *operands: Any) -> NoReturn:
        """Report an op that a pass marked as `exact` in error."""
        self.fail(f"'{code}' of {_listed(operands)} is marked exact, but does not fit {dtype}: a fault in the compiler")

    def check_domain(self, code: str, dtype: DType, *operands: Any) -> None:
        """Report a partial op that runs where it is not defined."""
        domain = OPS[code].domain
        if domain and not domain(dtype, *operands):
            self.fail(f"'{code}' of {_listed(operands)} is undefined for {dtype}: a fault in the compiler")


def _listed(operands: tuple[Any, ...]) -> str:
    return " and ".join(map(str, operands))
