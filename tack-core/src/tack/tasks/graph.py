"""The first level: tasks in the order that defines their meaning, with the regions that each reads and writes."""

from __future__ import annotations

import functools
import hashlib
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from tack.ir import as_dtype
from tack.tasks.boxes import Box, BoxMap, contains, is_empty, size_of, text_of, whole
from tack.tasks.levels import Group, Level, Node, Repeat, json_of

#: Takes a task's encoding and its windows, and gives what runs the task on them, any number of times.
Runner: TypeAlias = Callable[[Any, Sequence[Any]], Callable[[], object]]


class Data:
    """An array as the planner sees it. Slicing gives a `Region`.

    `value` holds the elements, for a driver. Two with the same `key` are one array.
    """

    def __init__(self, name: str, shape: Sequence[int], dtype: Any, value: Any = None, key: Hashable = None) -> None:
        self.name = name
        self.shape = tuple(map(operator.index, shape))
        self.dtype = as_dtype(dtype)
        self.value = value
        #: Whatever keeps the value's memory alive, if the value does not.
        self.owner: object = None
        self._key = object() if key is None else key
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"<tasks.Data {self.name}: {self.dtype}{list(self.shape)}>"

    def __getitem__(self, index: Any) -> Region:
        items = () if index is Ellipsis else index if isinstance(index, tuple) else (index,)
        if len(items) > len(self.shape) or not all(type(item) is slice and item.step in (None, 1) for item in items):
            raise IndexError(f"a region of '{self.name}' takes up to {len(self.shape)} slices with no step, or '...'")
        spans = (item.indices(length)[:2] for item, length in zip(items, self.shape, strict=False))
        return Region(self, (*spans, *whole(self.shape[len(items) :])))


class Region(NamedTuple):
    """A box of an array's elements: a start and a stop for each axis."""

    data: Data
    box: Box

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return size_of(self.box) * self.data.dtype.itemsize

    def __str__(self) -> str:
        return self.data.name + text_of(self.box)


class Task(Node):
    """One piece of work. A new kind of task is a subclass that sets these attributes and defines `encode`."""

    #: Names the kind in a program.
    kind: str = "task"
    #: What it needs. A region that it writes only in part must be among these too.
    reads: Sequence[Region] = ()
    writes: Sequence[Region] = ()
    #: How long it takes on a unit of speed 1.
    cost: float = 1.0
    #: How much of its unit's queue it takes, and how many bytes of the machine's staging.
    credits: int = 1
    staging: int = 0
    #: The number or a name of the unit on which it must run.
    on: int | str | None = None

    @property
    def windows(self) -> Sequence[Region]:
        """The regions that become the launch's operands, each within one buffer. They contain all that it touches."""
        return (*self.reads, *self.writes)

    @property
    def title(self) -> str:
        """What an error calls it."""
        return f"a {self.kind} task"

    def encode(self) -> Any:
        """Return the JSON data that tells a driver what to do."""
        return None

    @staticmethod
    def run(encoding: Any, windows: Sequence[Any]) -> None:
        """Do an encoded task on a `Window` for each of its `windows`. Only `tasks.run` needs this."""
        raise NotImplementedError("this kind of task has no run(), so it needs a driver of its own")

    @property
    def runner(self) -> Runner:
        """What Tack's drivers call. It is sent to workers, so it holds no arrays."""
        return _runner_of(type(self).run)

    def line(self, level: Any) -> str:
        """Give the kind, the encoding and the regions."""
        regions = (f" {verb} {', '.join(map(str, listed))}" for verb, listed in self._regions() if listed)
        pin = "" if self.on is None else f" on {self.on}"
        return f"{self.kind} {json_of(self.encode())}{''.join(regions)}{pin}"

    def _regions(self) -> list[tuple[str, Sequence[Region]]]:
        return [("reads", self.reads), ("writes", self.writes)]

    def faults(self, level: Any) -> Iterator[str]:
        """Require regions that lie in their arrays and in the windows, and sensible costs."""
        windows = self.windows
        for region in (*self.reads, *self.writes, *windows):
            if not isinstance(region, Region):
                yield f"{region!r} is no region; slice a tasks.Data"
            elif is_empty(region.box) or not contains(whole(region.data.shape), region.box):
                yield f"{region} is empty, or outside the shape {region.data.shape}"
            elif region not in windows and window_of(region, windows) is None:
                yield f"no window contains {region}"
        if not (0 <= self.cost < math.inf and self.credits >= 1 and self.staging >= 0):
            yield "its cost and staging must not be negative, and its credits must be at least 1"
        try:
            json_of(self.encode())
        except (TypeError, ValueError) as error:
            yield f"its encoding is not JSON data: {error}"


def window_of(region: Region, windows: Sequence[Region]) -> int | None:
    """Return the position of the first window that contains a region."""
    holds = (data == region.data and contains(box, region.box) for data, box in windows)
    return next((position for position, is_inside in enumerate(holds) if is_inside), None)


@functools.lru_cache(maxsize=256)
def _runner_of(run: Callable[..., None]) -> Runner:
    return functools.partial(functools.partial, run)


@dataclass(frozen=True)
class Stage(Group):
    """Tasks that write apart, and give the same result in any order even where one's regions meet another's."""

    def faults(self, level: Any) -> Iterator[str]:
        """Require tasks, of which no two write the same element."""
        tasks = [task for task in self.body if isinstance(task, Task)]
        if len(tasks) < len(self.body):
            yield "a stage holds tasks only"
        elif clash := first_clash([task.writes for task in tasks]):
            yield f"tasks {clash[0]} and {clash[1]} both write {clash[2]}"


def first_clash(writes: Sequence[Sequence[Region]]) -> tuple[int, int, Region] | None:
    """Find two lists of regions that have elements in common, and return their positions and those elements."""
    owners: dict[Data, BoxMap[int | None]] = {}
    for position, regions in enumerate(writes if len(writes) > 1 else ()):
        for data, box in regions:
            if data not in owners:
                owners[data] = BoxMap(data.shape, None)
            for part, owner in owners[data].items(box):
                if owner is not None and owner != position:
                    return owner, position, Region(data, part)
            owners[data].fill(box, position)
    return None


@dataclass(frozen=True)
class CallNode(Group):
    """Nodes that were derived from something that may change before they run, and that may give values."""

    def current(self, is_repeated: bool) -> CallNode:
        """Return this node, or one that is up to date. One that a graph has twice must give its values apart."""
        return self

    def values(self) -> list[Any]:
        """Return what the latest run gave."""
        return []


@dataclass(frozen=True)
class Skipped(CallNode):
    """Stands for a plan that runs no times, so that a run gives as many values as with any other count."""

    value_count: int

    def values(self) -> list[Any]:
        """Give None for each."""
        return [None] * self.value_count


def _current(node: Node, seen: set[int]) -> Node:
    if isinstance(node, Repeat):
        return Repeat(tuple(_current(inner, seen) for inner in node.body), node.count)
    if not isinstance(node, CallNode):
        return node
    is_repeated = id(node) in seen
    seen.add(id(node))
    return node.current(is_repeated)


@dataclass(frozen=True, repr=False)
class Graph(Level):
    """A plan as its author wrote it. It means what running its tasks one after another does."""

    def current(self) -> Graph:
        """Return the graph for the arguments and globals as they are now, which a kernel too reads at each call."""
        seen: set[int] = set()
        return Graph(tuple(_current(node, seen) for node in self.body))

    @functools.cached_property
    def tasks(self) -> list[Task]:
        """The tasks in order. A launch gives its task's position here."""
        return list(self.walk(Task))

    @functools.cached_property
    def arrays(self) -> list[Data]:
        """The arrays in order of first use, as a program lists them."""
        return list(dict.fromkeys(window.data for task in self.tasks for window in task.windows))

    @functools.cached_property
    def digest(self) -> str:
        """A hash of all that makes a program right for this graph, whatever its arrays hold."""
        numbers = {data: number for number, data in enumerate(self.arrays)}
        total = hashlib.sha256(repr([(data.shape, data.dtype.name) for data in self.arrays]).encode())
        for node in self.walk(Node):
            if isinstance(node, Task):
                lists = node.reads, node.writes, node.windows
                facts = [node.kind, node.encode(), *([(numbers[data], box) for data, box in each] for each in lists)]
            else:
                facts = [len(node.children), isinstance(node, Stage), node.count if isinstance(node, Repeat) else 1]
            total.update(json_of(facts).encode())
        return total.hexdigest()[:32]
