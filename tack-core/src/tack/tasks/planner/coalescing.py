"""The copies: what each round must fetch, given which buffers already hold the latest value of each element.

A region that several tasks read is fetched once for each unit, and with multicast once for all of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tack.tasks.boxes import Box, BoxMap, joined
from tack.tasks.levels import Body, Node, Repeat, walk
from tack.tasks.machine import HOME
from tack.tasks.planner.schedule import Batch, Schedule, Step
from tack.tasks.program import Copy

_AT_HOME = frozenset([HOME])
#: An array, a source and some targets.
_Route = tuple[int, int, tuple[int, ...]]


def coalesce_copies(schedule: Schedule) -> Schedule:
    """Add copies to each round, and a last round that brings home what has changed."""
    tracker = _Tracker(schedule)
    body = tracker.with_copies(schedule.body)
    stores = tracker.homecoming()
    return replace(schedule, body=(*body, Batch(stores)) if stores else body)


class _Tracker:
    """Goes through the rounds in order, and knows which buffers have the latest value of each element."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._holders = [BoxMap(data.shape, _AT_HOME) for data in schedule.arrays]

    def with_copies(self, body: Iterable[Node]) -> Body:
        done: list[Node] = []
        for node in body:
            if not isinstance(node, Repeat):
                done.append(self._round(list(walk(node.children, Step))))
                continue
            # Who holds what is the same after each trip, so every trip but the first has the same copies.
            first, later = self.with_copies(node.body), self.with_copies(node.body)
            if first:
                done += [Repeat(first, node.count)] if first == later else [*first, Repeat(later, node.count - 1)]
        return tuple(done)

    def homecoming(self) -> tuple[Copy, ...]:
        routes: dict[_Route, list[Box]] = {}
        for array, held in enumerate(self._holders):
            for box, holders in held.items():
                if HOME not in holders:
                    routes.setdefault((array, self._nearest(holders, (HOME,)), (HOME,)), []).append(box)
        return _copies(routes)

    def _round(self, steps: list[Step]) -> Batch:
        """Surround a round's steps with their fetches, and with the stores from buffers that will not last."""
        buffers = self._schedule.buffers
        fetches = _copies(self._fetch_routes(steps))
        for copy in fetches:
            lasting = frozenset(target for target in copy.targets if buffers[target].resident)
            self._holders[copy.array].update(copy.box, lasting.union)
        stores: dict[_Route, list[Box]] = {}
        for step in steps:
            for array, box, window in step.work.writes:
                buffer = step.buffers[window]
                self._holders[array].fill(box, frozenset([buffer]) if buffers[buffer].resident else _AT_HOME)
                if not buffers[buffer].resident:
                    stores.setdefault((array, buffer, (HOME,)), []).append(box)
        return Batch((*fetches, *steps, *_copies(stores)))

    def _fetch_routes(self, steps: list[Step]) -> dict[_Route, list[Box]]:
        routes: dict[_Route, list[Box]] = {}
        for array, needs in self._readers(steps).items():
            for box, readers in needs.items():
                for part, holders in self._holders[array].items(box) if readers else ():
                    for targets in self._deliveries(readers - holders):
                        routes.setdefault((array, self._nearest(holders, targets), targets), []).append(part)
        return routes

    def _readers(self, steps: list[Step]) -> dict[int, BoxMap[frozenset[int]]]:
        """Return, for each array, the buffers in which some steps read each element."""
        reads: dict[tuple[int, int], set[Box]] = {}
        for step in steps:
            for array, box, window in step.work.reads:
                reads.setdefault((array, step.buffers[window]), set()).add(box)
        wanted: dict[int, BoxMap[frozenset[int]]] = {}
        for (array, buffer), boxes in reads.items():
            if array not in wanted:
                wanted[array] = BoxMap(self._schedule.arrays[array].shape, frozenset())
            for box in joined(boxes):
                wanted[array].update(box, frozenset([buffer]).union)
        return wanted

    def _deliveries(self, targets: frozenset[int]) -> Iterator[tuple[int, ...]]:
        if not self._schedule.machine.multicast:
            yield from ((target,) for target in sorted(targets))
        elif targets:
            yield tuple(sorted(targets))

    def _nearest(self, holders: frozenset[int], targets: tuple[int, ...]) -> int:
        """Choose a source. The home wins a tie, since reading it holds up no unit."""
        distance, place = self._schedule.machine.distance, self._schedule.place_of
        return min(holders, key=lambda holder: (sum(distance(place(holder), place(to)) for to in targets), holder))


def _copies(routes: dict[_Route, list[Box]]) -> tuple[Copy, ...]:
    ordered = sorted(routes.items())
    return tuple(Copy(array, box, source, to) for (array, source, to), boxes in ordered for box in joined(boxes))
