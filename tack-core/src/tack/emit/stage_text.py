"""A stage whose statements are written, in the parts from which a dialect builds its entry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tack.ir import Function, Op

__all__ = ["StageText", "Variable"]


class Variable(NamedTuple):
    """A value that a stage's statements use but do not declare: a parameter, a shared array or a table."""

    value: Op
    #: What the statements call it.
    name: str
    #: Its type as a function's parameter: a pointer for an array, and a byte for a bool.
    type: str
    #: The dialect's `restrict`, for an array that may have it.
    restrict: str = ""
    #: For a shared array or a table, the statement that declares it.
    declaration: str = ""

    @property
    def as_parameter(self) -> str:
        """Its declaration in a function's list of parameters."""
        return f"{self.type} {self.restrict}{self.name}"


class StageText(NamedTuple):
    """What `Dialect.define` takes."""

    stage: Function
    parameters: Sequence[Variable]
    #: The shared arrays and the tables, which some languages allow only in an entry's outermost block.
    outermost: Sequence[Variable]
    #: The statements, indented once.
    body: Sequence[str]
