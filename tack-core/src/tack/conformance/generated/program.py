"""What a generator makes, and the plain Python that says what it means."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tack.conformance.sources import define
from tack.conformance.trials import Maker

#: For what Python cannot run, or would take for a list, a spelling that it can. `in_groups` answers the yields.
_PLAIN_SPELLINGS = {
    r"(vector [=-] )(\[.*\])": r"\1np.array(\2)",
    r"tack\.local_array\((\w+), (\w+)\)": r"np.empty(\2, \1.numpy_dtype)",
    r"tack\.shared\((\w+), (\w+)\)": r"shared.setdefault('\1', np.empty(\2, \1.numpy_dtype))",
    r"tack\.thread_id\(\)": "thread_id",
    r"tack\.group_size\(\)": "group_size",
    r"tack\.barrier\(\)": "(yield len, None)",
    r"tack\.block_(sum|min|max)\(": r"(yield \1, ",
}
_THREAD = """@in_groups(n, {size})
    def thread(i, thread_id, group_size, shared):
        nonlocal total, highest, bits
        yield len, None"""

_Thread = Callable[[int, int, int, dict[str, Any]], Generator[tuple[Callable[..., Any], Any], Any, None]]


@dataclass(frozen=True)
class Program:
    """The source of a function named `generated`, and how to make its arguments for each of some sizes."""

    source: str
    make: Maker
    sizes: Sequence[int]
    #: The size of its workgroups, if it uses them. It then has one parallel loop, over `range(n)`.
    workgroup: int | None = None
    #: Whether a zero may have either sign, because it may come from `min` or `max`, or a sum in another order.
    has_loose_zeros: bool = False

    def plain_function(self, name: str) -> Callable[..., Any]:
        """Return a function that Python can run, and that does what the kernel must."""
        source = self.source
        for pattern, spelling in _PLAIN_SPELLINGS.items():
            source = re.sub(pattern, spelling, source)
        if self.workgroup:
            source = source.replace("for i in range(n):", _THREAD.format(size=self.workgroup))
        function = define(name, source)
        function.__globals__["in_groups"] = _in_groups
        return function


def _in_groups(count: int, size: int) -> Callable[[_Thread], None]:
    """Return a decorator that runs a generator for each iteration. Those of a group meet at each `yield`."""

    def run(thread: _Thread) -> None:
        for first in range(0, count, size):
            live, answer = min(size, count - first), None
            shared: dict[str, Any] = {}
            threads = [thread(first + number, number, live, shared) for number in range(live)]
            while requests := _advanced(threads, answer):
                if len(requests) != live:
                    raise RuntimeError("some threads missed a barrier")
                answer = requests[0][0]([value for _, value in requests])

    return run


def _advanced(threads: Iterable[Generator[Any, Any, None]], answer: Any) -> list[Any]:
    requests = []
    for thread in threads:
        try:
            requests.append(thread.send(answer))
        except StopIteration:
            continue
    return requests


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    """Return lines of source, moved to the right."""
    return ["    " * levels + line for line in lines]


def laid_out(values: np.ndarray[Any, Any], layout: str) -> np.ndarray[Any, Any]:
    """Return the same values in memory that is `plain`, `fortran`, `reversed`, `strided`, `padded` or `shifted`."""
    *outer, last = values.shape
    if layout == "plain":
        return values
    if layout == "fortran":
        return np.asfortranarray(values)
    if layout == "shifted":
        view = np.zeros(values.size + 1, values.dtype)[1:].reshape(values.shape)
    elif layout == "reversed":
        view = np.zeros_like(values)[::-1]
    elif layout == "strided":
        view = np.zeros((*outer, 2 * last), values.dtype)[..., ::2]
    else:
        view = np.zeros((*outer, last + 3), values.dtype)[..., 1:-2]
    view[...] = values
    return view


#: To draw from, for `laid_out`. The compiler has most to go wrong with plain arrays.
LAYOUTS = (*["plain"] * 12, "fortran", "fortran", "reversed", "strided", "padded", "shifted")
