"""What the graph, the schedule and the program share: one tree, with its traversal, verifier, printer and passes."""

from __future__ import annotations

import gc
import itertools
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar


class PlanError(ValueError):
    """A plan cannot be made, does not fit its machine, or is malformed. The text says why."""

    __module__ = "tack.tasks"


#: Writes JSON data, in which NumPy's integers count as numbers. Raises TypeError or ValueError for anything else.
json_of = json.JSONEncoder(allow_nan=False, default=operator.index).encode


class Node:
    """A part of a plan, at any level."""

    @property
    def children(self) -> Sequence[Node]:
        """The nodes directly inside this one."""
        return ()

    def line(self, level: Any) -> str:
        """Describe the node, without its children, as a part of a level."""
        return type(self).__name__.lower()

    def faults(self, level: Any) -> Iterable[str]:
        """Say what is wrong with the node as a part of a level, given that nothing is wrong with its children."""
        return ()


Kind = TypeVar("Kind", bound=Node)
Body: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True)
class Group(Node):
    """Nodes that run in order, unless a subclass says otherwise."""

    body: Body

    @property
    def children(self) -> Body:
        """The body."""
        return self.body


@dataclass(frozen=True)
class Repeat(Group):
    """A body that runs `count` times."""

    count: int

    def line(self, level: Any) -> str:
        """Give the count."""
        return f"repeat {self.count}"

    def faults(self, level: Any) -> Iterator[str]:
        """Require a positive count."""
        if self.count < 1:
            yield "the count must be at least 1"


@dataclass(frozen=True, repr=False)
class Level(Group):
    """The root of a graph, a schedule or a program. It prints as an indented tree."""

    def __str__(self) -> str:
        return "\n".join(self._lines(self, 0))

    def __repr__(self) -> str:
        return f"<tasks.{type(self).__name__} of {sum(1 for _ in self.walk(Node))} nodes; print it to see them>"

    def _lines(self, node: Node, depth: int) -> Iterator[str]:
        for line in node.line(self).splitlines():
            yield "  " * depth + line
        for child in node.children:
            yield from self._lines(child, depth + 1)

    def walk(self, kind: type[Kind]) -> Iterator[Kind]:
        """Yield the nodes of one class in order, at any depth. Those of a `Repeat` come once."""
        return walk(self.body, kind)

    def verify(self) -> None:
        """Raise PlanError for the first fault, naming the node that has it."""
        for fault in self.table_faults():
            raise PlanError(f"the {type(self).__name__.lower()} is not valid: {fault}")
        self._verify(self, ())

    def table_faults(self) -> Iterable[str]:
        """Say what is wrong with the tables to which the nodes refer."""
        return ()

    def _verify(self, node: Node, path: tuple[int, ...]) -> None:
        for position, child in enumerate(node.children):
            self._verify(child, (*path, position))
        for fault in node.faults(self):
            place = f" at node {'.'.join(map(str, path))} ({type(node).__name__})" if path else ""
            raise PlanError(f"the {type(self).__name__.lower()} is not valid{place}: {fault}")


def walk(body: Iterable[Node], kind: type[Kind]) -> Iterator[Kind]:
    """Yield the nodes of one class in a body, each before those inside it."""
    for node in body:
        if isinstance(node, kind):
            yield node
        if node.children:
            yield from walk(node.children, kind)


def map_stretches(body: Body, change: Callable[[list[Any]], Iterable[Node]]) -> Body:
    """Replace each stretch of nodes that has no `Repeat`, in order and at any depth."""
    changed: list[Node] = []
    for is_repeat, nodes in itertools.groupby(body, lambda node: isinstance(node, Repeat)):
        stretch: list[Any] = list(nodes)
        if is_repeat:
            changed += [Repeat(map_stretches(node.body, change), node.count) for node in stretch]
        else:
            changed += change(stretch)
    return tuple(changed)


def unrolled(body: Iterable[Node]) -> Iterator[Any]:
    """Yield the nodes of a body as they run, with each `Repeat` written out."""
    for node in body:
        if isinstance(node, Repeat):
            for _ in range(node.count):
                yield from unrolled(node.body)
        else:
            yield node


def unrolled_length(body: Iterable[Node]) -> int:
    """Return how many nodes `unrolled` yields."""
    return sum(node.count * unrolled_length(node.body) if isinstance(node, Repeat) else 1 for node in body)


@contextmanager
def collection_paused() -> Iterator[None]:
    """Keep Python's garbage collector from going over a large plan again and again. Planning makes no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


Observer: TypeAlias = Callable[[str, Level], object]


@collection_paused()
def run_passes(level: Level, passes: Iterable[Callable[[Any], Level]], verify_each: bool, see: Observer | None) -> Any:
    """Run passes in order, and show each one's name and result to `see`. The first and last levels are verified."""
    level.verify()
    for step in passes:
        level = step(level)
        if verify_each:
            try:
                level.verify()
            except PlanError as error:
                raise PlanError(f"after {step.__name__}, {error}") from None
        if see:
            see(step.__name__, level)
    if not verify_each:
        level.verify()
    return level
