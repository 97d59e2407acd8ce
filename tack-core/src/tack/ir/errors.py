"""Places in the user's source, and the errors that point at them."""

from __future__ import annotations

from typing import NamedTuple


class Location(NamedTuple):
    """A span of one source line, and the call through which it was reached. Columns count characters."""

    file: str
    line: int
    column: int
    end_column: int
    function: str
    text: str
    caller: Location | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def chain(self) -> list[Location]:
        """Return the calls that lead here, outermost first, and then this place."""
        return [*(self.caller.chain() if self.caller else []), self]

    def render(self) -> str:
        """Show the chain of calls as a traceback would, with carets under each span."""
        return "\n".join(place._frame() for place in self.chain())

    def _frame(self) -> str:
        code = self.text.strip()
        start = max(self.column - (len(self.text) - len(self.text.lstrip())), 0)
        width = max(min(self.end_column - self.column, len(code) - start), 1)
        return f'  File "{self.file}", line {self.line}, in {self.function}\n    {code}\n    {" " * start}{"^" * width}'


class CompileError(Exception):
    """A kernel cannot be compiled. `message` says why, `location` where, and `hint` what to do."""

    __module__ = "tack"

    def __init__(self, message: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(message, location, hint)
        self.message = message
        self.location = location
        self.hint = hint

    def __str__(self) -> str:
        lines = [self.message]
        if self.location:
            lines = [f"{self.location}: {self.message}", self.location.render()]
        if self.hint:
            lines.append(f"Hint: {self.hint}")
        return "\n".join(lines)


class UnsupportedError(CompileError):
    """A kernel needs a type or an operation that its device lacks.

    Where the core refuses it for want of one of a target's `capabilities`, `capability` names that.
    """

    __module__ = "tack"

    def __init__(
        self, message: str, location: Location | None = None, hint: str | None = None, capability: str | None = None
    ) -> None:
        super().__init__(message, location, hint)
        self.capability = capability


class VerificationError(Exception):
    """The IR is malformed: a fault in the compiler or a plugin, never in the user's kernel."""
