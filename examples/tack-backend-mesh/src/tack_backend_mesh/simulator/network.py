"""The links between neighbours, and a count of what has crossed them."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from tack_backend_mesh.design import HOME_PLACE, Place

Link: TypeAlias = tuple[Place, Place]


@functools.cache
def route(source: Place, target: Place) -> tuple[Link, ...]:
    """Return the links from one place to another: along x, and then along y. The way home is the way out, reversed."""
    if target == HOME_PLACE != source:
        return tuple((far, near) for near, far in reversed(route(target, source)))
    (x, y), (last_x, last_y) = source, target
    places = [(step, y) for step in range(x, last_x, 1 if x < last_x else -1)]
    places += [(last_x, step) for step in range(y, last_y, 1 if y < last_y else -1)]
    return tuple(itertools.pairwise([*places, target]))


@dataclass
class Activity:
    """What a mesh has done."""

    rounds: int = 0
    #: How many tasks each unit has run.
    tasks: Counter[Place] = field(default_factory=Counter)
    #: The bytes that copies have carried over each link.
    link_bytes: Counter[Link] = field(default_factory=Counter)
    #: The bytes that tasks have read or written through far windows.
    far_bytes: int = 0

    def count_copy(self, source: Place, targets: Iterable[Place], length: int) -> None:
        """Count one read and its deliveries. Where their routes share a link, the bytes cross it once."""
        for link in {link for target in targets for link in route(source, target)}:
            self.link_bytes[link] += length

    def count_far(self, length: int) -> None:
        """Count an access through a far window."""
        self.far_bytes += length
