"""Writes the function that tells whether a call is like the traced one, and gathers its arrays and changing numbers.

For `scale(x)`, which reads the global `FACTOR`, it is:

    def match(args, kwargs):
        try:
            if not (len(args) == 1): return None
            v0 = args[0]
            if not (type(v0) is ndarray and v0.shape == (8,) and v0.strides == (4,) and v0.dtype == k0): return None
            v1 = k1['FACTOR']
            if not (v1 is k2 or is_same(v1, k2)): return None
            return (v0,)
        except Exception:
            return None
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Match: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Any, ...] | None]


class Script:
    """The body of a generated function, and the objects that it names. Its variables start with a prefix."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.lines: list[str] = []
        self._globals: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def constant(self, value: object) -> str:
        """Return a name for an object."""
        if id(value) not in self._names:
            self._names[id(value)] = name = f"k{len(self._names)}"
            self._globals[name] = value
        return self._names[id(value)]

    def call(self, function: object, *arguments: object) -> str:
        """Write a call of an object, on arguments that are written already or that print as they are written."""
        return f"{self.constant(function)}({', '.join(map(str, arguments))})"

    def read(self, expression: str) -> str:
        """Evaluate an expression now, and return a name for its value."""
        name = f"{self._prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def function(self, parameters: Iterable[str], lines: Sequence[str] | None = None) -> Callable[..., Any]:
        """Return the function with these lines, or with others that name the same objects."""
        source = "\n    ".join([f"def run({', '.join(parameters)}):", *(lines or self.lines)])
        exec(compile(source, "<tack graph>", "exec"), self._globals)
        function: Callable[..., Any] = self._globals.pop("run")
        return function


class Guards(Script):
    """All that a trace has read, in order, and what it took each to be."""

    def __init__(self) -> None:
        super().__init__("v")
        #: The names of the numbers that kernels or results take from each call.
        self.numbers: list[str] = []

    def require(self, condition: str) -> None:
        """Make a call unlike the traced one unless a condition holds."""
        self.lines.append(f"if not ({condition}): return None")

    def number(self, expression: str) -> str:
        """Evaluate an expression, and make it one of the call's leaves."""
        self.numbers.append(self.read(expression))
        return self.numbers[-1]

    def matcher(self, arrays: Sequence[str]) -> Match:
        """Return the function that gives a call's leaves, some arrays and then the numbers, or else None."""
        body = [*self.lines, f"return {tuple_source([*arrays, *self.numbers])}"]
        lines = ["try:", *(f"    {line}" for line in body), "except Exception:", "    return None"]
        return self.function(["args", "kwargs"], lines)


def tuple_source(items: Iterable[str]) -> str:
    """Write a tuple."""
    return f"({''.join(f'{item}, ' for item in items)})"
